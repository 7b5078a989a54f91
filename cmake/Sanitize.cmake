# Instruments everything, both for the tests and for the fuzzers.
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr
                    -fno-sanitize-recover=all -gline-tables-only)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# Python can load instrumented modules only if it preloads ASan as a shared library.
add_link_options(-fsanitize=address,undefined -shared-libsan)
execute_process(
  COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE ASAN_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET ASAN_LIBRARY PARENT_PATH CMAKE_BUILD_RPATH)
