//===- Views.cpp - Operators that rearrange elements ----------------------===//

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
  for (Expr size : sizes)
    builder.require(ge(size, 0), "a size cannot be negative");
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

/// Gives new sizes to the dimensions from `first` up to `end`.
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
  const Tensor &self = call.getTensor();
  return regroup(builder, self, first, end,
                 {builder.context.getProduct(
                     ArrayRef(self.shape).slice(first, end - first))});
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
  for (Expr size : shape)
    builder.require(ge(size, 0), "a size cannot be negative");
  return builder.expand(self, shape);
}

Datum lowerRepeat(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Shape repeats = call.getExprs("repeats"), sizes = self.shape, spread,
        stretched, merged;
  if (repeats.size() < sizes.size())
    return builder.fail() << "needs a count for each dimension";
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(),
               builder.constant(1));
  for (auto [count, size] : llvm::zip_equal(repeats, sizes)) {
    spread.append({builder.constant(1), size});
    stretched.append({count, size});
    merged.push_back(count * size);
  }
  return builder.reshape(
      builder.expand(builder.reshape(self, spread), stretched), merged);
}

Datum lowerRepeatInterleave(TensorBuilder &builder, const Call &call) {
  Tensor self = call.getTensor();
  if (!call.has("dim"))
    self = builder.reshape(self, builder.context.getProduct(self.shape));
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  Shape stretched = self.shape, merged = self.shape;
  stretched.insert(stretched.begin() + dim + 1, call.getExpr("repeats"));
  merged[dim] = merged[dim] * call.getExpr("repeats");
  return builder.reshape(
      builder.expand(builder.unsqueeze(self, dim + 1), stretched), merged);
}

Datum lowerPermute(TensorBuilder &builder, const Call &call) {
  SmallVector<int64_t> order = call.getInts("dims");
  if (order.size() != call.getTensor().shape.size() ||
      !isPermutationVector(order))
    return builder.fail() << "must name each dimension once";
  return builder.permute(call.getTensor(), order);
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

Expr countFromEnd(Expr position, Expr size) {
  return select(lt(position, 0), position + size, position);
}

Datum lowerSlice(TensorBuilder &builder, const Call &call) {
  int64_t dim = call.getInt("dim"), step = call.getInt("step");
  if (step < 1)
    return builder.fail() << "the step must be positive";
  Expr zero = builder.constant(0), size = call.getTensor().shape[dim];
  auto getBound = [&](StringRef name, Expr omitted) {
    if (!call.has(name))
      return omitted;
    Expr bound = call.getExpr(name);
    return builder.simplify(
        select(lt(bound, 0), max(bound + size, zero), min(bound, size)));
  };
  Expr start = getBound("start", zero);
  Expr span = builder.simplify(max(getBound("end", size) - start, zero));
  return builder.slice(call.getTensor(), dim, start, ceilDiv(span, step), step);
}

Tensor narrow(TensorBuilder &builder, const Tensor &self, int64_t dim,
              Expr start, Expr length) {
  start = builder.simplify(countFromEnd(start, self.shape[dim]));
  for (Expr fits :
       {ge(start, 0), ge(length, 0), le(start + length, self.shape[dim])})
    builder.require(fits, "the selected part must lie within its dimension");
  return builder.slice(self, dim, start, length);
}

Tensor selectOne(TensorBuilder &builder, const Tensor &self, int64_t dim,
                 Expr index) {
  return builder.squeeze(narrow(builder, self, dim, index, builder.constant(1)),
                         dim);
}

Datum splitBySizes(TensorBuilder &builder, const Call &call,
                   ArrayRef<Expr> sizes) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  Datum::List parts;
  Expr start = builder.constant(0);
  for (Expr size : sizes) {
    parts.emplace_back(narrow(builder, self, dim, start, size));
    start = start + size;
  }
  builder.require(eq(start, self.shape[dim]),
                  "the parts must add up to the whole");
  return parts;
}

/// The number of parts is fixed by the trace. The last one may be short.
Datum splitEvenly(TensorBuilder &builder, const Call &call, Expr size) {
  if (call.numResults == 0)
    return Datum::List();
  Shape sizes(call.numResults, size);
  sizes.back() =
      call.getTensor().shape[call.getInt("dim")] - size * (call.numResults - 1);
  builder.require(logicalAnd(ge(sizes.back(), call.numResults == 1 ? 0 : 1),
                             le(sizes.back(), size)),
                  "the number of parts must be the one that was traced");
  return splitBySizes(builder, call, sizes);
}

Datum lowerUnbind(TensorBuilder &builder, const Call &call) {
  int64_t dim = call.getInt("dim");
  builder.require(eq(call.getTensor().shape[dim], call.numResults),
                  "the number of parts must be the one that was traced");
  Datum::List parts;
  for (int64_t index : llvm::seq(call.numResults))
    parts.emplace_back(
        selectOne(builder, call.getTensor(), dim, builder.constant(index)));
  return parts;
}

Datum lowerJoin(TensorBuilder &builder, const Call &call, bool addsDim) {
  int64_t dim = call.getInt("dim");
  SmallVector<Tensor> parts;
  for (const Tensor &tensor : call.getTensors("tensors")) {
    if (tensor.getRank() + addsDim == call.rank)
      parts.push_back(addsDim ? builder.unsqueeze(tensor, dim) : tensor);
    else // PyTorch lets an empty vector stand in for any rank.
      builder.require(eq(builder.context.getProduct(tensor.shape), 0),
                      "joined tensors must have one rank");
  }
  if (parts.empty())
    return builder.fail() << "has nothing to join";
  return builder.concatenate(parts, dim, call.dtype);
}

