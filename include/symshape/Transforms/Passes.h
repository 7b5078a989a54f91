//===- Passes.h - Passes within one level of IR -----------------*- C++ -*-===//

#ifndef SYMSHAPE_TRANSFORMS_PASSES_H
#define SYMSHAPE_TRANSFORMS_PASSES_H

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace symshape {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "symshape/Transforms/Passes.h.inc"

} // namespace symshape

#endif // SYMSHAPE_TRANSFORMS_PASSES_H
