//===- Kernel.h - The structure of an outlined kernel -----------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNEL_KERNEL_H
#define SYMSHAPE_LIB_CONVERSION_KERNEL_KERNEL_H

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/SymShape.h"

namespace symshape {

/// A contraction as a batch of matrix products, with the ops after it.
struct Matmul {
  Contraction contraction;
  /// Loop variables. Several rows or reduced dimensions share one.
  Shape batch;
  Expr row, column, step;
  Element lhs, rhs, init, result;
  /// The element of the kernel's root that `result` goes into.
  Element output;
};

/// What an attention kernel reads, in terms of its loop variables.
struct AttentionOperands {
  Expr query, key, depth, channel;
  Element queries, keys, values;
  std::optional<Element> biases;
};

/// The reductions of a kernel that is not a matmul.
struct Rows {
  /// How many leading loops of the root fix the reductions' elements.
  unsigned rank = 0;
  /// The largest number of elements that one reduction combines.
  Expr length;
  /// Whether a reduction walks along adjacent elements in memory.
  bool isAdjacent = false;
};

/// What the targets need to know in order to choose loops for a kernel.
class Kernel {
public:
  explicit Kernel(mlir::func::FuncOp function);

  Expr constant(int64_t value) { return sizes.getContext().getConstant(value); }
  /// The element in memory that `element` is a copy of, if there is one.
  std::optional<Element> findInMemory(const Element &element);
  /// The loops other than `orderedLoop`.
  Shape getLines() const;
  /// How many of the last of `nest` can act as one loop, since all that the
  /// root reads lies densely along them. At least 1.
  size_t countDenseLoops(llvm::ArrayRef<Expr> nest);
  /// The root must be attention.
  AttentionOperands getAttentionOperands();
  /// Whether some sizes are known only on the device. Such a kernel is launched
  /// even if it is empty.
  bool loadsSizes();

  mlir::func::FuncOp function;
  SizeAnalysis sizes;
  /// The op whose results the kernel returns.
  mlir::Operation *root;
  /// An empty kernel is not launched, so `facts` assume that this is false.
  Expr isEmpty;
  Facts facts;
  ElementIndexing indexing;
  /// One variable for each dimension that the root iterates over.
  Shape loops;
  /// The one along which a scan or a scatter must go in order; null if none.
  Expr orderedLoop;
  std::optional<Matmul> matmul;
  std::optional<Rows> rows;
  /// A rough count of operations.
  Expr work;

private:
  bool findMatmul(mlir::Operation *op,
                  llvm::SmallVectorImpl<mlir::OpOperand *> &epilogue,
                  llvm::DenseSet<mlir::Operation *> &visited);
  void describeMatmul(const Contraction &contraction,
                      llvm::ArrayRef<mlir::OpOperand *> epilogue);
  /// `step` is the innermost variable of the enclosing reduction, or null.
  void findRows(const Element &element, Expr step);

  llvm::DenseMap<mlir::Value, llvm::SmallVector<Shape, 1>> visitedIndices;
};

/// What a launch must know of a kernel's new form.
struct LoweredKernel {
  Expr tasks;
  /// The message of a check that follows the kernel's own; empty if none.
  llvm::StringRef extraCheck;
};

/// Calls `lower` on each kernel, with a builder placed before it. It must build
/// an op of the same name. Launches get their task counts, and the old function
/// is erased.
mlir::LogicalResult lowerKernels(
    mlir::ModuleOp module,
    llvm::function_ref<LoweredKernel(Kernel &, mlir::OpBuilder &)> lower);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNEL_KERNEL_H
