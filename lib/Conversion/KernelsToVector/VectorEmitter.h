//===- VectorEmitter.h - Loops for a CPU ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTOREMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTOREMITTER_H

#include "Kernel/ElementEmitter.h"

namespace symshape {

/// The longest row of a window that is unrolled.
inline constexpr int64_t kMaxUnrolled = 7;

class VectorEmitter : public ElementEmitter {
public:
  /// The block's arguments are those of a `KernelFunction`.
  VectorEmitter(Kernel &kernel, mlir::Block *entry, unsigned vectorBits);

  /// Returns the number of tasks.
  Expr emitKernel();

  /// Makes each iteration of the loops a task, and returns their number.
  Expr forEachTask(llvm::ArrayRef<Expr> loops, Body body);
  /// Makes each iteration `length` tasks. The body gets the range of them that
  /// is to run, which is not empty.
  void forEachRunOfTasks(llvm::ArrayRef<Expr> loops, Expr length,
                         llvm::function_ref<void(Expr, Expr)> body);

private:
  mlir::Value reduce(const Reduction &reduction,
                     llvm::ArrayRef<Expr> loops) override;
  mlir::Value reduceInLanes(const Reduction &reduction,
                            llvm::ArrayRef<Expr> loops);
  /// A variable that counts the vectors that cover a loop.
  Expr createVectorLoop(Expr variable);
  /// Spreads `variable` over the lanes of each vector from `begin` up to `end`.
  /// Only a last, partial vector pays for a mask.
  void forEachVector(Expr variable, Expr begin, Expr end, Body body);
  Expr emitElementwise();
  Expr emitLines();
  Expr emitMatmul();
  Expr emitAttention();

  unsigned vectorBits;
  int64_t width;
  mlir::Value firstTask, endTask;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTOREMITTER_H
