//===- Elementary.h - Elementary functions from arithmetic -----*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_ELEMENTARY_H
#define SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_ELEMENTARY_H

#include "mlir/IR/Operation.h"

namespace symshape {

/// Replaces a scalar op on f32 or f64 if Vulkan has no instruction for it, or
/// leaves some of its results undefined. For f64 that is nearly every function.
void expandElementaryFunction(mlir::Operation *op);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_ELEMENTARY_H
