//===- Point.h - Index arithmetic in the body of an op ---------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_POINT_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_POINT_H

#include "Operators.h"

namespace symshape {

/// One iteration of an op's loops. Positions are expressions, and not integer
/// data, so that reads are proved to be in bounds and need no checks.
class Point {
public:
  Point(TensorBuilder &builder, Body &body, llvm::ArrayRef<Expr> extents);

  Body &body;
  Shape index;

  Number get(Expr expr, DType dtype = DType::Int64);
  llvm::SmallVector<Number> getAll(llvm::ArrayRef<Expr> position);
  Number read(const Tensor &tensor, llvm::ArrayRef<Expr> position);
  /// Reads the nearest position that exists. `isInside` tells whether that is
  /// the one that was asked for.
  Number readNearest(const Tensor &tensor, llvm::ArrayRef<Expr> position,
                     Number &isInside);

private:
  TensorBuilder &outer;
  mlir::ImplicitLocOpBuilder &nested;
  Facts facts;
  ExprBuilder exprs;
};

/// Computes each element from its index. The body gets `inputs`, broadcast.
Tensor tabulate(TensorBuilder &builder, llvm::ArrayRef<Expr> shape, DType dtype,
                llvm::function_ref<Number(Point &)> formula,
                llvm::ArrayRef<Tensor> inputs = {});

using FoldStep = llvm::function_ref<llvm::SmallVector<Number>(
    Point &, llvm::ArrayRef<Number>)>;
/// Updates each element of `inits`, which have one shape, once for each
/// position in `window`. The index is that of the element, and then that in the
/// window.
llvm::SmallVector<Tensor> fold(TensorBuilder &builder,
                               llvm::ArrayRef<Tensor> inits,
                               llvm::ArrayRef<Expr> window, FoldStep step);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_POINT_H
