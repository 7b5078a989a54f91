//===- ScalarRules.cpp - Expressions for integer results ------------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {

Expr SizeAnalysis::evaluate(AffineExpr expr, ArrayRef<Expr> operands,
                            unsigned numDims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return context.getConstant(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[numDims + symbol.getPosition()];

  auto binary = cast<AffineBinaryOpExpr>(expr);
  Expr lhs = evaluate(binary.getLHS(), operands, numDims);
  Expr rhs = evaluate(binary.getRHS(), operands, numDims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return mod(lhs, rhs);
  case AffineExprKind::FloorDiv:
    return floorDiv(lhs, rhs);
  case AffineExprKind::CeilDiv:
    return -floorDiv(-lhs, rhs);
  default:
    llvm_unreachable("not a binary affine expression");
  }
}

Shape SizeAnalysis::evaluate(AffineMap map, ValueRange operands) {
  Shape inputs = getExprs(getAsOpFoldResult(operands));
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr part) {
    return evaluate(part, inputs, map.getNumDims());
  });
}

/// `arith` and `index` have the same predicates.
template <typename Predicate>
static Expr compare(Predicate predicate, Expr lhs, Expr rhs) {
  StringRef name = stringifyEnum(predicate);
  if (name == "eq" || name == "ne")
    return name == "eq" ? eq(lhs, rhs) : ne(lhs, rhs);
  if (name[1] == 'g')
    std::swap(lhs, rhs);
  Expr isLess = name.back() == 'e' ? le(lhs, rhs) : lt(lhs, rhs);
  if (name.front() == 's')
    return isLess;
  // Read as unsigned, the negative numbers come after all others.
  return select(lt(lhs, 0), logicalAnd(lt(rhs, 0), isLess),
                logicalOr(lt(rhs, 0), isLess));
}

static Expr divideTowardZero(Expr lhs, Expr rhs) {
  Expr isExactOrPositive = select(ge(rhs, 0), ge(lhs, 0), le(lhs, 0));
  return select(isExactOrPositive, floorDiv(lhs, rhs), -floorDiv(-lhs, rhs));
}

static bool fitsIn(Type type, Expr value, const Facts &facts) {
  Interval limits = SizeAnalysis::getLimits(type);
  return facts.getRange(facts.simplify(value))
      .isWithin(static_cast<int64_t>(*limits.lower),
                static_cast<int64_t>(*limits.upper));
}

/// Rules for ops on two integers. These ops wrap, and some read their operands
/// as unsigned, so each needs its flag or a proof.
Expr SizeAnalysis::inferArithmetic(Operation *op) {
  Expr lhs = getExpr(op->getOperand(0)), rhs = getExpr(op->getOperand(1));
  Type type = op->getOperand(0).getType();
  auto ifNonNegative = [&](Expr result) {
    return facts->proves(ge(lhs, 0)) && facts->proves(ge(rhs, 0)) ? result
                                                                  : Expr();
  };
  auto unlessWrapping = [&](Expr result) {
    auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
    return (flags && flags.hasNoSignedWrap()) || fitsIn(type, result, *facts)
               ? result
               : Expr();
  };
  auto multiply = [&](Expr factor) {
    constexpr size_t kMaxTerms = 256;
    return factor &&
                   lhs.getTerms().size() * factor.getTerms().size() <= kMaxTerms
               ? unlessWrapping(lhs * factor)
               : Expr();
  };
  int64_t constant = rhs.asInt64().value_or(INT64_MIN);
  bool isShift = constant >= 0 && constant < 63 &&
                 *getLimits(type).upper >= int64_t{1} << constant;
  Expr power = isShift ? context.getConstant(int64_t{1} << constant) : Expr();

  return TypeSwitch<Operation *, Expr>(op)
      .Case<arith::AddIOp, index::AddOp, shape::AddOp>(
          [&](auto) { return unlessWrapping(lhs + rhs); })
      .Case<arith::SubIOp, index::SubOp>(
          [&](auto) { return unlessWrapping(lhs - rhs); })
      .Case<arith::MulIOp, index::MulOp, shape::MulOp>(
          [&](auto) { return multiply(rhs); })
      .Case<arith::ShLIOp, index::ShlOp>([&](auto) { return multiply(power); })
      .Case<arith::ShRSIOp, index::ShrSOp>(
          [&](auto) { return power ? floorDiv(lhs, power) : Expr(); })
      .Case<arith::ShRUIOp, index::ShrUOp>([&](auto) {
        return power ? ifNonNegative(floorDiv(lhs, power)) : Expr();
      })
      .Case<arith::AndIOp, index::AndOp>([&](auto) {
        if (constant >= 0)
          return llvm::isMask_64(constant) ? mod(lhs, rhs + 1) : Expr();
        return constant != INT64_MIN && llvm::isPowerOf2_64(-constant)
                   ? lhs - mod(lhs, -rhs)
                   : Expr();
      })
      .Case<arith::FloorDivSIOp, index::FloorDivSOp>(
          [&](auto) { return floorDiv(lhs, rhs); })
      .Case<arith::CeilDivSIOp, index::CeilDivSOp>(
          [&](auto) { return -floorDiv(-lhs, rhs); })
      .Case<arith::DivSIOp, index::DivSOp>(
          [&](auto) { return divideTowardZero(lhs, rhs); })
      .Case<arith::RemSIOp, index::RemSOp>([&](auto) {
        Expr divisor = max(rhs, -rhs);
        return select(ge(lhs, 0), mod(lhs, divisor), -mod(-lhs, divisor));
      })
      .Case<arith::MinSIOp, index::MinSOp>([&](auto) { return min(lhs, rhs); })
      .Case<arith::MaxSIOp, index::MaxSOp>([&](auto) { return max(lhs, rhs); })
      .Case<arith::DivUIOp, index::DivUOp, shape::DivOp>(
          [&](auto) { return ifNonNegative(floorDiv(lhs, rhs)); })
      .Case<arith::RemUIOp, index::RemUOp>(
          [&](auto) { return ifNonNegative(mod(lhs, rhs)); })
      .Case<arith::CeilDivUIOp, index::CeilDivUOp>(
          [&](auto) { return ifNonNegative(-floorDiv(-lhs, rhs)); })
      .Case<arith::MinUIOp, index::MinUOp>(
          [&](auto) { return ifNonNegative(min(lhs, rhs)); })
      .Case<arith::MaxUIOp, index::MaxUOp>(
          [&](auto) { return ifNonNegative(max(lhs, rhs)); })
      .Case([&](arith::CmpIOp cmp) {
        return compare(cmp.getPredicate(), lhs, rhs);
      })
      .Case([&](index::CmpOp cmp) { return compare(cmp.getPred(), lhs, rhs); })
      .Default(Expr());
}

