//===- ExprBuilder.cpp - Expressions as IR --------------------------------===//

#include "symshape/Dialect/ExprBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {

SmallVector<int64_t> getStaticShape(ArrayRef<Expr> shape) {
  return llvm::map_to_vector(shape, [](Expr size) {
    // A negative size fails a check at run time, and must not make a bad type.
    int64_t value = size.asInt64().value_or(-1);
    return value < 0 ? ShapedType::kDynamic : value;
  });
}

void matchLanes(OpBuilder &builder, Location loc,
                MutableArrayRef<Value> values) {
  Value *vector = llvm::find_if(values, isVector);
  if (vector == values.end())
    return;
  auto type = cast<VectorType>(vector->getType());
  for (Value &value : values)
    if (!isVector(value))
      value = vector::BroadcastOp::create(builder, loc,
                                          type.clone(value.getType()), value);
}

template <typename Op>
Value ExprBuilder::combine(Value lhs, Value rhs) {
  Value operands[] = {lhs, rhs};
  matchLanes(builder, loc, operands);
  auto op = Op::create(builder, loc, operands[0], operands[1]);
  if constexpr (llvm::is_one_of<Op, arith::AddIOp, arith::SubIOp,
                                arith::MulIOp>::value)
    if (overflow == Overflow::Refuses)
      op.setOverflowFlags(arith::IntegerOverflowFlags::nsw);
  return op;
}

template <typename Op>
Value ExprBuilder::combineAll(ArrayRef<Expr> operands) {
  // Oldest first, so that outer loops can hoist a prefix.
  SmallVector<Expr> ordered(operands);
  llvm::sort(ordered, isOlder);
  Value result = build(ordered.front());
  for (Expr operand : llvm::drop_begin(ordered))
    result = combine<Op>(result, build(operand));
  return result;
}

Value ExprBuilder::build(Expr expr) {
  if (Value known = built.lookup(expr))
    return known;
  Value value = buildUncached(expr);
  return built[expr] = value;
}

SmallVector<OpFoldResult> ExprBuilder::buildMixed(ArrayRef<Expr> exprs) {
  SmallVector<OpFoldResult> results;
  for (auto [expr, size] : llvm::zip_equal(exprs, getStaticShape(exprs))) {
    if (ShapedType::isDynamic(size))
      results.push_back(build(expr));
    else
      results.push_back(builder.getIndexAttr(size));
  }
  return results;
}

Value ExprBuilder::buildEmpty(ArrayRef<Expr> shape, Type element) {
  return buildEmpty(shape,
                    RankedTensorType::get(getStaticShape(shape), element));
}

Value ExprBuilder::buildEmpty(ArrayRef<Expr> shape, RankedTensorType type) {
  SmallVector<Value> dynamicSizes;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (type.isDynamicDim(dim))
      dynamicSizes.push_back(build(facts.simplify(size)));
  return tensor::EmptyOp::create(builder, loc, type, dynamicSizes);
}

Value ExprBuilder::buildConstant(const BigInt &value) {
  if (value >= INT64_MIN && value <= INT64_MAX)
    return arith::ConstantIndexOp::create(builder, loc,
                                          static_cast<int64_t>(value));
  // Spelt as arithmetic that overflows, and so refuses, if it is ever reached.
  BigInt base(int64_t{1} << 32);
  Value high = buildConstant(floorDiv(value, base));
  high = combine<arith::MulIOp>(high, buildConstant(base));
  return combine<arith::AddIOp>(high, buildConstant(mod(value, base)));
}

Value ExprBuilder::buildSum(Expr sum) {
  struct Part {
    Value magnitude;
    bool isNegative;
    /// Scalars before vectors, then from outer loops to inner ones.
    std::pair<bool, unsigned> order;
  };
  SmallVector<Part> parts;
  for (const Term &term : sum.getTerms()) {
    BigInt scale = abs(term.coefficient);
    if (term.monomial.isConstant()) {
      parts.push_back({buildConstant(term.coefficient), false, {false, ~0U}});
      continue;
    }
    Value value = build(term.monomial);
    if (scale != 1)
      value = combine<arith::MulIOp>(value, buildConstant(scale));
    unsigned age = term.monomial.getSymbols().back().getId();
    parts.push_back({value, term.coefficient < 0, {isVector(value), age}});
  }
  llvm::stable_sort(parts, [](const Part &lhs, const Part &rhs) {
    return lhs.order < rhs.order;
  });

  Value result;
  for (const Part &part : parts) {
    if (part.isNegative)
      result = combine<arith::SubIOp>(
          result ? result : buildConstant(BigInt(0)), part.magnitude);
    else
      result = result ? combine<arith::AddIOp>(result, part.magnitude)
                      : part.magnitude;
  }
  return result;
}

