//===- DeadOps.h - Clean-up that folds nothing ------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_DEADOPS_H
#define SYMSHAPE_LIB_TRANSFORMS_DEADOPS_H

#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace symshape {

/// Erases the ops under `root` that have no use and no effect.
inline void eraseDeadOps(mlir::Operation *root) {
  root->walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
      [&](mlir::Operation *op) {
        if (op != root && mlir::isOpTriviallyDead(op))
          op->erase();
      });
}

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_DEADOPS_H
