//===- ShapeRules.cpp - Expressions for the dimensions of results ---------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {

std::optional<Shape> SizeAnalysis::inferShape(OpResult result) {
  using Result = std::optional<Shape>;
  auto type = cast<ShapedType>(result.getType());
  auto fromDynamicSizes = [&](ValueRange sizes) {
    return getExprs(getMixedValues(type.getShape(), sizes, type.getContext()));
  };

  return TypeSwitch<Operation *, Result>(result.getOwner())
      .Case([&](DestinationStyleOpInterface op) {
        return getShape(op.getTiedOpOperand(result)->get());
      })
      .Case([&](ViewOp op) {
        Shape shape = getExprs(op.getMixedSizes());
        if (std::optional<unsigned> dim = op.getInferredDim()) {
          shape[*dim] = context.getConstant(1);
          shape[*dim] = floorDiv(getElementCount(op.getSource()),
                                 context.getProduct(shape));
        }
        return shape;
      })
      .Case<ScanOp, tensor::CastOp>([&](auto op) -> Result {
        if (!isa<RankedTensorType>(op.getSource().getType()))
          return std::nullopt;
        return getShape(op.getSource());
      })
      .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp>(
          [&](auto op) { return fromDynamicSizes(op.getDynamicSizes()); })
      .Case([&](tensor::GenerateOp op) {
        return fromDynamicSizes(op.getDynamicExtents());
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return getExprs(op.getMixedOutputShape());
      })
      .Case([&](tensor::CollapseShapeOp op) {
        Shape source = getShape(op.getSrc());
        return llvm::map_to_vector(
            op.getReassociationIndices(), [&](ReassociationIndicesRef group) {
              return context.getProduct(
                  ArrayRef(source).slice(group.front(), group.size()));
            });
      })
      .Case([&](tensor::ExtractSliceOp op) {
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
              shape[op.getDim()] + getShape(input)[op.getDim()];
        return shape;
      })
      .Case([&](tensor::PadOp op) {
        Shape shape = getShape(op.getSource());
        for (auto [size, low, high] :
             llvm::zip_equal(shape, op.getMixedLowPad(), op.getMixedHighPad()))
          size = size + getExpr(low) + getExpr(high);
        return shape;
      })
      .Default(std::nullopt);
}

} // namespace symshape
