//===- Indexing.cpp - Operators that read at computed positions -----------===//

#include "Indices.h"
#include "Point.h"

using namespace mlir;

namespace symshape {

Number wrapIndex(Body &body, Number index, Expr size, Negative negative) {
  index = index.to(DType::Int64);
  if (negative == Negative::Invalid)
    return index;
  return where((index < 0) & (index >= body.get(-size)), index + body.get(size),
               index);
}

Number checkIndex(Body &body, Number index, Expr size, Negative negative) {
  index = wrapIndex(body, index, size, negative);
  return body.check((index >= 0) & (index < body.get(size)),
                    "an index must lie within its dimension", index);
}

Tensor checkIndices(TensorBuilder &builder, const Tensor &indices, Expr size,
                    Negative negative) {
  return builder.map(
      Operand(indices), DType::Int64, DType::Int64,
      [&](Body &x) { return checkIndex(x, x[0], size, negative); });
}

void requireMaskFits(TensorBuilder &builder, const Tensor &mask,
                     ArrayRef<Expr> indexed) {
  for (auto [size, other] : llvm::zip(mask.shape, indexed))
    builder.require(
        eq(size, other),
        "a mask must have the sizes of the dimensions that it indexes");
}

Tensors findTrueByDim(TensorBuilder &builder, const Tensor &mask) {
  if (mask.getRank() <= 1)
    return {findTrue(builder, mask)};
  Tensor all = findNonzero(builder, mask);
  return llvm::map_to_vector(llvm::seq(mask.getRank()), [&](int64_t dim) {
    return builder.squeeze(
        builder.slice(all, 1, builder.constant(dim), builder.constant(1)), 1);
  });
}

std::optional<Selection> select(TensorBuilder &builder, const Tensor &self,
                                ArrayRef<Datum> indices) {
  Selection selection;
  for (const Datum &datum : indices) {
    const auto *index = datum.getIf<Tensor>();
    if (index && (isFloat(index->dtype) ||
                  (isUnsigned(index->dtype) && index->shape.empty()))) {
      builder.fail()
          << "an index must hold integers, or be a mask with dimensions";
      return std::nullopt;
    }
    if (!index || !isUnsigned(index->dtype)) {
      selection.indices.push_back(index ? std::optional(*index) : std::nullopt);
      continue;
    }
    requireMaskFits(
        builder, *index,
        ArrayRef(self.shape)
            .drop_front(std::min(selection.indices.size(), self.shape.size())));
    llvm::append_range(selection.indices, findTrueByDim(builder, *index));
  }
  if (selection.indices.size() > self.shape.size())
    builder.fail() << "has more indices than dimensions";
  if (builder.hasFailed())
    return std::nullopt;

  selection.indices.resize(self.shape.size());
  SmallVector<int64_t> &indexed = selection.indexedDims;
  for (auto [dim, index] : llvm::enumerate(selection.indices)) {
    if (!index) {
      selection.shape.push_back(self.shape[dim]);
      continue;
    }
    selection.picked = builder.broadcast(selection.picked, index->shape);
    indexed.push_back(static_cast<int64_t>(dim));
  }
  // The picked dimensions replace the indexed ones if those are adjacent, and
  // otherwise come first.
  if (!indexed.empty() &&
      indexed.back() - indexed.front() + 1 == std::ptrdiff_t(indexed.size()))
    selection.first = indexed.front();
  selection.shape.insert(selection.shape.begin() + selection.first,
                         selection.picked.begin(), selection.picked.end());
  return selection;
}

Datum buildIndex(TensorBuilder &builder, const Tensor &self,
                 ArrayRef<Datum> indices, Negative negative) {
  std::optional<Selection> selection = select(builder, self, indices);
  if (!selection || selection->indexedDims.empty())
    return self;
  int64_t first = selection->first;
  auto numPicked = static_cast<int64_t>(selection->picked.size());
  SmallVector<Access> inputs;
  for (int64_t dim : selection->indexedDims)
    inputs.push_back(builder.broadcastTo(
        *selection->indices[dim],
        ArrayRef(selection->shape).take_front(first + numPicked)));
  return builder.generate(
      selection->shape, self.dtype, inputs, [&](Body &body) {
        SmallVector<Number> position;
        int64_t kept = 0, input = 0;
        for (auto [index, size] :
             llvm::zip_equal(selection->indices, self.shape)) {
          if (index) {
            position.push_back(wrapIndex(body, body[input++], size, negative));
            continue;
          }
          position.push_back(
              body.getIndex(kept < first ? kept : kept + numPicked));
          ++kept;
        }
        return body.extract(self, position);
      });
}

static Datum lowerIndex(TensorBuilder &builder, const Call &call) {
  return buildIndex(builder, call.getTensor(), call.getList("indices"),
                    Negative::CountsFromEnd);
}

static Datum lowerIndexSelect(TensorBuilder &builder, const Call &call) {
  Datum::List indices(call.getInt("dim") + 1);
  indices.back() = builder.flatten(call.getTensor("index"));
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

static Datum lowerTakeAlong(TensorBuilder &builder, const Call &call) {
  Tensor self = call.getTensor(), index = call.getTensor("indices");
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  if (!call.has("dim")) {
    self = builder.flatten(self);
    index = builder.flatten(index);
  }
  if (self.getRank() != index.getRank())
    return builder.fail() << "the index must have the rank of the input";
  // The two broadcast along the other dimensions.
  Shape shape = self.shape;
  Expr size = std::exchange(shape[dim], index.shape[dim]);
  shape = builder.broadcast(shape, index.shape);
  Shape whole = shape;
  whole[dim] = size;
  self = builder.expand(self, whole);
  return tabulate(
      builder, shape, self.dtype,
      [&](Point &point) {
        auto position = point.getAll(point.index);
        position[dim] =
            wrapIndex(point.body, point.body[0], size, Negative::CountsFromEnd);
        return point.body.extract(self, position);
      },
      index);
}

void addIndexingOperators(OperatorTable &table) {
  table.add("take", "Tensor self, Tensor index",
            [](TensorBuilder &builder, const Call &call) {
              return buildIndex(builder, builder.flatten(call.getTensor()),
                                call.get("index"), Negative::CountsFromEnd);
            });
  table.add("take_along_dim", "Tensor self, Tensor indices, Dim? dim",
            lowerTakeAlong);
  table.add("index.Tensor _unsafe_index.Tensor",
            "Tensor self, Tensor?[] indices", lowerIndex);
  table.add("index_select", "Tensor self, Dim dim, Tensor index",
            lowerIndexSelect);
  table.add("gather", "Tensor self, Dim dim, Tensor index, Any sparse_grad",
            lowerGather);
  table.add("embedding",
            "Tensor weight, Tensor indices, Any padding_idx, "
            "Any scale_grad_by_freq, Any sparse",
            [](TensorBuilder &builder, const Call &call) {
              return buildIndex(builder, call.getTensor("weight"),
                                call.get("indices"), Negative::Invalid);
            });
}

} // namespace symshape
