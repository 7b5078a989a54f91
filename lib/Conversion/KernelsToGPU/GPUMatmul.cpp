//===- GPUMatmul.cpp - Matmuls tiled through workgroup memory -------------===//
//
// A workgroup computes a square tile of the result. For each slab of the
// reduced dimension, its threads copy both operands to workgroup memory, four
// adjacent elements each, and then each thread updates a 4x4 block of sums.
//
//===----------------------------------------------------------------------===//

#include "GPUEmitter.h"
#include "Kernel/Numerics.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {
namespace {

constexpr int64_t kTile = 64;
constexpr int64_t kSlab = 16;
constexpr int64_t kBlock = 4;

class MatmulEmitter {
public:
  explicit MatmulEmitter(GPUEmitter &emitter);

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  /// One operand, and its dimension of the result.
  struct Side {
    const Element &element;
    /// The row or the column, and which tile of them the workgroup has.
    Expr variable, tile;
    /// Where this thread's block starts within the tile.
    Expr block;
    /// Indexed by position in the slab, then by position in the tile.
    Value shared;

    Expr getFirst() const { return tile * kTile + block; }
  };

  Expr createTileLoop(Expr variable, int64_t size);
  Side createSide(const Element &element, Expr variable, Expr block);
  Expr isInRange(Expr variable, Expr position);
  bool isAdjacent(const Side &side, Expr along);
  bool isVectorizable(const Side &side, Expr along);
  void stage(const Side &side);
  Values multiplySlab(ValueRange sums);
  void storeBlock(ValueRange sums);

  GPUEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  const Matmul &matmul;
  Type type;
  Side left, right;
  Expr slab;
};

MatmulEmitter::MatmulEmitter(GPUEmitter &emitter)
    : emitter(emitter), kernel(emitter.kernel), indexing(emitter.indexing),
      matmul(*kernel.matmul), type(getElementTypeOrSelf(matmul.result.tensor)),
      left(createSide(matmul.lhs, matmul.row,
                      floorDiv(emitter.getThread(), kTile / kBlock) * kBlock)),
      right(createSide(matmul.rhs, matmul.column,
                       mod(emitter.getThread(), kTile / kBlock) * kBlock)),
      slab(createTileLoop(matmul.step, kSlab)) {}

Expr MatmulEmitter::createTileLoop(Expr variable, int64_t size) {
  return indexing.createLoop(
      kernel.facts.simplify(ceilDiv(indexing.getExtent(variable), size)));
}

MatmulEmitter::Side MatmulEmitter::createSide(const Element &element,
                                              Expr variable, Expr block) {
  return {element, variable, createTileLoop(variable, kTile), block,
          emitter.allocateShared(kSlab * kTile, type)};
}

Expr MatmulEmitter::isInRange(Expr variable, Expr position) {
  return lt(position, indexing.getExtent(variable));
}

bool MatmulEmitter::isAdjacent(const Side &side, Expr along) {
  std::optional<Element> source = kernel.findInMemory(side.element);
  if (!source || !along.isSymbol())
    return false;
  Expr stride = getStride(indexing.getOffset(*source), along);
  return stride && stride.is(1);
}

/// Whether each group of four is aligned, and wholly in range or wholly out.
bool MatmulEmitter::isVectorizable(const Side &side, Expr along) {
  if (!isAdjacent(side, along))
    return false;
  Element source = *kernel.findInMemory(side.element);
  return getElementTypeOrSelf(source.tensor).isF32() &&
         kernel.facts.proves(logicalAnd(
             eq(mod(indexing.getExtent(along), kBlock), 0),
             eq(mod(indexing.getOffset(source) - along, kBlock), 0)));
}

void MatmulEmitter::stage(const Side &side) {
  bool isAlongSlab = !isAdjacent(side, side.variable);
  auto [across, group] =
      divMod(emitter.getThread(),
             kernel.constant((isAlongSlab ? kSlab : kTile) / kBlock));
  // The position in the tile and in the slab of this thread's elements.
  auto locate = [&, across = across, group = group](int64_t element) {
    Expr along = group * kBlock + element;
    return isAlongSlab ? std::pair(across, along) : std::pair(along, across);
  };
  auto loadOrZero = [&](int64_t element, Type loaded,
                        function_ref<Value()> load) {
    Expr position = side.tile * kTile + locate(element).first;
    Expr step = slab * kSlab + locate(element).second;
    Value exists = emitter.build(logicalAnd(isInRange(side.variable, position),
                                            isInRange(matmul.step, step)));
    return emitter.branch(exists, buildZero(emitter.builder(), loaded), [&] {
      emitter.markDivergent();
      emitter.bind(side.variable, emitter.build(position));
      emitter.bind(matmul.step, emitter.build(step));
      return Values{load()};
    })[0];
  };

  Value four;
  if (isVectorizable(side, isAlongSlab ? matmul.step : side.variable)) {
    Element source = *kernel.findInMemory(side.element);
    auto vectorType = VectorType::get(kBlock, type);
    four = loadOrZero(0, vectorType, [&] {
      return vector::LoadOp::create(
          emitter.builder(), vectorType, emitter.getBuffer(source.tensor),
          emitter.build(indexing.getOffset(source)), /*nontemporal=*/false,
          llvm::MaybeAlign(kBlock * sizeof(float)));
    });
  }
  for (int64_t element : llvm::seq(kBlock)) {
    Value value =
        four ? vector::ExtractOp::create(emitter.builder(), four, element)
             : loadOrZero(element, type,
                          [&] { return emitter.emit(side.element); });
    auto [inTile, inSlab] = locate(element);
    emitter.store(value, side.shared, inSlab * kTile + inTile);
  }
}

LoopEmitter::Values MatmulEmitter::multiplySlab(ValueRange sums) {
  Expr step = indexing.createLoop(kernel.constant(kSlab));
  return emitter.loop(step, sums, [&](ValueRange carried) {
    auto loadBlock = [&](const Side &side) {
      return llvm::map_to_vector(llvm::seq(kBlock), [&](int64_t element) {
        return emitter.load(side.shared, step * kTile + side.block + element);
      });
    };
    Values rows = loadBlock(left), columns = loadBlock(right), next;
    for (Value row : rows)
      for (Value column : columns)
        next.push_back(math::FmaOp::create(emitter.builder(), row, column,
                                           carried[next.size()]));
    return next;
  });
}

void MatmulEmitter::storeBlock(ValueRange sums) {
  // A loop and a chain of selects keep the epilogue to one copy.
  Expr element = indexing.createLoop(kernel.constant(kBlock * kBlock));
  emitter.forEach(element, [&] {
    Expr row = left.getFirst() + floorDiv(element, kBlock);
    Expr column = right.getFirst() + mod(element, kBlock);
    Expr exists = logicalAnd(isInRange(matmul.row, row),
                             isInRange(matmul.column, column));
    emitter.when(exists, [&] {
      emitter.markDivergent();
      emitter.bind(matmul.row, emitter.build(row));
      emitter.bind(matmul.column, emitter.build(column));
      Value sum = sums.front();
      for (int64_t other : llvm::seq<int64_t>(1, kBlock * kBlock))
        sum = arith::SelectOp::create(emitter.builder(),
                                      emitter.build(eq(element, other)),
                                      sums[other], sum);
      emitter.storeMatmul(sum);
    });
  });
}

Expr MatmulEmitter::emit() {
  Shape loops = matmul.batch;
  loops.append({left.tile, right.tile});
  return emitter.forEachTask(loops, [&] {
    Values zeros(kBlock * kBlock, buildZero(emitter.builder(), type));
    Value hasWork =
        emitter.build(logicalAnd(isInRange(matmul.row, left.getFirst()),
                                 isInRange(matmul.column, right.getFirst())));
    storeBlock(emitter.loop(slab, zeros, [&](ValueRange sums) {
      stage(left);
      stage(right);
      emitter.synchronize();
      Values next =
          emitter.branch(hasWork, sums, [&] { return multiplySlab(sums); });
      emitter.synchronize();
      return next;
    }));
  });
}

} // namespace

Expr GPUEmitter::emitMatmul() { return MatmulEmitter(*this).emit(); }

} // namespace symshape
