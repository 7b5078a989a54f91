//===- Tabulate.h - A tensor from a formula of its index --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_TABULATE_H
#define SYMSHAPE_LIB_TRANSFORMS_TABULATE_H

#include "symshape/Analysis/ElementIndexing.h"

namespace symshape {

/// The body of a Linalg op that computes one element.
struct Formula {
  mlir::ImplicitLocOpBuilder &builder;
  ExprBuilder &exprs;
  Shape index;

  /// No bounds check is made.
  mlir::Value read(const Element &element);
};

/// Builds the tensor just before `op`, with the facts that hold there.
mlir::Value tabulate(mlir::Operation *op, SizeAnalysis &sizes,
                     llvm::ArrayRef<Expr> shape, mlir::Type element,
                     llvm::function_ref<mlir::Value(Formula &)> compute);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_TABULATE_H