Value ExprBuilder::buildDivision(Expr division) {
  ExprContext &context = division.getContext();
  Expr dividend = division.getOperand(0), divisor = division.getOperand(1);
  bool isRemainder = division.getKind() == ExprKind::Mod;
  Expr one = context.getConstant(1);

  bool isPositive = facts.proves(ge(divisor, 1));
  Value numerator = build(dividend);
  Value denominator = build(isPositive ? max(divisor, one)
                                       : select(eq(divisor, 0), one, divisor));
  if (isPositive && facts.proves(ge(dividend, 0)))
    return isRemainder ? combine<arith::RemUIOp>(numerator, denominator)
                       : combine<arith::DivUIOp>(numerator, denominator);

  Value quotient = combine<arith::FloorDivSIOp>(numerator, denominator);
  if (!isPositive) {
    Value operands[] = {build(eq(divisor, 0)), buildConstant(BigInt(0)),
                        quotient};
    matchLanes(builder, loc, operands);
    quotient = arith::SelectOp::create(builder, loc, operands);
  }
  if (!isRemainder)
    return quotient;
  return combine<arith::SubIOp>(
      numerator, combine<arith::MulIOp>(quotient, build(divisor)));
}

Value ExprBuilder::buildComparison(arith::CmpIPredicate predicate,
                                   Expr difference) {
  // Comparing two sides takes fewer ops than subtracting them.
  SmallVector<Term> positive;
  for (const Term &term : difference.getTerms())
    if (term.coefficient > 0)
      positive.push_back(term);
  Expr left = difference.getContext().getSum(positive);
  // A limit that stands alone cannot make a sum overflow.
  BigInt limit = std::clamp(-difference.getConstantTerm(), BigInt(INT64_MIN),
                            BigInt(INT64_MAX));
  if (!difference.isConstant() &&
      (left == difference || abs(limit) > INT64_MAX / 2))
    left = difference + difference.getContext().getConstant(limit);
  Value sides[] = {build(left), build(left - difference)};
  matchLanes(builder, loc, sides);
  return arith::CmpIOp::create(builder, loc, predicate, sides[0], sides[1]);
}

Value ExprBuilder::buildUncached(Expr expr) {
  switch (expr.getKind()) {
  case ExprKind::Constant:
    return buildConstant(expr.getConstantTerm());
  case ExprKind::Symbol:
    return expr.getAbbreviated() ? build(expr.getAbbreviated())
                                 : getSymbolValue(expr);
  case ExprKind::Product:
    return combineAll<arith::MulIOp>(expr.getFactors());
  case ExprKind::Sum:
    return buildSum(expr);
  case ExprKind::FloorDiv:
  case ExprKind::Mod:
    return buildDivision(expr);
  case ExprKind::Min:
    return combineAll<arith::MinSIOp>(expr.getOperands());
  case ExprKind::Max:
    return combineAll<arith::MaxSIOp>(expr.getOperands());
  case ExprKind::Select: {
    SmallVector<Value> operands = llvm::map_to_vector(
        expr.getOperands(), [&](Expr operand) { return build(operand); });
    matchLanes(builder, loc, operands);
    return arith::SelectOp::create(builder, loc, operands);
  }
  case ExprKind::True:
  case ExprKind::False:
    return arith::ConstantIntOp::create(builder, loc, expr.isTrue(), 1);
  case ExprKind::NonNegative:
    // In `a > b`, nothing can overflow as `b + 1` could.
    if (expr.getOperand(0).getConstantTerm() == -1 &&
        expr.getOperand(0).getTerms().size() > 2)
      return buildComparison(arith::CmpIPredicate::sgt, expr.getOperand(0) + 1);
    return buildComparison(arith::CmpIPredicate::sge, expr.getOperand(0));
  case ExprKind::Zero:
    return buildComparison(arith::CmpIPredicate::eq, expr.getOperand(0));
  case ExprKind::NonZero:
    return buildComparison(arith::CmpIPredicate::ne, expr.getOperand(0));
  case ExprKind::And:
    return combineAll<arith::AndIOp>(expr.getOperands());
  case ExprKind::Or:
    return combineAll<arith::OrIOp>(expr.getOperands());
  }
  llvm_unreachable("unknown expression kind");
}

} // namespace symshape
