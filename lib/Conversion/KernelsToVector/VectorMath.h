//===- VectorMath.h - Math functions on vectors of f32 ----------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTORMATH_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTORMATH_H

#include "mlir/IR/Builders.h"

namespace symshape {

/// `exp(x)` for an f32 that is at most 0, or NaN. Results below the least
/// normal number are 0.
mlir::Value buildExpOfNegative(mlir::ImplicitLocOpBuilder &builder,
                               mlir::Value x);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTORMATH_H
