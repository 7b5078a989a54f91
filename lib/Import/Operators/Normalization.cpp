//===- Normalization.cpp - Softmax and norms ------------------------------===//

#include "Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {

/// The input less its maximum, and the sum of the exponentials of that.
static std::pair<Tensor, Tensor> shiftAndSum(TensorBuilder &builder,
                                             const Tensor &input, int64_t dim,
                                             DType compute,
                                             MaskedRow maskedRow) {
  // A NaN reaches the result through the sum, so the maximum may skip it.
  double least = maskedRow == MaskedRow::NaN ? -INFINITY
                 : compute == DType::Float64
                     ? std::numeric_limits<double>::lowest()
                     : std::numeric_limits<float>::lowest();
  Tensor peak = builder.reduce(input, dim, compute, least, [](Body &x) {
    return x[1].apply<arith::MaxNumFOp>(x[0]);
  });
  Tensor shifted = builder.map({input, peak}, compute, compute,
                               [](Body &x) { return x[0] - x[1]; });
  Tensor total = builder.reduce(shifted, dim, compute, 0, [](Body &x) {
    return x[1] + x[0].apply<math::ExpOp>();
  });
  return {shifted, total};
}

Tensor buildSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                    DType dtype, MaskedRow maskedRow) {
  DType compute = getMathType(dtype);
  auto [shifted, total] = shiftAndSum(builder, input, dim, compute, maskedRow);
  Tensor scale = builder.map(Operand(total), compute, compute, [&](Body &x) {
    Number zero = x[0].like(0), inverse = x[0].like(1) / x[0];
    return maskedRow == MaskedRow::Zero ? where(x[0] == zero, zero, inverse)
                                        : inverse;
  });
  return builder.map({shifted, scale}, compute, dtype,
                     [](Body &x) { return x[0].apply<math::ExpOp>() * x[1]; });
}

static Datum lowerLogSoftmax(TensorBuilder &builder, const Call &call) {
  DType compute = getMathType(call.dtype);
  auto [shifted, total] = shiftAndSum(
      builder, call.getTensor(), call.getInt("dim"), compute, MaskedRow::NaN);
  Tensor offset = builder.map(Operand(total), compute, compute, [](Body &x) {
    return x[0].apply<math::LogOp>();
  });
  return builder.map({shifted, offset}, compute, call.dtype,
                     [](Body &x) { return x[0] - x[1]; });
}

/// The result, the mean if `centers`, and the inverse deviation.
static Datum::List normalize(TensorBuilder &builder, const Call &call,
                             bool centers) {
  Tensor input = call.getTensor("input");
  auto count = static_cast<int64_t>(call.getList("normalized_shape").size());
  auto dims = llvm::to_vector(llvm::seq(
      std::max<int64_t>(input.getRank() - count, 0), input.getRank()));
  DType compute = getMathType(call.dtype);
  auto map = [&](ArrayRef<Operand> operands, TensorBuilder::Formula formula) {
    return builder.map(operands, compute, compute, formula);
  };

  Datum mean;
  if (centers) {
    Tensor average = builder.mean(input, dims, compute);
    input = map({input, average}, [](Body &x) { return x[0] - x[1]; });
    mean = average;
  }
  Tensor squares = map(Operand(input), [](Body &x) { return x[0] * x[0]; });
  Operand epsilon = compute == DType::Float64
                        ? std::numeric_limits<double>::epsilon()
                        : std::numeric_limits<float>::epsilon();
  Tensor scale =
      map({builder.mean(squares, dims, compute),
           call.has("eps") ? call.getOperand("eps") : epsilon},
          [](Body &x) { return (x[0] + x[1]).apply<math::RsqrtOp>(); });
  Tensor result = map({input, scale}, [](Body &x) { return x[0] * x[1]; });
  if (call.has("weight"))
    result = map({result, call.getTensor("weight")},
                 [](Body &x) { return x[0] * x[1]; });
  if (call.has("bias"))
    result = map({result, call.getTensor("bias")},
                 [](Body &x) { return x[0] + x[1]; });
  return {builder.convert(result, call.dtype), mean, scale};
}

void addNormalizationOperators(OperatorTable &table) {
  constexpr StringLiteral kSoftmax = "Tensor self, Dim dim, Any half_to_float";
  for (MaskedRow maskedRow : {MaskedRow::NaN, MaskedRow::Zero})
    table.add(maskedRow == MaskedRow::NaN ? "softmax.int _softmax"
                                          : "_safe_softmax",
              kSoftmax, [=](TensorBuilder &builder, const Call &call) {
                return buildSoftmax(builder, call.getTensor(),
                                    call.getInt("dim"), call.dtype, maskedRow);
              });
  table.add("log_softmax.int _log_softmax", kSoftmax, lowerLogSoftmax);

  constexpr StringLiteral kLayerNorm =
      "Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
      "Scalar eps=1e-5, Any cudnn_enable";
  table.add("layer_norm", kLayerNorm,
            [](TensorBuilder &builder, const Call &call) {
              return normalize(builder, call, /*centers=*/true).front();
            });
  table.add("native_layer_norm", kLayerNorm,
            [](TensorBuilder &builder, const Call &call) {
              return normalize(builder, call, /*centers=*/true);
            });
  table.add(
      "rms_norm",
      "Tensor input, SymInt[] normalized_shape, Tensor? weight, Scalar? eps",
      [](TensorBuilder &builder, const Call &call) {
        return normalize(builder, call, /*centers=*/false).front();
      });
}

} // namespace symshape
