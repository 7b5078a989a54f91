//===- TosaWindows.cpp - Pools and convolutions ---------------------------===//
//
// Images are [batch, height, width, channels]. Pads are top, bottom, left and
// right.
//
//===----------------------------------------------------------------------===//

#include "TosaWindows.h"

#include "symshape/Dialect/Elementwise.h"
#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace symshape {
namespace {

using Sizes = SmallVector<OpFoldResult>;

/// The image's sizes, with any `resize` applied to the height and the width.
Sizes getSizes(
    ImplicitLocOpBuilder &builder, Value image,
    function_ref<AffineExpr(unsigned axis, AffineExpr)> resize = nullptr) {
  Sizes sizes;
  for (unsigned dim : {0, 1, 2, 3}) {
    OpFoldResult size =
        getAsOpFoldResult(builder.createOrFold<SymSizeOp>(image, dim));
    if (resize && (dim == 1 || dim == 2))
      size = affine::makeComposedFoldedAffineApply(
          builder, builder.getLoc(),
          resize(dim - 1, builder.getAffineSymbolExpr(0)), {size});
    sizes.push_back(size);
  }
  return sizes;
}

Value buildFilled(ImplicitLocOpBuilder &builder, const Sizes &sizes,
                  Value element) {
  return linalg::FillOp::create(
             builder, element,
             Value(tensor::EmptyOp::create(builder, sizes, element.getType())))
      .getResult(0);
}

/// The sum of each window, in the type of `zero`.
Value sumWindows(ImplicitLocOpBuilder &builder, tosa::AvgPool2dOp op,
                 Value image, Value zero) {
  ArrayRef<int64_t> pad = op.getPad(), kernel = op.getKernel();
  auto around = [&](int64_t height, int64_t width) {
    return getAsIndexOpFoldResult(op.getContext(), {0, height, width, 0});
  };
  Value filler = arith::ConstantOp::create(
      builder, builder.getZeroAttr(getElementTypeOrSelf(image)));
  Value padded =
      tensor::PadOp::create(builder, Type(), image, around(pad[0], pad[2]),
                            around(pad[1], pad[3]), filler);
  Sizes sizes = getSizes(builder, padded, [&](unsigned axis, AffineExpr size) {
    return (size - kernel[axis]).floorDiv(op.getStride()[axis]) + 1;
  });
  Value sums = buildFilled(builder, sizes, zero);
  Value window = tensor::EmptyOp::create(builder, kernel, zero.getType());
  return linalg::PoolingNhwcSumOp::create(
             builder, sums.getType(), ValueRange{padded, window}, sums,
             builder.getI64VectorAttr(op.getStride()),
             builder.getI64VectorAttr({1, 1}))
      .getResult(0);
}

/// Padding does not count, so the divisor is the same sum over ones.
LogicalResult lowerAveragePool(tosa::AvgPool2dOp op,
                               PatternRewriter &rewriter) {
  Type element = getElementTypeOrSelf(op.getInput());
  if (!isa<FloatType>(element))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(
        builder, builder.getFloatAttr(op.getAccType(), value));
  };
  Sizes plane = getSizes(builder, op.getInput());
  plane.front() = plane.back() = builder.getIndexAttr(1);
  Value sums = sumWindows(builder, op, op.getInput(), constant(0));
  Value counts = sumWindows(
      builder, op, buildFilled(builder, plane, constant(1)), constant(0));
  Sizes sizes = getSizes(builder, sums);
  Value means = buildElementwise(
      builder, op.getLoc(), {sums, BroadcastOp::create(builder, counts, sizes)},
      tensor::EmptyOp::create(builder, sizes, element),
      [&](OpBuilder &body, ValueRange operands) {
        Value mean =
            arith::DivFOp::create(body, op.getLoc(), operands[0], operands[1]);
        return convertScalarToDtype(body, op.getLoc(), mean, element,
                                    /*isUnsignedCast=*/false);
      });
  rewriter.replaceOp(op,
                     builder.createOrFold<tensor::CastOp>(op.getType(), means));
  return success();
}

/// Spreads the input out by the strides, and convolves with the reversed
/// kernel.
LogicalResult lowerTransposedConvolution(tosa::TransposeConv2DOp op,
                                         PatternRewriter &rewriter) {
  auto weightType = cast<ShapedType>(op.getWeight().getType());
  if (!weightType.hasStaticShape())
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  ArrayRef<int64_t> stride = op.getStride();
  auto getPad = [&](unsigned side) {
    return weightType.getDimSize(1 + side / 2) - 1 + op.getOutPad()[side];
  };
  Value filler = builder.createOrFold<tensor::ExtractOp>(
      op.getInputZp(), Value(arith::ConstantIndexOp::create(builder, 0)));
  Sizes spreadSizes =
      getSizes(builder, op.getInput(), [&](unsigned axis, AffineExpr size) {
        return (size - 1) * stride[axis] + 1 + getPad(2 * axis) +
               getPad(2 * axis + 1);
      });
  Value spread = tensor::InsertSliceOp::create(
      builder, op.getInput(), buildFilled(builder, spreadSizes, filler),
      getAsIndexOpFoldResult(op.getContext(), {0, getPad(0), getPad(2), 0}),
      getSizes(builder, op.getInput()),
      getAsIndexOpFoldResult(op.getContext(), {1, stride[0], stride[1], 1}));
  Value weight = op.getWeight();
  for (int axis : {1, 2})
    weight = tosa::ReverseOp::create(builder, weightType, weight, axis);
  DenseI64ArrayAttr ones = builder.getDenseI64ArrayAttr({1, 1});
  rewriter.replaceOpWithNewOp<tosa::Conv2DOp>(
      op, op.getType(), spread, weight, op.getBias(), op.getInputZp(),
      op.getWeightZp(), builder.getDenseI64ArrayAttr({0, 0, 0, 0}), ones, ones,
      op.getAccTypeAttr());
  return success();
}

} // namespace

void populateTosaWindowPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerAveragePool).add(lowerTransposedConvolution);
}

} // namespace symshape
