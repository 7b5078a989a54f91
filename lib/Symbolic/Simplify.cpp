//===- Simplify.cpp - Rewrites that need facts ----------------------------===//

#include "Reasoner.h"

#include "symshape/Symbolic/LongSums.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

Expr Reasoner::simplify(Expr expr) const {
  if (expr.getSymbols().empty())
    return expr;
  // The placeholder stops a rewrite that leads back to where it began.
  auto [entry, isNew] = simplified.try_emplace(expr, expr);
  if (!isNew)
    return entry->second;

  Expr result = expr.mapChildren([&](Expr child) { return simplify(child); });
  result = result == expr ? simplifyNode(expr) : simplify(result);
  return simplified[expr] = result;
}

/// Simplifies an expression whose children are simplified.
Expr Reasoner::simplifyNode(Expr expr) const {
  if (expr.isCondition())
    return simplifyCondition(expr);
  if (std::optional<BigInt> value = getRange(expr).asPoint())
    return expr.getContext().getConstant(*value);

  switch (expr.getKind()) {
  case ExprKind::Symbol:
    if (Expr replacement = replacements.lookup(expr))
      return simplify(replacement);
    return expr;
  case ExprKind::FloorDiv:
  case ExprKind::Mod: {
    if (!isNonNegative(expr.getOperand(1) - 1))
      return expr;
    DivMod result = divideByPositive(expr.getOperand(0), expr.getOperand(1));
    return expr.getKind() == ExprKind::Mod ? result.remainder : result.quotient;
  }
  case ExprKind::Min:
  case ExprKind::Max: {
    Expr lhs = expr.getOperand(0), rhs = expr.getOperand(1);
    bool isMax = expr.getKind() == ExprKind::Max;
    if (isNonNegative(lhs - rhs))
      return isMax ? lhs : rhs;
    if (isNonNegative(rhs - lhs))
      return isMax ? rhs : lhs;
    return expr;
  }
  case ExprKind::Sum:
  case ExprKind::Product:
    return simplifyPolynomial(expr);
  default:
    return expr;
  }
}

/// Uses `d * (x // d) + x % d == x` wherever it makes the polynomial smaller.
Expr Reasoner::simplifyPolynomial(Expr expr) const {
  if (Expr opened = openOverlappingSums(expr); opened != expr)
    return simplify(opened);
  for (const Term &term : expr.getTerms()) {
    for (Expr atom : term.monomial.getFactors()) {
      if (atom.getKind() != ExprKind::FloorDiv &&
          atom.getKind() != ExprKind::Mod)
        continue;
      Expr dividend = atom.getOperand(0), divisor = atom.getOperand(1);
      auto [quotient, remainder] = divMod(dividend, divisor);
      Expr zero = dividend - divisor * simplify(quotient) - simplify(remainder);
      Expr part = atom.getKind() == ExprKind::Mod ? atom : atom * divisor;
      Expr candidate = expr + zero * dividePolynomials(expr, part).quotient;
      if (candidate.getComplexity() < expr.getComplexity())
        return simplify(candidate);
    }
  }
  return expr;
}

/// The largest term that divides both.
static Expr getCommonFactor(const Term &lhs, const Term &rhs) {
  SmallVector<Expr> atoms;
  ArrayRef<Expr> left = lhs.monomial.getFactors();
  ArrayRef<Expr> right = rhs.monomial.getFactors();
  std::set_intersection(left.rbegin(), left.rend(), right.rbegin(),
                        right.rend(), std::back_inserter(atoms), isOlder);
  return lhs.monomial.getContext().getMonomial(std::move(atoms)) *
         gcd(abs(lhs.coefficient), abs(rhs.coefficient));
}

DivMod Reasoner::divideByPositive(Expr dividend, Expr divisor) const {
  dividend = simplify(dividend);
  divisor = simplify(divisor);
  auto isBelow = [&](Expr value, Expr limit) {
    return isNonNegative(value) && isNonNegative(limit - value - 1);
  };
  if (isBelow(dividend, divisor))
    return {dividend.getContext().getConstant(0), dividend};

  // An index into merged dimensions: (i*d + j) // d is i.
  auto [whole, rest] = dividePolynomials(dividend, divisor);
  if (rest.is(0) || isBelow(rest, divisor))
    return {whole, rest};
  // Long division by a sum can leave more terms than it found.
  if (rest.getTerms().size() > dividend.getTerms().size())
    return divMod(dividend, divisor);

  // A position within a block does not carry: (g*x + j) // (g*d) is x // d.
  if (divisor.getTerms().size() == 1) {
    for (const Term &term : rest.getTerms()) {
      Expr block = getCommonFactor(term, divisor.getTerms().front());
      if (block.is(1) || block == divisor || !isNonNegative(block))
        continue;
      auto [blocks, position] = dividePolynomials(rest, block);
      if (!position.is(0) && !isBelow(position, block))
        continue;
      DivMod inner =
          divideByPositive(blocks, dividePolynomials(divisor, block).quotient);
      return {whole + inner.quotient, inner.remainder * block + position};
    }
  }
  DivMod result = divMod(rest, divisor);
  return {whole + result.quotient, result.remainder};
}

Expr Reasoner::simplifyCondition(Expr condition) const {
  ExprContext &context = condition.getContext();
  Expr negation = logicalNot(condition);
  if (conditions.contains(condition) || conditions.contains(negation))
    return context.getBool(conditions.contains(condition));

  Expr operand = condition.getOperand(0);
  switch (condition.getKind()) {
  case ExprKind::NonNegative:
    if (isNonNegative(operand))
      return context.getBool(true);
    return isNonNegative(-operand - 1) ? context.getBool(false) : condition;
  case ExprKind::Zero:
    if (isNonNegative(operand - 1) || isNonNegative(-operand - 1))
      return context.getBool(false);
    return isNonNegative(operand) && isNonNegative(-operand)
               ? context.getBool(true)
               : condition;
  case ExprKind::NonZero:
    return logicalNot(simplify(negation));
  default:
    // `a or not a`, and its dual.
    for (Expr part : condition.getOperands())
      if (is_contained(condition.getOperands(), logicalNot(part)))
        return context.getBool(condition.getKind() == ExprKind::Or);
    return condition;
  }
}

} // namespace symshape
