//===- Views.cpp - Reshapes, repetition and permutations ------------------===//

#include "Operators.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace symshape {
namespace {

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// Replaces a -1 so that the sizes multiply to `count`.
Shape inferSizes(TensorBuilder &builder, Shape sizes, Expr count) {
  Expr *inferred = llvm::find(sizes, builder.constant(-1));
  if (inferred != sizes.end())
    *inferred = builder.constant(1);
  builder.requireSizes(sizes);
  Expr others = builder.context.getProduct(sizes);
  if (inferred == sizes.end()) {
    builder.require(eq(others, count), "a view must keep the element count");
    return sizes;
  }
  builder.require(ne(others, 0), "-1 is ambiguous when another size is 0");
  builder.require(eq(mod(count, others), 0),
                  "the other sizes of a view must divide the element count");
  *inferred = floorDiv(count, others);
  return sizes;
}

Lowering reshapeTo(StringRef name) {
  return [=](TensorBuilder &builder, const Call &call) {
    const Tensor &self = call.getTensor();
    const auto *model = call.get(name).getIf<Tensor>();
    return regroup(builder, self, 0, self.getRank(),
                   model ? model->shape : call.getExprs(name));
  };
}

Datum lowerFlatten(TensorBuilder &builder, const Call &call) {
  int64_t first = call.getInt("start_dim"), end = call.getInt("end_dim") + 1;
  if (first >= end)
    return builder.fail() << "the first dimension must not come after the last";
  return mergeDims(builder, call.getTensor(), first, end);
}

Datum lowerSqueeze(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  SmallVector<int64_t> dims = call.has("dim")
                                  ? call.getInts("dim")
                                  : llvm::to_vector(llvm::seq(self.getRank()));
  llvm::erase_if(dims, [&](int64_t dim) {
    bool stays = !builder.proves(eq(self.shape[dim], 1));
    if (stays)
      builder.require(ne(self.shape[dim], 1),
                      "squeeze was traced as keeping this dimension");
    return stays;
  });
  return builder.squeeze(self, dims);
}

//===----------------------------------------------------------------------===//
// Repetition and order
//===----------------------------------------------------------------------===//

Datum lowerExpand(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Shape shape =
      call.has("other") ? call.getTensor("other").shape : call.getExprs("size");
  for (auto [size, old] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(self.shape)))
    if (size.is(-1))
      size = old;
  builder.requireSizes(shape);
  return builder.expand(self, shape);
}

Datum lowerRepeat(TensorBuilder &builder, const Call &call,
                  const char *counts) {
  const Tensor &self = call.getTensor();
  Shape repeats = call.getExprs(counts), sizes = self.shape, spread, stretched,
        merged;
  while (repeats.size() < sizes.size())
    repeats.insert(repeats.begin(), builder.constant(1));
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(),
               builder.constant(1));
  for (auto [count, size] : llvm::zip_equal(repeats, sizes)) {
    builder.requireSizes(count);
    spread.append({builder.constant(1), size});
    stretched.append({count, size});
    merged.push_back(count * size);
  }
  return builder.reshape(
      builder.expand(builder.reshape(self, spread), stretched), merged);
}

Datum lowerRepeatInterleave(TensorBuilder &builder, const Call &call) {
  if (!call.has("dim"))
    return repeatEach(builder, builder.flatten(call.getTensor()), 0,
                      call.getExpr("repeats"));
  return repeatEach(builder, call.getTensor(), call.getInt("dim"),
                    call.getExpr("repeats"));
}

Datum lowerBroadcastAll(TensorBuilder &builder, const Call &call) {
  Shape shape;
  for (const Tensor &tensor : call.getTensors("tensors"))
    shape = builder.broadcast(shape, tensor.shape);
  Datum::List results;
  for (const Tensor &tensor : call.getTensors("tensors"))
    results.emplace_back(builder.expand(tensor, shape));
  return results;
}

/// Each vector along a dimension of its own, and repeated along the others.
SmallVector<Tensor> buildGrids(TensorBuilder &builder,
                               ArrayRef<Tensor> vectors) {
  Shape shape = llvm::map_to_vector(vectors, [&](const Tensor &vector) {
    return builder.context.getProduct(vector.shape);
  });
  SmallVector<Tensor> grids;
  for (auto [dim, vector] : llvm::enumerate(vectors))
    grids.push_back(
        builder.copy(shape, {builder.flatten(vector), {builder.getLoop(dim)}}));
  return grids;
}

