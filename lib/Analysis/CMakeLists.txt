symshape_compiler_library(SymShapeAnalysis
  ElementIndexing.cpp
  FusionPlan.cpp
  OpClasses.cpp
  Preconditions.cpp
  RegisterTile.cpp
  ScalarRules.cpp
  ShapeRules.cpp
  SizeAnalysis.cpp
  USES SymShapeDialect)
