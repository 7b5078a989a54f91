//===- Reshape.h - Any reshape as a collapse and an expansion ---*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_RESHAPE_H
#define SYMSHAPE_ANALYSIS_RESHAPE_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// The tensor itself if it has that static shape already, or else a cast.
mlir::Value castTo(mlir::OpBuilder &builder, mlir::Location loc,
                   mlir::Value tensor, llvm::ArrayRef<int64_t> shape);

/// Builds the result of an op that reshapes its first operand. Each group of
/// dimensions that changes is collapsed to one, and expanded to its new form.
mlir::Value buildReshape(mlir::OpBuilder &builder, mlir::Operation *op,
                         SizeAnalysis &sizes);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_RESHAPE_H