Datum lowerMeshgrid(TensorBuilder &builder, const Call &call) {
  Datum::List results;
  for (const Tensor &grid : buildGrids(builder, call.getTensors("tensors")))
    results.emplace_back(builder.transpose(
        grid, 0, call.getString("indexing") == "xy" && grid.getRank() > 1));
  return results;
}

Datum lowerCartesianProduct(TensorBuilder &builder, const Call &call) {
  SmallVector<Tensor> columns = buildGrids(builder, call.getTensors("tensors"));
  if (columns.empty())
    return builder.fail() << "has nothing to join";
  if (columns.size() == 1)
    return columns.front();
  for (Tensor &column : columns)
    column = builder.unsqueeze(builder.flatten(column), 1);
  return builder.concatenate(columns, 1, call.dtype);
}

Datum lowerMoveDims(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  SmallVector<int64_t> sources = call.getInts("source"),
                       order(self.getRank(), -1);
  for (auto [source, destination] :
       llvm::zip(sources, call.getInts("destination")))
    order[destination] = source;
  for (int64_t dim : llvm::seq(self.getRank()))
    if (int64_t *free = llvm::find(order, -1);
        free != order.end() && !llvm::is_contained(sources, dim))
      *free = dim;
  if (!isPermutationVector(order))
    return builder.fail() << "must name each dimension at most once";
  return builder.permute(self, order);
}

Datum lowerAtLeast(TensorBuilder &builder, const Call &call, int64_t rank) {
  if (call.has("self"))
    return atLeast(builder, call.getTensor(), rank);
  Datum::List results;
  for (const Tensor &tensor : call.getTensors("tensors"))
    results.emplace_back(atLeast(builder, tensor, rank));
  return results;
}

Datum lowerPermute(TensorBuilder &builder, const Call &call) {
  SmallVector<int64_t> order = call.getInts("dims");
  if (order.size() != call.getTensor().shape.size() ||
      !isPermutationVector(order))
    return builder.fail() << "must name each dimension once";
  return builder.permute(call.getTensor(), order);
}

void addCopies(OperatorTable &table) {
  Lowering convert = [](TensorBuilder &builder, const Call &call) {
    return builder.convert(call.getTensor(), call.dtype);
  };
  table.addView("alias contiguous detach lift_fresh positive real conj "
                "conj_physical _conj resolve_conj resolve_neg",
                "Tensor self", convert);
  table.addView("to.dtype to.device to.dtype_layout to.other type_as",
                "Tensor self, Any other, Any copy", convert);
  table.add("clone _to_copy lift_fresh_copy", "Tensor self", convert);
}

} // namespace

Tensor regroup(TensorBuilder &builder, const Tensor &self, int64_t first,
               int64_t end, const Shape &sizes) {
  ArrayRef<Expr> old = self.shape;
  Shape shape(old.take_front(first));
  shape.append(
      inferSizes(builder, sizes,
                 builder.context.getProduct(old.slice(first, end - first))));
  llvm::append_range(shape, old.drop_front(end));
  return builder.reshape(self, shape);
}

Tensor mergeDims(TensorBuilder &builder, const Tensor &self, int64_t first,
                 int64_t end) {
  return regroup(builder, self, first, end,
                 {builder.context.getProduct(
                     ArrayRef(self.shape).slice(first, end - first))});
}

Tensor atLeast(TensorBuilder &builder, Tensor self, int64_t rank) {
  while (self.getRank() < rank)
    self = builder.unsqueeze(self, self.getRank() == 2 ? 2 : 0);
  return self;
}

Tensor alignChannels(TensorBuilder &builder, const Tensor &vector,
                     const Tensor &model) {
  Shape shape(std::max<int64_t>(model.getRank() - 1, 0), builder.constant(1));
  if (!shape.empty())
    shape.front() = builder.context.getProduct(vector.shape);
  return regroup(builder, vector, 0, vector.getRank(), shape);
}

