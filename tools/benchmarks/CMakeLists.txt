find_package(Threads REQUIRED)
add_executable(machine-limits machine-limits.cpp)
target_compile_options(machine-limits PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(machine-limits PRIVATE Threads::Threads)
