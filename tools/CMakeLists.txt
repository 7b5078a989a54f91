function(symshape_compiler_tool name)
  add_executable(${name} ${name}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

symshape_compiler_tool(shape-opt SymShapePipelines)
symshape_compiler_tool(shape-compile SymShapeImport SymShapePipelines)
symshape_compiler_tool(shape-prove SymShapeSymbolic)

add_custom_target(update-operator-list
  COMMAND shape-compile --list-operators > ${PROJECT_SOURCE_DIR}/docs/reference/operators.md)
add_dependencies(update-reference update-operator-list)

find_package(CLI11 REQUIRED)
add_executable(shape-run shape-run/Npy.cpp shape-run/shape-run.cpp)
target_link_libraries(shape-run PRIVATE SymShapeRuntime CLI11::CLI11)

add_subdirectory(benchmarks)
