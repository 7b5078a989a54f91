//===- Elementary.h - Elementary functions from arithmetic ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_MATH_ELEMENTARY_H
#define SYMSHAPE_LIB_CONVERSION_MATH_ELEMENTARY_H

#include "mlir/IR/Operation.h"

namespace symshape {

/// Replaces each scalar op on f32 or f64 under `root` that a GPU has no
/// instruction for, or leaves undefined for some operands. Of the
/// transcendental functions, only `exp` and `log` on f32 remain.
mlir::LogicalResult expandElementaryFunctions(mlir::Operation *root);

/// The same for one op, unless it is among those that upstream expands.
void expandElementaryFunction(mlir::Operation *op);

/// Replaces the scalar ops on f32 under `root` for which a CPU would call libm
/// once for each lane, and that upstream does not approximate well.
void expandLibmFunctions(mlir::Operation *root);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_MATH_ELEMENTARY_H
