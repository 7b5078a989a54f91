//===- VectorMatmul.cpp - Matmuls tiled for registers ---------------------===//
//
// A task computes one tile of a few rows by one panel of columns. Tiles of one
// panel are consecutive tasks, so the panel stays in cache while the rows pass.
//
//===----------------------------------------------------------------------===//

#include "Kernel/Numerics.h"
#include "VectorEmitter.h"

#include "symshape/Analysis/RegisterTile.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {
namespace {

class MatmulEmitter {
public:
  MatmulEmitter(VectorEmitter &emitter, unsigned vectorBits);

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  bool isRightOperandPadded();
  Value loadRightVector(int64_t vector);
  void prefetchNextPanel();
  Shape getReducedExtents();
  Values forEachStep(ArrayRef<Expr> extents, Expr outer, ValueRange carried,
                     function_ref<Values(Expr, ValueRange)> body);
  void multiply(int64_t rowCount);
  void storeTile();

  VectorEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  const Matmul &matmul;
  RegisterTile shape;
  VectorType vectorType;
  Expr rows, numVectors, panel, tile;
  /// The rows of the current tile.
  Expr firstRow, numRows;
  bool isPadded;
  /// Finished sums wait here, so that all tile heights share one epilogue.
  Value sums;
};

MatmulEmitter::MatmulEmitter(VectorEmitter &emitter, unsigned vectorBits)
    : emitter(emitter), kernel(emitter.kernel), indexing(emitter.indexing),
      matmul(*kernel.matmul),
      shape(chooseRegisterTile(matmul.contraction, vectorBits)),
      vectorType(VectorType::get(shape.lanes,
                                 getElementTypeOrSelf(matmul.result.tensor))),
      rows(indexing.getExtent(matmul.row)) {
  auto count = [&](Expr extent, int64_t size) {
    return kernel.facts.simplify(ceilDiv(extent, size));
  };
  Expr columns = indexing.getExtent(matmul.column);
  numVectors = count(columns, shape.lanes);
  panel = indexing.createLoop(count(columns, shape.getWidth()));
  tile = indexing.createLoop(count(rows, shape.rows));
  firstRow = indexing.createLoop(rows);
  numRows = kernel.sizes.getContext().createSymbol("rows", kernel.constant(1),
                                                   kernel.constant(shape.rows));
  isPadded = isRightOperandPadded();
}

/// Whether whole panels can be loaded, even past the last column.
bool MatmulEmitter::isRightOperandPadded() {
  std::optional<Element> source = kernel.findInMemory(matmul.rhs);
  if (!source || !matmul.column.isSymbol())
    return false;
  Expr position = indexing.createLoop(kernel.constant(shape.getWidth()));
  Expr offset = indexing.getOffset(*source).substitute(
      matmul.column, panel * shape.getWidth() + position);
  return kernel.facts.proves(logicalAnd(
      ge(offset, 0), lt(offset, kernel.sizes.getElementCount(source->tensor))));
}

Value MatmulEmitter::loadRightVector(int64_t vector) {
  Value value;
  emitter.inScope([&] {
    Expr number = panel * shape.vectors + vector;
    if (!isPadded) {
      // A vector past the end repeats the last, so that some lane is valid.
      Expr clamped = indexing.createLoop(numVectors);
      emitter.bind(clamped, emitter.build(min(number, numVectors - 1)));
      number = clamped;
    }
    emitter.spreadOverLanes(matmul.column, number * shape.lanes, shape.lanes,
                            !isPadded);
    value = emitter.fillLanes(emitter.emit(matmul.rhs));
  });
  return value;
}

/// The tiles of a panel take turns to fetch the next one, a vector for each
/// step.
void MatmulEmitter::prefetchNextPanel() {
  if (!isPadded || !panel.isSymbol() || !matmul.step.isSymbol())
    return;
  Element source = *kernel.findInMemory(matmul.rhs);
  Expr offset = kernel.facts.simplify(indexing.getOffset(source).substitute(
      matmul.column, panel * shape.getWidth()));
  if (Expr stride = getStride(offset, panel))
    memref::PrefetchOp::create(
        emitter.builder(), emitter.getBuffer(source.tensor),
        emitter.build(offset + stride + mod(tile, shape.vectors) * shape.lanes),
        /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
}

Shape MatmulEmitter::getReducedExtents() {
  Shape all = indexing.getLoopExtents(matmul.contraction.op);
  return llvm::map_to_vector(matmul.contraction.reduced,
                             [&](unsigned loop) { return all[loop]; });
}

/// One loop for each reduced dimension spares the divisions. The short rows of
/// a convolution's window are unrolled.
LoopEmitter::Values
MatmulEmitter::forEachStep(ArrayRef<Expr> extents, Expr outer,
                           ValueRange carried,
                           function_ref<Values(Expr, ValueRange)> body) {
  constexpr int64_t kMaxUnrolled = 7;
  if (extents.empty())
    return body(outer, carried);
  outer = outer * extents.front();
  if (int64_t count = extents.front().asInt64().value_or(INT64_MAX);
      extents.size() == 1 && !outer.is(0) && count <= kMaxUnrolled) {
    Values sums(carried);
    for (int64_t position : llvm::seq(count))
      sums = body(outer + position, sums);
    return sums;
  }
  Expr position = indexing.createLoop(extents.front());
  return emitter.loop(position, carried, [&](ValueRange sums) {
    return forEachStep(extents.drop_front(), outer + position, sums, body);
  });
}

void MatmulEmitter::multiply(int64_t rowCount) {
  Values zeros(rowCount * shape.vectors,
               buildZero(emitter.builder(), vectorType));
  Values results = forEachStep(
      matmul.step.isSymbol() ? getReducedExtents() : Shape(),
      kernel.constant(0), zeros, [&](Expr step, ValueRange carried) {
        Values next(carried), right;
        emitter.inScope([&] {
          emitter.define(matmul.step, step);
          // The loop may be empty, and its operands with it.
          emitter.stopHoisting();
          prefetchNextPanel();
          for (int64_t vector : llvm::seq(shape.vectors))
            right.push_back(loadRightVector(vector));
          for (int64_t row : llvm::seq(rowCount)) {
            emitter.inScope([&] {
              emitter.define(matmul.row, firstRow + row);
              Value left = vector::BroadcastOp::create(
                  emitter.builder(), vectorType, emitter.emit(matmul.lhs));
              for (int64_t vector : llvm::seq(shape.vectors)) {
                Value &sum = next[row * shape.vectors + vector];
                sum = vector::FMAOp::create(emitter.builder(), left,
                                            right[vector], sum);
              }
            });
          }
        });
        return next;
      });
  for (auto [position, sum] : llvm::enumerate(results))
    vector::StoreOp::create(
        emitter.builder(), sum, sums,
        emitter.build(static_cast<int64_t>(position) * shape.lanes));
}

void MatmulEmitter::storeTile() {
  Expr row = indexing.createLoop(numRows);
  Expr firstVector = panel * shape.vectors;
  Expr vector = indexing.createLoop(numVectors);
  emitter.forEach(row, [&] {
    emitter.define(matmul.row, firstRow + row);
    Value begin = emitter.build(firstVector);
    Value end = emitter.build(min(firstVector + shape.vectors, numVectors));
    emitter.loop(vector, begin, end, emitter.build(1), {}, [&](ValueRange) {
      Value sum = vector::LoadOp::create(
          emitter.builder(), vectorType, sums,
          emitter.build(row * shape.getWidth() +
                        (vector - firstVector) * shape.lanes));
      emitter.spreadOverLanes(matmul.column, vector * shape.lanes, shape.lanes,
                              /*isMasked=*/true);
      emitter.storeMatmul(sum);
      return Values();
    });
  });
}

Expr MatmulEmitter::emit() {
  sums = memref::AllocaOp::create(emitter.builder(),
                                  MemRefType::get(shape.rows * shape.getWidth(),
                                                  vectorType.getElementType()),
                                  emitter.builder().getI64IntegerAttr(64));
  Shape loops = matmul.batch;
  loops.append({panel, tile});
  return emitter.forEachTask(loops, [&] {
    // Tiles differ in height by at most 1: seven rows are 4 and 3, not 6 and 1.
    auto [height, taller] =
        kernel.facts.divideByPositive(rows, indexing.getExtent(tile));
    Expr tileHeight = select(lt(tile, taller), height + 1, height);
    emitter.bind(firstRow, emitter.build(tile * height + min(tile, taller)));
    emitter.bind(numRows, emitter.build(tileHeight));
    emitter.inOwnRegion([&] {
      for (int64_t rowCount : llvm::seq_inclusive<int64_t>(1, shape.rows))
        if (!kernel.facts.proves(
                logicalOr(ne(tileHeight, rowCount), lt(rows, rowCount))))
          emitter.when(eq(numRows, rowCount), [&] { multiply(rowCount); });
    });
    storeTile();
  });
}

} // namespace

Expr VectorEmitter::emitMatmul() {
  return MatmulEmitter(*this, vectorBits).emit();
}

} // namespace symshape
