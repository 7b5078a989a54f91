//===- ExtentRules.cpp - Vectors of sizes, and the shape dialect ----------===//
//
// A witness gets the condition that it stands for. Values that may hold an
// error instead of a number, of the types `!shape.size` and `!shape.shape`, are
// followed only as far as ops that cannot fail make them.
//
//===----------------------------------------------------------------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
namespace {

/// No shape has more dimensions, and longer vectors are data.
constexpr int64_t kMaxExtents = 64;

/// What several shapes have in common.
struct Agreement {
  Shape broadcast;
  Expr areBroadcastable, areEqual;
};

std::optional<Agreement> compareShapes(ValueRange vectors,
                                       SizeAnalysis &sizes) {
  Expr yes = sizes.getContext().getBool(true);
  Agreement result{{}, yes, yes};
  for (auto [position, vector] : llvm::enumerate(vectors)) {
    std::optional<Shape> shape = sizes.getExtents(vector);
    if (!shape)
      return std::nullopt;
    if (position != 0 && shape->size() != result.broadcast.size())
      result.areEqual = logicalNot(yes);
    if (shape->size() > result.broadcast.size())
      std::swap(*shape, result.broadcast);
    for (auto [size, other] :
         llvm::zip(llvm::reverse(result.broadcast), llvm::reverse(*shape))) {
      result.areEqual = logicalAnd(result.areEqual, eq(size, other));
      result.areBroadcastable = logicalAnd(
          result.areBroadcastable,
          logicalOr(eq(size, other), logicalOr(eq(size, 1), eq(other, 1))));
      size = select(eq(size, 1), other, size);
    }
  }
  return result;
}

} // namespace

std::optional<Shape> SizeAnalysis::getExtents(Value vector) {
  if (auto found = extents.find(vector); found != extents.end())
    return found->second;
  DenseIntElementsAttr constant;
  if (!matchPattern(vector, m_Constant(&constant)) ||
      constant.getType().getRank() != 1 || constant.size() > kMaxExtents ||
      !(constant.getElementType().isIndex() ||
        constant.getElementType().isSignlessInteger(64) ||
        constant.getElementType().isSignlessInteger(32)))
    return std::nullopt;
  return llvm::map_to_vector(constant, [&](const APInt &extent) {
    return context.getConstant(extent.getSExtValue());
  });
}

void SizeAnalysis::inferExtents(Operation *op) {
  auto set = [&](const std::optional<Shape> &vector) {
    if (vector)
      extents[op->getResult(0)] = *vector;
  };
  auto setWitness = [&](Expr Agreement::*condition) {
    if (std::optional<Agreement> agreement =
            compareShapes(op->getOperands(), *this))
      setExpr(op->getResult(0), *agreement.*condition);
  };
  TypeSwitch<Operation *>(op)
      .Case([&](shape::ShapeOfOp) {
        if (isRanked(op->getOperand(0)))
          set(getShape(op->getOperand(0)));
      })
      .Case<tensor::FromElementsOp, shape::FromExtentsOp>([&](auto) {
        auto type = dyn_cast<ShapedType>(op->getResult(0).getType());
        if ((!type || type.getRank() == 1) &&
            op->getNumOperands() <= kMaxExtents &&
            llvm::all_of(op->getOperands(), [](Value extent) {
              return hasExpr(extent) && !extent.getType().isInteger(1);
            }))
          set(getExprs(getAsOpFoldResult(op->getOperands())));
      })
      .Case<tensor::CastOp, shape::ToExtentTensorOp, shape::FromExtentTensorOp>(
          [&](auto) { set(getExtents(op->getOperand(0))); })
      .Case([&](shape::BroadcastOp broadcast) {
        std::optional<Agreement> agreement =
            compareShapes(op->getOperands(), *this);
        if (agreement && isa<TensorType>(broadcast.getType()))
          set(agreement->broadcast);
      })
      .Case([&](shape::CstrBroadcastableOp) {
        setWitness(&Agreement::areBroadcastable);
      })
      .Case([&](shape::CstrEqOp) { setWitness(&Agreement::areEqual); })
      .Case([&](shape::CstrRequireOp require) {
        setExpr(require, getExpr(require.getPred()));
      })
      .Case([&](shape::AssumingAllOp all) {
        Expr condition = context.getBool(true);
        for (Value witness : all.getInputs())
          condition =
              logicalAnd(condition, exprs.lookup_or(witness, condition));
        // With a part unknown, this is only what the witness implies.
        setExpr(all, condition);
      });
}

Expr SizeAnalysis::inferFromExtents(Operation *op) {
  auto getAgreement = [&](Expr Agreement::*condition) {
    std::optional<Agreement> agreement =
        compareShapes(op->getOperands(), *this);
    return agreement ? *agreement.*condition : Expr();
  };
  auto pick = [&](const std::optional<Shape> &vector, ValueRange index) {
    if (!vector || index.size() != 1 || !hasExpr(index[0]))
      return Expr();
    size_t position = getExpr(index[0]).asInt64().value_or(-1);
    return position < vector->size() ? (*vector)[position] : Expr();
  };
  return TypeSwitch<Operation *, Expr>(op)
      .Case<tensor::ExtractOp, shape::GetExtentOp>([&](auto) {
        return pick(getExtents(op->getOperand(0)),
                    op->getOperands().drop_front());
      })
      .Case([&](shape::DimOp dim) {
        return isRanked(dim.getValue())
                   ? pick(getShape(dim.getValue()), dim.getIndex())
                   : Expr();
      })
      .Case<shape::RankOp, shape::NumElementsOp>([&](auto) {
        std::optional<Shape> vector = getExtents(op->getOperand(0));
        if (!vector)
          return Expr();
        return isa<shape::RankOp>(op)
                   ? context.getConstant(static_cast<int64_t>(vector->size()))
                   : context.getProduct(*vector);
      })
      .Case(
          [&](shape::ShapeEqOp) { return getAgreement(&Agreement::areEqual); })
      .Case([&](shape::IsBroadcastableOp) {
        return getAgreement(&Agreement::areBroadcastable);
      })
      .Default(Expr());
}

} // namespace symshape
