symshape_compiler_library(SymShapeBuilder
  Algorithms.cpp
  ControlFlow.cpp
  DType.cpp
  Number.cpp
  TensorBuilder.cpp
  USES SymShapeDialect)
