cmake_minimum_required(VERSION 3.25)
project(SymShape VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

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

add_compile_options(-Wall -Wextra -Wno-unused-parameter)
# libstdc++ 12 calls a function that it deprecates from std::stable_sort.
add_compile_options(-Wno-deprecated-declarations)
include_directories(include)
# Generated code is a system header: its warnings are not ours to fix.
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

add_subdirectory(include/symshape)
include(lib/CompilerLibrary.cmake)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)
enable_testing()
add_subdirectory(test)
