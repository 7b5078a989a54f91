//===- MatrixUnit.h - What multiplies small matrices ------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_MATRIXUNIT_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_MATRIXUNIT_H

#include "Kernel/LoopEmitter.h"

namespace symshape {

/// An operand of a matrix product in workgroup memory. `outer` is its rows on
/// the left, and its columns on the right.
struct SharedTile {
  mlir::Value buffer;
  /// Where it starts in the buffer.
  Expr base;
  int64_t outer, depth;
  /// Whether elements along the depth are adjacent, and not those across it.
  bool isAlongDepth;
  /// Elements between lines, which spread a column over the memory banks.
  int64_t padding;

  int64_t getPitch() const { return (isAlongDepth ? depth : outer) + padding; }
  int64_t getSize() const {
    return getPitch() * (isAlongDepth ? outer : depth);
  }
  Expr getOffset(Expr across, Expr step) const {
    return base + (isAlongDepth ? across * getPitch() + step
                                : step * getPitch() + across);
  }
};

/// A worker is the threads that multiply two square fragments together: a
/// subgroup on tensor cores, or one thread with fragments of one element.
class MatrixUnit {
public:
  using Values = LoopEmitter::Values;
  enum class Side : uint8_t { Left, Right };

  virtual ~MatrixUnit() = default;

  bool hasTensorCores() const { return size > 1; }
  /// For a `SharedTile` that this unit loads from.
  int64_t getPadding() const { return hasTensorCores() ? 8 : 0; }
  /// The number of this thread's worker in the workgroup.
  virtual Expr getWorker(Expr thread) {
    return floorDiv(thread, workerThreads);
  }
  /// A fragment of sums.
  virtual Values buildZero() = 0;
  virtual Values load(Side side, const SharedTile &tile, Expr across, Expr step,
                      Expr thread) = 0;
  virtual Values multiply(mlir::ValueRange left, mlir::ValueRange right,
                          mlir::ValueRange sums) = 0;
  virtual void store(mlir::ValueRange sums, mlir::Value buffer, Expr offset,
                     int64_t pitch, Expr thread) = 0;

  LoopEmitter &emitter;
  /// Of the tiles' elements, and of the sums.
  mlir::Type element, sum;
  int64_t size, workerThreads;

protected:
  MatrixUnit(LoopEmitter &emitter, mlir::Type element, mlir::Type sum,
             int64_t size, int64_t workerThreads)
      : emitter(emitter), element(element), sum(sum), size(size),
        workerThreads(workerThreads) {}
};

std::unique_ptr<MatrixUnit> createScalarUnit(LoopEmitter &emitter,
                                             mlir::Type sum);
/// Vulkan's cooperative matrices, of f16.
std::unique_ptr<MatrixUnit>
createCooperativeUnit(LoopEmitter &emitter, int64_t size, int64_t subgroupSize);
/// NVIDIA's `mma.sync`, of f16 or bf16.
std::unique_ptr<MatrixUnit> createWarpUnit(LoopEmitter &emitter,
                                           mlir::Type element);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_MATRIXUNIT_H
