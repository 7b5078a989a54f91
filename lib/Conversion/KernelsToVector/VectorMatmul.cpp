//===- VectorMatmul.cpp - Matmuls tiled for registers ---------------------===//
//
// A task computes one tile of a few rows by one panel of columns. A group of
// tiles passes one panel after another, and its rows stay in cache. It takes a
// panel in blocks of steps, and fetches the next block meanwhile. Each sum adds
// its products in order, so no result depends on how the work is cut.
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

constexpr int64_t kMaxGroupTiles = 32;
/// The fewer tiles share a block, the sooner they need the next one.
constexpr int64_t kBlockStepsPerTile = 96, kMaxBlockSteps = 1024;
constexpr int64_t kCacheLine = 64;

class MatmulEmitter {
public:
  MatmulEmitter(VectorEmitter &emitter, unsigned vectorBits);

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  bool isRightOperandPadded();
  Value loadRightVector(int64_t vector);
  void planPrefetch(Expr tile, Expr numTiles);
  void prefetch(Expr step, int64_t rowCount);
  /// A new symbol for a value that is computed here, and lies within bounds.
  Expr name(Expr value, int64_t lower, Expr upper);
  Values forEachStep(ArrayRef<Expr> extents, Expr outer, ValueRange carried,
                     function_ref<Values(Expr, ValueRange)> body);
  Values addProducts(Expr step, int64_t rowCount, ValueRange carried);
  void multiply(int64_t rowCount);
  void storeTile();
  void runBlock(Expr tile, Expr firstTile, Expr endTile);
  void runTiles(Expr firstTile, Expr endTile);

  VectorEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  const Matmul &matmul;
  RegisterTile shape;
  VectorType vectorType;
  Expr rows, numVectors, group, panel, groupTiles;
  /// The reduced loops. Blocks are ranges of the first.
  Shape reduced;
  Expr innerSteps, numBlocks, blockBegin, blockEnd;
  /// The rows of the current tile.
  Expr firstRow, numRows;
  /// Where in the right operand this tile prefetches at step 0, and how far
  /// that moves with each step. Null unless the operand is packed.
  Expr prefetchStart, prefetchPace;
  bool isPadded;
  /// Sums wait here between blocks, and for the one epilogue of all heights.
  Value sums;
  Expr tileSums;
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
  Expr tiles = count(rows, shape.rows), groups = count(tiles, kMaxGroupTiles);
  group = indexing.createLoop(groups);
  groupTiles = kernel.facts.divideByPositive(tiles - 1, groups).quotient + 1;
  isPadded = isRightOperandPadded();

