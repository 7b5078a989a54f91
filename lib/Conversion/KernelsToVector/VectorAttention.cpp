//===- VectorAttention.cpp - Attention in one CPU kernel ------------------===//
//
// A task takes a few vectors of queries through the keys, a block at a time,
// with sums that are relative to each query's greatest score so far. Each lane
// is a query, so the softmax needs no work across lanes, and keys and values
// are broadcast from where they lie. With hardly any queries, each goes alone
// and the lanes run along its depth.
//
//===----------------------------------------------------------------------===//

#include "VectorEmitter.h"

#include "VectorMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {
namespace {

constexpr int64_t kKeyBlock = 48;
constexpr int64_t kMaxLoneQueries = 2;

class AttentionEmitter {
public:
  AttentionEmitter(VectorEmitter &emitter, unsigned vectorBits);

  Expr emit();

private:
  using Values = LoopEmitter::Values;

  ImplicitLocOpBuilder &builder() { return emitter.builder(); }
  Expr constant(int64_t value) { return kernel.constant(value); }
  Expr getExtent(Expr loop) { return indexing.getExtent(loop); }
  Value splat(Value scalar) {
    return vector::BroadcastOp::create(builder(), type, scalar);
  }
  Value splat(float value) {
    return ConstantOp::create(builder(), DenseElementsAttr::get(type, value));
  }
  Value load(Value buffer, Expr offset) {
    return vector::LoadOp::create(builder(), type, buffer,
                                  emitter.build(offset));
  }
  void store(Value value, Value buffer, Expr offset) {
    vector::StoreOp::create(builder(), value, buffer, emitter.build(offset));
  }
  Value reduce(AtomicRMWKind kind, Value lanes) {
    return vector::getVectorReductionOp(kind, builder(), builder().getLoc(),
                                        lanes);
  }
  Value getFirstLanes(Expr count) {
    return vector::CreateMaskOp::create(
        builder(), type.clone(builder().getI1Type()), emitter.build(count));
  }
  Value allocate(int64_t count);
  void clear(Value buffer, Expr numVectors);
  Values forEach(Expr count, ValueRange inits,
                 function_ref<Values(Expr, ValueRange)> body);
  /// The lanes of an element along `loop` from `first`, and `fill` past its
  /// end.
  Value loadLanes(const Element &element, Expr loop, Expr first, float fill);
  /// Binds a loop to a position, or to its last one.
  void bindNearest(Expr loop, Expr position) {
    emitter.bind(loop, emitter.build(min(position, getExtent(loop) - 1)));
  }
  /// For a loop of static extent.
  int64_t countVectors(Expr loop) {
    return llvm::divideCeilSigned(*getExtent(loop).asInt64(), width);
  }
  Values transpose(Values rows);
  Values transposeSquare();
  Value weigh(Value score, Value peak) {
    return buildExpOfNegative(builder(),
                              SubFOp::create(builder(), score, peak));
  }
  Value invert(Value total);
  Expr countKeys(Expr endQuery);

  /// Writes a square of an operand, queries along the lanes, to a buffer.
  void loadSquare(const Element &element, Expr firstQuery, Expr loop,
                  Expr first, float fill, Value buffer, Expr offset);
  /// `sums[i] += operand(first + i, step) * lanes[step]`, for a group of `i`.
  Values multiplyGroup(const Element &operand, Expr loop, Expr first,
                       Expr stepLoop, Expr firstStep, Expr steps, Value lanes,
                       ValueRange sums);
  Value loadBiases(Expr firstQuery, Expr firstKey, Expr numKeys);
  Values finishScores(Expr firstQuery, Expr firstKey, Expr numKeys,
                      ValueRange peaks);
  Values addBlock(Expr firstQuery, Expr firstKey, Expr numKeys,
                  ValueRange state);
  void storeLanes(Expr firstQuery, ValueRange totals);
  void attendToLanes(Expr firstQuery);

  Values loadRow(const Element &element, Expr loop);
  Value scoreKeys(ValueRange query, Expr firstKey, Expr numKeys);
  Values addKeys(ValueRange query, Expr firstKey, Expr numKeys,
                 ValueRange state);
  void attendToOne();

