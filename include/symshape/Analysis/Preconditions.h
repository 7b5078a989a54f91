//===- Preconditions.h - What an op needs of its sizes ----------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_PRECONDITIONS_H
#define SYMSHAPE_ANALYSIS_PRECONDITIONS_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// Receives a condition and the reason for it.
using RequireFn = llvm::function_ref<void(Expr, const llvm::Twine &)>;

/// Lists the conditions on sizes without which an op is undefined.
void forEachPrecondition(mlir::Operation *op, SizeAnalysis &sizes,
                         RequireFn require);

/// Whether the facts at `op` prove all of them.
bool isProvedValid(mlir::Operation *op, SizeAnalysis &sizes);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_PRECONDITIONS_H
