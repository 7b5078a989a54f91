//===- Layers.cpp - Contractions, softmax and attention -------------------===//

#include "symshape/Builder/Layers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;

namespace symshape {

Tensor buildContraction(TensorBuilder &builder, int64_t numLoops,
                        const Access &lhs, const Access &rhs,
                        const Access &sums) {
  DType compute = sums.tensor.dtype;
  return builder.accumulate(numLoops, {lhs, rhs}, sums, [&](Body &x) {
    return SmallVector{x[2] + x[0].to(compute) * x[1].to(compute)};
  })[0];
}

/// The input less its maximum, and the sum of the exponentials of that.
static std::pair<Tensor, Tensor> shiftAndSum(TensorBuilder &builder,
                                             const Tensor &input, int64_t dim,
                                             DType compute,
                                             MaskedRow maskedRow) {
  // A NaN reaches the result through the sum, so the maximum may skip it.
  double least = maskedRow == MaskedRow::NaN ? -INFINITY : -getLargest(compute);
  Tensor peak = builder.reduce(input, dim, compute, least, [](Body &x) {
    return x[1].apply<arith::MaxNumFOp>(x[0]);
  });
  Tensor shifted = builder.map({input, peak}, compute, compute,
                               [](Body &x) { return x[0] - x[1]; });
  Tensor total = builder.reduce(shifted, dim, compute, 0,
                                [](Body &x) { return x[1] + exp(x[0]); });
  return {shifted, total};
}

Tensor buildSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                    DType dtype, MaskedRow maskedRow) {
  DType compute = getMathType(dtype);
  auto [shifted, total] = shiftAndSum(builder, input, dim, compute, maskedRow);
  Tensor scale = builder.map(Operand(total), compute, compute, [&](Body &x) {
    Number zero = x[0].like(0), inverse = 1 / x[0];
    return maskedRow == MaskedRow::Zero ? where(x[0] == zero, zero, inverse)
                                        : inverse;
  });
  return builder.map({shifted, scale}, compute, dtype,
                     [](Body &x) { return exp(x[0]) * x[1]; });
}

Tensor buildLogSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                       DType dtype) {
  DType compute = getMathType(dtype);
  auto [shifted, total] =
      shiftAndSum(builder, input, dim, compute, MaskedRow::NaN);
  Tensor offset = builder.map(Operand(total), compute, compute,
                              [](Body &x) { return log(x[0]); });
  return builder.map({shifted, offset}, compute, dtype,
                     [](Body &x) { return x[0] - x[1]; });
}

/// A product for each batch and head. The right operand may be transposed.
static Tensor multiplyHeads(TensorBuilder &builder, const Tensor &lhs,
                            const Tensor &rhs, bool isTransposed) {
  auto index = [&](ArrayRef<int64_t> loops) {
    return llvm::map_to_vector(
        loops, [&](int64_t loop) { return builder.getLoop(loop); });
  };
  Shape shape = lhs.shape;
  shape.back() = rhs.shape[isTransposed ? 2 : 3];
  return buildContraction(
      builder, 5, {lhs, index({0, 1, 2, 4})},
      {rhs, isTransposed ? index({0, 1, 3, 4}) : index({0, 1, 4, 3})},
      {builder.full(shape, 0.0, getMathType(lhs.dtype)), index({0, 1, 2, 3})});
}

Tensor buildScores(TensorBuilder &builder, const Tensor &query,
                   const Tensor &key, Value scale,
                   const std::optional<Tensor> &bias, bool isCausal) {
  Tensor products = multiplyHeads(builder, query, key, /*isTransposed=*/true);
  DType dtype = products.dtype;
  scale =
      convertScalarToDtype(builder.builder, builder.builder.getLoc(), scale,
                           builder.getType(dtype), /*isUnsignedCast=*/false);
  SmallVector<Operand> operands{products};
  if (bias)
    operands.push_back(*bias);
  return builder.map(operands, dtype, dtype, [&](Body &x) {
    Number score = x[0] * Number{x[0].builder, scale, dtype};
    if (bias)
      score = score + x[1];
    return isCausal ? where(x.getIndex(3) <= x.getIndex(2), score, -INFINITY)
                    : score;
  });
}

Tensor attend(TensorBuilder &builder, const Tensor &scores,
              const Tensor &value) {
  return multiplyHeads(
      builder, buildSoftmax(builder, scores, 3, scores.dtype, MaskedRow::Zero),
      value, /*isTransposed=*/false);
}

} // namespace symshape