  VectorEmitter &emitter;
  Kernel &kernel;
  ElementIndexing &indexing;
  AttentionOp op;
  AttentionOperands operands;
  /// Lanes in a vector, and keys or channels whose sums share the registers.
  int64_t width, group;
  VectorType type;
  /// Of queries, in the code that is being emitted.
  int64_t vectors = 0;
  /// Each has a line of `vectors` for a step of depth, a key or a channel.
  Value queries, scores, biases, sums, square;
};

AttentionEmitter::AttentionEmitter(VectorEmitter &emitter, unsigned vectorBits)
    : emitter(emitter), kernel(emitter.kernel), indexing(emitter.indexing),
      op(cast<AttentionOp>(kernel.root)),
      operands(kernel.getAttentionOperands()), width(vectorBits / 32),
      group(vectorBits >= 512 ? 8 : 6),
      type(VectorType::get(width, builder().getF32Type())) {
  auto allocateLines = [&](Expr loop) {
    return allocate((*getExtent(loop).asInt64() + std::max(width, group)) * 2 *
                    width);
  };
  queries = allocateLines(operands.depth);
  sums = allocateLines(operands.channel);
  scores = allocate(kKeyBlock * 2 * width);
  biases = allocate(kKeyBlock * 2 * width);
  square = allocate(width * width);
}

Value AttentionEmitter::allocate(int64_t count) {
  return memref::AllocaOp::create(builder(),
                                  MemRefType::get(count, type.getElementType()),
                                  builder().getI64IntegerAttr(64));
}

LoopEmitter::Values
AttentionEmitter::forEach(Expr count, ValueRange inits,
                          function_ref<Values(Expr, ValueRange)> body) {
  Expr variable = indexing.createLoop(kernel.facts.simplify(count));
  Values results;
  emitter.inScope([&] {
    results = emitter.loop(variable, inits, [&](ValueRange carried) {
      return body(variable, carried);
    });
  });
  return results;
}

void AttentionEmitter::clear(Value buffer, Expr numVectors) {
  forEach(numVectors, {}, [&](Expr number, ValueRange) {
    store(splat(0), buffer, number * width);
    return Values();
  });
}

Value AttentionEmitter::loadLanes(const Element &element, Expr loop, Expr first,
                                  float fill) {
  Value value;
  emitter.inScope([&] {
    emitter.spreadOverLanes(loop, first, width, /*isMasked=*/true);
    value = emitter.fillLanes(emitter.emit(element));
    if (Value mask = emitter.getMask())
      value = SelectOp::create(builder(), mask, value, splat(fill));
  });
  return value;
}

LoopEmitter::Values AttentionEmitter::transpose(Values rows) {
  for (int64_t left = width; left > 1; left /= 2) {
    Values next;
    for (int64_t row : llvm::seq(width)) {
      auto lanes = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
        return lane % 2 * width + row % 2 * (width / 2) + lane / 2;
      });
      next.push_back(vector::ShuffleOp::create(
          builder(), rows[row / 2], rows[row / 2 + width / 2], lanes));
    }
    rows = next;
  }
  return rows;
}

LoopEmitter::Values AttentionEmitter::transposeSquare() {
  return transpose(llvm::map_to_vector(llvm::seq(width), [&](int64_t row) {
    return load(square, constant(row * width));
  }));
}

/// Gives 0 for a query that sees no key.
Value AttentionEmitter::invert(Value total) {
  return SelectOp::create(
      builder(), CmpFOp::create(builder(), CmpFPredicate::OEQ, total, splat(0)),
      total, DivFOp::create(builder(), splat(1), total));
}

Expr AttentionEmitter::countKeys(Expr endQuery) {
  return op.getCausal() ? min(getExtent(operands.key), endQuery)
                        : getExtent(operands.key);
}

//===----------------------------------------------------------------------===//
// Queries along the lanes
//===----------------------------------------------------------------------===//

void AttentionEmitter::loadSquare(const Element &element, Expr firstQuery,
                                  Expr loop, Expr first, float fill,
                                  Value buffer, Expr offset) {
  forEach(constant(width), {}, [&](Expr row, ValueRange) {
    bindNearest(operands.query, firstQuery + row);
    store(loadLanes(element, loop, first, fill), square, row * width);
    return Values();
  });
  for (auto [line, column] : llvm::enumerate(transposeSquare()))
    store(column, buffer,
          offset + static_cast<int64_t>(line) * vectors * width);
}

