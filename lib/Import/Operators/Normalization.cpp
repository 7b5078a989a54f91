//===- Normalization.cpp - Softmax and norms ------------------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

static Tensor invertDeviation(TensorBuilder &builder, const Call &call,
                              const Tensor &variance, DType compute) {
  Operand epsilon = compute == DType::Float64
                        ? std::numeric_limits<double>::epsilon()
                        : std::numeric_limits<float>::epsilon();
  return builder.map(
      {variance, call.has("eps") ? call.getOperand("eps") : epsilon}, compute,
      compute, [](Body &x) { return rsqrt(x[0] + x[1]); });
}

namespace {
struct Standardized {
  Tensor result, mean, inverseDeviation;
};
} // namespace

/// Unless it `centers`, there is no mean.
static Standardized standardize(TensorBuilder &builder, const Call &call,
                                Tensor input, ArrayRef<int64_t> dims,
                                bool centers = true) {
  DType compute = getMathType(call.dtype);
  auto map = [&](ArrayRef<Operand> operands, TensorBuilder::Formula formula) {
    return builder.map(operands, compute, compute, formula);
  };
  Tensor mean;
  if (centers) {
    mean = builder.mean(input, dims, compute);
    input = map({input, mean}, [](Body &x) { return x[0] - x[1]; });
  }
  Tensor squares = map(Operand(input), [](Body &x) { return x[0] * x[0]; });
  Tensor scale = invertDeviation(builder, call,
                                 builder.mean(squares, dims, compute), compute);
  return {map({input, scale}, [](Body &x) { return x[0] * x[1]; }), mean,
          scale};
}

/// Applies `weight` and `bias`, along the channels or else the last dimensions.
static Tensor applyAffine(TensorBuilder &builder, const Call &call,
                          Tensor result, bool isPerChannel) {
  for (StringRef name : {"weight", "bias"}) {
    if (!call.has(name))
      continue;
    const Tensor &term = call.getTensor(name);
    result = builder.map(
        {result, isPerChannel ? alignChannels(builder, term, result) : term},
        result.dtype, result.dtype,
        [&](Body &x) { return name == "weight" ? x[0] * x[1] : x[0] + x[1]; });
  }
  return result;
}

static SmallVector<int64_t> getDimsFrom(int64_t first, const Tensor &tensor) {
  return llvm::to_vector(llvm::seq(
      std::clamp<int64_t>(first, 0, tensor.getRank()), tensor.getRank()));
}

static Datum lowerLayerNorm(TensorBuilder &builder, const Call &call,
                            bool centers) {
  const Tensor &input = call.getTensor("input");
  Shape normalized = call.getExprs("normalized_shape");
  for (auto [size, expected] :
       llvm::zip(llvm::reverse(input.shape), llvm::reverse(normalized)))
    builder.require(eq(size, expected),
                    "the input must end with the normalized shape");
  auto [result, mean, scale] = standardize(
      builder, call, input,
      getDimsFrom(input.getRank() - static_cast<int64_t>(normalized.size()),
                  input),
      centers);
  return convertResults(
      builder, call,
      {applyAffine(builder, call, result, /*isPerChannel=*/false),
       centers ? mean : scale, scale});
}

static Datum lowerGroupNorm(TensorBuilder &builder, const Call &call) {
  const Tensor &input = call.getTensor("input");
  if (input.getRank() < 2)
    return builder.fail() << "needs a batch and channels";
  Expr groups = call.getExpr(call.has("group") ? "group" : "num_groups");
  Tensor grouped =
      regroup(builder, input, 1, 2, {groups, builder.constant(-1)});
  SmallVector<int64_t> dims = getDimsFrom(2, grouped);
  auto [result, mean, scale] = standardize(builder, call, grouped, dims);
  return convertResults(
      builder, call,
      {applyAffine(builder, call, builder.reshape(result, input.shape),
                   /*isPerChannel=*/true),
       builder.squeeze(mean, dims), builder.squeeze(scale, dims)});
}

