symshape_compiler_library(SymShapeDialect
  Elementwise.cpp
  ExprBuilder.cpp
  SymShapeDialect.cpp
  SymShapeOps.cpp
  ValueBounds.cpp
  USES SymShapeSymbolic)
