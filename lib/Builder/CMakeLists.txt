symshape_compiler_library(SymShapeBuilder
  Algorithms.cpp
  ControlFlow.cpp
  DType.cpp
  Layers.cpp
  Number.cpp
  TensorBuilder.cpp
  USES SymShapeDialect)
