add_library(rows_above MODULE rows_above.c)
target_link_libraries(rows_above PRIVATE SymShapeRuntime)
