//===- Indices.h - What gathers and scatters share --------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_INDICES_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_INDICES_H

#include "OperatorTable.h"

namespace symshape {

enum class Negative : uint8_t { Invalid, CountsFromEnd };

/// One that is too negative stays as it is, for the error to show.
Number wrapIndex(Body &body, Number index, Expr size, Negative negative);

/// For writes, which get no bounds check otherwise. These wrap, then check.
Number checkIndex(Body &body, Number index, Expr size, Negative negative);
Tensor checkIndices(TensorBuilder &builder, const Tensor &indices, Expr size,
                    Negative negative = Negative::Invalid);

/// `indexed` starts with the sizes of the dimensions that the mask indexes.
void requireMaskFits(TensorBuilder &builder, const Tensor &mask,
                     llvm::ArrayRef<Expr> indexed);

/// NumPy's advanced indexing, with masks replaced by their true positions.
struct Selection {
  /// One for each dimension. An absent one keeps the dimension whole.
  llvm::SmallVector<std::optional<Tensor>> indices;
  llvm::SmallVector<int64_t> indexedDims;
  /// What the indices broadcast to.
  Shape picked;
  /// The shape of the selected elements, which has `picked` at `first`.
  Shape shape;
  int64_t first = 0;
};

/// `indices` holds tensors and `None`. Nothing, after an error, if it is
/// invalid.
std::optional<Selection> select(TensorBuilder &builder, const Tensor &self,
                                llvm::ArrayRef<Datum> indices);

/// `self[indices]`.
Datum buildIndex(TensorBuilder &builder, const Tensor &self,
                 llvm::ArrayRef<Datum> indices, Negative negative);

/// For each dimension of a mask, the positions of its true elements.
Tensors findTrueByDim(TensorBuilder &builder, const Tensor &mask);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_INDICES_H
