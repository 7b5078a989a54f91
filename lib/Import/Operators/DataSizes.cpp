//===- DataSizes.cpp - Operators whose sizes come from data ---------------===//

#include "Indices.h"
#include "Operators.h"

using namespace mlir;

namespace symshape {
namespace {

constexpr DType kInt = DType::Int64;

Datum lowerItem(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  if (!isFloat(self.dtype))
    return builder.read(self);
  return SymFloat{builder.readNumber(self).to(DType::Float64), std::nullopt};
}

Datum lowerMaskedSelect(TensorBuilder &builder, const Call &call) {
  Shape shape =
      builder.broadcast(call.getTensor().shape, call.getTensor("mask").shape);
  Tensor positions =
      findTrue(builder, builder.expand(call.getTensor("mask"), shape));
  return pickRows(builder,
                  builder.flatten(builder.expand(call.getTensor(), shape)),
                  positions);
}

Datum lowerNonzeroStatic(TensorBuilder &builder, const Call &call) {
  Tensor found = findNonzero(builder, call.getTensor());
  Expr size = call.getExpr("size");
  builder.requireSizes(size);
  Tensor filler = builder.full({size, found.shape.back()},
                               call.getExpr("fill_value"), kInt);
  return scatter(builder, CombiningKind::assign, filler,
                 builder.iota(found.shape, 0), found, 0, Collisions::None);
}

/// Each position, as many times as its count says.
Tensor repeatPositions(TensorBuilder &builder, const Call &call,
                       const Tensor &given) {
  Tensor counts = builder.map(Operand(given), kInt, kInt, [](Body &x) {
    return x.check((x[0] >= 0) & (x[0] < kSizeLimit),
                   "a count of repeats must be a size", x[0]);
  });
  // Saturating, so that a sum cannot wrap around to a valid size.
  Tensor total = builder.reduce(counts, 0, kInt, 0, [](Body &x) {
    return minimum(x[1] + x[0], x[0].like(kSizeLimit));
  });
  Expr size = call.has("output_size") ? call.getExpr("output_size")
                                      : builder.read(total);
  builder.requireSizes(size);
  if (call.has("output_size"))
    builder.map(Operand(total), kInt, kInt, [&](Body &x) {
      return x.check(x[0] == x.get(size),
                     "the repeats must add up to output_size", x[0]);
    });
  return searchSorted(builder, accumulateCounts(builder, counts),
                      builder.iota(size, 0), /*countsEqual=*/true);
}

Datum lowerRepeatByCounts(TensorBuilder &builder, const Call &call) {
  Tensor self =
      call.has("dim") ? call.getTensor() : builder.flatten(call.getTensor());
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  Tensor counts = builder.expand(builder.flatten(call.getTensor("repeats")),
                                 self.shape[dim]);
  Tensor rows = pickRows(builder, builder.transpose(self, 0, dim),
                         repeatPositions(builder, call, counts));
  return builder.transpose(rows, 0, dim);
}

/// The order that sorts the rows of a matrix like words.
Tensor orderRows(TensorBuilder &builder, const Tensor &rows) {
  Expr width = rows.shape.back();
  auto sortBy = [&](Expr pass, ArrayRef<Tensor> order) {
    Tensor column = builder.squeeze(
        builder.slice(rows, 1, width - 1 - pass, builder.constant(1)), 1);
    return Tensors{pickRows(builder, order[0],
                            sort(builder, pickRows(builder, column, order[0]),
                                 /*isDescending=*/false)
                                .indices)};
  };
  Tensor order = builder.iota(rows.shape.front(), 0);
  return width.is(1) ? sortBy(builder.constant(0), order)[0]
                     : builder.repeat(width, order, sortBy)[0];
}

/// The values, then for each element which of them it is, then their counts.
Datum lowerUnique(TensorBuilder &builder, const Call &call,
                  bool isConsecutive) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  Tensor items =
      call.has("dim") ? builder.transpose(self, 0, dim) : builder.flatten(self);
  Expr count = items.shape.front(), zero = builder.constant(0),
       one = builder.constant(1);
  Tensor order = builder.iota(count, 0);
  if (!isConsecutive) {
    // The other dimensions keep their order in the words that are compared.
    auto dims = llvm::to_vector(llvm::seq(self.getRank()));
    std::rotate(dims.begin(), dims.begin() + dim,
                dims.begin() + dim + !dims.empty());
    Tensor words = call.has("dim") ? builder.permute(self, dims) : items;
    order = orderRows(
        builder, builder.reshape(
                     words, {count, builder.context.getProduct(
                                        ArrayRef(words.shape).drop_front())}));
    items = pickRows(builder, items, order);
  }
  Tensor previous =
      pickRows(builder, items, builder.generate(count, kInt, {}, [](Body &x) {
        return x.getIndex(0) - 1;
      }));
  Tensor differs = builder.map({items, previous}, items.dtype, DType::Bool,
                               [](Body &x) { return x[0] != x[1]; });
  differs = builder.reduce(
      differs, llvm::to_vector(llvm::seq<int64_t>(1, items.getRank())),
      DType::Bool, 0, [](Body &x) { return x[1] | x[0]; });
  Tensor isFirst = builder.map(
      Operand(builder.flatten(differs)), DType::Bool, DType::Bool,
      [&](Body &x) { return x[0] | (x.getIndex(0) == x.get(zero)); });
  Tensor starts = findTrue(builder, isFirst);