  Shape extents = indexing.getLoopExtents(matmul.contraction.op);
  for (unsigned loop : matmul.contraction.reduced)
    if (!extents[loop].is(1))
      reduced.push_back(extents[loop]);
  if (reduced.empty())
    reduced.push_back(kernel.constant(1));
  innerSteps =
      kernel.sizes.getContext().getProduct(ArrayRef(reduced).drop_front());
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

/// Each of the tiles that share a block fetches its own part of the next one.
void MatmulEmitter::planPrefetch(Expr tile, Expr numTiles) {
  Element source = *kernel.findInMemory(matmul.rhs);
  Expr first = kernel.facts.simplify(indexing.getOffset(source).substitute(
      matmul.column, panel * shape.getWidth()));
  Expr stride = matmul.step.isSymbol() ? getStride(first, matmul.step) : Expr();
  if (!stride || !stride.is(shape.getWidth()))
    return;
  Expr begin = blockBegin * innerSteps, end = blockEnd * innerSteps;
  prefetchPace = name(floorDiv(stride - 1, numTiles) + 1, 1, {});
  prefetchStart = name(first.substitute(matmul.step, end) +
                           (tile * (end - begin) - begin) * prefetchPace,
                       INT64_MIN, {});
}

/// A low tile has time to spare, and few others to share the fetching with.
void MatmulEmitter::prefetch(Expr step, int64_t rowCount) {
  if (!prefetchStart)
    return;
  Value source = kernel.findInMemory(matmul.rhs)->tensor;
  int64_t line = kCacheLine / getStorageBytes(getElementTypeOrSelf(source));
  int64_t count = llvm::divideCeilSigned(
      shape.getWidth(), line * (rowCount < shape.rows - 1 ? 1 : 2));
  for (int64_t number : llvm::seq(count))
    memref::PrefetchOp::create(
        emitter.builder(), emitter.getBuffer(source),
        emitter.build(prefetchStart + step * prefetchPace + number * line),
        /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
}

Expr MatmulEmitter::name(Expr value, int64_t lower, Expr upper) {
  value = emitter.resolve(value);
  if (value.isConstant())
    return value;
  Expr symbol = kernel.sizes.getContext().createSymbol(
      "part", kernel.constant(lower), upper);
  emitter.bind(symbol, emitter.build(value));
  return symbol;
}

/// One loop for each reduced dimension spares the divisions. The short rows of
/// a convolution's window are unrolled.
LoopEmitter::Values
MatmulEmitter::forEachStep(ArrayRef<Expr> extents, Expr outer,
                           ValueRange carried,
                           function_ref<Values(Expr, ValueRange)> body) {
  if (extents.empty())
    return body(outer, carried);
  outer = outer * extents.front();
  if (int64_t count = extents.front().asInt64().value_or(INT64_MAX);
      extents.size() == 1 && count <= kMaxUnrolled) {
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

LoopEmitter::Values MatmulEmitter::addProducts(Expr step, int64_t rowCount,
                                               ValueRange carried) {
  Values next(carried), right;
  emitter.inScope([&] {
    emitter.define(matmul.step, step);
    // The loop may be empty, and its operands with it.
    emitter.stopHoisting();
    prefetch(step, rowCount);
    for (int64_t vector : llvm::seq(shape.vectors))
      right.push_back(loadRightVector(vector));
    for (int64_t row : llvm::seq(rowCount)) {
      emitter.inScope([&] {
        emitter.define(matmul.row, firstRow + row);
        Value left = vector::BroadcastOp::create(emitter.builder(), vectorType,
                                                 emitter.emit(matmul.lhs));
        for (int64_t vector : llvm::seq(shape.vectors)) {
          Value &sum = next[row * shape.vectors + vector];
          sum = vector::FMAOp::create(emitter.builder(), left, right[vector],
                                      sum);
        }
      });
    }
  });
  return next;
}

void MatmulEmitter::multiply(int64_t rowCount) {
  auto places = llvm::map_to_vector(
      llvm::seq(rowCount * shape.vectors), [&](int64_t number) {
        return emitter.build(tileSums + number * shape.lanes);
      });
  Values zeros(places.size(), buildZero(emitter.builder(), vectorType));
  Values results = emitter.branch(emitter.build(ge(blockBegin, 1)), zeros, [&] {
    return llvm::map_to_vector(places, [&](Value place) -> Value {
      return vector::LoadOp::create(emitter.builder(), vectorType, sums, place);
    });
  });
  Expr position = indexing.createLoop(reduced.front());
  results = emitter.loop(
      position, blockBegin, blockEnd, results, [&](ValueRange outer) {
        return forEachStep(ArrayRef(reduced).drop_front(), position, outer,
                           [&](Expr step, ValueRange inner) {
                             return addProducts(step, rowCount, inner);
                           });
      });
  for (auto [sum, place] : llvm::zip_equal(results, places))
    vector::StoreOp::create(emitter.builder(), sum, sums, place);
}

void MatmulEmitter::storeTile() {
  Expr row = indexing.createLoop(numRows);
  Expr firstVector = panel * shape.vectors;
  Expr vector = indexing.createLoop(numVectors);
  emitter.forEach(row, [&] {
    emitter.define(matmul.row, firstRow + row);
    Expr endVector = min(firstVector + shape.vectors, numVectors);
    emitter.loop(vector, firstVector, endVector, {}, [&](ValueRange) {
      Value sum = vector::LoadOp::create(
          emitter.builder(), vectorType, sums,
          emitter.build(tileSums + row * shape.getWidth() +
                        (vector - firstVector) * shape.lanes));
      emitter.spreadOverLanes(matmul.column, vector * shape.lanes, shape.lanes,
                              /*isMasked=*/true);
      emitter.storeMatmul(sum);
      return Values();
    });
  });
}

void MatmulEmitter::runBlock(Expr tile, Expr firstTile, Expr endTile) {
  // Tiles differ in height by at most 1: seven rows are 4 and 3, not 6 and 1.
  Expr number = group * groupTiles + tile;
  auto [height, taller] = kernel.facts.divideByPositive(
      rows, indexing.getExtent(group) * groupTiles);
  firstRow = name(number * height + min(number, taller), 0, rows - 1);
  Expr tileHeight = select(lt(number, taller), height + 1, height);
  numRows = name(tileHeight, 1, kernel.constant(shape.rows));
  tileSums = name(select(eq(numBlocks, 1), kernel.constant(0),
                         tile * (shape.rows * shape.getWidth())),
                  0, {});

  if (isPadded)
    planPrefetch(tile - firstTile, endTile - firstTile);
  emitter.inOwnRegion([&] {
    for (int64_t rowCount : llvm::seq_inclusive<int64_t>(1, shape.rows))
      if (!kernel.facts.proves(
              logicalOr(ne(tileHeight, rowCount), lt(rows, rowCount))))
        emitter.when(eq(numRows, rowCount), [&] { multiply(rowCount); });
  });
  emitter.when(eq(blockEnd, reduced.front()), [&] { storeTile(); });
}

/// Computes some tiles of the current group, for the current panel.
void MatmulEmitter::runTiles(Expr firstTile, Expr endTile) {
  Expr length = reduced.front(), one = kernel.constant(1);
  Expr steps = min((endTile - firstTile) * kBlockStepsPerTile,
                   kernel.constant(kMaxBlockSteps));
  Expr longest = max(floorDiv(steps, max(innerSteps, one)), one);
  numBlocks =
      name(floorDiv(max(length - 1, kernel.constant(0)), longest) + 1, 1, {});
  Expr blockLength = name(floorDiv(length - 1, numBlocks) + 1, 0, {});
  Expr block = indexing.createLoop(numBlocks);
  emitter.forEach(block, [&] {
    blockBegin = name(block * blockLength, 0, {});
    blockEnd = name(min(blockBegin + blockLength, length), 0, {});
    Expr tile = kernel.sizes.getContext().createIndex("tile", groupTiles);
    emitter.loop(tile, firstTile, endTile, {}, [&](ValueRange) {
      runBlock(tile, firstTile, endTile);
      return Values();
    });
  });
}

Expr MatmulEmitter::emit() {
  sums = memref::AllocaOp::create(
      emitter.builder(),
      MemRefType::get(kMaxGroupTiles * shape.rows * shape.getWidth(),
                      vectorType.getElementType()),
      emitter.builder().getI64IntegerAttr(kCacheLine));
  Shape loops = matmul.batch;
  loops.append({group, panel});
  Expr tasks = indexing.getTripCount(loops) * groupTiles;
  Expr most = kernel.constant(kMaxGroupTiles);
  groupTiles = name(groupTiles, 1, most);
  emitter.forEachRunOfTasks(
      loops, groupTiles, [&](Expr firstTile, Expr endTile) {
        runTiles(name(firstTile, 0, most), name(endTile, 1, most));
      });
  return tasks;
}

} // namespace

Expr VectorEmitter::emitMatmul() {
  return MatmulEmitter(*this, vectorBits).emit();
}

} // namespace symshape
