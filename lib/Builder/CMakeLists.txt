symshape_compiler_library(SymShapeBuilder
  DType.cpp
  Number.cpp
  TensorBuilder.cpp
  USES SymShapeDialect)
