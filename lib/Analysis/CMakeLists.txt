symshape_compiler_library(SymShapeAnalysis
  ControlFlowRules.cpp
  ElementIndexing.cpp
  ExtentRules.cpp
  FusionPlan.cpp
  OpClasses.cpp
  Preconditions.cpp
  RegisterTile.cpp
  Reshape.cpp
  ScalarRules.cpp
  ShapeRules.cpp
  SizeAnalysis.cpp
  WorstCase.cpp
  USES SymShapeDialect)
