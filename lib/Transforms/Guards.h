//===- Guards.h - Helpers for passes that add guards ------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_GUARDS_H
#define SYMSHAPE_LIB_TRANSFORMS_GUARDS_H

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"

namespace symshape {

/// Guards `condition` unless it is plainly true. It is built as if nothing were
/// known, so the guard means the same wherever it stands.
void buildGuard(mlir::OpBuilder &builder, mlir::Location loc,
                SizeAnalysis &sizes, Expr condition, const llvm::Twine &reason);

/// Whether no branch or loop lies between the op and its function's entry.
bool isSureToRun(mlir::Operation *op);

/// The guards and asserts that every call runs, and that depend only on the
/// arguments' sizes.
llvm::SmallVector<CheckOpInterface> getEntryChecks(mlir::func::FuncOp function,
                                                   SizeAnalysis &sizes);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_GUARDS_H