LoopEmitter::Values
AttentionEmitter::multiplyGroup(const Element &operand, Expr loop, Expr first,
                                Expr stepLoop, Expr firstStep, Expr steps,
                                Value lanes, ValueRange inits) {
  // A group that runs past the end repeats the last position.
  bool isWhole = kernel.facts.proves(le(first + group, getExtent(loop)));
  Shape positions;
  for (int64_t member : llvm::seq(group)) {
    positions.push_back(isWhole ? first + member
                                : indexing.createLoop(getExtent(loop)));
    if (!isWhole)
      bindNearest(positions.back(), first + member);
  }
  return forEach(steps, inits, [&](Expr step, ValueRange carried) {
    Values factors = llvm::map_to_vector(
               llvm::seq(vectors),
               [&](int64_t vector) {
                 return load(lanes, (step * vectors + vector) * width);
               }),
           next;
    for (Expr position : positions)
      emitter.inScope([&] {
        emitter.stopHoisting();
        emitter.define(loop, position);
        emitter.define(stepLoop, firstStep + step);
        Value element = splat(emitter.emit(operand));
        for (Value factor : factors)
          next.push_back(vector::FMAOp::create(builder(), element, factor,
                                               carried[next.size()]));
      });
    return next;
  });
}

/// Returns whether any query sees any of the keys. Most blocks of a mask are
/// all hidden or all 0, and need no transposing.
Value AttentionEmitter::loadBiases(Expr firstQuery, Expr firstKey,
                                   Expr numKeys) {
  Value none = ConstantOp::create(
      builder(), builder().getZeroAttr(type.clone(builder().getI1Type())));
  Expr parts = ceilDiv(numKeys, width);
  Values found = forEach(
      constant(vectors * width), {none, none}, [&](Expr row, ValueRange outer) {
        bindNearest(operands.query, firstQuery + row);
        return forEach(parts, outer, [&](Expr part, ValueRange inner) {
          Value bias = loadLanes(*operands.biases, operands.key,
                                 firstKey + part * width, -INFINITY);
          auto orDiffers = [&](Value before, float value) -> Value {
            return OrIOp::create(builder(), before,
                                 CmpFOp::create(builder(), CmpFPredicate::UNE,
                                                bias, splat(value)));
          };
          return Values{orDiffers(inner[0], -INFINITY), orDiffers(inner[1], 0)};
        });
      });
  Value isSeen = emitter.anyLane(found[0]),
        isBiased = emitter.anyLane(found[1]);
  emitter.where(AndIOp::create(builder(), isSeen, isBiased), [&] {
    forEach(parts * vectors, {}, [&](Expr number, ValueRange) {
      auto [part, vector] = divMod(number, constant(vectors));
      loadSquare(*operands.biases, firstQuery + vector * width, operands.key,
                 firstKey + part * width, -INFINITY, biases,
                 (part * width * vectors + vector) * width);
      return Values();
    });
  });
  emitter.where(
      XOrIOp::create(builder(), isBiased,
                     emitter.build(kernel.sizes.getContext().getBool(true))),
      [&] { clear(biases, numKeys * vectors); });
  return isSeen;
}

/// Scales, biases and masks a block of scores, and returns the new greatest.
LoopEmitter::Values AttentionEmitter::finishScores(Expr firstQuery,
                                                   Expr firstKey, Expr numKeys,
                                                   ValueRange peaks) {
  Value scale = splat(emitter.emitOuterScalar(op.getScale()));
  return forEach(numKeys, peaks, [&](Expr key, ValueRange carried) {
    Values next;
    for (int64_t vector : llvm::seq(vectors)) {
      Expr offset = (key * vectors + vector) * width;
      Value score =
          vector::FMAOp::create(builder(), load(scores, offset), scale,
                                op.getBias() ? load(biases, offset) : splat(0));
      if (op.getCausal()) {
        Value hidden =
            getFirstLanes(firstKey + key - firstQuery - vector * width);
        score = SelectOp::create(builder(), hidden, splat(-INFINITY), score);
      }
      store(score, scores, offset);
      // A NaN reaches the result through the weights.
      Value isGreater =
          CmpFOp::create(builder(), CmpFPredicate::OGT, score, carried[vector]);
      next.push_back(
          SelectOp::create(builder(), isGreater, score, carried[vector]));
    }
    return next;
  });
}

