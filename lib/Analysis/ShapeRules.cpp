//===- ShapeRules.cpp - Expressions for the dimensions of results ---------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {

std::optional<Shape> SizeAnalysis::inferShape(OpResult result) {
  using Result = std::optional<Shape>;
  auto type = cast<ShapedType>(result.getType());
  auto fromDynamicSizes = [&](ValueRange sizes) {
    return getExprs(getMixedValues(type.getShape(), sizes, type.getContext()));
  };

  auto fromOperand = [&](Value operand) -> Result {
    auto source = dyn_cast<ShapedType>(operand.getType());
    return source && source.hasRank() ? Result(getShape(operand))
                                      : std::nullopt;
  };

  return TypeSwitch<Operation *, Result>(result.getOwner())
      .Case([&](DestinationStyleOpInterface op) {
        return getShape(op.getTiedOpOperand(result)->get());
      })
      .Case<tensor::CastOp, memref::CastOp, memref::MemorySpaceCastOp,
            memref::AssumeAlignmentOp, bufferization::ToBufferOp,
            bufferization::ToTensorOp>(
          [&](Operation *op) { return fromOperand(op->getOperand(0)); })
      .Case([&](tensor::ReshapeOp op) { return getExtents(op.getShape()); })
      .Case([&](memref::ViewOp op) { return fromDynamicSizes(op.getSizes()); })
      .Case([&](memref::ReinterpretCastOp op) {
        return getExprs(op.getMixedSizes());
      })
      .Case([&](memref::TransposeOp op) {
        Shape source = getShape(op.getIn());
        return llvm::map_to_vector(
            op.getPermutation().getResults(), [&](AffineExpr dim) {
              return evaluate(dim, source, source.size());
            });
      })
      .Case([&](arith::SelectOp op) -> Result {
        if (!hasExpr(op.getCondition()))
          return getShape(op.getTrueValue());
        Shape shape = getShape(op.getTrueValue());
        for (auto [size, other] :
             llvm::zip_equal(shape, getShape(op.getFalseValue())))
          size = select(getExpr(op.getCondition()), size, other);
        return shape;
      })
      .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp,
            memref::AllocaOp>(
          [&](auto op) { return fromDynamicSizes(op.getDynamicSizes()); })
      .Case([&](tensor::GenerateOp op) {
        return fromDynamicSizes(op.getDynamicExtents());
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
          [&](auto op) { return getExprs(op.getMixedOutputShape()); })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto op) {
        Shape source = getShape(op.getSrc());
        return llvm::map_to_vector(
            op.getReassociationIndices(), [&](ReassociationIndicesRef group) {
              return context.getProduct(
                  ArrayRef(source).slice(group.front(), group.size()));
            });
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        Shape shape;
        for (auto [dim, size] : llvm::enumerate(op.getMixedSizes()))
          if (!dropped[dim])
            shape.push_back(getExpr(size));
        return shape;
      })
      .Case([&](tensor::ConcatOp op) {
        Shape shape = getShape(op.getInputs().front());
        for (Value input : op.getInputs().drop_front())
          shape[op.getDim()] =
              condense(shape[op.getDim()] + getShape(input)[op.getDim()]);
        return shape;
      })
      .Case([&](tensor::PadOp op) {
        Shape shape = getShape(op.getSource());
        for (auto [size, low, high] :
             llvm::zip_equal(shape, op.getMixedLowPad(), op.getMixedHighPad()))
          size = size + getExpr(low) + getExpr(high);
        return shape;
      })
      .Default([&](Operation *op) {
        bool keepsShape = op->hasTrait<OpTrait::Elementwise>() ||
                          op->hasTrait<OpTrait::SameOperandsAndResultShape>();
        Value first = op->getNumOperands() == 0 ? Value() : op->getOperand(0);
        return keepsShape && first ? fromOperand(first) : std::nullopt;
      });
}

/// Lets the op build its result sizes as IR, reads that, and erases it again.
void SizeAnalysis::reifyShapes(Operation *op) {
  auto reifiable = dyn_cast<ReifyRankedShapedTypeOpInterface>(op);
  auto isOpen = [&](Value result) {
    auto type = dyn_cast<ShapedType>(result.getType());
    return type && type.hasRank() && !type.hasStaticShape() &&
           !shapes.contains(result);
  };
  if (!reifiable || llvm::none_of(op->getResults(), isOpen) ||
      !llvm::all_of(op->getResults(), isRanked))
    return;

  struct Recorder : OpBuilder::Listener {
    void notifyOperationInserted(Operation *added,
                                 OpBuilder::InsertPoint) override {
      ops.insert(added);
    }
    llvm::SetVector<Operation *> ops;
  } recorder;
  OpBuilder builder(op, &recorder);
  ReifiedRankedShapedTypeDims dims;
  if (succeeded(reifiable.reifyResultShapes(builder, dims))) {
    for (Operation *added : recorder.ops)
      visit(added);
    auto isTemporary = [&](Expr symbol) {
      Value origin = getOrigin(symbol).value;
      return origin && (origin.getDefiningOp() == op ||
                        recorder.ops.contains(origin.getDefiningOp()));
    };
    for (auto [result, sizes] : llvm::zip(op->getResults(), dims)) {
      Shape shape = getExprs(sizes);
      for (Expr &size : shape)
        size = llvm::any_of(size.getSymbols(), isTemporary) ? Expr() : size;
      setShape(result, shape);
    }
  }
  for (Operation *added : llvm::reverse(recorder.ops)) {
    for (Value result : added->getResults())
      forget(result);
    factsAt.erase(added);
    added->erase();
  }
}

} // namespace symshape
