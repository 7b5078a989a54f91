//===- Algorithms.h - Scatters, searches and sorts --------------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_ALGORITHMS_H
#define SYMSHAPE_BUILDER_ALGORITHMS_H

#include "symshape/Builder/TensorBuilder.h"

namespace symshape {

using CombiningKind = mlir::arith::AtomicRMWKind;

/// Whether two updates may have the same position.
enum class Collisions : uint8_t { Possible, None };

/// `symshape.scatter`. The indices are int64, and have the updates' shape.
Tensor scatter(TensorBuilder &builder, CombiningKind kind, const Tensor &dest,
               const Tensor &indices, const Tensor &updates, int64_t dim,
               Collisions collisions = Collisions::Possible);

/// `symshape.segment_reduce`: one row for each run of rows of `source`.
Tensor reduceSegments(TensorBuilder &builder, CombiningKind kind,
                      const Tensor &source, const Tensor &starts,
                      const Tensor &ends);

/// Inclusive prefix sums of a vector, as int64.
Tensor accumulateCounts(TensorBuilder &builder, const Tensor &counts);

/// The rows of `source` at positions that need no check. They are clamped.
Tensor pickRows(TensorBuilder &builder, const Tensor &source,
                const Tensor &positions);

/// The row-major offsets of the true elements. Their number is unbacked.
Tensor findTrue(TensorBuilder &builder, const Tensor &mask);

/// The same, with a column for each dimension of the mask.
Tensor findNonzero(TensorBuilder &builder, const Tensor &mask);

/// For each value, how many elements along the last dimension of `sorted` are
/// less, or with `countsEqual` not greater. `sorted` is a vector, or has the
/// leading dimensions of the values.
Tensor searchSorted(TensorBuilder &builder, const Tensor &sorted,
                    const Tensor &values, bool countsEqual);

struct Sorted {
  Tensor values, indices;
};

/// A stable sort along the last dimension, in which NaN is greatest.
Sorted sort(TensorBuilder &builder, const Tensor &keys, bool isDescending);

/// The first `count` of what `sort` gives, but for the choice among ties. There
/// must be that many.
Sorted selectFirst(TensorBuilder &builder, const Tensor &keys, Expr count,
                   bool isDescending);

} // namespace symshape

#endif // SYMSHAPE_BUILDER_ALGORITHMS_H
