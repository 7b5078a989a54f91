add_library(SymShapeSymbolic STATIC
  Assignment.cpp
  Conditions.cpp
  Division.cpp
  Expr.cpp
  Facts.cpp
  Fraction.cpp
  InequalityProver.cpp
  Interval.cpp
  LinearSystem.cpp
  LongSums.cpp
  Parser.cpp
  Printer.cpp
  Prover.cpp
  Ranges.cpp
  Reasoner.cpp
  Relaxation.cpp
  Rewriting.cpp
  Search.cpp
  Simplify.cpp
  TextProver.cpp)
target_link_libraries(SymShapeSymbolic PUBLIC SymShapeLLVM)
