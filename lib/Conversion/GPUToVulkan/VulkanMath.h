//===- VulkanMath.h - Math that Vulkan lacks or does loosely ----*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_VULKANMATH_H
#define SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_VULKANMATH_H

#include "mlir/IR/Operation.h"

namespace symshape {

/// Rewrites the math under `root` into ops that Vulkan computes accurately.
mlir::LogicalResult expandMathForVulkan(mlir::Operation *root);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_GPUTOVULKAN_VULKANMATH_H
