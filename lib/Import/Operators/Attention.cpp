//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Operators.h"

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

static Tensor scaleAndMask(TensorBuilder &builder, const Call &call,
                           const Tensor &scores) {
  bool hasScale = call.has("scale"), hasMask = call.has("attn_mask");
  SmallVector<Operand> operands{
      scores, hasScale ? call.getOperand("scale")
                       : call.getTensor("query").shape.back()};
  if (hasMask)
    operands.push_back(call.getTensor("attn_mask"));
  return builder.map(operands, scores.dtype, scores.dtype, [&](Body &x) {
    Number score = x[0] * (hasScale ? x[1] : rsqrt(x[1]));
    Number hidden = score.like(-INFINITY);
    if (hasMask)
      score = score + (call.getTensor("attn_mask").dtype == DType::Bool
                           ? where(x[2], score.like(0), hidden)
                           : x[2]);
    if (call.getBool("is_causal"))
      score = where(x.getIndex(scores.getRank() - 1) <=
                        x.getIndex(scores.getRank() - 2),
                    score, hidden);
    return score;
  });
}

static Datum lowerAttention(TensorBuilder &builder, const Call &call) {
  requireNoDropout(builder, call.getReal("dropout_p"));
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

  key = builder.transpose(key, key.getRank() - 2, key.getRank() - 1);
  Tensor scores = scaleAndMask(builder, call, buildMatmul(builder, query, key));
  Tensor weights = buildSoftmax(builder, scores, scores.getRank() - 1,
                                scores.dtype, MaskedRow::Zero);
  SmallVector<Tensor> results{buildMatmul(builder, weights, value)};
  if (call.numResults > 1) {
    int64_t last = scores.getRank() - 1;
    Tensor totals = builder.squeeze(
        buildLogSumExp(builder, scores, last, scores.dtype), last);
    results.push_back(
        builder.map(Operand(totals), totals.dtype, totals.dtype,
                    [](Body &x) { return where(x[0] == -INFINITY, 0, x[0]); }));
  }
  return convertResults(builder, call, results);
}

void addAttentionOperators(OperatorTable &table) {
  table.add("scaled_dot_product_attention",
            "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, "
            "float dropout_p=0, bool is_causal=false, Operand? scale, "
            "bool enable_gqa=false",
            lowerAttention);
  table.add("_scaled_dot_product_flash_attention_for_cpu",
            "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float "
            "dropout_p=0, bool is_causal=false, "
            "Operand? scale, bool enable_gqa=true",
            lowerAttention);
}

} // namespace symshape
