//===- Sort.cpp - Sorting, ranks and searches -----------------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {
namespace {

/// The part of the sorted lines from `start`, as values and indices.
Datum::List sortPart(TensorBuilder &builder, const Tensor &self, int64_t dim,
                     bool isDescending, Expr start, Expr length) {
  int64_t last = self.getRank() - 1;
  auto [values, indices] =
      sort(builder, builder.transpose(self, dim, last), isDescending);
  auto finish = [&](const Tensor &part) {
    return builder.transpose(builder.slice(part, last, start, length), dim,
                             last);
  };
  return {finish(values), finish(indices)};
}

Datum::List lowerSort(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  return sortPart(builder, self, dim, call.getBool("descending"),
                  builder.constant(0), self.shape[dim]);
}

Datum lowerTopK(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  Expr k = call.getExpr("k");
  builder.require(logicalAnd(ge(k, 0), le(k, self.shape[dim])),
                  "k must be from 0 to the size of the dimension");
  int64_t last = self.getRank() - 1;
  auto [values, indices] = selectFirst(
      builder, builder.transpose(self, dim, last), k, call.getBool("largest"));
  return Datum::List{builder.transpose(values, dim, last),
                     builder.transpose(indices, dim, last)};
}

Datum lowerKthValue(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  Expr k = call.getExpr("k");
  builder.require(logicalAnd(ge(k, 1), le(k, self.shape[dim])),
                  "k must be from 1 to the size of the dimension");
  Datum::List results = sortPart(builder, self, dim, /*isDescending=*/false,
                                 k - 1, builder.constant(1));
  for (Datum &result : results)
    if (!call.getBool("keepdim"))
      result = builder.squeeze(std::get<Tensor>(result.value), dim);
  return results;
}

/// The lower middle element, or the first NaN.
Datum lowerMedian(TensorBuilder &builder, const Call &call) {
  bool hasDim = call.has("dim");
  Tensor self = hasDim ? call.getTensor() : builder.flatten(call.getTensor());
  int64_t dim = hasDim ? call.getInt("dim") : 0, last = self.getRank() - 1;
  Expr length = self.shape[dim];
  builder.require(ge(length, 1), "an empty dimension has no median");
  Sorted sorted =
      sort(builder, builder.transpose(self, dim, last), /*isDescending=*/false);
  Tensor numbers = builder.reduce(
      builder.map(Operand(sorted.values), self.dtype, DType::Int64,
                  [](Body &x) { return ~isNaN(x[0]); }),
      last, DType::Int64, 0, [](Body &x) { return x[1] + x[0]; });
  Datum::List results;
  for (const Tensor &part : {sorted.values, sorted.indices}) {
    Tensor picked =
        builder.map(Operand(numbers), DType::Int64, part.dtype, [&](Body &x) {
          SmallVector<Number> index = llvm::map_to_vector(
              llvm::seq(last), [&](int64_t loop) { return x.getIndex(loop); });
          index.push_back(x.clamp(
              where(x[0] < x.get(length), x[0], x.get(floorDiv(length - 1, 2))),
              length));
          return x.extract(part, index);
        });
    picked = builder.transpose(picked, dim, last);
    results.emplace_back(
        call.getBool("keepdim") ? picked : builder.squeeze(picked, dim));
  }
  return hasDim ? results : results.front();
}

Datum lowerSearch(TensorBuilder &builder, const Call &call) {
  Tensor sorted =
      call.getTensor(call.has("boundaries") ? "boundaries" : "sorted_sequence");
  Operand values = call.getOperand("self");
  DType common = getResultType({sorted, values});
  Tensor wanted =
      builder.map(values, common, common, [](Body &x) { return x[0]; });
  if (sorted.shape.empty() ||
      (sorted.getRank() > 1 && sorted.getRank() != wanted.getRank()))
    return builder.fail()
           << "the sequence must be a vector, or have the rank of the values";
  for (int64_t dim : llvm::seq(sorted.getRank() - 1))
    builder.require(
        eq(sorted.shape[dim], wanted.shape[dim]),
        "the sequence and the values must agree in their leading sizes");
  if (call.has("sorter")) {
    const Tensor &order = call.getTensor("sorter");
    if (order.getRank() != sorted.getRank())
      return builder.fail() << "the sorter must have the rank of the sequence";
    sorted = builder.generate(
        sorted.shape, sorted.dtype, builder.broadcastTo(order, sorted.shape),
        [&](Body &x) {
          SmallVector<Number> index = llvm::map_to_vector(
              llvm::seq(sorted.getRank() - 1),
              [&](int64_t loop) { return x.getIndex(loop); });
          index.push_back(x[0]);
          return x.extract(sorted, index);
        });
  }
  bool isRight = call.getBool("right") ||
                 (call.has("side") && call.getString("side") == "right");
  return builder.convert(
      searchSorted(builder, builder.convert(sorted, common), wanted, isRight),
      call.dtype);
}

} // namespace

void addSortOperators(OperatorTable &table) {
  constexpr StringLiteral kSort =
      "Tensor self, Dim dim=-1, bool descending=false, Any stable";
  table.add("sort sort.stable", kSort, lowerSort);
  table.add("argsort argsort.stable", kSort,
            [](TensorBuilder &builder, const Call &call) {
              return lowerSort(builder, call).back();
            });
  table.add("msort", "Tensor self, Dim dim=0, bool descending=false",
            [](TensorBuilder &builder, const Call &call) {
              return lowerSort(builder, call).front();
            });
  table.add("topk",
            "Tensor self, SymInt k, Dim dim=-1, bool largest=true, Any sorted",
            lowerTopK);
  table.add("kthvalue", "Tensor self, SymInt k, Dim dim=-1, bool keepdim=false",
            lowerKthValue);
  table.add("median median.dim", "Tensor self, Dim? dim, bool keepdim=false",
            lowerMedian);
  table.add("searchsorted.Tensor searchsorted.Scalar",
            "Tensor sorted_sequence, Operand self, Any out_int32, "
            "bool right=false, str? side, Tensor? sorter",
            lowerSearch);
  table.add("bucketize.Tensor bucketize.Scalar",
            "Operand self, Tensor boundaries, Any out_int32, bool right=false",
            lowerSearch);
}

} // namespace symshape