Datum lowerPad(TensorBuilder &builder, const Call &call) {
  Tensor result = call.getTensor();
  Shape amounts = call.getExprs("pad");
  if (call.getString("mode") != "constant")
    return builder.fail() << "only constant padding is supported";
  if (amounts.size() % 2 != 0 || amounts.size() / 2 > result.shape.size())
    return builder.fail() << "needs two amounts for each padded dimension";
  Operand value = call.has("value") ? call.getOperand("value") : 0.0;
  Expr zero = builder.constant(0);
  for (size_t pair = 0; pair < amounts.size() / 2; ++pair) {
    int64_t dim = result.getRank() - 1 - static_cast<int64_t>(pair);
    Expr before = amounts[2 * pair], after = amounts[2 * pair + 1];
    // A negative amount crops.
    Tensor kept =
        narrow(builder, result, dim, max(-before, zero),
               result.shape[dim] + min(before, zero) + min(after, zero));
    auto fill = [&](Expr amount) {
      Shape shape = kept.shape;
      shape[dim] = max(amount, zero);
      return builder.full(shape, value, kept.dtype);
    };
    result =
        builder.concatenate({fill(before), kept, fill(after)}, dim, kept.dtype);
  }
  return result;
}

void addCopies(OperatorTable &table) {
  Lowering convert = [](TensorBuilder &builder, const Call &call) {
    return builder.convert(call.getTensor(), call.dtype);
  };
  table.addView("alias contiguous detach", "Tensor self", convert);
  table.addView("to.dtype to.device to.dtype_layout to.other type_as",
                "Tensor self, Any other, Any copy", convert);
  table.add("clone _to_copy lift_fresh_copy", "Tensor self", convert);
  table.addView(
      "dropout", "Tensor input, Scalar p, bool train",
      [](TensorBuilder &builder, const Call &call) -> Datum {
        const auto *probability = call.get("p").getIf<double>();
        if (call.getBool("train") && (!probability || *probability != 0))
          return builder.fail()
                 << "dropout is random; export the model in eval mode";
        return call.getTensor("input");
      });
}

} // namespace

void addViewOperators(OperatorTable &table) {
  addCopies(table);
  table.addView("view _unsafe_view", "Tensor self, SymInt[] size",
                reshapeTo("size"));
  table.addView("reshape", "Tensor self, SymInt[] shape", reshapeTo("shape"));
  table.addView("view_as reshape_as", "Tensor self, Tensor other",
                reshapeTo("other"));
  table.addView("flatten.using_ints",
                "Tensor self, Dim start_dim=0, Dim end_dim=-1", lowerFlatten);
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
  table.add("repeat", "Tensor self, SymInt[] repeats", lowerRepeat);
  table.add("repeat_interleave.self_int",
            "Tensor self, SymInt repeats, Dim? dim, Any output_size",
            lowerRepeatInterleave);
  table.addView("permute", "Tensor self, Dim[] dims", lowerPermute);
  Lowering transpose = [](TensorBuilder &builder, const Call &call) {
    return builder.transpose(call.getTensor(), call.getInt("dim0"),
                             call.getInt("dim1"));
  };
  table.addView("transpose.int mT", "Tensor self, Dim dim0=-2, Dim dim1=-1",
                transpose);
  table.addView(
      "t numpy_T", "Tensor self", [](TensorBuilder &builder, const Call &call) {
        const Tensor &self = call.getTensor();
        return builder.permute(
            self, llvm::to_vector(llvm::reverse(llvm::seq(self.getRank()))));
      });

  table.addView(
      "slice.Tensor",
      "Tensor self, Dim dim=0, SymInt? start, SymInt? end, int step=1",
      lowerSlice);
  table.addView("narrow", "Tensor self, Dim dim, SymInt start, SymInt length",
                [](TensorBuilder &builder, const Call &call) {
                  return narrow(builder, call.getTensor(), call.getInt("dim"),
                                call.getExpr("start"), call.getExpr("length"));
                });
  table.addView("select.int", "Tensor self, Dim dim, SymInt index",
                [](TensorBuilder &builder, const Call &call) {
                  return selectOne(builder, call.getTensor(),
                                   call.getInt("dim"), call.getExpr("index"));
                });
  table.addView("unbind.int", "Tensor self, Dim dim=0", lowerUnbind);
  table.addView("split.Tensor", "Tensor self, SymInt split_size, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  return splitEvenly(builder, call, call.getExpr("split_size"));
                });
  table.addView(
      "split_with_sizes", "Tensor self, SymInt[] split_sizes, Dim dim=0",
      [](TensorBuilder &builder, const Call &call) {
        return splitBySizes(builder, call, call.getExprs("split_sizes"));
      });
  table.addView("chunk", "Tensor self, int chunks, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  Expr size = call.getTensor().shape[call.getInt("dim")];
                  return splitEvenly(builder, call,
                                     -floorDiv(-size, call.getInt("chunks")));
                });

  for (bool addsDim : {false, true})
    table.add(addsDim ? "stack" : "cat concat",
              "Tensor[] tensors, NewDim dim=0",
              [=](TensorBuilder &builder, const Call &call) {
                return lowerJoin(builder, call, addsDim);
              });
  table.add("pad constant_pad_nd",
            "Tensor self, SymInt[] pad, str mode=\"constant\", Scalar? value",
            lowerPad);
}

} // namespace symshape
