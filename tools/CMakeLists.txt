function(symshape_compiler_tool name)
  add_executable(${name} ${name}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

symshape_compiler_tool(shape-opt SymShapePipelines)
symshape_compiler_tool(shape-compile SymShapePipelines)
target_sources(shape-compile PRIVATE shape-compile/StatusLine.cpp)
symshape_compiler_tool(shape-prove SymShapeSymbolic)

add_custom_target(update-operator-list
  COMMAND shape-compile --list-operators > ${PROJECT_SOURCE_DIR}/docs/reference/operators.md)
add_dependencies(update-reference update-operator-list)

add_library(SymShapePlugin MODULE plugin/Plugin.cpp)
set_target_properties(SymShapePlugin PROPERTIES PREFIX "")
target_link_libraries(SymShapePlugin PRIVATE SymShapePipelines)

foreach(tool shape-compile shape-opt shape-prove SymShapePlugin)
  target_compile_definitions(${tool} PRIVATE SYMSHAPE_VERSION="${PROJECT_VERSION}")
endforeach()

add_subdirectory(benchmarks)
