//===- Passes.h - Passes within one level of IR -----------------*- C++ -*-===//

#ifndef SYMSHAPE_TRANSFORMS_PASSES_H
#define SYMSHAPE_TRANSFORMS_PASSES_H

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

#include "llvm/Support/CommandLine.h"

namespace symshape {

enum class SizeOnePolicy : uint8_t { Exact, Oblivious, Specialize };

inline llvm::cl::ValuesClass listSizeOnePolicies() {
  return llvm::cl::values(
      clEnumValN(SizeOnePolicy::Exact, "exact",
                 "Every size gets its own right result"),
      clEnumValN(SizeOnePolicy::Oblivious, "oblivious",
                 "The path for large sizes, where it is right"),
      clEnumValN(SizeOnePolicy::Specialize, "specialize",
                 "Only sizes like the example's"));
}

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "symshape/Transforms/Passes.h.inc"

} // namespace symshape

#endif // SYMSHAPE_TRANSFORMS_PASSES_H
