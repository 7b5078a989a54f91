//===- GPUMatmul.cpp - Matrix products on a GPU ---------------------------===//
//
// One kernel holds several ways to cut the result into tasks, and picks by the
// sizes of the call, so a recording serves them all. Large tiles reuse the most
// data. Small ones, whose workers split the depth, fill the device when there
// are few rows. With hardly any, the time is that of reading the right operand.
//
//===----------------------------------------------------------------------===//

#include "Kernel/Numerics.h"
#include "Tiles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {
namespace {

/// A tile size is used if it gives this many tasks, about one for each
/// multiprocessor of a large device.
constexpr int64_t kEnoughTasks = 96;
constexpr int64_t kMaxVectorRows = 4;

struct TileShape {
  int64_t side, depth;
};
/// Largest first. Two stages of each fit in 48 KiB, and one in 32 KiB.
constexpr TileShape kTensorTiles[] = {{128, 32}, {64, 64}, {32, 128}};
constexpr TileShape kScalarTiles[] = {{64, 16}, {32, 32}};

class MatmulEmitter {
public:
  explicit MatmulEmitter(GPUEmitter &emitter)
      : emitter(emitter), kernel(emitter.kernel), indexing(emitter.indexing),
        unit(emitter.getUnit()), matmul(*kernel.matmul),
        rows(indexing.getExtent(matmul.row)),
        columns(indexing.getExtent(matmul.column)),
        depth(indexing.getExtent(matmul.step)),
        left{matmul.lhs, matmul.row, matmul.step},
        right{matmul.rhs, matmul.column, matmul.step} {}

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  Expr createTileLoop(Expr extent, int64_t size) {
    return indexing.createLoop(kernel.facts.simplify(ceilDiv(extent, size)));
  }
  void storeSum(Expr row, Expr column, Value sum);
  Expr emitTiles(TileShape shape);
  Expr emitVectors();

  GPUEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  MatrixUnit &unit;
  const Matmul &matmul;
  Expr rows, columns, depth;
  MatrixSource left, right;
};

void MatmulEmitter::storeSum(Expr row, Expr column, Value sum) {
  emitter.when(logicalAnd(lt(row, rows), lt(column, columns)), [&] {
    emitter.markDivergent();
    emitter.bind(matmul.row, emitter.build(row));
    emitter.bind(matmul.column, emitter.build(column));
    emitter.storeMatmul(sum);
  });
}

Expr MatmulEmitter::emitTiles(TileShape shape) {
  Stager stagers[] = {{emitter, left, shape.side, shape.depth},
                      {emitter, right, shape.side, shape.depth}};
  int64_t stages =
      stagers[0].isAsynchronous || stagers[1].isAsynchronous ? 2 : 1;
  int64_t stageSize = stagers[0].layout.getSize() + stagers[1].layout.getSize();
  Value operands = emitter.reserveShared("operands", stages * stageSize,
                                         getStorageType(unit.element));
  Value scratch = emitter.reserveShared(
      "sums", kLargeWorkgroup / unit.workerThreads * unit.size * unit.size,
      unit.sum);
  TileProduct product(emitter, shape.side, shape.side, shape.depth,
                      /*maySplit=*/true);

  Expr tiles[] = {createTileLoop(rows, shape.side),
                  createTileLoop(columns, shape.side)};
  auto getTile = [&](int side, Expr slab) {
    SharedTile tile = stagers[side].layout;
    tile.buffer = operands;
    tile.base = mod(slab, stages) * stageSize +
                (side == 0 ? 0 : stagers[0].layout.getSize());
    return tile;
  };
  auto fetch = [&](int side, Expr slab) {
    return stagers[side].fetch(getTile(side, slab), tiles[side] * shape.side,
                               slab * shape.depth);
  };

  Shape loops = matmul.batch;
  llvm::append_range(loops, tiles);
  return emitter.forEachTask(loops, [&] {
    Values first[] = {fetch(0, kernel.constant(0)),
                      fetch(1, kernel.constant(0))},
           inits = first[0];
    llvm::append_range(
        inits, llvm::concat<const Value>(first[1], product.buildZeros()));
    size_t numFetched = first[0].size() + first[1].size();
    // Vulkan's sums must pass through the loop at least once.
    Expr slabs = max(ceilDiv(depth, shape.depth), kernel.constant(1));
    Expr slab = indexing.createLoop(kernel.facts.simplify(slabs));
    Values results = emitter.loop(slab, inits, [&](ValueRange carried) {
      for (int side : {0, 1})
        stagers[side].commit(
            getTile(side, slab), tiles[side] * shape.side, slab * shape.depth,
            carried.slice(side * first[0].size(), first[side].size()));
      emitter.synchronize();
      // The next slab loads while this one is multiplied.
      Values next = emitter.branch(emitter.build(lt(slab + 1, slabs)),
                                   carried.take_front(numFetched), [&] {
                                     Values both = fetch(0, slab + 1);
                                     both.append(fetch(1, slab + 1));
                                     return both;
                                   });
      next.append(product.multiply(getTile(0, slab), getTile(1, slab),
                                   carried.drop_front(numFetched)));
      if (stages == 1)
        emitter.synchronize();
      return next;
    });
    product.forEachSum(ValueRange(results).drop_front(numFetched), scratch,
                       [&](Expr row, Expr column, Value sum) {
                         storeSum(tiles[0] * shape.side + row,
                                  tiles[1] * shape.side + column, sum);
                       });
  });
}

/// A workgroup takes a few columns, and the threads of each split its depth.
Expr MatmulEmitter::emitVectors() {
  RunReader weights(emitter, right), inputs(emitter, left);
  if (!weights.isAlongDepth)
    weights.width = 1;
  int64_t width = weights.width, tileColumns = weights.isAlongDepth ? 8 : 32,
          splits = kLargeWorkgroup / tileColumns;
  if (!inputs.isAlongDepth || inputs.width != width)
    inputs.width = 1;
  int64_t numRows = kernel.facts.proves(le(rows, 1)) ? 1 : kMaxVectorRows;
  Value scratch =
      emitter.reserveShared("sums", numRows * kLargeWorkgroup, unit.sum);
  Expr thread = emitter.getThread(),
       tile = createTileLoop(columns, tileColumns);
  Expr column = weights.isAlongDepth ? floorDiv(thread, splits)
                                     : mod(thread, tileColumns);
  Expr split = weights.isAlongDepth ? mod(thread, splits)
                                    : floorDiv(thread, tileColumns);

  Shape loops = matmul.batch;
  loops.push_back(tile);
  return emitter.forEachTask(loops, [&] {
    Expr turn = createTileLoop(depth, splits * width);
    Values sums = emitter.loop(
        turn, Values(numRows, buildZero(emitter.builder(), unit.sum)),
        [&](ValueRange carried) {
          Expr step = (turn * splits + split) * width;
          Values factors =
                     weights.read(tile * tileColumns + column, step, unit.sum),
                 next(carried);
          for (int64_t row : llvm::seq(numRows))
            for (int64_t lane = 0; lane < width;)
              for (Value input :
                   inputs.read(kernel.constant(row), step + lane, unit.sum))
                next[row] = math::FmaOp::create(emitter.builder(), input,
                                                factors[lane++], next[row]);
          return next;
        });
    for (int64_t row : llvm::seq(numRows))
      emitter.store(sums[row], scratch,
                    split * (numRows * tileColumns) + column +
                        row * tileColumns);
    emitter.synchronize();
    emitter.when(lt(thread, numRows * tileColumns), [&] {
      Expr part = indexing.createLoop(kernel.constant(splits));
      Value total = emitter.loop(
          part, buildZero(emitter.builder(), unit.sum), [&](ValueRange sum) {
            return Values{arith::AddFOp::create(
                emitter.builder(), sum[0],
                emitter.load(scratch,
                             part * (numRows * tileColumns) + thread))};
          })[0];
      storeSum(floorDiv(thread, tileColumns),
               tile * tileColumns + mod(thread, tileColumns), total);
    });
    emitter.synchronize();
  });
}

Expr MatmulEmitter::emit() {
  Expr tasks = kernel.constant(0),
       isUndecided = kernel.sizes.getContext().getBool(true);
  auto addWay = [&](Expr fits, function_ref<Expr()> way) {
    Expr isChosen = kernel.facts.simplify(logicalAnd(isUndecided, fits));
    isUndecided = logicalAnd(isUndecided, logicalNot(fits));
    if (!kernel.facts.proves(logicalNot(isChosen)))
      emitter.when(isChosen, [&] { tasks = select(isChosen, way(), tasks); });
  };
  addWay(le(rows, kMaxVectorRows), [&] { return emitVectors(); });
  ArrayRef<TileShape> shapes =
      unit.hasTensorCores() ? ArrayRef<TileShape>(kTensorTiles) : kScalarTiles;
  for (TileShape shape : shapes.drop_back()) {
    Expr count = indexing.getTripCount(matmul.batch) *
                 ceilDiv(rows, shape.side) * ceilDiv(columns, shape.side);
    addWay(logicalAnd(ge(count, kEnoughTasks),
                      ge(min(rows, columns), shape.side / 2 + 1)),
           [&] { return emitTiles(shape); });
  }
  addWay(isUndecided, [&] { return emitTiles(shapes.back()); });
  return tasks;
}

} // namespace

Expr GPUEmitter::emitMatmul() { return MatmulEmitter(*this).emit(); }

} // namespace symshape
