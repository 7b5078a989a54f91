# What every target that uses LLVM or MLIR shares. The runtime uses neither.
set(MLIR_DIR /usr/lib/llvm-22/lib/cmake/mlir CACHE PATH
    "The folder that holds MLIRConfig.cmake of MLIR 22")
find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "symshape needs MLIR 22, not ${LLVM_PACKAGE_VERSION}")
endif()
find_package(LLD REQUIRED CONFIG HINTS ${MLIR_DIR}/../lld)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

add_library(SymShapeLLVM INTERFACE)
target_include_directories(SymShapeLLVM SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_compile_features(SymShapeLLVM INTERFACE $<INSTALL_INTERFACE:cxx_std_17>)
target_compile_options(SymShapeLLVM INTERFACE $<BUILD_INTERFACE:-fno-exceptions>)
# Some of LLVM's classes, such as statistics, change their layout with this. The
# sanitizers want the assertions, and do without them only where those are used.
if(NOT LLVM_ENABLE_ASSERTIONS AND NOT SYMSHAPE_SANITIZE)
  target_compile_definitions(SymShapeLLVM INTERFACE NDEBUG)
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(SymShapeLLVM INTERFACE -fno-rtti)
endif()

add_library(SymShapeMLIR INTERFACE)
target_include_directories(SymShapeMLIR SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
if(TARGET MLIR AND TARGET LLVM)
  target_link_libraries(SymShapeLLVM INTERFACE LLVM)
  target_link_libraries(SymShapeMLIR INTERFACE MLIR SymShapeLLVM)
else()
  llvm_map_components_to_libnames(llvm_libraries ${LLVM_TARGETS_TO_BUILD} bitwriter passes)
  target_link_libraries(SymShapeLLVM INTERFACE LLVMSupport)
  target_link_libraries(SymShapeMLIR INTERFACE
    ${MLIR_ALL_LIBS} ${llvm_libraries} SymShapeLLVM)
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
