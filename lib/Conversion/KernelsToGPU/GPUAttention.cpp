//===- GPUAttention.cpp - Attention in one kernel -------------------------===//
//
// A workgroup takes a block of queries through the keys, a block at a time. A
// few threads share each query. They keep its greatest score so far, and sums
// that are relative to that, so the scores never leave workgroup memory.
//
//===----------------------------------------------------------------------===//

#include "Kernel/Numerics.h"
#include "Tiles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {
namespace {

/// What Vulkan devices have in practice, less what the threads exchange.
constexpr int64_t kSharedBytes = 30 << 10;
/// The side of the largest fragment of any unit.
constexpr int64_t kFragment = 16;

class AttentionEmitter {
public:
  explicit AttentionEmitter(GPUEmitter &emitter);

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  ImplicitLocOpBuilder &builder() { return emitter.builder(); }
  Value constant(float value) {
    return arith::ConstantOp::create(builder(),
                                     builder().getF32FloatAttr(value));
  }
  /// Of `products`, which holds the scores and then the weighted values.
  int64_t getPitch() const { return std::max(keyBlock, paddedChannels) + 4; }
  int64_t countSharedBytes() const;
  SharedTile place(SharedTile layout, StringRef name);
  /// The position of this thread's element of this number in its row.
  Expr getColumn(int64_t number) const { return part + number * threadsInRow; }
  Value combineRow(arith::AtomicRMWKind kind, Value own);
  Values loadBiases(Expr firstKey);
  Value isAnyVisible(ValueRange biases);
  void multiplyInto(const SharedTile &left, const SharedTile &right);
  /// The state is the greatest score, this thread's part of the sum of weights,
  /// and its weighted values.
  Values addBlock(Expr firstKey, ValueRange biases, ValueRange state);
  void storeResults(ValueRange state);

  GPUEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  MatrixUnit &unit;
  AttentionOp op;
  AttentionOperands operands;
  /// Depths are rounded up to whole fragments.
  int64_t queryBlock = 32, keyBlock = 64, paddedDepth, paddedChannels,
          threadsInRow;
  Expr firstQuery, row, part;
  SharedTile queries;
  Value products, exchange;
};

AttentionEmitter::AttentionEmitter(GPUEmitter &emitter)
    : emitter(emitter), kernel(emitter.kernel), indexing(emitter.indexing),
      unit(emitter.getUnit()), op(cast<AttentionOp>(kernel.root)),
      operands(kernel.getAttentionOperands()) {
  paddedDepth = static_cast<int64_t>(
      llvm::alignTo(op.getQuery().getType().getDimSize(3), kFragment));
  paddedChannels = static_cast<int64_t>(
      llvm::alignTo(op.getValue().getType().getDimSize(3), kFragment));

  if (kernel.facts.proves(le(indexing.getExtent(operands.query), kFragment)))
    queryBlock = kFragment;
  while (countSharedBytes() > kSharedBytes && keyBlock > kFragment) {
    if (keyBlock > queryBlock)
      keyBlock /= 2;
    else
      queryBlock /= 2;
  }
  threadsInRow = kLargeWorkgroup / queryBlock;
  row = floorDiv(emitter.getThread(), threadsInRow);
  part = mod(emitter.getThread(), threadsInRow);
  products =
      emitter.reserveShared("products", queryBlock * getPitch(), unit.sum);
  exchange = emitter.reserveShared("exchange", kLargeWorkgroup, unit.sum);
}

/// For the queries, the keys or values, the weights and the products.
int64_t AttentionEmitter::countSharedBytes() const {
  int64_t padding = unit.getPadding(),
          widest = std::max(paddedDepth, paddedChannels);
  int64_t elements = (queryBlock + padding) * (paddedDepth + padding) +
                     (keyBlock + padding) * (widest + padding) +
                     queryBlock * (keyBlock + padding);
  return elements * getStorageBytes(unit.element) +
         queryBlock * getPitch() * getStorageBytes(unit.sum);
}

SharedTile AttentionEmitter::place(SharedTile layout, StringRef name) {
  layout.buffer = emitter.reserveShared(name, layout.getSize(),
                                        getStorageType(unit.element));
  layout.base = kernel.constant(0);
  return layout;
}

/// A barrier must come before the next use of `exchange`.
Value AttentionEmitter::combineRow(arith::AtomicRMWKind kind, Value own) {
  emitter.store(own, exchange, emitter.getThread());
  emitter.synchronize();
  Value total = emitter.load(exchange, row * threadsInRow);
  for (int64_t other : llvm::seq<int64_t>(1, threadsInRow))
    total = buildCombine(builder(), kind, total,
                         emitter.load(exchange, row * threadsInRow + other));
  return total;
}

/// Minus infinity for the keys that the query cannot see.
LoopEmitter::Values AttentionEmitter::loadBiases(Expr firstKey) {
  return llvm::map_to_vector(
      llvm::seq(keyBlock / threadsInRow), [&](int64_t number) {
        Expr here = firstQuery + row, there = firstKey + getColumn(number);
        Expr isSeen = logicalAnd(lt(here, indexing.getExtent(operands.query)),
                                 lt(there, indexing.getExtent(operands.key)));
        if (op.getCausal())
          isSeen = logicalAnd(isSeen, le(there, here));
        return emitter.branch(emitter.build(isSeen), constant(-INFINITY), [&] {
          emitter.markDivergent();
          emitter.bind(operands.query, emitter.build(here));
          emitter.bind(operands.key, emitter.build(there));
          return Values{op.getBias() ? emitter.emit(*operands.biases)
                                     : constant(0)};
        })[0];
      });
}

/// The same on all threads.
Value AttentionEmitter::isAnyVisible(ValueRange biases) {
  Value flag = emitter.reserveShared("flag", 1, unit.sum);
  Expr zero = kernel.constant(0);
  Value sees = arith::ConstantIntOp::create(builder(), 0, 1);
  for (Value bias : biases)
    sees = arith::OrIOp::create(
        builder(), sees,
        arith::CmpFOp::create(builder(), arith::CmpFPredicate::UNE, bias,
                              constant(-INFINITY)));
  emitter.synchronize();
  emitter.when(eq(emitter.getThread(), 0),
               [&] { emitter.store(constant(0), flag, zero); });
  emitter.synchronize();
  emitter.where(sees, [&] { emitter.store(constant(1), flag, zero); });
  emitter.synchronize();
  return arith::CmpFOp::create(builder(), arith::CmpFPredicate::OGT,
                               emitter.load(flag, zero), constant(0));
}

void AttentionEmitter::multiplyInto(const SharedTile &left,
                                    const SharedTile &right) {
  emitter.synchronize();
  TileProduct product(emitter, left.outer, right.outer, left.depth,
                      /*maySplit=*/false);
  product.store(product.multiply(left, right, product.buildZeros()), products,
                getPitch());
  emitter.synchronize();
}

LoopEmitter::Values AttentionEmitter::addBlock(Expr firstKey, ValueRange biases,
                                               ValueRange state) {
  Expr zero = kernel.constant(0);
  Stager keyStager(emitter, {operands.keys, operands.key, operands.depth},
                   keyBlock, paddedDepth);
  SharedTile keys = place(keyStager.layout, "keys");
  keyStager.stage(keys, firstKey, zero);
  multiplyInto(queries, keys);
  // The values take the place of the keys.
  Stager valueStager(emitter, {operands.values, operands.channel, operands.key},
                     paddedChannels, keyBlock);
  SharedTile values = place(valueStager.layout, "keys");
  Values fetched = valueStager.fetch(values, zero, firstKey);

  Value scale = emitter.emitOuterScalar(op.getScale()), peak = state[0];
  Values scores;
  for (auto [number, bias] : llvm::enumerate(biases)) {
    Value score = math::FmaOp::create(
        builder(), emitter.load(products, row * getPitch() + getColumn(number)),
        scale, bias);
    Value isHidden = arith::CmpFOp::create(builder(), arith::CmpFPredicate::OEQ,
                                           bias, constant(-INFINITY));
    scores.push_back(arith::SelectOp::create(builder(), isHidden, bias, score));
    peak = arith::MaxNumFOp::create(builder(), peak, scores.back());
  }
  peak = combineRow(arith::AtomicRMWKind::maxnumf, peak);
  auto weigh = [&](Value score) -> Value {
    return math::ExpOp::create(builder(),
                               arith::SubFOp::create(builder(), score, peak));
  };
  Value decay = weigh(state[0]),
        total = arith::MulFOp::create(builder(), state[1], decay);
  SharedTile weights = place({Value(), Expr(), queryBlock, keyBlock,
                              unit.hasTensorCores(), unit.getPadding()},
                             "weights");
  for (auto [number, score] : llvm::enumerate(scores)) {
    Value weight = weigh(score);
    total = arith::AddFOp::create(builder(), total, weight);
    emitter.store(toStorage(builder(), weight, unit.element), weights.buffer,
                  weights.getOffset(row, getColumn(number)));
  }
  valueStager.commit(values, zero, firstKey, fetched);
  multiplyInto(weights, values);

  Values next{peak, total};
  for (auto [number, sum] : llvm::enumerate(state.drop_front(2)))
    next.push_back(math::FmaOp::create(
        builder(), sum, decay,
        emitter.load(products, row * getPitch() + getColumn(number))));
  return next;
}

void AttentionEmitter::storeResults(ValueRange state) {
  Value total = combineRow(arith::AtomicRMWKind::addf, state[1]);
  Value isEmpty = arith::CmpFOp::create(builder(), arith::CmpFPredicate::OEQ,
                                        total, constant(0));
  Value inverse = arith::SelectOp::create(
      builder(), isEmpty, total,
      arith::DivFOp::create(builder(), constant(1), total));
  for (auto [number, sum] : llvm::enumerate(state.drop_front(2))) {
    Expr here = firstQuery + row, column = getColumn(number);
    Value result = arith::MulFOp::create(builder(), sum, inverse);
    emitter.when(logicalAnd(lt(here, indexing.getExtent(operands.query)),
                            lt(column, indexing.getExtent(operands.channel))),
                 [&] {
                   emitter.bind(operands.query, emitter.build(here));
                   emitter.bind(operands.channel, emitter.build(column));
                   emitter.storeResult(0, kernel.loops, result);
                 });
  }
  emitter.synchronize();
}

Expr AttentionEmitter::emit() {
  Expr blocks = kernel.facts.simplify(
           ceilDiv(indexing.getExtent(operands.query), queryBlock)),
       block = indexing.createLoop(blocks);
  // Under a causal mask the last queries take longest, so they start first.
  firstQuery = (blocks - 1 - block) * queryBlock;
  return emitter.forEachTask({kernel.loops[0], block, kernel.loops[2]}, [&] {
    Stager stager(emitter, {operands.queries, operands.query, operands.depth},
                  queryBlock, paddedDepth);
    queries = place(stager.layout, "queries");
    stager.stage(queries, firstQuery, kernel.constant(0));

    Values state(2 + paddedChannels / threadsInRow, constant(0));
    // Not minus infinity, from which a hidden score would differ by NaN.
    state[0] = constant(std::numeric_limits<float>::lowest());
    Expr seen = op.getCausal() ? min(indexing.getExtent(operands.key),
                                     firstQuery + queryBlock)
                               : indexing.getExtent(operands.key);
    Expr number =
        indexing.createLoop(kernel.facts.simplify(ceilDiv(seen, keyBlock)));
    storeResults(emitter.loop(number, state, [&](ValueRange carried) {
      Values biases = loadBiases(number * keyBlock);
      auto add = [&] { return addBlock(number * keyBlock, biases, carried); };
      return op.getBias() ? emitter.branch(isAnyVisible(biases), carried, add)
                          : add();
    }));
  });
}

} // namespace

Expr GPUEmitter::emitAttention() { return AttentionEmitter(*this).emit(); }

} // namespace symshape
