symshape_compiler_library(SymShapePipelines
  Compile.cpp
  Job.cpp
  ModelWriter.cpp
  NativeCode.cpp
  OutputFile.cpp
  Pipelines.cpp
  USES SymShapeConversion SymShapeImport SymShapeTransforms lldELF lldCommon)
