find_package(PkgConfig REQUIRED)
pkg_check_modules(LibZip REQUIRED IMPORTED_TARGET libzip)

symshape_compiler_library(SymShapeImport
  Aliases.cpp
  Archive.cpp
  CustomCalls.cpp
  GraphImporter.cpp
  Import.cpp
  OperatorTable.cpp
  Operators/Activation.cpp
  Operators/Attention.cpp
  Operators/Convolution.cpp
  Operators/Creation.cpp
  Operators/DataSizes.cpp
  Operators/Diagonals.cpp
  Operators/Einsum.cpp
  Operators/Formula.cpp
  Operators/Indexing.cpp
  Operators/Jagged.cpp
  Operators/Loss.cpp
  Operators/Math.cpp
  Operators/Matmul.cpp
  Operators/Normalization.cpp
  Operators/Padding.cpp
  Operators/Parts.cpp
  Operators/Point.cpp
  Operators/Pointwise.cpp
  Operators/Pooling.cpp
  Operators/Rearranging.cpp
  Operators/Recurrent.cpp
  Operators/Reduction.cpp
  Operators/Resampling.cpp
  Operators/Scan.cpp
  Operators/Scatter.cpp
  Operators/Sizes.cpp
  Operators/Sort.cpp
  Operators/Statistics.cpp
  Operators/Views.cpp
  Operators/Windows.cpp
  Program.cpp
  Signature.cpp
  Subgraphs.cpp
  Weights.cpp
  USES SymShapeBuilder PkgConfig::LibZip)
target_include_directories(SymShapeImport PRIVATE .)
