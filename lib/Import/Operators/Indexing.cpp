//===- Indexing.cpp - Operators that read at computed positions -----------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

enum class Negative : uint8_t { Invalid, CountsFromEnd };

/// NumPy's advanced indexing. A null entry, or none, keeps a dimension whole.
static Datum buildIndex(TensorBuilder &builder, const Tensor &self,
                        SmallVector<const Tensor *> indices,
                        Negative negative) {
  if (indices.size() > self.shape.size())
    return builder.fail() << "has more indices than dimensions";
  indices.resize(self.shape.size());
  Shape picked, shape;
  SmallVector<int64_t> indexed;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    if (!index) {
      shape.push_back(self.shape[dim]);
      continue;
    }
    if (isUnsigned(index->dtype) || isFloat(index->dtype))
      return builder.fail()
             << "indexing by a mask gives a size that depends on "
                "data, which is not supported";
    picked = builder.broadcast(picked, index->shape);
    indexed.push_back(static_cast<int64_t>(dim));
  }
  if (indexed.empty())
    return self;

  // The picked dimensions replace the indexed ones if those are adjacent, and
  // otherwise come first.
  bool areAdjacent =
      indexed.back() - indexed.front() + 1 == std::ptrdiff_t(indexed.size());
  int64_t first = areAdjacent ? indexed.front() : 0;
  auto numPicked = static_cast<int64_t>(picked.size());
  shape.insert(shape.begin() + first, picked.begin(), picked.end());
  SmallVector<Access> inputs;
  for (int64_t dim : indexed)
    inputs.push_back(builder.broadcastTo(
        *indices[dim], ArrayRef(shape).take_front(first + numPicked)));

  return builder.generate(shape, self.dtype, inputs, [&](Body &body) {
    SmallVector<Number> position;
    int64_t kept = 0, input = 0;
    for (auto [index, size] : llvm::zip_equal(indices, self.shape)) {
      if (!index) {
        position.push_back(
            body.getIndex(kept < first ? kept : kept + numPicked));
        ++kept;
        continue;
      }
      Number at = body[input++].to(DType::Int64);
      // One that is too negative stays as it is, for the error to show.
      if (negative == Negative::CountsFromEnd)
        at = where((at < at.like(0)) & (at >= body.get(-size)),
                   at + body.get(size), at);
      position.push_back(at);
    }
    return body.extract(self, position);
  });
}

static Datum lowerIndex(TensorBuilder &builder, const Call &call) {
  auto indices =
      llvm::map_to_vector(call.getList("indices"), [](const Datum &index) {
        return index.getIf<Tensor>();
      });
  return buildIndex(builder, call.getTensor(), indices,
                    Negative::CountsFromEnd);
}

static Datum lowerIndexSelect(TensorBuilder &builder, const Call &call) {
  Tensor index = call.getTensor("index");
  index = builder.reshape(index, builder.context.getProduct(index.shape));
  SmallVector<const Tensor *> indices(call.getInt("dim") + 1);
  indices.back() = &index;
  return buildIndex(builder, call.getTensor(), indices, Negative::Invalid);
}

static Datum lowerGather(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor(), &index = call.getTensor("index");
  if (self.getRank() != index.getRank())
    return builder.fail() << "the index must have the rank of the input";
  int64_t gathered = call.getInt("dim");
  for (int64_t dim : llvm::seq(self.getRank()))
    if (dim != gathered)
      builder.require(le(index.shape[dim], self.shape[dim]),
                      "the index cannot be larger than the input");
  return builder.generate(
      index.shape, self.dtype, builder.broadcastTo(index, index.shape),
      [&](Body &body) {
        return body.extract(
            self,
            llvm::map_to_vector(llvm::seq(self.getRank()), [&](int64_t dim) {
              return dim == gathered ? body[0] : body.getIndex(dim);
            }));
      });
}

void addIndexingOperators(OperatorTable &table) {
  table.add("index.Tensor", "Tensor self, Tensor?[] indices", lowerIndex);
  table.add("index_select", "Tensor self, Dim dim, Tensor index",
            lowerIndexSelect);
  table.add("gather", "Tensor self, Dim dim, Tensor index, Any sparse_grad",
            lowerGather);
  table.add(
      "embedding",
      "Tensor weight, Tensor indices, Any padding_idx, Any scale_grad_by_freq, "
      "Any sparse",
      [](TensorBuilder &builder, const Call &call) {
        return buildIndex(builder, call.getTensor("weight"),
                          {&call.getTensor("indices")}, Negative::Invalid);
      });
}

} // namespace symshape
