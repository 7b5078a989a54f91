symshape_compiler_library(SymShapePipelines
  Compile.cpp
  ModelWriter.cpp
  NativeCode.cpp
  Pipelines.cpp
  USES SymShapeConversion SymShapeTransforms lldELF lldCommon)
