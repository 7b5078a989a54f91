//===- Passes.h - Lowerings -------------------------------------*- C++ -*-===//

#ifndef SYMSHAPE_CONVERSION_PASSES_H
#define SYMSHAPE_CONVERSION_PASSES_H

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace symshape {

enum class GPUAPI : uint8_t { Vulkan, CUDA };

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "symshape/Conversion/Passes.h.inc"

} // namespace symshape

#endif // SYMSHAPE_CONVERSION_PASSES_H
