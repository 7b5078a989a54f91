# The installed package. Each component has its own export file, so that one can
# be installed and found without the others.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/SymShape)
set(export_file ${PROJECT_BINARY_DIR}/package/SymShapeConfig)
configure_package_config_file(cmake/SymShapeConfig.cmake.in ${export_file}.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(${export_file}Version.cmake
  COMPATIBILITY SameMinorVersion)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# The library SymShapeX is exported as SymShape::X. HEADERS are the starts of
# paths under include/symshape.
function(symshape_component name)
  cmake_parse_arguments(ARG "" "" "LIBRARIES;PROGRAMS;HEADERS" ${ARGN})
  foreach(library ${ARG_LIBRARIES})
    string(REGEX REPLACE ^SymShape "" short ${library})
    set_target_properties(${library} PROPERTIES EXPORT_NAME ${short})
    add_library(SymShape::${short} ALIAS ${library})
    target_include_directories(${library} INTERFACE
      "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}/include>"
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
  set_property(TARGET ${ARG_PROGRAMS} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS ${ARG_LIBRARIES} ${ARG_PROGRAMS} EXPORT ${name} COMPONENT ${name})
  install(EXPORT ${name} NAMESPACE SymShape:: FILE SymShape${name}.cmake
    DESTINATION ${package_dir} COMPONENT ${name})
  install(FILES ${export_file}.cmake ${export_file}Version.cmake
    DESTINATION ${package_dir} COMPONENT ${name})

  foreach(start ${ARG_HEADERS})
    cmake_path(GET start PARENT_PATH folder)
    foreach(root ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
      if(EXISTS ${root}/include/symshape/${folder})
        install(DIRECTORY ${root}/include/symshape/${folder} COMPONENT ${name}
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/symshape
          FILES_MATCHING REGEX "/${start}[^/]*\\.(h|h\\.inc|td)$")
      endif()
    endforeach()
  endforeach()
endfunction()

symshape_component(Runtime
  LIBRARIES SymShapeRuntime
  PROGRAMS shape-run
  HEADERS Runtime/)
if(NOT SYMSHAPE_BUILD_COMPILER)
  return()
endif()

symshape_component(Prover
  LIBRARIES SymShapeLLVM SymShapeSymbolic SymShapeProverC
  PROGRAMS shape-prove
  HEADERS Symbolic/ CAPI/Prover)
symshape_component(Analysis
  LIBRARIES SymShapeMLIR SymShapeDialect SymShapeBuilder SymShapeAnalysis SymShapeTransforms
  HEADERS Dialect/ Builder/ Analysis/ Transforms/)
symshape_component(Compiler
  LIBRARIES SymShapeConversion SymShapeImport SymShapePipelines SymShapeCompilerC
  PROGRAMS shape-compile shape-opt
  HEADERS Conversion/ Import/ Pipelines/ CAPI/Compiler)
install(TARGETS SymShapePlugin DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Compiler)
