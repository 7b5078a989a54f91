find_package(GTest REQUIRED)
add_executable(SymbolicTests
  Symbolic/ExprTest.cpp
  Symbolic/FactsTest.cpp
  Symbolic/ParserTest.cpp
  Symbolic/ProverTest.cpp
  Symbolic/RandomTest.cpp)
target_link_libraries(SymbolicTests PRIVATE SymShapeSymbolic GTest::gtest_main)
add_test(NAME unit COMMAND SymbolicTests --gtest_brief)

add_subdirectory(Fuzz)

add_executable(symshape-c-api-test Runtime/c-api.c)
target_link_libraries(symshape-c-api-test PRIVATE SymShapeRuntime)

# In a folder of its own, so that only the tests find it.
add_library(SymShapeMockCUDA SHARED
  CUDA/Arithmetic.cpp
  CUDA/Kernel.cpp
  CUDA/MockDriver.cpp
  CUDA/Transfers.cpp)
set_target_properties(SymShapeMockCUDA PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/mock)
target_include_directories(SymShapeMockCUDA PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
# It checks its own accesses, and is slow enough as it is.
target_compile_options(SymShapeMockCUDA PRIVATE -fno-sanitize=all)

find_program(LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR})
add_test(NAME lit COMMAND ${LIT} -sv --no-progress-bar ${CMAKE_CURRENT_SOURCE_DIR}
  -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR}
  -Dcc=${CMAKE_C_COMPILER} -Dasan=${ASAN_LIBRARY})

# `tools/dev test` puts pytest and the symshape package on the paths.
add_test(NAME prover COMMAND pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/Prover)
add_test(NAME python COMMAND pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/Python)
add_test(NAME end-to-end COMMAND pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/EndToEnd)
# The loader finds the validation layer on the library path.
add_test(NAME newer-vulkan
  COMMAND sh -c [[LD_LIBRARY_PATH=$SYMSHAPE_CACHE/vulkan/lib exec "$@"]] sh
          pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/EndToEnd --newer-vulkan -k vulkan)
set_tests_properties(python end-to-end newer-vulkan PROPERTIES TIMEOUT 2400)
# The longest starts first, and the others run beside it.
set_tests_properties(end-to-end PROPERTIES COST 1000)
set_tests_properties(newer-vulkan PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME package COMMAND pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/Package
  -o pythonpath=${CMAKE_CURRENT_SOURCE_DIR}/EndToEnd)

if(SYMSHAPE_SANITIZE)
  # These projects are not instrumented, so they could not link our libraries.
  set_tests_properties(package PROPERTIES DISABLED ON)
  set_tests_properties(lit PROPERTIES ENVIRONMENT
    LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/known-leaks.txt)
  # Python never frees everything, so only the other suites look for leaks.
  set_tests_properties(python end-to-end newer-vulkan PROPERTIES TIMEOUT 7200
    ENVIRONMENT "LD_PRELOAD=${ASAN_LIBRARY};LSAN_OPTIONS=detect_leaks=0")
endif()
