find_package(PkgConfig REQUIRED)
pkg_check_modules(LibZip REQUIRED IMPORTED_TARGET libzip)

symshape_compiler_library(SymShapeImport
  Aliases.cpp
  Archive.cpp
  CustomCalls.cpp
  GraphImporter.cpp
  Import.cpp
  OperatorTable.cpp
  Operators/Attention.cpp
  Operators/Creation.cpp
  Operators/DataSizes.cpp
  Operators/Indexing.cpp
  Operators/Matmul.cpp
  Operators/Normalization.cpp
  Operators/Pointwise.cpp
  Operators/Reduction.cpp
  Operators/Scatter.cpp
  Operators/Sizes.cpp
  Operators/Sort.cpp
  Operators/Views.cpp
  Program.cpp
  Signature.cpp
  Subgraphs.cpp
  Weights.cpp
  USES SymShapeBuilder PkgConfig::LibZip)
target_include_directories(SymShapeImport PRIVATE .)
