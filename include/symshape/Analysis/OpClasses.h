//===- OpClasses.h - The kinds of tensor op that kernels hold ---*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_OPCLASSES_H
#define SYMSHAPE_ANALYSIS_OPCLASSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace symshape {

/// Whether the op gives its first operand's elements, in order, a new shape.
bool isReshape(mlir::Operation *op);

/// The operand whose elements the op only rearranges, picks or repeats; null if
/// the op computes anything.
mlir::OpOperand *getViewedOperand(mlir::Operation *op);

/// Whether the value lies in memory without a kernel to compute it.
bool isStoredData(mlir::Value tensor);
/// Whether it is stored data that is the same in every call.
bool isWeight(mlir::Value tensor);

/// Whether the kernels before the op must be launched before it runs: it reads
/// their results on the host, or is control flow, or ends the block.
bool isBarrier(mlir::Operation *op);

/// Whether the op has loops of its own kind, so that no consumer can fuse it.
bool isAlwaysRoot(mlir::Operation *op);

/// Whether the use is the tensor that a scatter updates in place.
bool isScatterDest(mlir::OpOperand &use);

/// The tensor whose elements a kernel with this root loops over.
mlir::Value getIteratedTensor(mlir::Operation *root);

/// Whether recomputing an element of a kernel op costs no more than loading it.
bool isFreeToRepeat(mlir::Operation *op);

bool isReduction(mlir::Operation *op);

/// Whether each result is indexed by exactly the parallel loops, in some order.
/// Only then does one run of the other loops give each of its elements.
bool isIndexedByParallelLoops(mlir::linalg::GenericOp op);

/// Whether the op traps, or is undefined, when its second operand is 0.
bool isIntegerDivision(mlir::Operation *op);

/// A reduction of the form `acc = kind(acc, element)`, which can be reordered.
struct Combiner {
  mlir::arith::AtomicRMWKind kind;
  /// A value of the op's body.
  mlir::Value element;
};
std::optional<Combiner> matchCombiner(mlir::linalg::GenericOp op);

/// A floating-point sum of products, seen as a batch of matrix products. The
/// members are loop positions.
struct Contraction {
  mlir::linalg::GenericOp op;
  mlir::OpOperand *lhs, *rhs;
  /// The last dimension of the result. Only `rhs` depends on it.
  unsigned column;
  /// `rhs` does not depend on the rows.
  llvm::SmallVector<unsigned> rows, batch, reduced;
};
std::optional<Contraction> matchContraction(mlir::Operation *op);

/// Checks that the op uses only types that kernels support.
mlir::LogicalResult verifyKernelTypes(mlir::Operation *op);

/// Checks that kernels can be generated for a tensor op, and says why if not.
mlir::LogicalResult verifyKernelOp(mlir::Operation *op);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_OPCLASSES_H
