symshape_compiler_library(SymShapePipelines
  Compile.cpp
  Job.cpp
  Linker.cpp
  ModelWriter.cpp
  NativeCode.cpp
  OutputFile.cpp
  Packager.cpp
  Pipelines.cpp
  Processor.cpp
  USES SymShapeConversion SymShapeImport SymShapeTransforms lldELF lldCommon)
