//===- Jagged.h - Operations on ragged rows ---------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_JAGGED_H
#define SYMSHAPE_LIB_TRANSFORMS_JAGGED_H

#include "symshape/Builder/Algorithms.h"

namespace symshape {

/// Row `r` is the values from `starts[r]` up to `ends[r]`.
struct Ragged {
  Tensor starts, ends;
  Expr total;

  Expr getNumRows() const { return starts.shape.front(); }
};

/// The offsets, each of which lies from 0 to `total` even if the check fails.
Tensor checkOffsets(TensorBuilder &builder, const Tensor &offsets, Expr total);
Ragged makeRagged(TensorBuilder &builder, const Tensor &offsets,
                  const std::optional<Tensor> &lengths, Expr total);
void checkSameRows(TensorBuilder &builder, const Ragged &lhs,
                   const Ragged &rhs);
Tensor getLengths(TensorBuilder &builder, const Ragged &rows);

// These follow the jagged ops of the dialect.
Tensor reduceRows(TensorBuilder &builder, CombiningKind kind,
                  const Tensor &values, const Ragged &rows);
Tensor broadcastRows(TensorBuilder &builder, const Tensor &perRow,
                     const Ragged &rows);
Tensor softmaxRows(TensorBuilder &builder, const Tensor &values,
                   const Ragged &rows);
/// `width` may be null.
Tensor padRows(TensorBuilder &builder, const Tensor &values, const Ragged &rows,
               mlir::Value padding, Expr width);
Tensor unpadRows(TensorBuilder &builder, const Tensor &padded,
                 const Ragged &rows);
Tensor attendWithinRows(TensorBuilder &builder, const Tensor &query,
                        const Ragged &queries, const Tensor &key,
                        const Tensor &value, const Ragged &keys, bool isCausal);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_JAGGED_H
