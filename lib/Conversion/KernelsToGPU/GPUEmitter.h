//===- GPUEmitter.h - Loops for a GPU ---------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H

#include "Kernel/ElementEmitter.h"
#include "MatrixUnit.h"

#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace symshape {

inline constexpr int64_t kLargeWorkgroup = 256;

/// What one variant of a kernel may use.
struct GPUTarget {
  GPUAPI api;
  /// Of Vulkan's cooperative matrices; 0 if the variant needs none.
  int64_t matrixSize = 0, subgroupSize = 0;
};

/// The type of both operands of the kernel's matrix products; null if it has
/// none, or they differ.
mlir::Type getProductType(Kernel &kernel);

class GPUEmitter : public ElementEmitter {
public:
  GPUEmitter(Kernel &kernel, mlir::gpu::GPUFuncOp function, GPUTarget target);

  const GPUTarget target;

  /// Returns the number of tasks. Each is the work of one workgroup.
  Expr emitKernel();
  /// Reports a failure unless the driver has run every loop to its end.
  void emitCutLoopCheck();

  /// Makes each iteration of the loops a task, and returns their number.
  Expr forEachTask(llvm::ArrayRef<Expr> loops, Body body);
  /// Workgroup memory. Uses of one name share it, at the largest of their
  /// sizes.
  mlir::Value reserveShared(llvm::StringRef name, int64_t count,
                            mlir::Type element);
  MatrixUnit &getUnit() { return *unit; }
  void synchronize();
  /// The position within the workgroup.
  Expr getThread() const { return thread; }

private:
  void setWorkgroupSize(int64_t size);
  mlir::Value allocateShared(int64_t count, mlir::Type element);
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
  Expr emitAttention();
  void chooseUnit();

  mlir::gpu::GPUFuncOp function;
  int64_t workgroupSize = 0;
  llvm::StringMap<mlir::Value> reserved;
  std::unique_ptr<MatrixUnit> unit;
  Expr thread;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_GPUEMITTER_H
