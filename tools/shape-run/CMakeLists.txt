find_package(CLI11 REQUIRED)
add_executable(shape-run Npy.cpp Timing.cpp shape-run.cpp)
target_link_libraries(shape-run PRIVATE SymShapeRuntime CLI11::CLI11)
target_compile_definitions(shape-run PRIVATE SYMSHAPE_VERSION="${PROJECT_VERSION}")
