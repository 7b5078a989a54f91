//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {

/// Repeats each head of a key or a value for its group of query heads.
static Tensor repeatHeads(TensorBuilder &builder, const Tensor &tensor,
                          Expr heads) {
  int64_t dim = tensor.getRank() - 3;
  builder.require(eq(mod(heads, tensor.shape[dim]), 0),
                  "query heads must divide evenly among key heads");
  Shape grouped = tensor.shape, merged = tensor.shape;
  grouped.insert(grouped.begin() + dim + 1, floorDiv(heads, tensor.shape[dim]));
  merged[dim] = heads;
  return builder.reshape(
      builder.expand(builder.unsqueeze(tensor, dim + 1), grouped), merged);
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
    Number score = x[0] * (hasScale ? x[1] : x[1].apply<math::RsqrtOp>());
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
  Operand dropout = call.getOperand("dropout_p");
  const auto *probability = std::get_if<double>(&dropout);
  if (probability ? *probability != 0 : !call.getExpr("dropout_p").is(0))
    return builder.fail() << "dropout is random; export the model in eval mode";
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
  return builder.convert(buildMatmul(builder, weights, value), call.dtype);
}

void addAttentionOperators(OperatorTable &table) {
  table.add("scaled_dot_product_attention",
            "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, "
            "Scalar dropout_p=0, bool is_causal=false, Scalar? scale, "
            "bool enable_gqa=false",
            lowerAttention);
}

} // namespace symshape
