symshape_compiler_library(SymShapeTransforms
  Decompose.cpp
  Fuse.cpp
  HoistWeights.cpp
  InsertChecks.cpp
  KernelOutliner.cpp
  PackOperands.cpp
  PlanMemory.cpp
  PrintSizes.cpp
  Simplify.cpp
  USES SymShapeAnalysis)
