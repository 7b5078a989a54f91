//===- Facts.cpp - Recording facts, and the ranges they give --------------===//

#include "symshape/Symbolic/Facts.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

namespace {
/// A polynomial as `scale * primitive + offset`, so that all the facts about
/// one primitive part meet in one range.
struct Affine {
  explicit Affine(Expr expr)
      : scale(getContent(expr)), offset(expr.getConstantTerm()) {
    ExprContext &context = expr.getContext();
    if (expr.getTerms().front().coefficient < 0)
      scale = -scale;
    primitive = dividePolynomials(expr - context.getConstant(offset),
                                  context.getConstant(scale))
                    .quotient;
  }

  BigInt scale, offset;
  Expr primitive;
};
} // namespace

Facts Facts::with(Expr condition) const {
  Facts extended;
  extended.conditions = conditions;
  extended.replacements = replacements;
  extended.assumedRanges = assumedRanges;
  extended.inequalities = inequalities;
  extended.assume(condition);
  return extended;
}

void Facts::clearCaches() {
  simplified.clear();
  ranges.clear();
  nonNegative.clear();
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
  assumedRanges.clear();
  inequalities.clear();
  clearCaches();
  for (Expr condition : known)
    assume(condition);
  return true;
}

void Facts::assumeNonNegative(Expr expr) {
  Affine affine(expr);
  Interval bound;
  if (affine.scale > 0)
    bound.lower = ceilDiv(-affine.offset, affine.scale);
  else
    bound.upper = floorDiv(affine.offset, -affine.scale);
  Interval &range = assumedRanges[affine.primitive];
  range = intersect(range, bound);
  bool isPositive = range.isAtLeast(1);
  if (!affine.primitive.isSymbol())
    inequalities.push_back(expr);
  clearCaches();

  if (isPositive && affine.primitive.getKind() == ExprKind::Product)
    assumeNonZero(affine.primitive);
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
  condition = simplify(condition);
  if (condition.isTrue())
    return Truth::True;
  return condition.isFalse() ? Truth::False : Truth::Unknown;
}

Interval Facts::getRange(Expr expr) const {
  if (expr.isConstant())
    return Interval::point(expr.getConstantTerm());
  if (auto found = ranges.find(expr); found != ranges.end())
    return found->second;

  Interval range = computeRange(expr);
  Affine affine(expr);
  if (auto found = assumedRanges.find(affine.primitive);
      found != assumedRanges.end())
    range = intersect(range, found->second * Interval::point(affine.scale) +
                                 Interval::point(affine.offset));
  return ranges[expr] = range;
}

Interval Facts::computeRange(Expr expr) const {
  auto operand = [&](unsigned index) {
    return getRange(expr.getOperand(index));
  };
  switch (expr.getKind()) {
  case ExprKind::Symbol: {
    if (Expr replacement = replacements.lookup(expr))
      return getRange(replacement);
    Interval range;
    if (Expr lower = expr.getLowerBound())
      range.lower = getRange(lower).lower;
    if (Expr upper = expr.getUpperBound())
      range.upper = getRange(upper).upper;
    return range;
  }
  case ExprKind::Sum: {
    Interval range = Interval::point(BigInt(0));
    for (const Term &term : expr.getTerms())
      range =
          range + getRange(term.monomial) * Interval::point(term.coefficient);
    return range;
  }
  case ExprKind::Product: {
    Interval range = Interval::point(BigInt(1));
    for (Expr factor : expr.getFactors())
      range = range * getRange(factor);
    return range;
  }
  case ExprKind::FloorDiv:
    return floorDiv(operand(0), operand(1));
  case ExprKind::Mod:
    return mod(operand(0), operand(1));
  case ExprKind::Min:
    return min(operand(0), operand(1));
  case ExprKind::Max:
    return max(operand(0), operand(1));
  case ExprKind::Select:
    return hull(operand(1), operand(2));
  default:
    llvm_unreachable("a condition has no range");
  }
}

} // namespace symshape
