//===- Conditions.cpp - Normal forms of conditions and choices ------------===//

#include "symshape/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

Expr ge(Expr lhs, Expr rhs) {
  ExprContext &context = lhs.getContext();
  Expr difference = lhs - rhs;
  if (difference.isConstant())
    return context.getBool(difference.getConstantTerm() >= 0);
  if (BigInt content = getContent(difference); content != 1)
    difference = floorDiv(difference, context.getConstant(content));
  return context.getNode(ExprKind::NonNegative, difference);
}

Expr eq(Expr lhs, Expr rhs) {
  ExprContext &context = lhs.getContext();
  Expr difference = lhs - rhs;
  if (difference.isConstant())
    return context.getBool(difference.is(0));
  BigInt content = getContent(difference);
  if (difference.getTerms().front().coefficient < 0)
    content = -content;
  if (content == 1)
    return context.getNode(ExprKind::Zero, difference);
  auto [reduced, remainder] =
      dividePolynomials(difference, context.getConstant(content));
  return remainder.is(0) ? context.getNode(ExprKind::Zero, reduced)
                         : context.getBool(false);
}

Expr ge(Expr lhs, int64_t rhs) {
  return ge(lhs, lhs.getContext().getConstant(rhs));
}

Expr eq(Expr lhs, int64_t rhs) {
  return eq(lhs, lhs.getContext().getConstant(rhs));
}

/// Joins conditions with `And` or `Or`, flattened, sorted and without repeats.
static Expr join(ExprKind kind, ArrayRef<Expr> conditions) {
  ExprContext &context = conditions.front().getContext();
  Expr neutral = context.getBool(kind == ExprKind::And);
  Expr absorbing = context.getBool(kind != ExprKind::And);
  SmallVector<Expr> operands;
  for (Expr condition : conditions) {
    if (condition == absorbing)
      return absorbing;
    if (condition.getKind() == kind)
      append_range(operands, condition.getOperands());
    else if (condition != neutral)
      operands.push_back(condition);
  }
  sort(operands, isOlder);
  operands.erase(unique(operands), operands.end());
  if (operands.size() <= 1)
    return operands.empty() ? neutral : operands.front();
  return context.getNode(kind, operands);
}

Expr logicalAnd(Expr lhs, Expr rhs) {
  return rhs.isTrue() ? lhs : join(ExprKind::And, {lhs, rhs});
}

Expr logicalOr(Expr lhs, Expr rhs) { return join(ExprKind::Or, {lhs, rhs}); }

Expr logicalNot(Expr condition) {
  ExprContext &context = condition.getContext();
  switch (condition.getKind()) {
  case ExprKind::True:
  case ExprKind::False:
    return context.getBool(condition.isFalse());
  case ExprKind::NonNegative:
    return ge(-condition.getOperand(0), 1);
  case ExprKind::Zero:
    return context.getNode(ExprKind::NonZero, condition.getOperands());
  case ExprKind::NonZero:
    return context.getNode(ExprKind::Zero, condition.getOperands());
  case ExprKind::And:
  case ExprKind::Or:
    return join(condition.getKind() == ExprKind::And ? ExprKind::Or
                                                     : ExprKind::And,
                to_vector(map_range(condition.getOperands(), logicalNot)));
  default:
    llvm_unreachable("not a condition");
  }
}

static Expr getExtremum(ExprKind kind, Expr lhs, Expr rhs) {
  Expr difference = lhs - rhs;
  if (difference.isConstant())
    return (difference.getConstantTerm() < 0) == (kind == ExprKind::Min) ? lhs
                                                                         : rhs;
  if (isOlder(rhs, lhs))
    std::swap(lhs, rhs);
  return lhs.getContext().getNode(kind, {lhs, rhs});
}

Expr min(Expr lhs, Expr rhs) { return getExtremum(ExprKind::Min, lhs, rhs); }
Expr max(Expr lhs, Expr rhs) { return getExtremum(ExprKind::Max, lhs, rhs); }

Expr select(Expr condition, Expr onTrue, Expr onFalse) {
  if (condition.isTrue() || onTrue == onFalse)
    return onTrue;
  if (condition.isFalse())
    return onFalse;
  if (onTrue.isCondition())
    return logicalOr(logicalAnd(condition, onTrue),
                     logicalAnd(logicalNot(condition), onFalse));
  return condition.getContext().getNode(ExprKind::Select,
                                        {condition, onTrue, onFalse});
}

} // namespace symshape
