//===- SimplifyTensors.h - Tensor ops under proved sizes --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_SIMPLIFYTENSORS_H
#define SYMSHAPE_LIB_TRANSFORMS_SIMPLIFYTENSORS_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// Each of these builds, before `op`, a value of the type of its one result.
/// They give null where they do not apply.

/// The operand that `op` is proved to return unchanged.
mlir::Value removeNoOp(mlir::Operation *op, SizeAnalysis &sizes);
/// The same reshape as a collapse, an expansion or both.
mlir::Value regroupReshape(mlir::Operation *op, SizeAnalysis &sizes);
/// A cast of the same op with its proved-constant dimensions made static.
mlir::Value makeStatic(mlir::Operation *op, SizeAnalysis &sizes);

/// Lets a Linalg op work on the more static sources of the given casts. The
/// casts that this puts on its results join them.
void absorbCasts(mlir::linalg::LinalgOp op,
                 llvm::DenseSet<mlir::Operation *> &casts);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_SIMPLIFYTENSORS_H
