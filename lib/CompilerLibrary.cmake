# What every target that uses LLVM or MLIR shares. The runtime uses neither.
add_library(SymShapeMLIR INTERFACE)
target_include_directories(SymShapeMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
target_compile_options(SymShapeMLIR INTERFACE -fno-exceptions)
# Some of LLVM's classes, such as statistics, change their layout with this.
if(NOT LLVM_ENABLE_ASSERTIONS)
  target_compile_definitions(SymShapeMLIR INTERFACE NDEBUG)
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(SymShapeMLIR INTERFACE -fno-rtti)
endif()
if(TARGET MLIR AND TARGET LLVM)
  target_link_libraries(SymShapeMLIR INTERFACE MLIR LLVM)
else()
  llvm_map_components_to_libnames(llvm_libraries native NVPTX passes)
  target_link_libraries(SymShapeMLIR INTERFACE ${MLIR_ALL_LIBS} ${llvm_libraries})
endif()

# MLIR's headers take ten times as long to parse as our files take to compile.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(SymShapePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(SymShapePrecompiled PRIVATE SymShapeMLIR)
target_precompile_headers(SymShapePrecompiled PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <llvm/Support/JSON.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Linalg/Transforms/Transforms.h>
  <mlir/Dialect/MLProgram/IR/MLProgram.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>)

# symshape_compiler_library(<name> <source>... [USES <library>...])
function(symshape_compiler_library name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC SymShapeMLIR ${ARG_USES})
  target_precompile_headers(${name} REUSE_FROM SymShapePrecompiled)
  add_dependencies(${name} SymShapeTableGen)
endfunction()
