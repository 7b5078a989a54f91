//===- VectorEmitter.h - Loops for a CPU ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTOREMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOVECTOR_VECTOREMITTER_H

#include "Kernel/ElementEmitter.h"

namespace symshape {

class VectorEmitter : public ElementEmitter {
public:
  /// The block's arguments are those of a `KernelFunction`.
  VectorEmitter(Kernel &kernel, mlir::Block *entry, unsigned vectorBits);

  /// Returns the number of tasks.
  Expr emitKernel();

  /// Makes each iteration of the loops a task, and returns their number.
  Expr forEachTask(llvm::ArrayRef<Expr> loops, Body body);

private:
  mlir::Value reduce(const Reduction &reduction,
                     llvm::ArrayRef<Expr> loops) override;
  /// A variable that counts the vectors that cover a loop.
  Expr createVectorLoop(Expr variable);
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
