symshape_compiler_library(SymShapeTransforms
  ArenaLayout.cpp
  BindLayouts.cpp
  ChooseLayouts.cpp
  Decompose.cpp
  ExpandAttention.cpp
  ExpandDataOps.cpp
  Fuse.cpp
  Guards.cpp
  HoistWeights.cpp
  InsertChecks.cpp
  Jagged.cpp
  KeepSizesOnDevice.cpp
  KernelBoundaries.cpp
  KernelOutliner.cpp
  LinkCustomCalls.cpp
  MergeProjections.cpp
  MinimizeGuards.cpp
  PackOperands.cpp
  PlanMemory.cpp
  PruneVersions.cpp
  ResolveSizeOne.cpp
  Simplify.cpp
  SimplifyTensors.cpp
  Specialize.cpp
  Tabulate.cpp
  Winograd.cpp
  USES SymShapeAnalysis SymShapeBuilder)

# Its statistics must have the layout that they have in MLIR's library.
if(SYMSHAPE_SANITIZE AND NOT LLVM_ENABLE_ASSERTIONS)
  set_source_files_properties(Simplify.cpp PROPERTIES
    COMPILE_DEFINITIONS NDEBUG SKIP_PRECOMPILE_HEADERS ON)
endif()
