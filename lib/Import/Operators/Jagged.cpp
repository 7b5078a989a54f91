//===- Jagged.cpp - Operators on ragged rows ------------------------------===//
//
// PyTorch cannot export nested tensors. The Python package records these
// operators instead, on values whose first dimension is the ragged one.
//
//===----------------------------------------------------------------------===//

#include "Operators.h"

#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {

static Expr countRows(const Call &call) {
  return call.getTensor("offsets").shape.front() - 1;
}

static Value buildRows(TensorBuilder &builder, const Call &call, Expr total,
                       const std::string &prefix = "") {
  auto getPositions = [&](const std::string &name) {
    return call.has(name)
               ? builder.convert(call.getTensor(name), DType::Int64).value
               : Value();
  };
  Value offsets = getPositions(prefix + "offsets");
  Value lengths = getPositions(prefix + "lengths");
  return RaggedOp::create(
             builder.builder, builder.builder.getType<RaggedType>(),
             offsets.getType(), offsets, builder.build(total), lengths)
      .getRagged();
}

/// The result has `leading` in place of the first dimension of the values.
template <typename Op, typename... Operands>
static Tensor create(TensorBuilder &builder, const Tensor &values,
                     Shape leading, Operands... operands) {
  llvm::append_range(leading, llvm::drop_begin(values.shape));
  Type type = builder.getType(leading, values.dtype);
  return {Op::create(builder.builder, type, operands...), leading,
          values.dtype};
}

static Datum lowerJoin(TensorBuilder &builder, const Call &call,
                       const Tensor &values) {
  Value rows = buildRows(builder, call, values.shape.front());
  Value others = buildRows(builder, call, values.shape.front(), "other_");
  RaggedJoinOp::create(builder.builder, rows.getType(), rows, others);
  return values;
}

static Datum lowerSoftmax(TensorBuilder &builder, const Call &call,
                          const Tensor &values) {
  Expr total = values.shape.front();
  return create<JaggedSoftmaxOp>(builder, values, {total}, values.value,
                                 buildRows(builder, call, total));
}

static Datum lowerReduce(TensorBuilder &builder, const Call &call,
                         const Tensor &values) {

  StringRef name = call.getString("kind");
  if (name != "sum" && name != "amax" && name != "amin")
    return builder.fail() << "the kind must be sum, amax or amin";
  CombiningKind kind = findCombiner(name, values.dtype)->kind;
  Tensor wide = builder.convert(values, getMathType(values.dtype));
  return builder.convert(
      create<JaggedReduceOp>(builder, wide, {countRows(call)}, kind, wide.value,
                             buildRows(builder, call, values.shape.front())),
      values.dtype);
}

static Datum lowerBroadcast(TensorBuilder &builder, const Call &call,
                            const Tensor &values) {
  Expr total = call.getExpr("total");
  return create<JaggedBroadcastOp>(builder, values, {total}, values.value,
                                   buildRows(builder, call, total));
}

static Datum lowerToPadded(TensorBuilder &builder, const Call &call,
                           const Tensor &values) {
  Expr width = call.getExpr("width");
  Value rows = buildRows(builder, call, values.shape.front());
  Number padding =
      Body(builder, builder.builder).get(call.getReal("padding"), values.dtype);
  return create<JaggedToPaddedOp>(builder, values, {countRows(call), width},
                                  values.value, rows, padding.value,
                                  builder.build(width));
}

static Datum lowerAttention(TensorBuilder &builder, const Call &call,
                            const Tensor &query) {
  const Tensor &key = call.getTensor("key"), &value = call.getTensor("value");
  if (query.getRank() != 3 || key.getRank() != 3 || value.getRank() != 3)
    return builder.fail() << "needs operands of rank 3";
  Value queries = buildRows(builder, call, query.shape.front());
  Value keys = buildRows(builder, call, key.shape.front(), "other_");
  return create<JaggedAttentionOp>(builder, value, {query.shape.front()},
                                   query.value, queries, key.value, value.value,
                                   keys, call.getBool("is_causal"));
}

void addJaggedOperators(OperatorTable &table) {
  auto add = [&](const Twine &name, const Twine &rest, auto *lower) {
    table.add(
        ("symshape.jagged_" + name).str(),
        ("Tensor values, Tensor offsets, Tensor? lengths" + rest).str(),
        [=](TensorBuilder &builder, const Call &call) -> Datum {
          const Tensor &values = call.getTensor("values");
          if (values.shape.empty() || call.getTensor("offsets").getRank() != 1)
            return builder.fail() << "needs values, and a vector of offsets";
          return lower(builder, call, values);
        });
  };
  std::string otherRows = ", Tensor other_offsets, Tensor? other_lengths";
  add("join", otherRows, lowerJoin);
  add("softmax", "", lowerSoftmax);
  add("reduce", ", str kind", lowerReduce);
  add("broadcast", ", SymInt total", lowerBroadcast);
  add("to_padded", ", float padding, SymInt width", lowerToPadded);
  add("attention",
      ", Tensor key, Tensor value" + otherRows + ", bool is_causal",
      lowerAttention);
}

} // namespace symshape
