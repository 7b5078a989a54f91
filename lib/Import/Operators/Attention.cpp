//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Operators.h"

#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {

/// Repeats each head of a key or a value for its group of query heads.
static Tensor repeatHeads(TensorBuilder &builder, const Tensor &tensor,
                          Expr heads) {
  int64_t dim = tensor.getRank() - 3;
  builder.require(eq(mod(heads, tensor.shape[dim]), 0),
                  "query heads must divide evenly among key heads");
  return repeatEach(builder, tensor, dim, floorDiv(heads, tensor.shape[dim]));
}

static Value buildScale(TensorBuilder &builder, const Call &call, Expr depth) {
  DType dtype = getMathType(call.dtype);
  Body host(builder, builder.builder);
  if (const auto *given = call.get("scale").getIf<double>())
    return host.get(*given, dtype).value;
  if (call.has("scale"))
    return toSymFloat(builder, call.get("scale")).number.to(dtype).value;
  std::optional<int64_t> known = depth.asInt64();
  return known
             ? host.get(1 / std::sqrt(static_cast<double>(*known)), dtype).value
             : rsqrt(host.get(depth, dtype)).value;
}

static std::optional<Tensor> buildBias(TensorBuilder &builder,
                                       const Call &call) {
  if (!call.has("attn_mask"))
    return std::nullopt;
  const Tensor &mask = call.getTensor("attn_mask");
  if (mask.dtype != DType::Bool)
    return mask;
  return builder.map(Operand(mask), call.dtype, call.dtype, [](Body &x) {
    return where(x[0], x[0].like(0), -INFINITY);
  });
}

static Datum lowerAttention(TensorBuilder &builder, const Call &call) {
  requireNoDropout(builder, call.getReal("dropout_p"));
  if (!isFloat(call.dtype) ||
      (call.has("attn_mask") && !isFloat(call.getTensor("attn_mask").dtype) &&
       call.getTensor("attn_mask").dtype != DType::Bool))
    return builder.fail() << "needs floats, and a mask of floats or bools";
  bool isGrouped = call.getBool("enable_gqa");
  Tensor query = builder.convert(call.getTensor("query"), call.dtype);
  Tensor key = builder.convert(call.getTensor("key"), call.dtype);
  Tensor value = builder.convert(call.getTensor("value"), call.dtype);
  if (std::min({query.getRank(), key.getRank(), value.getRank()}) <
      (isGrouped ? 3 : 2))
    return builder.fail() << "an operand has too few dimensions";
  if (isGrouped) {
    key = repeatHeads(builder, key, query.shape[query.getRank() - 3]);
    value = repeatHeads(builder, value, query.shape[query.getRank() - 3]);
  }

  Expr queries = query.shape[query.getRank() - 2],
       keys = key.shape[key.getRank() - 2], depth = query.shape.back();
  builder.require(logicalAnd(eq(key.shape.back(), depth),
                             eq(value.shape[value.getRank() - 2], keys)),
                  "the operands of attention must agree in size");
  std::optional<Tensor> bias = buildBias(builder, call);

  // The op has one dimension of batches, and one of heads.
  Shape leading;
  for (const Tensor *operand : {&query, &key, &value, bias ? &*bias : &query})
    leading = builder.broadcast(
        leading, ArrayRef(operand->shape)
                     .drop_back(std::min<size_t>(operand->shape.size(), 2)));
  Expr heads = leading.empty() ? builder.constant(1) : leading.back();
  Expr batch =
      builder.context.getProduct(ArrayRef(leading).drop_back(!leading.empty()));
  auto withLeading = [&](ArrayRef<Expr> last) {
    return llvm::to_vector(llvm::concat<const Expr>(leading, last));
  };
  auto toHeads = [&](Tensor &tensor, Expr rows, Expr columns) {
    tensor =
        builder.reshape(builder.expand(tensor, withLeading({rows, columns})),
                        {batch, heads, rows, columns});
  };
  Expr channels = value.shape.back();
  toHeads(query, queries, depth);
  toHeads(key, keys, depth);
  toHeads(value, keys, channels);
  if (bias)
    toHeads(*bias, queries, keys);
  if (builder.hasFailed())
    return {};

  Value scale = buildScale(builder, call, depth);
  bool isCausal = call.getBool("is_causal");
  Tensor result{{}, {batch, queries, heads, channels}, call.dtype};
  result.value = AttentionOp::create(
      builder.builder, builder.getType(result.shape, result.dtype), query.value,
      key.value, value.value, scale, bias ? bias->value : Value(), isCausal);
  SmallVector<Tensor> results{builder.reshape(
      builder.transpose(result, 1, 2), withLeading({queries, channels}))};
  if (call.numResults > 1) {
    Tensor scores = buildScores(builder, query, key, scale, bias, isCausal);
    Tensor totals = builder.reshape(
        buildLogSumExp(builder, scores, 3, scores.dtype), withLeading(queries));
    results.push_back(
        builder.map(Operand(totals), totals.dtype, totals.dtype,
                    [](Body &x) { return where(x[0] == -INFINITY, 0, x[0]); }));
  }
  return convertResults(builder, call, results);
}

void addAttentionOperators(OperatorTable &table) {
  table.add("scaled_dot_product_attention",
            "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, "
            "float dropout_p=0, bool is_causal=false, SymFloat? scale, "
            "bool enable_gqa=false",
            lowerAttention);
  table.add("_scaled_dot_product_flash_attention_for_cpu",
            "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, "
            "float dropout_p=0, bool is_causal=false, SymFloat? scale, "
            "bool enable_gqa=true",
            lowerAttention);
}

} // namespace symshape