/// The state is the greatest scores, and then the sums of the weights.
LoopEmitter::Values AttentionEmitter::addBlock(Expr firstQuery, Expr firstKey,
                                               Expr numKeys, ValueRange state) {
  auto storeGroup = [&](ValueRange results, Value buffer, Expr number) {
    for (auto [position, sum] : llvm::enumerate(results))
      store(sum, buffer,
            (number * group * vectors + static_cast<int64_t>(position)) *
                width);
    return Values();
  };
  forEach(ceilDiv(numKeys, group), {}, [&](Expr number, ValueRange) {
    return storeGroup(multiplyGroup(operands.keys, operands.key,
                                    firstKey + number * group, operands.depth,
                                    constant(0), getExtent(operands.depth),
                                    queries, Values(group * vectors, splat(0))),
                      scores, number);
  });

  Values peaks =
      finishScores(firstQuery, firstKey, numKeys, state.take_front(vectors));
  Values decays, totals;
  for (int64_t vector : llvm::seq(vectors)) {
    decays.push_back(weigh(state[vector], peaks[vector]));
    totals.push_back(
        MulFOp::create(builder(), state[vectors + vector], decays.back()));
  }
  totals = forEach(numKeys, totals, [&](Expr key, ValueRange carried) {
    return llvm::map_to_vector(
        llvm::seq(vectors), [&](int64_t vector) -> Value {
          Expr offset = (key * vectors + vector) * width;
          Value weight = weigh(load(scores, offset), peaks[vector]);
          store(weight, scores, offset);
          return AddFOp::create(builder(), carried[vector], weight);
        });
  });

  forEach(ceilDiv(getExtent(operands.channel), group), {},
          [&](Expr number, ValueRange) {
            Values inits = llvm::map_to_vector(
                llvm::seq(group * vectors), [&](int64_t position) -> Value {
                  return MulFOp::create(
                      builder(),
                      load(sums, (number * group * vectors + position) * width),
                      decays[position % vectors]);
                });
            return storeGroup(multiplyGroup(operands.values, operands.channel,
                                            number * group, operands.key,
                                            firstKey, numKeys, scores, inits),
                              sums, number);
          });
  peaks.append(totals);
  return peaks;
}

/// Divides the sums by the total weights, and turns them back into rows.
void AttentionEmitter::storeLanes(Expr firstQuery, ValueRange totals) {
  for (int64_t vector : llvm::seq(vectors))
    store(invert(totals[vector]), scores, constant(vector * width));
  forEach(ceilDiv(getExtent(operands.channel), width) * vectors, {},
          [&](Expr number, ValueRange) {
            Expr part = floorDiv(number, vectors),
                 vector = mod(number, vectors);
            Expr first = firstQuery + vector * width;
            Values columns = llvm::map_to_vector(
                llvm::seq(width), [&](int64_t line) -> Value {
                  return MulFOp::create(
                      builder(),
                      load(sums,
                           ((part * width + line) * vectors + vector) * width),
                      load(scores, vector * width));
                });
            for (auto [row, value] : llvm::enumerate(transpose(columns)))
              store(value, square, constant(static_cast<int64_t>(row) * width));
            return forEach(constant(width), {}, [&](Expr row, ValueRange) {
              emitter.when(lt(first + row, getExtent(operands.query)), [&] {
                emitter.bind(operands.query, emitter.build(first + row));
                Value value = load(square, row * width);
                emitter.spreadOverLanes(operands.channel, part * width, width,
                                        /*isMasked=*/true);
                emitter.storeResult(0, kernel.loops, value);
              });
              return Values();
            });
          });
}

void AttentionEmitter::attendToLanes(Expr firstQuery) {
  forEach(ceilDiv(getExtent(operands.depth), width) * vectors, {},
          [&](Expr number, ValueRange) {
            auto [part, vector] = divMod(number, constant(vectors));
            loadSquare(operands.queries, firstQuery + vector * width,
                       operands.depth, part * width, 0, queries,
                       (part * width * vectors + vector) * width);
            return Values();
          });
  clear(sums, (getExtent(operands.channel) + std::max(width, group)) * vectors);

  Values state(vectors, splat(std::numeric_limits<float>::lowest()));
  state.append(vectors, splat(0));
  Expr seen = countKeys(firstQuery + vectors * width);
  state = forEach(
      ceilDiv(seen, kKeyBlock), state, [&](Expr block, ValueRange carried) {
        Expr firstKey = block * kKeyBlock,
             numKeys = kernel.sizes.getContext().createSymbol(
                 "keys", constant(1), constant(kKeyBlock));
        emitter.bind(numKeys,
                     emitter.build(min(seen - firstKey, constant(kKeyBlock))));
        auto add = [&] {
          return addBlock(firstQuery, firstKey, numKeys, carried);
        };
        return op.getBias()
                   ? emitter.branch(loadBiases(firstQuery, firstKey, numKeys),
                                    carried, add)
                   : add();
      });
  storeLanes(firstQuery, ValueRange(state).drop_front(vectors));
}

//===----------------------------------------------------------------------===//
// One query
//===----------------------------------------------------------------------===//

LoopEmitter::Values AttentionEmitter::loadRow(const Element &element,
                                              Expr loop) {
  return llvm::map_to_vector(llvm::seq(countVectors(loop)), [&](int64_t part) {
    return loadLanes(element, loop, constant(part * width), 0);
  });
}

