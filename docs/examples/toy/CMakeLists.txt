# A project of its own, which builds against an installed symshape.
cmake_minimum_required(VERSION 3.25)
project(Toy LANGUAGES C CXX)

find_package(SymShape REQUIRED COMPONENTS Analysis)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(${MLIR_INCLUDE_DIRS} ${SYMSHAPE_INCLUDE_DIR} ${PROJECT_BINARY_DIR})
set(LLVM_TARGET_DEFINITIONS Toy.td)
mlir_tablegen(ToyDialect.h.inc -gen-dialect-decls)
mlir_tablegen(ToyDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(ToyOps.h.inc -gen-op-decls)
mlir_tablegen(ToyOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(ToyTableGen)

add_executable(toy-opt toy-opt.cpp)
add_dependencies(toy-opt ToyTableGen)
target_link_libraries(toy-opt PRIVATE SymShape::Transforms)
