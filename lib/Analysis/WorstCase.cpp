//===- WorstCase.cpp - Bounds on sizes from data --------------------------===//

#include "symshape/Analysis/WorstCase.h"

using namespace mlir;

namespace symshape {

/// How many unknowns are multiplied together, at most.
static unsigned getDegree(Expr expr, function_ref<bool(Expr)> isUnknown) {
  if (expr.isSymbol())
    return isUnknown(expr);
  unsigned degree = 0;
  if (expr.isAtom() || expr.isCondition()) {
    for (Expr operand : expr.getOperands())
      degree = std::max(degree, getDegree(operand, isUnknown));
    return degree;
  }
  for (const Term &term : expr.getTerms()) {
    unsigned sum = 0;
    for (Expr factor : term.monomial.getFactors())
      sum += getDegree(factor, isUnknown);
    degree = std::max(degree, sum);
  }
  return degree;
}

Expr getWorstCase(Expr size, const Facts &facts,
                  function_ref<bool(Expr)> isUnknown) {
  if (llvm::any_of(size.getSymbols(),
                   [](Expr symbol) { return symbol.getAbbreviated(); }) ||
      getDegree(size, isUnknown) > 1)
    return {};
  // A bound holds only older symbols.
  for (Expr symbol : llvm::reverse(size.getSymbols())) {
    if (!isUnknown(symbol))
      continue;
    Expr worst = size.substitute(symbol, symbol.getUpperBound());
    return facts.proves(le(size, worst)) ? getWorstCase(worst, facts, isUnknown)
                                         : Expr();
  }
  return size;
}

} // namespace symshape
