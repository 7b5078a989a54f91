//===- Division.cpp - Normal forms of quotients and remainders ------------===//

#include "symshape/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

BigInt getContent(Expr expr) {
  BigInt content(0);
  for (const Term &term : expr.getTerms())
    if (!term.monomial.isConstant())
      content = gcd(content, abs(term.coefficient));
  return content;
}

/// `dividend / divisor`, if the division is exact.
static std::optional<Term> divideTerms(const Term &dividend,
                                       const Term &divisor) {
  // DynamicAPInt traps on the remainder of the least int64 by -1.
  if (dividend.coefficient % abs(divisor.coefficient) != 0)
    return {};
  BigInt coefficient = dividend.coefficient / divisor.coefficient;
  if (divisor.monomial.isConstant())
    return Term{coefficient, dividend.monomial};
  SmallVector<Expr> atoms(dividend.monomial.getFactors());
  for (Expr factor : divisor.monomial.getFactors()) {
    auto *found = find(atoms, factor);
    if (found == atoms.end())
      return {};
    atoms.erase(found);
  }
  return Term{coefficient,
              dividend.monomial.getContext().getMonomial(std::move(atoms))};
}

/// Dividing by one term keeps the order of the others.
static DivMod divideByTerm(Expr dividend, const Term &divisor) {
  if (divisor.monomial.isConstant() && divisor.coefficient == 1)
    return {dividend, dividend.getContext().getConstant(0)};
  SmallVector<Term, 8> quotient, remainder;
  for (const Term &term : dividend.getTerms())
    if (std::optional<Term> part = divideTerms(term, divisor))
      quotient.push_back(*part);
    else
      remainder.push_back(term);
  ExprContext &context = dividend.getContext();
  return {context.getOrderedSum(quotient), context.getOrderedSum(remainder)};
}

DivMod dividePolynomials(Expr dividend, Expr divisor) {
  Expr zero = dividend.getContext().getConstant(0);
  if (divisor.is(0))
    return {zero, dividend};
  if (divisor.getTerms().size() == 1)
    return divideByTerm(dividend, divisor.getTerms().front());
  DivMod result{zero, zero};
  for (Expr rest = dividend; !rest.is(0);) {
    const Term &leading = rest.getTerms().front();
    if (std::optional<Term> part =
            divideTerms(leading, divisor.getTerms().front())) {
      Expr factor = part->toExpr();
      result.quotient = result.quotient + factor;
      rest = rest - factor * divisor;
    } else {
      result.remainder = result.remainder + leading.toExpr();
      rest = rest - leading.toExpr();
    }
  }
  return result;
}

/// The positive constant that `atom` divides by, if it has the given kind.
static std::optional<BigInt> getConstantDivisor(Expr atom, ExprKind kind) {
  if (atom.getKind() != kind || !atom.getOperand(1).isConstant())
    return std::nullopt;
  return atom.getOperand(1).getConstantTerm();
}

static DivMod divModByPositive(Expr dividend, const BigInt &divisor) {
  ExprContext &context = dividend.getContext();
  if (divisor == 1)
    return {dividend, context.getConstant(0)};
  Expr divisorExpr = context.getConstant(divisor);

  // Whole multiples of the divisor leave the division.
  BigInt constant = dividend.getConstantTerm();
  auto [whole, variable] =
      dividePolynomials(dividend - context.getConstant(constant), divisorExpr);
  whole = whole + context.getConstant(floorDiv(constant, divisor));
  constant = mod(constant, divisor);
  if (variable.is(0))
    return {whole, context.getConstant(constant)};

  // (g*x + c) // (g*d) is (x + c//g) // d.
  BigInt common = gcd(getContent(variable), divisor);
  if (common != 1) {
    Expr reduced =
        dividePolynomials(variable, context.getConstant(common)).quotient +
        context.getConstant(constant / common);
    DivMod inner = divModByPositive(reduced, divisor / common);
    return {whole + inner.quotient,
            inner.remainder * common + context.getConstant(constant % common)};
  }

  Expr offset = context.getConstant(constant);
  DivMod result;
  // (x // a + c) // d is (x + a*c) // (a*d).
  if (auto inner = getConstantDivisor(variable, ExprKind::FloorDiv))
    result.quotient = floorDiv(variable.getOperand(0) + offset * *inner,
                               divisorExpr * *inner);
  else
    result.quotient =
        context.getNode(ExprKind::FloorDiv, {variable + offset, divisorExpr});
  // (x % (k*d) + c) % d is (x + c) % d.
  auto period = getConstantDivisor(variable, ExprKind::Mod);
  if (period && *period % divisor == 0)
    result.remainder = mod(variable.getOperand(0) + offset, divisorExpr);
  else
    result.remainder =
        context.getNode(ExprKind::Mod, {variable + offset, divisorExpr});
  return {whole + result.quotient, result.remainder};
}

DivMod divMod(Expr dividend, Expr divisor) {
  ExprContext &context = dividend.getContext();
  if (dividend.is(0) || divisor.is(0))
    return {context.getConstant(0), dividend};
  if (divisor.getTerms().front().coefficient < 0) {
    DivMod negated = divMod(-dividend, -divisor);
    return {negated.quotient, -negated.remainder};
  }
  if (divisor.isConstant())
    return divModByPositive(dividend, divisor.getConstantTerm());
  return {context.getNode(ExprKind::FloorDiv, {dividend, divisor}),
          context.getNode(ExprKind::Mod, {dividend, divisor})};
}

Expr floorDiv(Expr dividend, Expr divisor) {
  return divMod(dividend, divisor).quotient;
}

Expr floorDiv(Expr dividend, int64_t divisor) {
  return floorDiv(dividend, dividend.getContext().getConstant(divisor));
}

Expr ceilDiv(Expr dividend, int64_t divisor) {
  assert(divisor > 0 && "rounding up needs a positive divisor");
  return floorDiv(dividend + (divisor - 1), divisor);
}

Expr mod(Expr dividend, Expr divisor) {
  return divMod(dividend, divisor).remainder;
}

Expr mod(Expr dividend, int64_t divisor) {
  return mod(dividend, dividend.getContext().getConstant(divisor));
}

} // namespace symshape
