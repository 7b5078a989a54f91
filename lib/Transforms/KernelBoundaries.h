//===- KernelBoundaries.h - Where fusion must stop --------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_KERNELBOUNDARIES_H
#define SYMSHAPE_LIB_TRANSFORMS_KERNELBOUNDARIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace symshape {

/// The ops of a block from one barrier to the next.
struct Segment {
  llvm::SmallVector<mlir::Operation *> ops;
  mlir::Operation *barrier = nullptr;
};

/// Of the body and of the control flow in it. Definitions precede their uses.
llvm::SmallVector<Segment> getSegments(mlir::func::FuncOp function);

/// Whether the op makes a tensor that only a kernel can compute.
bool isKernelOp(mlir::Operation *op);

/// Adds and moves ops so that
///
/// - each result is a tensor that a kernel of its own writes;
/// - the host reads only inputs, and tensors that a kernel writes anew;
/// - nothing else needs the tensor that a scatter updates;
/// - no view or fill is stored only to be used in another segment.
void prepareBoundaries(mlir::func::FuncOp function);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_KERNELBOUNDARIES_H
