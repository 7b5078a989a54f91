//===- Reasoner.cpp - Recording facts, and proving from them --------------===//

#include "Reasoner.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

/// A compiler asks many questions, and loses only speed by an unanswered one.
static constexpr int64_t kBudget = kDefaultBudget / 10;

void Reasoner::clearCaches() {
  simplified.clear();
  nonNegative.clear();
  proved.clear();
}

void Reasoner::assume(Expr condition) {
  // Trying to prove each fact from the others would take most of the time.
  condition = ranges.fold(
      condition.mapChildren([&](Expr child) { return simplify(child); }));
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
bool Reasoner::eliminateSymbol(Expr zero) {
  Expr symbol = zero.getSymbols().back();
  // A long sum is better kept whole, so that its parts can be compared with it.
  if (any_of(zero.getSymbols(),
             [](Expr each) { return each.getAbbreviated(); }))
    for (const Term &term : zero.getTerms())
      if (term.coefficient * zero.getTerms().front().coefficient < 0 &&
          term.monomial.isSymbol())
        symbol = term.monomial;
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

void Reasoner::assumeNonNegative(Expr expr) {
  ranges.assume(ge(expr, 0));
  ArrayRef<Term> terms = expr.getTerms().drop_back(expr.getConstantTerm() != 0);
  if (terms.size() != 1 || !terms.front().monomial.isSymbol())
    inequalities.push_back(expr);
  clearCaches();
}

void Reasoner::assumeNonZero(Expr expr) {
  if (expr.getKind() == ExprKind::Product) {
    for (Expr factor : expr.getFactors())
      assume(ne(factor, 0));
  } else if (isNonNegative(expr)) {
    assumeNonNegative(expr - 1);
  } else if (isNonNegative(-expr)) {
    assumeNonNegative(-expr - 1);
  }
}

bool Reasoner::proves(Expr condition) const {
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
