//===- Scatter.cpp - Writes at positions given by data --------------------===//

#include "Indices.h"
#include "Operators.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace symshape {
namespace {

constexpr DType kInt = DType::Int64;

/// A vector, repeated so that it runs along `dim` of `shape`.
Tensor spreadAlong(TensorBuilder &builder, const Tensor &vector, int64_t dim,
                   ArrayRef<Expr> shape) {
  return builder.copy(shape, {vector, {builder.getLoop(dim)}});
}

/// The indices have been checked, and have the updates' shape.
Tensor scatterBy(TensorBuilder &builder, StringRef reduction, Tensor dest,
                 const Tensor &indices, const Tensor &updates, int64_t dim,
                 bool includesSelf = true) {
  DType dtype = dest.dtype;
  std::optional<Combiner> combiner = findCombiner(reduction, dtype);
  if (!combiner) {
    builder.fail() << "the reduction '" << reduction << "' is not supported";
    return dest;
  }
  if (!includesSelf)
    dest = scatter(builder, CombiningKind::assign, dest, indices,
                   builder.full(updates.shape, combiner->identity, dtype), dim);
  dest = scatter(builder, combiner->kind, dest, indices, updates, dim);
  if (reduction != "mean")
    return dest;
  Tensor counts =
      scatter(builder, CombiningKind::addi,
              builder.full(dest.shape, includesSelf ? 1.0 : 0.0, kInt), indices,
              builder.full(updates.shape, 1.0, kInt), dim);
  return builder.map({dest, counts}, getMathType(dtype), dtype, [&](Body &x) {
    Number count = maximum(x[1], x[1].like(1));
    return isFloat(dtype) || isUnsigned(dtype)
               ? x[0] / count
               : x[0].apply<arith::FloorDivSIOp>(count);
  });
}

/// A running sum of halves would stop growing: 256 + 1 is 256 in bfloat16.
Tensor widenToCombine(TensorBuilder &builder, const Tensor &dest,
                      StringRef reduction) {
  return llvm::is_contained({"", "amax", "amin"}, reduction)
             ? dest
             : builder.convert(dest, getMathType(dest.dtype));
}

StringRef getReduction(const Call &call) {
  return call.has("reduce") ? call.getString("reduce") : "";
}

bool includesSelf(const Call &call) {
  return !call.has("include_self") || call.getBool("include_self");
}

Datum lowerScatter(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor(), &index = call.getTensor("index");
  int64_t dim = call.getInt("dim");
  Operand source = call.getOperand(call.has("src") ? "src" : "value");
  if (builder.proves(eq(builder.context.getProduct(index.shape), 0)))
    return self;
  auto *updates = std::get_if<Tensor>(&source);
  if (index.getRank() != self.getRank() ||
      (call.has("src") && updates->getRank() != self.getRank()))
    return builder.fail()
           << "the index and the source must have the rank of the input";
  for (int64_t each : llvm::seq(call.has("src") ? self.getRank() : 0)) {
    builder.require(le(index.shape[each], updates->shape[each]),
                    "the index cannot be larger than the source");
    *updates =
        builder.slice(*updates, each, builder.constant(0), index.shape[each]);
  }
  StringRef reduction = getReduction(call);
  return builder.convert(
      scatterBy(builder, reduction, widenToCombine(builder, self, reduction),
                checkIndices(builder, index, self.shape[dim]),
                builder.full(index.shape, source, self.dtype), dim,
                includesSelf(call)),
      self.dtype);
}

/// `index_add` and its like, in which a vector picks whole slices.
Datum lowerIndexUpdate(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  bool fills = call.has("value");
  Tensor index = checkIndices(
      builder, builder.flatten(call.getTensor("index")), self.shape[dim],
      fills ? Negative::CountsFromEnd : Negative::Invalid);
  Shape shape = self.shape;
  shape[dim] = index.shape.front();
  Tensor updates =
      fills ? builder.full(shape, call.getOperand("value"), self.dtype)
            : call.getTensor("source");
  if (updates.getRank() != self.getRank())
    updates = builder.reshape(updates, shape);
  for (auto [size, wanted] : llvm::zip_equal(updates.shape, shape))
    builder.require(eq(size, wanted),
                    "the source must have one slice for each index");
  if (call.has("alpha"))
    updates = builder.map({updates, call.getOperand("alpha")},
                          getMathType(self.dtype), self.dtype,
                          [](Body &x) { return x[0] * x[1]; });
  // PyTorch hands this case to `scatter_add`, and rounds each step of the rest.
  StringRef reduction = getReduction(call);
  bool isScatterAdd = reduction == "add" && !call.has("alpha") &&
                      self.getRank() > 1 &&
                      (dim == 0 || dim == self.getRank() - 1);
  return builder.convert(
      scatterBy(builder, reduction,
                isScatterAdd ? widenToCombine(builder, self, reduction) : self,
                spreadAlong(builder, index, dim, shape), updates, dim,
                includesSelf(call)),
      self.dtype);
}

Datum buildIndexPut(TensorBuilder &builder, const Tensor &self,
                    ArrayRef<Datum> indices, Tensor values, bool accumulates) {
  // One value under one mask needs no size from data.
  const auto *mask =
      indices.size() == 1 ? indices.front().getIf<Tensor>() : nullptr;
  if (mask && isUnsigned(mask->dtype) && mask->getRank() <= self.getRank() &&
      builder.context.getProduct(values.shape).is(1)) {
    requireMaskFits(builder, *mask, self.shape);
    Access inputs[] = {builder.broadcastTo(self, self.shape),
                       builder.broadcastTo(*mask, mask->shape),
                       {builder.reshape(values, {}), {}}};
    return builder.generate(self.shape, self.dtype, inputs, [&](Body &x) {
      Number value = x[2].to(self.dtype);
      return where(x[1], accumulates ? x[0] + value : value, x[0]);
    });
  }

  std::optional<Selection> selection = select(builder, self, indices);
  if (!selection)
    return self;
  if (values.shape.size() > selection->shape.size())
    values = builder.reshape(
        values, ArrayRef(values.shape).take_back(selection->shape.size()));
  values = builder.expand(values, selection->shape);

  // The indexed dimensions become one, and so do the picked ones.
  int64_t first = selection->first;
  SmallVector<int64_t> order;
  for (int64_t dim : llvm::seq(self.getRank()))
    if (!selection->indices[dim])
      order.push_back(dim);
  Shape destShape = llvm::map_to_vector(
            order, [&](int64_t dim) { return self.shape[dim]; }),
        updateShape = destShape;
  order.insert(order.begin() + first, selection->indexedDims.begin(),
               selection->indexedDims.end());
  SmallVector<Access> inputs;
  Expr count = builder.constant(1);
  for (int64_t dim : selection->indexedDims) {
    inputs.push_back(
        builder.broadcastTo(*selection->indices[dim], selection->picked));
    count = count * self.shape[dim];
  }
  Tensor offsets = builder.flatten(
      builder.generate(selection->picked, kInt, inputs, [&](Body &body) {
        Number offset = body.get(builder.constant(0));
        for (auto [input, dim] : llvm::enumerate(selection->indexedDims))
          offset = offset * body.get(self.shape[dim]) +
                   checkIndex(body, body[input], self.shape[dim],
                              Negative::CountsFromEnd);
        return offset;
      }));
  destShape.insert(destShape.begin() + first, count);
  updateShape.insert(updateShape.begin() + first, offsets.shape.front());

  bool isOrdered = llvm::is_sorted(order);
  Tensor dest = isOrdered ? self : builder.permute(self, order);
  Tensor result = scatterBy(builder, accumulates ? "add" : "",
                            builder.reshape(dest, destShape),
                            spreadAlong(builder, offsets, first, updateShape),
                            builder.reshape(values, updateShape), first);
  result = builder.reshape(result, dest.shape);
  return isOrdered ? result
                   : builder.permute(result, invertPermutationVector(order));
}

Datum lowerMaskedScatter(TensorBuilder &builder, const Call &call) {
  Shape shape =
      builder.broadcast(call.getTensor().shape, call.getTensor("mask").shape);
  Tensor mask = builder.expand(call.getTensor("mask"), shape),
         source = builder.flatten(call.getTensor("source"));
  Tensor counts =
      builder.reshape(accumulateCounts(builder, builder.flatten(mask)), shape);
  Tensor padded = builder.concatenate(
      {builder.full(builder.constant(1), 0.0, source.dtype), source}, 0,
      source.dtype);
  Access inputs[] = {builder.broadcastTo(call.getTensor(), shape),
                     builder.broadcastTo(mask, shape),
                     builder.broadcastTo(counts, shape)};
  return builder.generate(shape, source.dtype, inputs, [&](Body &x) {
    Number count = x.check(
        x[2] <= x.get(source.shape.front()),
        "the source must have an element for each true one of the mask", x[2]);
    return where(x[1], x.extract(padded, x.clamp(count, padded.shape.front())),
                 x[0]);
  });
}

Datum lowerBincount(TensorBuilder &builder, const Call &call) {
  Tensor self = builder.flatten(call.getTensor());
  Tensor greatest = builder.reduce(self, 0, kInt, -1,
                                   [](Body &x) { return maximum(x[1], x[0]); });
  Expr last = builder.read(greatest);
  builder.require(logicalAnd(ge(last, -1), lt(last, kSizeLimit - 1)),
                  "a tensor must have fewer than 2^48 elements");
  Expr size = max(last + 1, call.getExpr("minlength"));
  Tensor weights = builder.full(
      self.shape, call.has("weights") ? call.getOperand("weights") : 1.0,
      call.dtype);
  return scatterBy(builder, "add", builder.full(size, 0.0, call.dtype),
                   checkIndices(builder, self, size), weights, 0);
}

/// Only the first result serves inference. With `wrapsPadding`, a negative
/// `padding_idx` counts from the end; without, it means that there is none.
Datum lowerEmbeddingBag(TensorBuilder &builder, const Call &call,
                        bool wrapsPadding) {
  Tensor indices = builder.convert(call.getTensor("indices"), kInt),
         offsets = builder.convert(call.getTensor("offsets"), kInt);
  if (indices.getRank() != 1 || offsets.getRank() != 1 ||
      call.getTensor("weight").getRank() != 2)
    return builder.fail()
           << "needs a matrix of weights, and vectors of indices and offsets";
  Expr one = builder.constant(1), total = indices.shape.front();
  if (!call.getBool("include_last_offset"))
    offsets =
        builder.concatenate({offsets, builder.full(one, total, kInt)}, 0, kInt);
  offsets = checkIndices(builder, offsets, total + 1);
  Expr bags = offsets.shape.front() - 1;
  Tensor starts = builder.slice(offsets, 0, builder.constant(0), bags),
         ends = builder.slice(offsets, 0, one, bags);

  Datum rows = buildIndex(builder, call.getTensor("weight"), Datum(indices),
                          Negative::Invalid);
  DType compute = getMathType(call.dtype);
  Expr padding = call.has("padding_idx") ? call.getExpr("padding_idx")
                                         : builder.constant(-1);
  if (call.has("padding_idx") && wrapsPadding && lt(padding, 0).isTrue())
    padding = padding + call.getTensor("weight").shape[0];
  Tensor counts = builder.map(Operand(indices), kInt, compute,
                              [&](Body &x) { return x[0] != x.get(padding); });
  counts = builder.unsqueeze(counts, 1);
  enum Mode : uint8_t { Sum, Mean, Max };
  int64_t mode = call.getInt("mode");
  Operand scale =
      call.has("per_sample_weights")
          ? Operand(builder.unsqueeze(
                builder.flatten(call.getTensor("per_sample_weights")), 1))
          : 1.0;
  Tensor values = builder.map(
      {std::get<Tensor>(rows.value), scale, counts}, compute, compute,
      [&](Body &x) {
        return where(x[2], x[0] * x[1], x[0].like(mode == Max ? -INFINITY : 0));
      });
  values = reduceSegments(
      builder, mode == Max ? CombiningKind::maximumf : CombiningKind::addf,
      values, starts, ends);
  counts = reduceSegments(builder, CombiningKind::addf, counts, starts, ends);
  Datum::List results(std::max<int64_t>(call.numResults, 1));
  results.front() =
      builder.map({values, counts}, compute, call.dtype, [&](Body &x) {
        return where(x[1], mode == Mean ? x[0] / x[1] : x[0], x[1]);
      });
  return results;
}

} // namespace

