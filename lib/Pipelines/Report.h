//===- Report.h - Errors as diagnostics -------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_REPORT_H
#define SYMSHAPE_LIB_PIPELINES_REPORT_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace symshape {

/// The diagnostic has no location, since no op is at fault.
inline mlir::LogicalResult report(mlir::Operation *op, llvm::Error error) {
  if (!error)
    return mlir::success();
  return mlir::emitError(mlir::UnknownLoc::get(op->getContext()),
                         toString(std::move(error)));
}

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_REPORT_H
