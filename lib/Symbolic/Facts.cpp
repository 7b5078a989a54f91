//===- Facts.cpp - Recording facts, and the ranges they give --------------===//

#include "symshape/Symbolic/Facts.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

/// A compiler asks many questions, and loses only speed by an unanswered one.
static constexpr int64_t kBudget = kDefaultBudget / 10;

Facts Facts::with(Expr condition) const {
  Facts extended;
  extended.conditions = conditions;
  extended.replacements = replacements;
  extended.ranges = ranges;
  extended.inequalities = inequalities;
  extended.assume(condition);
  return extended;
}

void Facts::clearCaches() {
  simplified.clear();
  nonNegative.clear();
  proved.clear();
}

void Facts::assume(Expr condition) {
  condition = simplify(condition);
  // What follows a contradiction never runs, so forgetting it is harmless.
  if (condition.isTrue() || condition.isFalse())
    return;
  if (condition.getKind() == ExprKind::And) {
    for (Expr operand : condition.getOperands())
      assume(operand);
    return;
  }
  Expr operand = condition.getOperand(0);
  if (condition.getKind() == ExprKind::Zero && eliminateSymbol(operand))
    return;

  conditions.insert(condition);
  clearCaches();
  if (condition.getKind() == ExprKind::NonNegative) {
    assumeNonNegative(operand);
  } else if (condition.getKind() == ExprKind::Zero) {
    assumeNonNegative(operand);
    assumeNonNegative(-operand);
  } else if (condition.getKind() == ExprKind::NonZero) {
    assumeNonZero(operand);
  }
}

/// Solves `zero == 0` for its youngest symbol, if that stands alone in it.
bool Facts::eliminateSymbol(Expr zero) {
  Expr symbol = zero.getSymbols().back();
  Expr solution = symbol - zero;
  if (solution.dependsOn(symbol))
    solution = symbol + zero;
  if (solution.dependsOn(symbol))
    return false;

  // Everything known about the symbol is now known about its solution.
  SmallVector<Expr> known(conditions.takeVector());
  if (Expr lower = symbol.getLowerBound())
    known.push_back(ge(solution, lower));
  if (Expr upper = symbol.getUpperBound())
    known.push_back(le(solution, upper));
  replacements[symbol] = solution;
  ranges = {};
  for (auto [replaced, value] : replacements)
    ranges.setAlias(replaced, value);
  inequalities.clear();
  clearCaches();
  for (Expr condition : known)
    assume(condition);
  return true;
}

void Facts::assumeNonNegative(Expr expr) {
  ranges.assume(ge(expr, 0));
  ArrayRef<Term> terms = expr.getTerms().drop_back(expr.getConstantTerm() != 0);
  if (terms.size() != 1 || !terms.front().monomial.isSymbol())
    inequalities.push_back(expr);
  clearCaches();
}

void Facts::assumeNonZero(Expr expr) {
  if (expr.getKind() == ExprKind::Product) {
    for (Expr factor : expr.getFactors())
      assume(ne(factor, 0));
  } else if (isNonNegative(expr)) {
    assumeNonNegative(expr - 1);
  } else if (isNonNegative(-expr)) {
    assumeNonNegative(-expr - 1);
  }
}

Truth Facts::decide(Expr condition) const {
  if (proves(condition))
    return Truth::True;
  return proves(logicalNot(condition)) ? Truth::False : Truth::Unknown;
}

bool Facts::proves(Expr condition) const {
  condition = simplify(condition);
  if (condition.isTrue() || condition.isFalse())
    return condition.isTrue();
  auto [entry, isNew] = proved.try_emplace(condition);
  if (isNew) {
    SmallVector<Expr, 16> counter{logicalNot(condition)};
    append_range(counter, conditions);
    entry->second = findExample(counter, kBudget).outcome == Search::Impossible;
  }
  return entry->second;
}

} // namespace symshape
