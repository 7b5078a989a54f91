//===- TosaShapes.h - The TOSA ops whose point is a shape -------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSASHAPES_H
#define SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSASHAPES_H

#include "mlir/IR/Operation.h"

namespace symshape {

/// Replaces shape values, and the reshapes, slices, pads, tiles and
/// concatenations under `root`.
mlir::LogicalResult lowerTosaShapes(mlir::Operation *root);

/// Stretches the dynamic dimensions of elementwise operands to the result's.
void makeTosaBroadcastsExplicit(mlir::Operation *root);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSASHAPES_H
