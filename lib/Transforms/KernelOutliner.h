//===- KernelOutliner.h - Fused ops as functions ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_KERNELOUTLINER_H
#define SYMSHAPE_LIB_TRANSFORMS_KERNELOUTLINER_H

#include "symshape/Analysis/SizeAnalysis.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace symshape {

/// A function that is in no module, and what to pass it: symbols, then values.
struct OutlinedKernel {
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  Shape symbols;
  /// Scalars that are not sizes, then tensors.
  llvm::SmallVector<mlir::Value> operands;
  /// A message for each assert, in order.
  llvm::SmallVector<mlir::Attribute> checks;
};

/// Copies `root`, and all that it depends on short of the other roots and
/// stored data, into a function. Equal computations give equivalent functions.
OutlinedKernel outlineKernel(mlir::Operation *root,
                             const llvm::SetVector<mlir::Operation *> &roots,
                             SizeAnalysis &sizes, const Facts &facts);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_KERNELOUTLINER_H
