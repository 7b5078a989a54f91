//===- Activation.cpp - Activation functions, and dropout -----------------===//

#include "Formula.h"

using namespace mlir;

namespace symshape {
namespace {

Number clamp(Number x, double least, double greatest) {
  return minimum(maximum(x, least), greatest);
}

Number leak(Number x, Number slope) { return where(x > 0, x, x * slope); }

Datum lowerGelu(TensorBuilder &builder, const Call &call) {
  using namespace llvm::numbers;
  bool usesTanh = call.getString("approximate") == "tanh";
  return builder.map(call.getOperand("self"), getMathType(call.dtype),
                     call.dtype, [&](Body &body) {
                       Number x = body[0];
                       Number gate = usesTanh
                                         ? tanh((x + raise(x, 3) * 0.044715) *
                                                (sqrt2 * inv_sqrtpi))
                                         : (x * inv_sqrt2).apply<math::ErfOp>();
                       return x * 0.5 * (gate + 1);
                     });
}

Datum lowerPrelu(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  return builder.map(
      {self, alignChannels(builder, call.getTensor("weight"), self)},
      getMathType(call.dtype), call.dtype,
      [](Body &x) { return leak(x[0], x[1]); });
}

Datum lowerGlu(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  builder.require(eq(mod(self.shape[dim], 2), 0), "glu halves an even size");
  Expr half = floorDiv(self.shape[dim], 2);
  return builder.map({builder.slice(self, dim, builder.constant(0), half),
                      builder.slice(self, dim, half, half)},
                     getMathType(call.dtype), call.dtype,
                     [](Body &x) { return x[0] * sigmoid(x[1]); });
}

Datum lowerRandomLeak(TensorBuilder &builder, const Call &call) {
  if (call.getBool("training"))
    return builder.fail() << "rrelu is random; export the model in eval mode";
  double slope = (call.getReal("lower") + call.getReal("upper")) / 2;
  return builder.map({call.getTensor(), slope}, getMathType(call.dtype),
                     call.dtype, [](Body &x) { return leak(x[0], x[1]); });
}

Datum lowerDropout(TensorBuilder &builder, const Call &call) {
  if (call.getBool("train"))
    requireNoDropout(builder, call.getReal("p"));
  if (call.numResults == 0)
    return call.getTensor("input");
  const Tensor &input = call.getTensor("input");
  return Datum::List{input, builder.full(input.shape, 1.0, DType::Bool)};
}

} // namespace

void requireNoDropout(TensorBuilder &builder, double probability) {
  if (probability != 0)
    builder.fail() << "dropout is random; export the model in eval mode";
}

void addActivationOperators(OperatorTable &table) {
  addUnary<sigmoid>(table, "sigmoid special_expit");
  addFormula(table, "relu", kUnary, [](Body &x) { return maximum(x[0], 0); });
  addFormula(table, "relu6", kUnary, [](Body &x) { return clamp(x[0], 0, 6); });
  addFormula(table, "leaky_relu", "Tensor self, Operand negative_slope=0.01",
             [](Body &x) { return leak(x[0], x[1]); });
  table.add("prelu", "Tensor self, Tensor weight", lowerPrelu);
  addFormula(table, "_prelu_kernel", "Tensor self, Tensor weight",
             [](Body &x) { return leak(x[0], x[1]); });
  table.add("rrelu",
            "Tensor self, float lower=0.125, "
            "float upper=0.3333333333333333, bool training=false, "
            "Any generator",
            lowerRandomLeak);
  addFormula(table, "threshold", "Tensor self, Scalar threshold, Scalar value",
             [](Body &x) { return where(x[0] <= x[1], x[2], x[0]); });

  auto elu = [](Body &x) {
    return where(x[0] > 0, x[0], expm1(x[0] * x[3]) * x[1]) * x[2];
  };
  addFormula(
      table, "elu",
      "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1", elu);
  addFormula(table, "selu",
             "Tensor self, Scalar alpha=1.6732632423543772, "
             "Scalar scale=1.0507009873554805, Scalar input_scale=1",
             elu);
  addFormula(table, "celu", "Tensor self, Scalar alpha=1", [](Body &x) {
    return where(x[0] > 0, x[0], expm1(x[0] / x[1]) * x[1]);
  });
  table.add("gelu", "Tensor self, str approximate=\"none\"", lowerGelu);
  addFormula(table, "silu", kUnary,
             [](Body &x) { return x[0] / (exp(-x[0]) + 1); });
  addFormula(table, "mish", kUnary,
             [](Body &x) { return x[0] * tanh(softplus(x[0])); });
  addFormula(table, "softplus",
             "Tensor self, Scalar beta=1, Scalar threshold=20", [](Body &x) {
               Number scaled = x[0] * x[1];
               return where(scaled > x[2], x[0], softplus(scaled) / x[1]);
             });
  addFormula(table, "log_sigmoid", kUnary,
             [](Body &x) { return -softplus(-x[0]); });
  table.add("glu", "Tensor self, Dim dim=-1", lowerGlu);

  addFormula(table, "hardtanh",
             "Tensor self, Scalar min_val=-1, Scalar max_val=1",
             [](Body &x) { return minimum(maximum(x[0], x[1]), x[2]); });
  addFormula(table, "hardsigmoid", kUnary,
             [](Body &x) { return clamp(x[0] + 3, 0, 6) / 6; });
  addFormula(table, "hardswish", kUnary,
             [](Body &x) { return x[0] * clamp(x[0] + 3, 0, 6) / 6; });
  addFormula(table, "hardshrink", "Tensor self, Scalar lambd=0.5",
             [](Body &x) { return where(abs(x[0]) <= x[1], 0, x[0]); });
  addFormula(table, "softshrink", "Tensor self, Scalar lambd=0.5", [](Body &x) {
    return where(abs(x[0]) <= x[1], 0, x[0] - copySign(x[1], x[0]));
  });

  constexpr StringLiteral kDropout = "Tensor input, float p, bool train=true";
  table.addView("dropout feature_dropout alpha_dropout feature_alpha_dropout",
                kDropout, lowerDropout);
  table.add("native_dropout", kDropout, lowerDropout);
}

} // namespace symshape
