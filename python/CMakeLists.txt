find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The package needs Python's headers; install python3-dev")
  endif()
  message(STATUS "Not building the Python package: it needs Python's headers and nanobind")
  return()
endif()

# Running a model loads only the first, and so needs no LLVM.
set(package ${CMAKE_CURRENT_BINARY_DIR}/symshape)
function(symshape_python_module name library)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN symshape ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
endfunction()
symshape_python_module(_runtime SymShapeRuntime
  bindings/Operators.cpp bindings/Runtime.cpp bindings/Tensors.cpp)
symshape_python_module(_compiler SymShapeCompilerC bindings/Compiler.cpp)
symshape_python_module(prover SymShapeSymbolic bindings/Prover.cpp)
# nanobind reports errors by exceptions. This comes after LLVM's option.
set_source_files_properties(bindings/Prover.cpp PROPERTIES COMPILE_OPTIONS -fexceptions)

if(SKBUILD)
  set(tools shape-compile shape-opt shape-prove shape-run)
  add_custom_target(wheel-contents DEPENDS _runtime _compiler prover ${tools})
  install(TARGETS _runtime _compiler prover DESTINATION symshape COMPONENT Wheel)
  install(TARGETS SymShapeRuntime SymShapeCompilerC DESTINATION symshape/lib COMPONENT Wheel)
  install(TARGETS ${tools} DESTINATION symshape/bin COMPONENT Wheel)
  return()
endif()

# With this folder on PYTHONPATH, the package works as if it were installed.
file(GLOB sources CONFIGURE_DEPENDS symshape/*.py symshape/*.pyi symshape/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(CONFIGURE OUTPUT symshape.dist-info/METADATA
  CONTENT "Metadata-Version: 2.1\nName: symshape\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT symshape.dist-info/entry_points.txt
  CONTENT "[torch_dynamo_backends]\nsymshape = symshape._backend:compile_graph\n")
