//===- GPUEmitter.h - Loops for a GPU ---------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H

#include "Kernel/ElementEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace symshape {

class GPUEmitter : public ElementEmitter {
public:
  GPUEmitter(Kernel &kernel, mlir::gpu::GPUFuncOp function);

  /// Returns the number of tasks. Each is the work of one workgroup.
  Expr emitKernel();
  /// Reports a failure unless the driver has run every loop to its end.
  void emitCutLoopCheck();

  /// Makes each iteration of the loops a task, and returns their number.
  Expr forEachTask(llvm::ArrayRef<Expr> loops, Body body);
  mlir::Value allocateShared(int64_t count, mlir::Type element);
  void synchronize();
  /// The position within the workgroup.
  Expr getThread() const { return thread; }

private:
  void setWorkgroupSize(int64_t size);
  /// Gives each iteration of the loops to one thread of the grid.
  Expr forEachOnOneThread(llvm::ArrayRef<Expr> loops, Body body);
  /// The threads of a workgroup take the iterations of the loops in turns.
  Expr createTurns(llvm::ArrayRef<Expr> loops);
  void takeTurn(llvm::ArrayRef<Expr> loops, Expr turn, Body body);
  mlir::Value reduce(const Reduction &reduction,
                     llvm::ArrayRef<Expr> loops) override;
  mlir::Value combineThreads(const Reduction &reduction, mlir::Value partial);
  Expr emitRows();
  Expr emitLongScan();
  Expr emitLoops();
  Expr emitMatmul();

  mlir::gpu::GPUFuncOp function;
  int64_t workgroupSize = 0;
  Expr thread;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H