Tensor repeatEach(TensorBuilder &builder, const Tensor &self, int64_t dim,
                  Expr times) {
  builder.requireSizes(times);
  Shape stretched = self.shape, merged = self.shape;
  stretched.insert(stretched.begin() + dim + 1, times);
  merged[dim] = merged[dim] * times;
  return builder.reshape(
      builder.expand(builder.unsqueeze(self, dim + 1), stretched), merged);
}

void addViewOperators(OperatorTable &table) {
  addCopies(table);
  table.addView("view _unsafe_view", "Tensor self, SymInt[] size",
                reshapeTo("size"));
  table.addView("reshape", "Tensor self, SymInt[] shape", reshapeTo("shape"));
  table.addView("view_as reshape_as", "Tensor self, Tensor other",
                reshapeTo("other"));
  table.addView("flatten.using_ints",
                "Tensor self, Dim start_dim=0, Dim end_dim=-1", lowerFlatten);
  table.addView("ravel", "Tensor self",
                [](TensorBuilder &builder, const Call &call) {
                  return builder.flatten(call.getTensor());
                });
  for (int64_t rank : {1, 2, 3}) {
    table.addView(llvm::formatv("atleast_{0}d", rank).str(), "Tensor self",
                  with(lowerAtLeast, rank));
    table.addView(llvm::formatv("atleast_{0}d.Sequence", rank).str(),
                  "Tensor[] tensors", with(lowerAtLeast, rank));
  }
  table.addView("unflatten.int", "Tensor self, Dim dim, SymInt[] sizes",
                [](TensorBuilder &builder, const Call &call) {
                  int64_t dim = call.getInt("dim");
                  return regroup(builder, call.getTensor(), dim, dim + 1,
                                 call.getExprs("sizes"));
                });
  table.addView("squeeze squeeze.dim squeeze.dims", "Tensor self, Dim[] dim",
                lowerSqueeze);
  table.addView("unsqueeze", "Tensor self, NewDim dim",
                [](TensorBuilder &builder, const Call &call) {
                  const Tensor &self = call.getTensor();
                  return builder.unsqueeze(
                      self, std::min(call.getInt("dim"), self.getRank()));
                });

  table.addView("expand broadcast_to",
                "Tensor self, SymInt[] size, Any implicit", lowerExpand);
  table.addView("expand_as", "Tensor self, Tensor other", lowerExpand);
  table.add("repeat", "Tensor self, SymInt[] repeats",
            with(lowerRepeat, "repeats"));
  table.add("tile", "Tensor self, SymInt[] dims", with(lowerRepeat, "dims"));
  table.addView("broadcast_tensors", "Tensor[] tensors", lowerBroadcastAll);
  table.addView("meshgrid meshgrid.indexing",
                "Tensor[] tensors, str indexing=\"ij\"", lowerMeshgrid);
  table.addView("cartesian_prod", "Tensor[] tensors", lowerCartesianProduct);
  table.add("repeat_interleave.self_int",
            "Tensor self, SymInt repeats, Dim? dim, Any output_size",
            lowerRepeatInterleave);
  table.addView("permute", "Tensor self, Dim[] dims", lowerPermute);
  Lowering transpose = [](TensorBuilder &builder, const Call &call) {
    return builder.transpose(call.getTensor(), call.getInt("dim0"),
                             call.getInt("dim1"));
  };
  table.addView("transpose.int swapdims mT mH adjoint",
                "Tensor self, Dim dim0=-2, Dim dim1=-1", transpose);
  table.addView("swapaxes", "Tensor self, Dim axis0, Dim axis1",
                [](TensorBuilder &builder, const Call &call) {
                  return builder.transpose(call.getTensor(),
                                           call.getInt("axis0"),
                                           call.getInt("axis1"));
                });
  table.addView("movedim.int movedim.intlist moveaxis.int moveaxis.intlist",
                "Tensor self, Dim[] source, Dim[] destination", lowerMoveDims);
  table.addView("t numpy_T matrix_H", "Tensor self",
                [](TensorBuilder &builder, const Call &call) {
                  const Tensor &self = call.getTensor();
                  return builder.permute(self, llvm::to_vector(llvm::reverse(
                                                   llvm::seq(self.getRank()))));
                });

  table.addCopiesOf("alias detach expand permute squeeze squeeze.dim "
                    "squeeze.dims t transpose.int unsqueeze view");
}

} // namespace symshape