/// Instance norm leaves the batch out of the statistics.
static Datum lowerBatchNorm(TensorBuilder &builder, const Call &call,
                            bool isPerInstance) {
  const Tensor &input = call.getTensor("input");
  bool measures = call.getBool(isPerInstance ? "use_input_stats" : "training");
  if (input.getRank() < 2)
    return builder.fail() << "needs a batch and channels";
  if (measures && (call.has("running_mean") || call.has("running_var")))
    return builder.fail()
           << "updates its running statistics; export the model in eval mode";
  if (measures) {
    SmallVector<int64_t> dims = getDimsFrom(2, input);
    if (!isPerInstance)
      dims.push_back(0);
    auto [result, mean, scale] = standardize(builder, call, input, dims);
    return convertResults(
        builder, call,
        {applyAffine(builder, call, result, /*isPerChannel=*/true),
         builder.squeeze(mean, dims), builder.squeeze(scale, dims)});
  }
  if (!call.has("running_mean") || !call.has("running_var"))
    return builder.fail() << "needs running statistics";

  // The factor and the term depend only on weights, and so are computed once.
  DType compute = getMathType(call.dtype);
  auto getOr = [&](StringRef name, double omitted) {
    return call.has(name) ? call.getOperand(name) : omitted;
  };
  Tensor factor = builder.map(
      {invertDeviation(builder, call, call.getTensor("running_var"), compute),
       getOr("weight", 1)},
      compute, compute, [](Body &x) { return x[0] * x[1]; });
  Tensor term =
      builder.map({getOr("bias", 0), call.getTensor("running_mean"), factor},
                  compute, compute, [](Body &x) { return x[0] - x[1] * x[2]; });
  Tensor result = builder.map({input, alignChannels(builder, factor, input),
                               alignChannels(builder, term, input)},
                              compute, call.dtype,
                              [](Body &x) { return x[0] * x[1] + x[2]; });
  Tensor none = builder.full(builder.constant(0), 0.0, compute);
  return convertResults(builder, call, {result, none, none, none});
}

static Datum lowerWeightNorm(TensorBuilder &builder, const Call &call) {
  const Tensor &direction = call.getTensor("v");
  // -1 does not count from the end: it means one norm for the whole weight.
  int64_t kept = call.getInt("dim");
  SmallVector<int64_t> dims = getDimsFrom(0, direction);
  llvm::erase(dims, kept < -1 ? kept + direction.getRank() : kept);
  Tensor norm = buildNorm(builder, direction, 2, dims, call.dtype);
  return convertResults(
      builder, call,
      {builder.map({direction, call.getTensor("g"), norm}, norm.dtype,
                   call.dtype, [](Body &x) { return x[0] * (x[1] / x[2]); }),
       norm});
}

void addNormalizationOperators(OperatorTable &table) {
  constexpr StringLiteral kSoftmax = "Tensor self, Dim dim, Any half_to_float";
  for (MaskedRow maskedRow : {MaskedRow::NaN, MaskedRow::Zero})
    table.add(maskedRow == MaskedRow::NaN
                  ? "softmax.int _softmax special_softmax"
                  : "_safe_softmax",
              kSoftmax, [=](TensorBuilder &builder, const Call &call) {
                return buildSoftmax(builder, getConverted(builder, call),
                                    call.getInt("dim"), call.dtype, maskedRow);
              });
  table.add("log_softmax.int _log_softmax special_log_softmax", kSoftmax,
            [](TensorBuilder &builder, const Call &call) {
              return buildLogSoftmax(builder, getConverted(builder, call),
                                     call.getInt("dim"), call.dtype);
            });

  table.add("layer_norm native_layer_norm",
            "Tensor input, SymInt[] normalized_shape, Tensor? weight, "
            "Tensor? bias, Scalar eps=1e-5, Any cudnn_enable",
            with(lowerLayerNorm, /*centers=*/true));
  table.add(
      "rms_norm _fused_rms_norm",
      "Tensor input, SymInt[] normalized_shape, Tensor? weight, Scalar? eps",
      with(lowerLayerNorm, /*centers=*/false));
  table.add("group_norm",
            "Tensor input, SymInt num_groups, Tensor? weight, "
            "Tensor? bias, Scalar eps=1e-5, Any cudnn_enabled",
            lowerGroupNorm);
  table.add("native_group_norm",
            "Tensor input, Tensor? weight, Tensor? bias, Any N, Any C, "
            "Any HxW, SymInt group, Scalar eps",
            lowerGroupNorm);
  table.add("batch_norm native_batch_norm _native_batch_norm_legit "
            "_native_batch_norm_legit.no_stats "
            "_native_batch_norm_legit_no_training _batch_norm_no_update",
            "Tensor input, Tensor? weight, Tensor? bias, "
            "Tensor? running_mean, Tensor? running_var, "
            "bool training=false, Any momentum, Scalar eps, "
            "Any cudnn_enabled",
            with(lowerBatchNorm, /*isPerInstance=*/false));
  table.add("instance_norm",
            "Tensor input, Tensor? weight, Tensor? bias, "
            "Tensor? running_mean, Tensor? running_var, "
            "bool use_input_stats, Any momentum, Scalar eps, "
            "Any cudnn_enabled",
            with(lowerBatchNorm, /*isPerInstance=*/true));
  table.add("_weight_norm _weight_norm_interface",
            "Tensor v, Tensor g, int dim=0", lowerWeightNorm);
}

} // namespace symshape
