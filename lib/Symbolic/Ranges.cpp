//===- Ranges.cpp - An interval for every expression ----------------------===//

#include "symshape/Symbolic/Ranges.h"

using namespace llvm;

namespace symshape {
namespace {

/// A polynomial as `scale * primitive + offset`, so that all the facts about
/// one primitive part meet in one range.
struct Affine {
  explicit Affine(Expr expr)
      : scale(getContent(expr)), offset(expr.getConstantTerm()) {
    if (expr.getTerms().front().coefficient < 0)
      scale = -scale;
    SmallVector<Term, 8> terms(expr.getTerms().drop_back(offset != 0));
    for (Term &term : terms)
      term.coefficient /= scale;
    primitive = expr.getContext().getOrderedSum(terms);
  }

  BigInt scale, offset;
  Expr primitive;
};

} // namespace

void Ranges::setAlias(Expr symbol, Expr value) {
  aliases[symbol] = value;
  computed.clear();
}

void Ranges::narrow(Expr expr, const Interval &range) {
  if (expr.isConstant() || (!range.lower && !range.upper))
    return;
  Affine affine(expr);
  Interval scaled = range + Interval::point(-affine.offset), bound;
  if (affine.scale < 0)
    scaled = -scaled;
  if (scaled.lower)
    bound.lower = llvm::ceilDiv(*scaled.lower, abs(affine.scale));
  if (scaled.upper)
    bound.upper = llvm::floorDiv(*scaled.upper, abs(affine.scale));
  Expr primitive = affine.primitive;
  Interval &known = assumed[primitive];
  known = intersect(known, bound);
  hasAssumedSum |= primitive.getKind() == ExprKind::Sum;
  computed.clear();

  switch (primitive.getKind()) {
  case ExprKind::FloorDiv:
    if (Expr divisor = primitive.getOperand(1); divisor.isConstant()) {
      BigInt step = divisor.getConstantTerm();
      narrow(primitive.getOperand(0),
             bound * Interval::point(step) + Interval{BigInt(0), step - 1});
    }
    break;
  case ExprKind::Min:
  case ExprKind::Max:
    (primitive.getKind() == ExprKind::Min ? bound.upper : bound.lower).reset();
    for (Expr operand : primitive.getOperands())
      narrow(operand, bound);
    break;
  case ExprKind::Product:
    if (bound.isAtLeast(1))
      for (Expr factor : primitive.getFactors())
        assume(ne(factor, 0));
    break;
  default:
    break;
  }
}

void Ranges::assume(Expr condition) {
  switch (condition.getKind()) {
  case ExprKind::And:
    for (Expr operand : condition.getOperands())
      assume(operand);
    return;
  case ExprKind::NonNegative:
    return narrow(condition.getOperand(0), {BigInt(0), std::nullopt});
  case ExprKind::Zero:
    return narrow(condition.getOperand(0), Interval::point(BigInt(0)));
  case ExprKind::NonZero: {
    Expr operand = condition.getOperand(0);
    if (operand.getKind() == ExprKind::Product)
      for (Expr factor : operand.getFactors())
        assume(ne(factor, 0));
    Interval range = get(operand);
    if (range.isAtLeast(0))
      narrow(operand, {BigInt(1), std::nullopt});
    else if (range.isAtMost(0))
      narrow(operand, {std::nullopt, BigInt(-1)});
    return;
  }
  default:
    return;
  }
}

Expr Ranges::fold(Expr comparison) const {
  ExprKind kind = comparison.getKind();
  if (kind != ExprKind::NonNegative && kind != ExprKind::Zero &&
      kind != ExprKind::NonZero)
    return comparison;
  ExprContext &context = comparison.getContext();
  Interval range = get(comparison.getOperand(0));
  if (kind == ExprKind::NonNegative)
    return range.isAtLeast(0) || range.isAtMost(-1)
               ? context.getBool(range.isAtLeast(0))
               : comparison;
  if (range.isAtLeast(1) || range.isAtMost(-1))
    return context.getBool(kind == ExprKind::NonZero);
  return range.isWithin(0, 0) ? context.getBool(kind == ExprKind::Zero)
                              : comparison;
}

Interval Ranges::get(Expr expr) const {
  if (expr.isConstant())
    return Interval::point(expr.getConstantTerm());
  if (auto found = computed.find(expr); found != computed.end())
    return found->second;

  Interval range = compute(expr);
  if (expr.getKind() != ExprKind::Sum) {
    range = intersect(range, assumed.lookup(expr));
  } else if (hasAssumedSum) {
    Affine affine(expr);
    if (auto found = assumed.find(affine.primitive); found != assumed.end())
      range = intersect(range, found->second * Interval::point(affine.scale) +
                                   Interval::point(affine.offset));
  }
  return computed[expr] = range;
}

Interval Ranges::compute(Expr expr) const {
  auto operand = [&](unsigned index) { return get(expr.getOperand(index)); };
  switch (expr.getKind()) {
  case ExprKind::Symbol: {
    if (Expr alias = aliases.lookup(expr))
      return get(alias);
    Interval range;
    if (Expr lower = expr.getLowerBound())
      range.lower = get(lower).lower;
    if (Expr upper = expr.getUpperBound())
      range.upper = get(upper).upper;
    return range;
  }
  case ExprKind::Sum: {
    Interval range = Interval::point(BigInt(0));
    for (const Term &term : expr.getTerms())
      range = range + scale(get(term.monomial), term.coefficient);
    return range;
  }
  case ExprKind::Product: {
    Interval range = operand(0);
    for (Expr factor : expr.getFactors().drop_front())
      range = range * get(factor);
    bool isSquare = expr.getFactors().size() == 2 &&
                    expr.getOperand(0) == expr.getOperand(1);
    return isSquare ? intersect(range, {BigInt(0), std::nullopt}) : range;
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
