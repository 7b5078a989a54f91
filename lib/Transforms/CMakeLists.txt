symshape_compiler_library(SymShapeTransforms
  Decompose.cpp
  Fuse.cpp
  HoistWeights.cpp
  InsertChecks.cpp
  KernelOutliner.cpp
  PackOperands.cpp
  PlanMemory.cpp
  SimplifyTensors.cpp
  Simplify.cpp
  USES SymShapeAnalysis SymShapeBuilder)
