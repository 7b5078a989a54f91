//===- VectorEmitter.cpp - Loops for a CPU --------------------------------===//
//
// A kernel runs a range of tasks, which the runtime shares out among threads.
// The lanes of a vector go along the innermost loop of the result, or along a
// reduction whose elements are adjacent in memory.
//
//===----------------------------------------------------------------------===//

#include "VectorEmitter.h"

#include "Kernel/Numerics.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {

/// A long row of elementwise work is cut into tasks of this many steps, each on
/// one vector.
static constexpr int64_t kStepsPerTask = 256;

VectorEmitter::VectorEmitter(Kernel &kernel, Block *entry, unsigned vectorBits)
    : ElementEmitter(kernel, entry, entry->getArgument(0)),
      vectorBits(vectorBits), width(vectorBits / 32),
      firstTask(entry->getArgument(1)), endTask(entry->getArgument(2)) {}

Expr VectorEmitter::forEachTask(ArrayRef<Expr> loops, Body body) {
  Expr count = indexing.getTripCount(loops), task = indexing.createLoop(count);
  loop(task, firstTask, endTask, build(1), {}, [&](ValueRange) {
    bindDigits(loops, task);
    body();
    return Values();
  });
  return count;
}

void VectorEmitter::forEachRunOfTasks(ArrayRef<Expr> loops, Expr length,
                                      function_ref<void(Expr, Expr)> body) {
  ExprContext &context = kernel.sizes.getContext();
  Expr first = context.createSize("first"), last = context.createSize("last");
  bind(first, firstTask);
  bind(last, arith::SubIOp::create(builder(), endTask, build(1)));
  Expr run = indexing.createLoop(indexing.getTripCount(loops));
  loop(run, floorDiv(first, length), floorDiv(last, length) + 1, {},
       [&](ValueRange) {
         bindDigits(loops, run);
         body(max(first - run * length, kernel.constant(0)),
              min(last + 1 - run * length, length));
         return Values();
       });
}

void VectorEmitter::forEachVector(Expr variable, Expr begin, Expr end,
                                  Body body) {
  Expr extent = indexing.getExtent(variable), whole = floorDiv(extent, width);
  auto run = [&](Expr from, Expr to, bool isMasked) {
    if (facts.proves(ge(from, to)))
      return;
    Expr vector = createVectorLoop(variable);
    loop(vector, from, to, {}, [&](ValueRange) {
      spreadOverLanes(variable, vector * width, width, isMasked);
      body();
      return Values();
    });
  };
  run(begin, min(end, whole), /*isMasked=*/false);
  run(max(begin, whole), end, /*isMasked=*/true);
}

Expr VectorEmitter::createVectorLoop(Expr variable) {
  return indexing.createLoop(
      facts.simplify(ceilDiv(indexing.getExtent(variable), width)));
}

/// The short rows of a window are unrolled, and do not wait for each other.
Value VectorEmitter::reduceInLanes(const Reduction &reduction,
                                   ArrayRef<Expr> loops) {
  int64_t count = indexing.getExtent(loops.back()).asInt64().value_or(0);
  if (loops.size() == 1 || count < 2 || count > kMaxUnrolled)
    return reduceInOrder(reduction, loops);
  auto reduceRow = [&] {
    Value total;
    for (int64_t position : llvm::seq(count)) {
      inScope([&] {
        define(loops.back(), kernel.constant(position));
        Value value = reduction.element();
        total = total ? buildCombine(builder(), reduction.kind, total, value)
                      : value;
      });
    }
    return total;
  };
  return reduceInOrder({reduction.kind, reduction.type, reduceRow},
                       loops.drop_back());
}