/// A lane for each key, and minus infinity past the last.
Value AttentionEmitter::scoreKeys(ValueRange query, Expr firstKey,
                                  Expr numKeys) {
  forEach(constant(width), {}, [&](Expr key, ValueRange) {
    bindNearest(operands.key, firstKey + key);
    emitter.stopHoisting();
    Value products = splat(0);
    for (auto [left, right] :
         llvm::zip_equal(query, loadRow(operands.keys, operands.depth)))
      products = vector::FMAOp::create(builder(), left, right, products);
    store(products, square, key * width);
    return Values();
  });
  Values columns = transposeSquare();
  Value score = columns.front();
  for (Value column : llvm::drop_begin(columns))
    score = AddFOp::create(builder(), score, column);
  score = vector::FMAOp::create(
      builder(), score, splat(emitter.emitOuterScalar(op.getScale())),
      op.getBias() ? loadLanes(*operands.biases, operands.key, firstKey, 0)
                   : splat(0));
  return SelectOp::create(builder(), getFirstLanes(numKeys), score,
                          splat(-INFINITY));
}

/// The state is the greatest score, the sums of the weights, and then the
/// weighted values.
LoopEmitter::Values AttentionEmitter::addKeys(ValueRange query, Expr firstKey,
                                              Expr numKeys, ValueRange state) {
  Value score = scoreKeys(query, firstKey, numKeys);
  Value peak = MaxNumFOp::create(builder(), state[0],
                                 splat(reduce(AtomicRMWKind::maxnumf, score)));
  Value decay = weigh(state[0], peak), weights = weigh(score, peak);
  store(weights, scores, constant(0));
  Values next{peak, vector::FMAOp::create(builder(), state[1], decay, weights)};
  Values decayed =
      llvm::map_to_vector(state.drop_front(2), [&](Value sum) -> Value {
        return MulFOp::create(builder(), sum, decay);
      });
  next.append(forEach(numKeys, decayed, [&](Expr key, ValueRange partial) {
    bindNearest(operands.key, firstKey + key);
    emitter.stopHoisting();
    Value weight = splat(emitter.load(scores, key));
    Values updated;
    for (auto [sum, value] :
         llvm::zip_equal(partial, loadRow(operands.values, operands.channel)))
      updated.push_back(vector::FMAOp::create(builder(), weight, value, sum));
    return updated;
  }));
  return next;
}

void AttentionEmitter::attendToOne() {
  Values query = loadRow(operands.queries, operands.depth);
  Values state{splat(std::numeric_limits<float>::lowest())};
  state.append(1 + countVectors(operands.channel), splat(0));
  Expr seen = countKeys(operands.query + 1);
  state =
      forEach(ceilDiv(seen, width), state, [&](Expr block, ValueRange carried) {
        Expr firstKey = block * width;
        return addKeys(query, firstKey, min(seen - firstKey, constant(width)),
                       carried);
      });

  Value inverse = invert(splat(reduce(AtomicRMWKind::addf, state[1])));
  for (auto [part, sum] : llvm::enumerate(ArrayRef(state).drop_front(2)))
    emitter.inScope([&, part = static_cast<int64_t>(part), sum = sum] {
      emitter.spreadOverLanes(operands.channel, constant(part * width), width,
                              /*isMasked=*/true);
      emitter.storeResult(0, kernel.loops,
                          MulFOp::create(builder(), sum, inverse));
    });
}

Expr AttentionEmitter::emit() {
  Expr length = getExtent(operands.query);
  Expr block =
      indexing.createLoop(kernel.facts.simplify(ceilDiv(length, 2 * width)));
  Expr first = block * 2 * width, left = length - first;
  auto addWay = [&](Expr isChosen, LoopEmitter::Body way) {
    if (!kernel.facts.proves(logicalNot(isChosen)))
      emitter.when(isChosen, way);
  };
  return emitter.forEachTask({kernel.loops[0], kernel.loops[2], block}, [&] {
    addWay(le(left, kMaxLoneQueries), [&] {
      forEach(left, {}, [&](Expr row, ValueRange) {
        emitter.bind(operands.query, emitter.build(first + row));
        attendToOne();
        return Values();
      });
    });
    for (int64_t count : {1, 2})
      addWay(count == 1
                 ? logicalAnd(ge(left, kMaxLoneQueries + 1), le(left, width))
                 : ge(left, width + 1),
             [&] {
               vectors = count;
               attendToLanes(first);
             });
  });
}

} // namespace

Expr VectorEmitter::emitAttention() {
  return AttentionEmitter(*this, vectorBits).emit();
}

} // namespace symshape
