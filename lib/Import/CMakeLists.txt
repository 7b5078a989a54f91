find_package(PkgConfig REQUIRED)
pkg_check_modules(LibZip REQUIRED IMPORTED_TARGET libzip)

symshape_compiler_library(SymShapeImport
  Archive.cpp
  DType.cpp
  GraphImporter.cpp
  Import.cpp
  Number.cpp
  OperatorTable.cpp
  Operators/Attention.cpp
  Operators/Creation.cpp
  Operators/Indexing.cpp
  Operators/Matmul.cpp
  Operators/Normalization.cpp
  Operators/Pointwise.cpp
  Operators/Reduction.cpp
  Operators/Sizes.cpp
  Operators/Views.cpp
  Program.cpp
  Signature.cpp
  TensorBuilder.cpp
  Weights.cpp
  USES SymShapeDialect PkgConfig::LibZip)
target_include_directories(SymShapeImport PRIVATE .)
