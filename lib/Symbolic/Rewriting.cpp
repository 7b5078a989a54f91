//===- Rewriting.cpp - Forms that suit the search -------------------------===//

#include "Rewriting.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

Expr Purifier::divide(Expr dividend, Expr divisor) {
  if (divisor.isConstant()) {
    // Of the two ways to write a quotient, take the one that grows with sizes.
    if (divisor.getConstantTerm() < 0)
      return divide(-dividend, -divisor);
    if (!dividend.isConstant() && !divisor.is(0) &&
        dividend.getTerms().front().coefficient < 0)
      return -floorDiv(divisor - 1 - dividend, divisor);
    return floorDiv(dividend, divisor);
  }
  Interval range = ranges.get(divisor);
  if (!range.isAtLeast(1) && !range.isAtMost(-1))
    return floorDiv(dividend, divisor);

  if (std::optional<BigInt> value =
          floorDiv(ranges.get(dividend), range).asPoint())
    return dividend.getContext().getConstant(*value);
  auto [whole, rest] = dividePolynomials(dividend, divisor);
  if (!whole.is(0) && rest.getTerms().size() <= dividend.getTerms().size())
    return whole + divide(rest, divisor);
  if (BigInt content = gcd(getContent(divisor), abs(divisor.getConstantTerm()));
      content != 1) {
    Expr factor = divisor.getContext().getConstant(content);
    return floorDiv(divide(dividend, floorDiv(divisor, factor)), factor);
  }
  // No factor of a nonzero divisor is 0.
  auto [times, left] = dividePolynomials(divisor, dividend);
  if (left.is(0) && !dividend.isConstant())
    return divide(dividend.getContext().getConstant(1), times);
  for (Expr factor : divisor.getTerms().front().monomial.getFactors()) {
    DivMod above = dividePolynomials(dividend, factor);
    DivMod below = dividePolynomials(divisor, factor);
    if (above.remainder.is(0) && below.remainder.is(0))
      return divide(above.quotient, below.quotient);
  }
  return floorDiv(dividend, divisor);
}

/// For a positive `a`, `a * x` compares with 0 as `x` does.
Expr Purifier::cancelFactor(Expr comparison) {
  if (comparison.getOperands().size() != 1 || !comparison.isCondition())
    return comparison;
  Expr operand = comparison.getOperand(0);
  int64_t strict = comparison.getKind() == ExprKind::NonNegative &&
                   operand.getConstantTerm() == -1;
  if (operand.getConstantTerm() != -strict ||
      operand.getTerms().front().monomial.isAtom())
    return comparison;
  for (Expr factor : operand.getTerms().front().monomial.getFactors()) {
    if (!ranges.get(factor).isAtLeast(1))
      continue;
    auto [quotient, rest] = dividePolynomials(operand, factor);
    if (rest.is(-strict))
      return cancelFactor(comparison.mapChildren(
          [&, reduced = quotient](Expr) { return reduced - strict; }));
  }
  return comparison;
}

Expr Purifier::purify(Expr expr) {
  if (expr.isSymbol() || expr.isConstant())
    return expr;
  if (Expr known = purified.lookup(expr))
    return known;
  Expr result;
  if (expr.getKind() == ExprKind::FloorDiv || expr.getKind() == ExprKind::Mod) {
    Expr dividend = purify(expr.getOperand(0)),
         divisor = purify(expr.getOperand(1));
    result = divide(dividend, divisor);
    if (expr.getKind() == ExprKind::Mod)
      result = dividend - divisor * result;
  } else {
    result = ranges.fold(cancelFactor(
        expr.mapChildren([&](Expr child) { return purify(child); })));
  }
  if (result.getKind() == ExprKind::Min || result.getKind() == ExprKind::Max) {
    Interval excess = ranges.get(result.getOperand(0) - result.getOperand(1));
    if (excess.isAtLeast(0) || excess.isAtMost(0))
      result = result.getOperand(excess.isAtLeast(0) ==
                                 (result.getKind() == ExprKind::Min));
  }
  return purified[expr] = result;
}

Expr Purifier::assume(Expr condition) {
  condition = purify(condition);
  ranges.assume(condition);
  return condition;
}

Expr getDefinition(Expr atom, Expr value) {
  if (atom.isSymbol()) {
    Expr lower = atom.getLowerBound(), upper = atom.getUpperBound();
    return logicalAnd(ge(value, lower ? lower : value),
                      le(value, upper ? upper : value));
  }
  Expr lhs = atom.getOperand(0), rhs = atom.getOperand(1);
  switch (atom.getKind()) {
  case ExprKind::Min:
    return select(le(lhs, rhs), eq(value, lhs), eq(value, rhs));
  case ExprKind::Max:
    return select(ge(lhs, rhs), eq(value, lhs), eq(value, rhs));
  case ExprKind::Select:
    return select(lhs, eq(value, rhs), eq(value, atom.getOperand(2)));
  case ExprKind::FloorDiv: {
    Expr remainder = lhs - rhs * value;
    auto isRemainder = [](Expr rest, Expr divisor) {
      return logicalAnd(ge(divisor, 1),
                        logicalAnd(ge(rest, 0), lt(rest, divisor)));
    };
    return logicalOr(
        logicalOr(isRemainder(remainder, rhs), isRemainder(-remainder, -rhs)),
        logicalAnd(eq(rhs, 0), eq(value, 0)));
  }
  default:
    llvm_unreachable("not a purified atom");
  }
}

static bool contains(Expr expr, Expr atom) {
  if (expr == atom || expr.getId() < atom.getId())
    return expr == atom;
  if (atom.isSymbol())
    return expr.dependsOn(atom);
  if (expr.getKind() == ExprKind::Sum)
    return any_of(expr.getTerms(), [&](const Term &term) {
      return contains(term.monomial, atom);
    });
  return any_of(expr.getOperands(),
                [&](Expr operand) { return contains(operand, atom); });
}

static void replace(SmallVectorImpl<Expr> &conditions, Expr atom, Expr value) {
  conditions.push_back(getDefinition(atom, value));
  DenseMap<Expr, Expr> replacements{{atom, value}};
  for (Expr &condition : conditions)
    condition = condition.substitute(replacements);
}

std::optional<Elimination> eliminateAtom(Expr zero,
                                         SmallVectorImpl<Expr> &conditions) {
  // In `n == 4 * (n // 4)`, the quotient must first become a symbol.
  for (bool renamesQuotients : {false, true}) {
    for (const Term &term : zero.getTerms()) {
      Expr atom = term.monomial;
      if (!atom.isAtom() || abs(term.coefficient) != 1 ||
          (renamesQuotients && !atom.isSymbol()))
        continue;
      Expr value = atom - zero * term.coefficient;
      SmallVector<Elimination> renamed;
      if (renamesQuotients)
        value = value.mapChildren([&](Expr other) {
          if (other.getKind() != ExprKind::FloorDiv || !contains(other, atom))
            return other;
          renamed.push_back(
              {other, atom.getContext().createSymbol("quotient")});
          return renamed.back().value;
        });
      if (contains(value, atom) || renamed.size() > 1)
        continue;
      for (auto [quotient, symbol] : renamed)
        replace(conditions, quotient, symbol);
      replace(conditions, atom, value);
      return Elimination{atom, value};
    }
  }
  return std::nullopt;
}

} // namespace symshape
