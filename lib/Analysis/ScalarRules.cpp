//===- ScalarRules.cpp - Expressions for index and i1 results -------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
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

static Expr compare(arith::CmpIPredicate predicate, Expr lhs, Expr rhs,
                    bool areNonNegative) {
  using Predicate = arith::CmpIPredicate;
  if (predicate >= Predicate::ult && !areNonNegative)
    return {};
  switch (predicate) {
  case Predicate::eq:
    return eq(lhs, rhs);
  case Predicate::ne:
    return ne(lhs, rhs);
  case Predicate::slt:
  case Predicate::ult:
    return lt(lhs, rhs);
  case Predicate::sle:
  case Predicate::ule:
    return le(lhs, rhs);
  case Predicate::sgt:
  case Predicate::ugt:
    return gt(lhs, rhs);
  case Predicate::sge:
  case Predicate::uge:
    return ge(lhs, rhs);
  }
  llvm_unreachable("unknown predicate");
}

/// Rules for ops on two `index` values. These ops wrap, and some read their
/// operands as unsigned, so each needs its flag or a proof.
Expr SizeAnalysis::inferArithmetic(Operation *op, const Facts &facts) {
  Expr lhs = getExpr(op->getOperand(0)), rhs = getExpr(op->getOperand(1));
  auto areNonNegative = [&] {
    return facts.proves(ge(lhs, 0)) && facts.proves(ge(rhs, 0));
  };
  auto ifNonNegative = [&](Expr result) {
    return areNonNegative() ? result : Expr();
  };
  auto unlessWrapping = [&](Expr result) {
    bool isExact =
        cast<arith::ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap() ||
        facts.getRange(facts.simplify(result)).isWithin(INT64_MIN, INT64_MAX);
    return isExact ? result : Expr();
  };
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](arith::AddIOp) { return unlessWrapping(lhs + rhs); })
      .Case([&](arith::SubIOp) { return unlessWrapping(lhs - rhs); })
      .Case([&](arith::MulIOp) { return unlessWrapping(lhs * rhs); })
      .Case([&](arith::FloorDivSIOp) { return floorDiv(lhs, rhs); })
      .Case([&](arith::CeilDivSIOp) { return -floorDiv(-lhs, rhs); })
      .Case([&](arith::MinSIOp) { return min(lhs, rhs); })
      .Case([&](arith::MaxSIOp) { return max(lhs, rhs); })
      .Case<arith::DivSIOp, arith::DivUIOp>(
          [&](auto) { return ifNonNegative(floorDiv(lhs, rhs)); })
      .Case<arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return ifNonNegative(mod(lhs, rhs)); })
      .Case([&](arith::CeilDivUIOp) {
        return ifNonNegative(-floorDiv(-lhs, rhs));
      })
      .Case([&](arith::MinUIOp) { return ifNonNegative(min(lhs, rhs)); })
      .Case([&](arith::MaxUIOp) { return ifNonNegative(max(lhs, rhs)); })
      .Case([&](arith::CmpIOp cmp) {
        return compare(cmp.getPredicate(), lhs, rhs, areNonNegative());
      })
      .Default(Expr());
}

Expr SizeAnalysis::inferScalar(Operation *op, const Facts &facts) {
  Value result = op->getResult(0);
  bool isIndex = result.getType().isIndex();
  if (APInt value; matchPattern(result, m_ConstantInt(&value)))
    return isIndex ? context.getConstant(value.getSExtValue())
                   : context.getBool(value.isOne());

  auto operand = [&](unsigned position) {
    return getExpr(op->getOperand(position));
  };
  auto foldAffineMap = [&](AffineMap map, Expr (*combine)(Expr, Expr)) {
    Shape operands = getExprs(getAsOpFoldResult(op->getOperands()));
    Expr folded;
    for (AffineExpr part : map.getResults()) {
      Expr value = evaluate(part, operands, map.getNumDims());
      folded = folded ? combine(folded, value) : value;
    }
    return folded;
  };
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](SymSizeOp size) {
        return getShape(size.getSource())[size.getDim()];
      })
      .Case([&](ShapedDimOpInterface size) {
        auto type = cast<ShapedType>(size.getShapedValue().getType());
        int64_t dim = getConstantIntValue(size.getDimension()).value_or(-1);
        if (!type.hasRank() || dim < 0 || dim >= type.getRank())
          return Expr();
        return getShape(size.getShapedValue())[dim];
      })
      .Case([&](linalg::IndexOp index) {
        Expr extent = getLoopExtents(
            cast<linalg::LinalgOp>(op->getParentOp()))[index.getDim()];
        return createSymbol({result, std::nullopt}, context.getConstant(0),
                            extent - 1);
      })
      .Case<affine::AffineApplyOp, affine::AffineMinOp>(
          [&](auto affine) { return foldAffineMap(affine.getMap(), min); })
      .Case([&](affine::AffineMaxOp affine) {
        return foldAffineMap(affine.getMap(), max);
      })
      .Case([&](arith::SelectOp) {
        return select(operand(0), operand(1), operand(2));
      })
      .Case([&](arith::AndIOp) {
        return isIndex ? Expr() : logicalAnd(operand(0), operand(1));
      })
      .Case([&](arith::OrIOp) {
        return isIndex ? Expr() : logicalOr(operand(0), operand(1));
      })
      .Case([&](arith::XOrIOp) {
        return isIndex ? Expr()
                       : select(operand(0), logicalNot(operand(1)), operand(1));
      })
      .Default([&](Operation *) {
        bool takesTwoIndices =
            op->getNumOperands() == 2 &&
            llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
        return takesTwoIndices ? inferArithmetic(op, facts) : Expr();
      });
}

} // namespace symshape
