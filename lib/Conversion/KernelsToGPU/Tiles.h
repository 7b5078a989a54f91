//===- Tiles.h - Products of tiles in workgroup memory ----------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_TILES_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_TILES_H

#include "GPUEmitter.h"

namespace symshape {

/// An operand of a product, in terms of two loop variables.
struct MatrixSource {
  Element element;
  Expr outer, depth;
};

/// Reads an operand in runs that are adjacent in memory.
class RunReader {
public:
  RunReader(GPUEmitter &emitter, const MatrixSource &source);

  /// Null unless the operand lies in memory with `width` above 1.
  mlir::Value getBuffer() const;
  /// The offset of the element at a position, which must be in range.
  mlir::Value buildOffset(Expr across, Expr step);
  Expr isInRange(Expr across, Expr step) const;
  /// The run from a position, as elements of `type` are stored; zeros if it is
  /// out of range.
  LoopEmitter::Values read(Expr across, Expr step, mlir::Type type);

  GPUEmitter &emitter;
  MatrixSource source;
  bool isAlongDepth;
  /// Above 1 if runs are aligned, and wholly in range or wholly out of it.
  int64_t width = 1;

private:
  void bindPosition(Expr across, Expr step);

  std::optional<Element> stored;
};

/// Copies tiles of an operand to workgroup memory, in two steps that other work
/// can come between.
class Stager {
public:
  Stager(GPUEmitter &emitter, const MatrixSource &source, int64_t outer,
         int64_t depth);

  /// Starts to load the tile at a position, and returns what is in registers.
  LoopEmitter::Values fetch(const SharedTile &target, Expr across, Expr step);
  /// Finishes that. A barrier must follow.
  void commit(const SharedTile &target, Expr across, Expr step,
              mlir::ValueRange fetched);
  void stage(const SharedTile &target, Expr across, Expr step) {
    commit(target, across, step, fetch(target, across, step));
  }

  /// With no buffer or base.
  SharedTile layout;
  /// Whether `fetch` already writes to the tile.
  bool isAsynchronous;

private:
  /// Calls `body` with each position in the tile at which this thread has a
  /// run.
  void forEachRun(bool isUnrolled,
                  llvm::function_ref<void(Expr across, Expr step)> body);
  void storeRun(const SharedTile &target, Expr across, Expr step,
                mlir::ValueRange run);

  GPUEmitter &emitter;
  RunReader reader;
};

/// Shares out the product of two tiles among a workgroup's workers.
class TileProduct {
public:
  using Values = LoopEmitter::Values;

  /// With `maySplit`, workers that the result has no use for share the depth.
  TileProduct(GPUEmitter &emitter, int64_t rows, int64_t columns, int64_t depth,
              bool maySplit);

  Values buildZeros();
  /// Adds to this worker's sums.
  Values multiply(const SharedTile &left, const SharedTile &right,
                  mlir::ValueRange sums);
  /// Stores a product that is not split, in row-major order.
  void store(mlir::ValueRange sums, mlir::Value buffer, int64_t pitch);
  /// Calls `body` on some thread with each finished sum. It goes through
  /// `scratch`, which must hold a fragment for each worker.
  void
  forEachSum(mlir::ValueRange sums, mlir::Value scratch,
             llvm::function_ref<void(Expr row, Expr column, mlir::Value)> body);

private:
  /// Where a worker's fragment of this number starts.
  Expr getRow(Expr worker, Expr fragment) const;
  Expr getColumn(Expr worker, Expr fragment) const;
  mlir::ValueRange getFragment(mlir::ValueRange sums, int64_t fragment) const;

  GPUEmitter &emitter;
  MatrixUnit &unit;
  /// Workers along each side, and along the depth.
  int64_t rowWorkers = 1, columnWorkers = 1, splits = 1;
  /// Fragments of one worker.
  int64_t rowFragments, columnFragments, steps;
  /// The last workers may repeat the work of the first.
  Expr worker;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_TILES_H
