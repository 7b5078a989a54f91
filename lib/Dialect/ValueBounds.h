//===- ValueBounds.h - Our ops in upstream's bounds analysis ----*- C++ -*-===//

#ifndef SYMSHAPE_LIB_DIALECT_VALUEBOUNDS_H
#define SYMSHAPE_LIB_DIALECT_VALUEBOUNDS_H

#include "mlir/IR/MLIRContext.h"

namespace symshape {

/// Gives the dialect's ops their models of `ValueBoundsOpInterface`.
void attachValueBoundsModels(mlir::MLIRContext &context);

} // namespace symshape

#endif // SYMSHAPE_LIB_DIALECT_VALUEBOUNDS_H
