//===- Jagged.cpp - Operations on ragged rows -----------------------------===//
//
// Positions that come from checked offsets are clamped, not checked: a kernel
// with no check in it can be fused, and stays in bounds after a failed one.
//
//===----------------------------------------------------------------------===//

#include "Jagged.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {

static constexpr DType kInt = DType::Int64;

/// Reads a tensor by the leading loops.
static Access byFirstLoops(TensorBuilder &builder, const Tensor &tensor) {
  return builder.broadcastTo(tensor, tensor.shape);
}

static void requireValues(TensorBuilder &builder, const Tensor &values,
                          const Ragged &rows) {
  builder.require(eq(values.shape.front(), rows.total),
                  "a jagged tensor must have the values that its offsets were "
                  "checked against");
}

/// The tensor with one more row of zeros, so that there is always one to read.
static Tensor appendZeros(TensorBuilder &builder, const Tensor &tensor) {
  Shape row = tensor.shape;
  row.front() = builder.constant(1);
  return builder.concatenate({tensor, builder.full(row, 0.0, tensor.dtype)}, 0,
                             tensor.dtype);
}

//===----------------------------------------------------------------------===//
// Ragged dimensions
//===----------------------------------------------------------------------===//

Tensor checkOffsets(TensorBuilder &builder, const Tensor &offsets, Expr total) {
  builder.require(ge(total, 0), "a size cannot be negative");
  builder.require(ge(offsets.shape.front(), 1),
                  "there must be one more offset than rows");
  return builder.map(Operand(offsets), kInt, kInt, [&](Body &x) {
    Number zero = x[0].like(0);
    Number before = x.extract(
        offsets, x.clamp(x.getIndex(0) - zero.like(1), offsets.shape.front()));
    x.check(before <= x[0], "offsets must not decrease", x[0]);
    return x.check((x[0] >= zero) & (x[0] <= x.get(total)),
                   "an offset must lie within the values", x[0]);
  });
}

Ragged makeRagged(TensorBuilder &builder, const Tensor &offsets,
                  const std::optional<Tensor> &lengths, Expr total) {
  Expr count = offsets.shape.front() - 1;
  Ragged rows{builder.slice(offsets, 0, builder.constant(0), count),
              builder.slice(offsets, 0, builder.constant(1), count), total};
  if (!lengths)
    return rows;
  builder.require(eq(lengths->shape.front(), count),
                  "there must be one length for each row");
  rows.ends =
      builder.map({rows.starts, rows.ends, *lengths}, kInt, kInt, [](Body &x) {
        return x[0] + x.check((x[2] >= x[2].like(0)) & (x[2] <= x[1] - x[0]),
                              "a row must end before the next starts", x[2]);
      });
  return rows;
}

void checkSameRows(TensorBuilder &builder, const Ragged &lhs,
                   const Ragged &rhs) {
  builder.require(eq(lhs.getNumRows(), rhs.getNumRows()),
                  "jagged tensors must have equally many rows");
  builder.map(
      {lhs.starts, lhs.ends, rhs.starts, rhs.ends}, kInt, kInt, [](Body &x) {
        return x.check((x[0] == x[2]) & (x[1] == x[3]),
                       "this row of two jagged tensors must be the same",
                       x.getIndex(0));
      });
}

Tensor getLengths(TensorBuilder &builder, const Ragged &rows) {
  return builder.map({rows.starts, rows.ends}, kInt, kInt,
                     [](Body &x) { return x[1] - x[0]; });
}

/// The row of each value, or the number of rows for one that is in none.
static Tensor findRows(TensorBuilder &builder, const Ragged &rows) {
  Tensor next = searchSorted(builder, rows.ends, builder.iota(rows.total, 0),
                             /*countsEqual=*/true);
  return builder.map(
      {next, pickRows(builder, appendZeros(builder, rows.starts), next)}, kInt,
      kInt, [&](Body &x) {
        return where(x[1] <= x.getIndex(0), x[0], x.get(rows.getNumRows()));
      });
}