Expr SizeAnalysis::inferCast(Operation *op) {
  Type type = op->getResult(0).getType();
  if (type.isInteger(1) || !hasExpr(op->getOperand(0)))
    return {};
  Expr value = getExpr(op->getOperand(0));
  bool isUnsigned =
      isa<arith::ExtUIOp, arith::IndexCastUIOp, index::CastUOp>(op);
  if (value.isCondition())
    return select(value, context.getConstant(isUnsigned ? 1 : -1),
                  context.getConstant(0));
  bool keepsValue = fitsIn(type, value, *facts) &&
                    (!isUnsigned || facts->proves(ge(value, 0)));
  return keepsValue ? value : Expr();
}

Expr SizeAnalysis::inferScalar(Operation *op) {
  Value result = op->getResult(0);
  bool isBool = result.getType().isInteger(1);
  if (APInt value; matchPattern(result, m_ConstantInt(&value)))
    return isBool ? context.getBool(value.isOne())
                  : context.getConstant(value.getSExtValue());

  auto operand = [&](unsigned position) {
    return getExpr(op->getOperand(position));
  };
  auto foldAffineMap = [&](AffineMap map, Expr (*combine)(Expr, Expr)) {
    Shape parts = evaluate(map, op->getOperands());
    return parts.empty() ? Expr()
                         : llvm::accumulate(parts, parts.front(), combine);
  };
  if (isBool && isa<arith::AndIOp, arith::OrIOp>(op))
    return (isa<arith::AndIOp>(op) ? logicalAnd : logicalOr)(operand(0),
                                                             operand(1));
  if (isBool && isa<arith::XOrIOp>(op))
    return select(operand(0), logicalNot(operand(1)), operand(1));
  if (Expr expr = inferFromExtents(op))
    return expr;

  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](ShapedDimOpInterface size) {
        auto type = cast<ShapedType>(size.getShapedValue().getType());
        int64_t dim = getExpr(size.getDimension()).asInt64().value_or(-1);
        if (!type.hasRank() || dim < 0 || dim >= type.getRank())
          return Expr();
        return getShape(size.getShapedValue())[dim];
      })
      .Case([&](linalg::IndexOp index) {
        Expr extent = getLoopExtents(
            cast<linalg::LinalgOp>(op->getParentOp()))[index.getDim()];
        return createSymbol({result, std::nullopt}, context.getConstant(0),
                            extent ? extent - 1 : Expr());
      })
      .Case<affine::AffineApplyOp, affine::AffineMinOp>(
          [&](auto affine) { return foldAffineMap(affine.getMap(), min); })
      .Case([&](affine::AffineMaxOp affine) {
        return foldAffineMap(affine.getMap(), max);
      })
      .Case([&](math::CountLeadingZerosOp) {
        return isBool
                   ? Expr()
                   : createUnbacked(result, std::nullopt,
                                    context.getConstant(
                                        getStorageBytes(result.getType()) * 8));
      })
      .Case([&](arith::SelectOp) {
        return select(operand(0), operand(1), operand(2));
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
            arith::ExtUIOp, arith::TruncIOp, index::CastSOp, index::CastUOp>(
          [&](auto) { return inferCast(op); })
      .Default([&](Operation *) {
        bool takesTwoIntegers =
            op->getNumOperands() == 2 &&
            llvm::all_of(op->getOperands(), [](Value value) {
              return hasExpr(value) && !value.getType().isInteger(1);
            });
        return takesTwoIntegers ? inferArithmetic(op) : Expr();
      });
}

} // namespace symshape