  Datum::List results(3);
  results[0] = builder.transpose(pickRows(builder, items, starts), 0, dim);
  if (call.getBool("return_inverse")) {
    Tensor groups = builder.map(Operand(accumulateCounts(builder, isFirst)),
                                kInt, kInt, [](Body &x) { return x[0] - 1; });
    groups =
        scatter(builder, CombiningKind::assign, builder.full(count, 0.0, kInt),
                order, groups, 0, Collisions::None);
    results[1] = call.has("dim") ? groups : builder.reshape(groups, self.shape);
  }
  if (call.getBool("return_counts")) {
    Tensor ends = builder.slice(
        builder.concatenate({starts, builder.full(one, count, kInt)}, 0, kInt),
        0, one, starts.shape.front());
    results[2] = builder.map({ends, starts}, kInt, kInt,
                             [](Body &x) { return x[0] - x[1]; });
  }
  results.resize(call.numResults);
  return results;
}

Datum lowerAssertOnData(TensorBuilder &builder, const Call &call) {
  builder.map(call.getOperand("self"), DType::Bool, kInt, [&](Body &x) {
    return x.check(x[0], call.getString("assert_msg"), x[0].to(kInt));
  });
  return {};
}

Datum lowerConstrainRange(TensorBuilder &builder, const Call &call) {
  if (call.has("min"))
    builder.require(ge(call.getExpr("size"), call.getExpr("min")),
                    "the export asserts this minimum");
  if (call.has("max"))
    builder.require(le(call.getExpr("size"), call.getExpr("max")),
                    "the export asserts this maximum");
  return {};
}

} // namespace

void addDataSizeOperators(OperatorTable &table) {
  table.add("item _local_scalar_dense", "Tensor self", lowerItem);
  table.add("is_nonzero", "Tensor self",
            [](TensorBuilder &builder, const Call &call) {
              return builder.read(
                  builder.convert(call.getTensor(), DType::Bool));
            });
  table.add("nonzero argwhere", "Tensor self",
            [](TensorBuilder &builder, const Call &call) {
              return findNonzero(builder, call.getTensor());
            });
  table.add("nonzero_numpy where", "Tensor? self, Tensor? condition",
            [](TensorBuilder &builder, const Call &call) -> Datum {
              if (!call.has("self") && !call.has("condition"))
                return builder.fail() << "needs a tensor";
              Tensors positions = findTrueByDim(
                  builder,
                  call.getTensor(call.has("self") ? "self" : "condition"));
              return Datum::List(positions.begin(), positions.end());
            });
  table.add("nonzero_static", "Tensor self, SymInt size, int fill_value=-1",
            lowerNonzeroStatic);
  table.add("masked_select", "Tensor self, Tensor mask", lowerMaskedSelect);
  table.add("repeat_interleave.Tensor", "Tensor repeats, SymInt? output_size",
            [](TensorBuilder &builder, const Call &call) {
              return builder.convert(
                  repeatPositions(builder, call,
                                  builder.flatten(call.getTensor("repeats"))),
                  call.dtype);
            });
  table.add("repeat_interleave.self_Tensor",
            "Tensor self, Tensor repeats, Dim? dim, SymInt? output_size",
            lowerRepeatByCounts);
  for (bool isConsecutive : {false, true})
    table.add(isConsecutive ? "unique_consecutive unique_dim_consecutive"
                            : "_unique _unique2 unique_dim",
              "Tensor self, Dim? dim, Any sorted, bool return_inverse=false, "
              "bool return_counts=false",
              with(lowerUnique, isConsecutive));
  table.add("_assert_async _assert_async.msg",
            "Tensor self, str assert_msg=\"the program asserts this\"",
            lowerAssertOnData);
  table.add("sym_constrain_range", "SymInt size, SymInt? min, SymInt? max",
            lowerConstrainRange);
  table.add("sym_constrain_range_for_size",
            "SymInt size, SymInt min=0, SymInt? max", lowerConstrainRange);
}

} // namespace symshape