/// For each value, its row's entry, or 0 if it is in no row.
static Tensor pickByRow(TensorBuilder &builder, const Tensor &perRow,
                        const Tensor &rowOf) {
  return pickRows(builder, appendZeros(builder, perRow), rowOf);
}

//===----------------------------------------------------------------------===//
// Jagged tensors
//===----------------------------------------------------------------------===//

Tensor reduceRows(TensorBuilder &builder, CombiningKind kind,
                  const Tensor &values, const Ragged &rows) {
  requireValues(builder, values, rows);
  return reduceSegments(builder, kind, values, rows.starts, rows.ends);
}

Tensor broadcastRows(TensorBuilder &builder, const Tensor &perRow,
                     const Ragged &rows) {
  builder.require(eq(perRow.shape.front(), rows.getNumRows()),
                  "there must be one entry for each row");
  return pickByRow(builder, perRow, findRows(builder, rows));
}

/// The exponentials of values less their row's maximum.
static Tensor exponentiate(TensorBuilder &builder, const Tensor &values,
                           const Tensor &peaks) {
  return builder.map({values, peaks}, values.dtype, values.dtype, [](Body &x) {
    return (x[0] - x[1]).apply<math::ExpOp>();
  });
}

/// Gives 0 where there was nothing to sum.
static Tensor normalize(TensorBuilder &builder, const Tensor &weights,
                        const Tensor &totals, DType dtype) {
  return builder.map({weights, totals}, weights.dtype, dtype, [](Body &x) {
    return where(x[1] == x[1].like(0), x[1], x[0] / x[1]);
  });
}

Tensor softmaxRows(TensorBuilder &builder, const Tensor &values,
                   const Ragged &rows) {
  Tensor wide = builder.convert(values, getMathType(values.dtype));
  Tensor rowOf = findRows(builder, rows);
  auto reduce = [&](CombiningKind kind, const Tensor &tensor) {
    return pickByRow(builder, reduceRows(builder, kind, tensor, rows), rowOf);
  };
  Tensor weights =
      exponentiate(builder, wide, reduce(CombiningKind::maxnumf, wide));
  return normalize(builder, weights, reduce(CombiningKind::addf, weights),
                   values.dtype);
}

Tensor padRows(TensorBuilder &builder, const Tensor &values, const Ragged &rows,
               Value padding, Expr width) {
  requireValues(builder, values, rows);
  if (!width)
    width = builder.readSize(
        builder.reduce(getLengths(builder, rows), 0, kInt, 0,
                       [](Body &x) { return maximum(x[1], x[0]); }),
        rows.total);
  builder.require(ge(width, 0), "a size cannot be negative");
  Tensor positions = builder.generate(
      {rows.getNumRows(), width}, kInt, byFirstLoops(builder, rows.starts),
      [](Body &x) { return x[0] + x.getIndex(1); });
  Tensor picked = pickRows(builder, appendZeros(builder, values), positions);
  return builder.generate(
      picked.shape, picked.dtype,
      {byFirstLoops(builder, picked), byFirstLoops(builder, positions),
       byFirstLoops(builder, rows.ends)},
      [&](Body &x) {
        return where(x[1] < x[2], x[0], {x[0].builder, padding, picked.dtype});
      });
}

Tensor unpadRows(TensorBuilder &builder, const Tensor &padded,
                 const Ragged &rows) {
  Expr width = padded.shape[1];
  builder.require(eq(padded.shape.front(), rows.getNumRows()),
                  "there must be one entry for each row");
  builder.map(Operand(getLengths(builder, rows)), kInt, kInt, [&](Body &x) {
    return x.check(x[0] <= x.get(width), "a row must fit in the padded width",
                   x[0]);
  });
  Tensor rowOf = findRows(builder, rows);
  // A value in no row lands past the end, and so on the zeros.
  Tensor positions = builder.map(
      {rowOf, pickByRow(builder, rows.starts, rowOf)}, kInt, kInt,
      [&](Body &x) { return x[0] * x.get(width) + x.getIndex(0) - x[1]; });
  Shape merged(ArrayRef(padded.shape).drop_front());
  merged.front() = padded.shape.front() * width;
  return pickRows(builder,
                  appendZeros(builder, builder.reshape(padded, merged)),
                  positions);
}

