# Everything that TableGen generates: headers, and the reference pages.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect
     ${CMAKE_CURRENT_BINARY_DIR}/Transforms
     ${CMAKE_CURRENT_BINARY_DIR}/Conversion)

set(LLVM_TARGET_DEFINITIONS Dialect/SymShapeInterfaces.td)
mlir_tablegen(Dialect/SymShapeInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/SymShapeInterfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/SymShapeOps.td)
mlir_tablegen(Dialect/SymShapeDialect.h.inc -gen-dialect-decls -dialect=symshape)
mlir_tablegen(Dialect/SymShapeDialect.cpp.inc -gen-dialect-defs -dialect=symshape)
mlir_tablegen(Dialect/SymShapeOps.h.inc -gen-op-decls)
mlir_tablegen(Dialect/SymShapeOps.cpp.inc -gen-op-defs)
mlir_tablegen(Dialect/SymShapeTypes.h.inc -gen-typedef-decls -typedefs-dialect=symshape)
mlir_tablegen(Dialect/SymShapeTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=symshape)
mlir_tablegen(dialect.md -gen-dialect-doc -dialect=symshape)

set(LLVM_TARGET_DEFINITIONS Transforms/Passes.td)
mlir_tablegen(Transforms/Passes.h.inc -gen-pass-decls -name Transforms)
mlir_tablegen(transforms.md -gen-pass-doc)

set(LLVM_TARGET_DEFINITIONS Conversion/Passes.td)
mlir_tablegen(Conversion/Passes.h.inc -gen-pass-decls -name Conversion)
mlir_tablegen(conversions.md -gen-pass-doc)

add_public_tablegen_target(SymShapeTableGen)

add_custom_target(update-reference
  COMMAND ${CMAKE_COMMAND} -E copy dialect.md transforms.md conversions.md
          ${PROJECT_SOURCE_DIR}/docs/reference
  DEPENDS SymShapeTableGen
  COMMENT "Copying the generated reference into docs/reference")
