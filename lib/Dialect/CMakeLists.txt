symshape_compiler_library(SymShapeDialect
  ExprBuilder.cpp
  SymShapeDialect.cpp
  SymShapeOps.cpp
  USES SymShapeSymbolic)
