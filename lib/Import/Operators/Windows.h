//===- Windows.h - Windows that slide over the last dimensions -*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_WINDOWS_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_WINDOWS_H

#include "Operators.h"

namespace symshape {

/// A window along one dimension.
struct Window {
  Expr size;
  int64_t stride = 1, dilation = 1;
  Expr before, after;

  Expr getSpan() const { return (size - 1) * dilation + 1; }
  /// Where an element of one placement lies in the input, without its padding.
  Expr locate(Expr placement, Expr element) const {
    return placement * stride + element * dilation - before;
  }
};

/// An argument with a value for each dimension, or one for all.
Shape getPerDim(TensorBuilder &builder, const Call &call, llvm::StringRef name,
                size_t count);

/// Reads `stride`, `padding` and `dilation`. With no stride, the windows abut.
llvm::SmallVector<Window> getWindows(TensorBuilder &builder, const Call &call,
                                     llvm::ArrayRef<Expr> sizes);

/// How many placements fit along each of the last dimensions, guarded to be at
/// least one. With `roundsUp`, the last may hang over the padding.
Shape countPlacements(TensorBuilder &builder, llvm::ArrayRef<Expr> shape,
                      llvm::ArrayRef<Window> windows, bool roundsUp = false);

/// Pads as far as the placements reach.
Tensor padForWindows(TensorBuilder &builder, Tensor input,
                     llvm::ArrayRef<Window> windows,
                     llvm::ArrayRef<Expr> placements, double value);

/// The index in the padded input, given the first loop over the placements and
/// the first over the window.
llvm::SmallVector<mlir::AffineExpr> slide(TensorBuilder &builder,
                                          llvm::ArrayRef<Window> windows,
                                          int64_t placementLoop,
                                          int64_t elementLoop);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_WINDOWS_H