Value VectorEmitter::reduce(const Reduction &reduction, ArrayRef<Expr> loops) {
  if (loops.empty())
    return reduction.element();
  if (hasLanes())
    return reduceInLanes(reduction, loops);
  Shape outer(loops.drop_back());
  Expr vector = createVectorLoop(loops.back());
  if (vector.isSymbol())
    outer.push_back(vector);
  auto emitVector = [&] {
    Value value;
    inScope([&] {
      spreadOverLanes(loops.back(), vector * width, width, /*isMasked=*/true);
      value = fillLanes(reduction.element());
      if (Value mask = getMask())
        value = arith::SelectOp::create(
            builder(), mask, value,
            fillLanes(
                buildIdentity(builder(), reduction.kind, reduction.type)));
    });
    return value;
  };
  Value lanes = reduceInOrder(
      {reduction.kind, VectorType::get(width, reduction.type), emitVector},
      outer);
  return vector::getVectorReductionOp(reduction.kind, builder(),
                                      builder().getLoc(), lanes);
}

Expr VectorEmitter::emitElementwise() {
  ArrayRef<Expr> loops = kernel.loops;
  size_t depth = getDepth(loops, loops);
  auto storeElement = [&] { storeRoot(kernel.loops); };
  // The ranges of a segment reduction differ in length, so lanes cannot span
  // its first loop.
  size_t scalarLoops = isa<SegmentReduceOp>(kernel.root) ? 1 : 0;
  // With one reduction for each element, the lanes go to one or the other.
  bool reducesAlongLanes =
      kernel.rows && kernel.rows->rank == depth && kernel.rows->isAdjacent;
  if (depth <= scalarLoops || reducesAlongLanes)
    return forEachTask(loops, storeElement);

  if (kernel.rows && kernel.rows->rank < depth) {
    ArrayRef<Expr> outer = loops.take_front(depth - 1);
    Expr column = loops[depth - 1],
         vectors = indexing.getExtent(createVectorLoop(column));
    return forEachTask(outer.take_front(kernel.rows->rank), [&] {
      forEach(outer.drop_front(kernel.rows->rank), [&] {
        forEachVector(column, kernel.constant(0), vectors, storeElement);
      });
    });
  }

  // Short rows fill the lanes once they are joined.
  loops = loops.take_front(depth);
  ArrayRef<Expr> joined = loops.take_back(kernel.countDenseLoops(loops));
  Expr column =
      joined.size() == 1
          ? joined.front()
          : indexing.createLoop(facts.simplify(indexing.getTripCount(joined)));
  Expr vectors = indexing.getExtent(createVectorLoop(column));
  int64_t steps =
      kernel.rows ? kernel.rows->length.asInt64().value_or(kStepsPerTask) : 1;
  int64_t length = kStepsPerTask / std::clamp<int64_t>(steps, 1, kStepsPerTask);
  Expr piece = indexing.createLoop(facts.simplify(ceilDiv(vectors, length)));
  Shape tasks(loops.drop_back(joined.size()));
  tasks.push_back(piece);
  return forEachTask(tasks, [&] {
    forEachVector(column, piece * length, min((piece + 1) * length, vectors),
                  [&] {
                    inScope([&] {
                      if (joined.size() > 1)
                        defineDigits(joined, column);
                      storeElement();
                    });
                  });
  });
}

Expr VectorEmitter::emitLines() {
  Shape lines = kernel.getLines();
  size_t depth = getDepth(kernel.loops, kernel.loops);
  if (depth == 0 || kernel.loops[depth - 1] == kernel.orderedLoop)
    return forEachTask(lines, [&] { storeLine(); });
  Expr column = kernel.loops[depth - 1], vector = createVectorLoop(column);
  llvm::replace(lines, column, vector);
  return forEachTask(lines, [&] {
    inScope([&] {
      spreadOverLanes(column, vector * width, width, /*isMasked=*/true);
      storeLine();
    });
  });
}

Expr VectorEmitter::emitKernel() {
  if (kernel.isEmpty.isTrue())
    return kernel.constant(0);
  if (kernel.matmul)
    return emitMatmul();
  if (isa<AttentionOp>(kernel.root))
    return emitAttention();
  if (kernel.orderedLoop)
    return emitLines();
  return emitElementwise();
}

} // namespace symshape
