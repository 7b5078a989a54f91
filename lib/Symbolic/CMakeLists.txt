add_library(SymShapeSymbolic STATIC
  Conditions.cpp
  Division.cpp
  Expr.cpp
  Facts.cpp
  InequalityProver.cpp
  Interval.cpp
  Parser.cpp
  Printer.cpp
  Simplify.cpp)
target_link_libraries(SymShapeSymbolic PUBLIC SymShapeMLIR)