/// The pairs of a query and a key that it sees are themselves ragged, with a
/// row for each query.
Tensor attendWithinRows(TensorBuilder &builder, const Tensor &query,
                        const Ragged &queries, const Tensor &key,
                        const Tensor &value, const Ragged &keys,
                        bool isCausal) {
  requireValues(builder, query, queries);
  requireValues(builder, key, keys);
  requireValues(builder, value, keys);
  builder.require(eq(queries.getNumRows(), keys.getNumRows()),
                  "queries and keys must have equally many rows");
  Expr heads = query.shape[1], depth = query.shape[2];
  for (Expr agrees : {eq(key.shape[1], heads), eq(value.shape[1], heads),
                      eq(key.shape[2], depth)})
    builder.require(agrees,
                    "queries, keys and values must agree in heads and depth");

  Tensor rowOf = findRows(builder, queries);
  Tensor counts = builder.map(
      {pickByRow(builder, getLengths(builder, keys), rowOf),
       pickByRow(builder, queries.starts, rowOf)},
      kInt, kInt, [&](Body &x) {
        return isCausal ? minimum(x[0], x.getIndex(0) - x[1] + x[1].like(1))
                        : x[0];
      });
  Tensor ends = accumulateCounts(builder, counts);
  auto subtract = [&](const Tensor &lhs, const Tensor &rhs) {
    return builder.map({lhs, rhs}, kInt, kInt,
                       [](Body &x) { return x[0] - x[1]; });
  };
  Tensor starts = subtract(ends, counts);
  Expr numPairs = builder.read(builder.sum(counts, 0, kInt));
  builder.require(ge(numPairs, 0), "a size cannot be negative");
  Tensor pairs = builder.iota(numPairs, 0);
  Tensor queryOf = searchSorted(builder, ends, pairs, /*countsEqual=*/true);
  Tensor keyOf = subtract(
      pairs, pickRows(builder,
                      subtract(starts, pickByRow(builder, keys.starts, rowOf)),
                      queryOf));

  DType compute = getMathType(query.dtype);
  Tensor zeros = builder.full({numPairs, heads}, 0.0, compute);
  Access operands[] = {byFirstLoops(builder, pickRows(builder, query, queryOf)),
                       byFirstLoops(builder, pickRows(builder, key, keyOf))};
  Tensor scores = builder.accumulate(
      3, operands, byFirstLoops(builder, zeros), [&](Body &x) {
        return SmallVector{x[2] + x[0].to(compute) * x[1].to(compute)};
      })[0];
  scores = builder.map({scores, depth}, compute, compute, [](Body &x) {
    return x[0] * x[1].apply<math::RsqrtOp>();
  });
  auto reduce = [&](CombiningKind kind, const Tensor &tensor) {
    return reduceSegments(builder, kind, tensor, starts, ends);
  };
  Tensor weights = exponentiate(
      builder, scores,
      pickRows(builder, reduce(CombiningKind::maxnumf, scores), queryOf));
  Tensor weighted = builder.map(
      {builder.unsqueeze(weights, 2), pickRows(builder, value, keyOf)}, compute,
      compute, [](Body &x) { return x[0] * x[1]; });
  Tensor sums = reduce(CombiningKind::addf, weighted);
  return normalize(builder, sums,
                   builder.unsqueeze(reduce(CombiningKind::addf, weights), 2),
                   query.dtype);
}

} // namespace symshape