void addScatterOperators(OperatorTable &table) {
  table.add("scatter.src scatter.reduce scatter_reduce.two",
            "Tensor self, Dim dim, Tensor index, Tensor src, str? reduce, "
            "bool include_self=true",
            lowerScatter);
  table.add("scatter.value scatter.value_reduce",
            "Tensor self, Dim dim, Tensor index, Scalar value, str? reduce",
            lowerScatter);
  table.add(
      "scatter_add",
      "Tensor self, Dim dim, Tensor index, Tensor src, str reduce=\"add\"",
      lowerScatter);
  table.add("index_copy index_reduce",
            "Tensor self, Dim dim, Tensor index, Tensor source, "
            "str? reduce, bool include_self=true",
            lowerIndexUpdate);
  table.add("index_add",
            "Tensor self, Dim dim, Tensor index, Tensor source, "
            "Scalar? alpha, str reduce=\"add\"",
            lowerIndexUpdate);
  table.add("index_fill.int_Scalar index_fill.int_Tensor",
            "Tensor self, Dim dim, Tensor index, Operand value",
            lowerIndexUpdate);
  table.add(
      "index_put _unsafe_index_put",
      "Tensor self, Tensor?[] indices, Tensor values, bool accumulate=false",
      [](TensorBuilder &builder, const Call &call) {
        return buildIndexPut(builder, call.getTensor(), call.getList("indices"),
                             call.getTensor("values"),
                             call.getBool("accumulate"));
      });
  table.add("put",
            "Tensor self, Tensor index, Tensor source, bool accumulate=false",
            [](TensorBuilder &builder, const Call &call) {
              Datum flat =
                  buildIndexPut(builder, builder.flatten(call.getTensor()),
                                Datum(builder.flatten(call.getTensor("index"))),
                                builder.flatten(call.getTensor("source")),
                                call.getBool("accumulate"));
              return builder.reshape(std::get<Tensor>(flat.value),
                                     call.getTensor().shape);
            });
  table.add("masked_scatter", "Tensor self, Tensor mask, Tensor source",
            lowerMaskedScatter);
  table.add("bincount", "Tensor self, Tensor? weights, SymInt minlength=0",
            lowerBincount);
  table.add("embedding_bag.padding_idx",
            "Tensor weight, Tensor indices, Tensor offsets, "
            "Any scale_grad_by_freq, int mode=0, Any sparse, "
            "Tensor? per_sample_weights, bool include_last_offset=false, "
            "int? padding_idx",
            with(lowerEmbeddingBag, /*wrapsPadding=*/true));
  table.add("embedding_bag _embedding_bag _embedding_bag_forward_only",
            "Tensor weight, Tensor indices, Tensor offsets, "
            "Any scale_grad_by_freq, int mode=0, Any sparse, "
            "Tensor? per_sample_weights, bool include_last_offset=false, "
            "int padding_idx=-1",
            with(lowerEmbeddingBag, /*wrapsPadding=*/false));
}

} // namespace symshape
