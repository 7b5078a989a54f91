//===- Elementwise.h - Linalg ops with only parallel loops ------*- C++ -*-===//

#ifndef SYMSHAPE_DIALECT_ELEMENTWISE_H
#define SYMSHAPE_DIALECT_ELEMENTWISE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace symshape {

using ElementBuilder =
    llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::ValueRange)>;

/// A tensor like `init`, from the matching elements of `inputs` and of `init`.
mlir::Value buildElementwise(mlir::OpBuilder &builder, mlir::Location loc,
                             mlir::ValueRange inputs, mlir::Value init,
                             ElementBuilder element);

/// A tensor like `init`, from each element's index.
mlir::Value buildFromIndex(mlir::OpBuilder &builder, mlir::Location loc,
                           mlir::Value init, ElementBuilder element);

} // namespace symshape

#endif // SYMSHAPE_DIALECT_ELEMENTWISE_H
