//===- ElementEmitter.cpp - Code for one element of a tensor --------------===//

#include "ElementEmitter.h"

#include "Numerics.h"

#include "symshape/Runtime/ABI.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace symshape {

/// Floating-point sums restart this often, which bounds their rounding error.
static constexpr int64_t kSumBlock = 512;

//===----------------------------------------------------------------------===//
// Arguments and results
//===----------------------------------------------------------------------===//

ElementEmitter::ElementEmitter(Kernel &kernel, Block *entry, Value arguments)
    : LoopEmitter(kernel, entry) {
  Value slots = buildBuffer(arguments, builder().getI64Type());
  int64_t nextSlot = 0;
  auto readSlot = [&] { return load(slots, kernel.constant(nextSlot++)); };
  statusAddress = readSlot();
  for (BlockArgument argument : kernel.function.getArguments())
    readArgument(argument, readSlot());
  for (Type type : kernel.function.getResultTypes())
    outputs.push_back(
        buildBuffer(readSlot(), getStorageType(getElementTypeOrSelf(type))));
  // For a size that stayed on the device, the slot held only a bound.
  for (BlockArgument argument : kernel.function.getArguments())
    if (auto held = dyn_cast_if_present<IntegerAttr>(
            getArgumentAttr(argument, kHoldsAttr)))
      readArgument(kernel.function.getArgument(held.getInt()),
                   load(getBuffer(argument), kernel.constant(0)));
  kernel.function.walk(
      [&](AssertOp check) { checkNumbers.insert({check, getNumChecks()}); });
}

Value ElementEmitter::buildBuffer(Value address, Type storage) {
  return BufferAtOp::create(
      builder(), MemRefType::get(ShapedType::kDynamic, storage), address);
}

void ElementEmitter::readArgument(BlockArgument argument, Value slot) {
  Type element = getElementTypeOrSelf(argument);
  if (isa<TensorType>(argument.getType())) {
    buffers[argument] = buildBuffer(slot, getStorageType(element));
  } else if (element.isIndex()) {
    bind(kernel.sizes.getExpr(Value(argument)),
         arith::IndexCastOp::create(builder(), element, slot));
  } else {
    scalars[argument] = fromSlot(builder(), slot, element);
  }
}

void ElementEmitter::storeResult(unsigned number, const Shape &index,
                                 Value value) {
  Value result = kernel.root->getResult(number);
  store(toStorage(builder(), value, getElementTypeOrSelf(result)),
        outputs[number], indexing.getOffset({result, index}));
}

void ElementEmitter::storeRoot(const Shape &index) {
  if (auto scatter = dyn_cast<ScatterOp>(kernel.root))
    return storeUpdate(scatter, index);
  Element first{kernel.root->getResult(0), index};
  storeResult(0, index, emit(first));
  for (OpResult result : llvm::drop_begin(kernel.root->getResults())) {
    OpOperand *init = cast<linalg::GenericOp>(kernel.root)
                          .getDpsInitOperand(result.getResultNumber());
    Shape same =
        indexing.getOperandElement(*init, indexing.getLoops(first)).index;
    storeResult(result.getResultNumber(), same, emit({result, same}));
  }
}

void ElementEmitter::storeMatmul(Value sum) {
  const Matmul &matmul = *kernel.matmul;
  sum = buildCombine(builder(), arith::AtomicRMWKind::addf, emit(matmul.init),
                     sum);
  inScope([&] {
    stopHoisting();
    matmulResult = sum;
    storeRoot(matmul.output.index);
  });
}

void ElementEmitter::storeUpdate(ScatterOp op, const Shape &index) {
  Expr size = indexing.getShape(op)[op.getDim()];
  Value sides[] = {emit({op.getIndices(), index}), toData(build(size))};
  matchLanes(builder(), builder().getLoc(), sides);
  // Recent lavapipes do a uniform load even in a branch that no thread takes.
  Value position = arith::MinUIOp::create(builder(), sides[0], sides[1]);
  where(arith::CmpIOp::create(builder(), arith::CmpIPredicate::ult, sides[0],
                              sides[1]),
        [&] {
          Shape target = index;
          target[op.getDim()] = bindPosition(position, size);
          Value update = emit({op.getUpdates(), index});
          if (op.getKind() != arith::AtomicRMWKind::assign) {
            Value old = load(outputs.front(), indexing.getOffset({op, target}));
            update = buildCombine(
                builder(), op.getKind(),
                fromStorage(builder(), old, op.getType().getElementType()),
                update);
          }
          storeResult(0, target, update);
        });
}

void ElementEmitter::storeLine() {
  if (auto scan = dyn_cast<ScanOp>(kernel.root))
    return storeScan(
        kernel.constant(0), indexing.getExtent(kernel.orderedLoop),
        buildIdentity(builder(), scan.getKind(),
                      getComputeType(scan.getType().getElementType())));
  forEach(kernel.orderedLoop, [&] { storeRoot(kernel.loops); });
}

void ElementEmitter::storeScan(Expr begin, Expr end, Value start) {
  auto op = cast<ScanOp>(kernel.root);
  Expr position = kernel.orderedLoop;
  Value identity = fillLanes(
      buildIdentity(builder(), op.getKind(), getElementTypeOrSelf(start)));
  // The sum of the current block is kept apart from that of the earlier ones.
  loop(position, begin, end, {fillLanes(start), identity},
       [&](ValueRange carried) {
         Value before = carried[0];
         Value inBlock = buildCombine(builder(), op.getKind(), carried[1],
                                      emit({op.getSource(), kernel.loops}));
         Value total = buildCombine(builder(), op.getKind(), before, inBlock);
         storeResult(0, kernel.loops, total);
         Value endsBlock = build(eq(mod(position + 1, kSumBlock), 0));
         return Values{
             arith::SelectOp::create(builder(), endsBlock, total, before),
             arith::SelectOp::create(builder(), endsBlock, identity, inBlock)};
       });
}

void ElementEmitter::reportFailure(unsigned check, Value offender) {
  Value status = buildBuffer(statusAddress, builder().getI64Type());
  // Each check has two words: its status and the offender.
  int64_t first = check * int64_t{2};
  Value code = arith::ConstantIntOp::create(
      builder(),
      offender ? abi::CheckStatus::FailedWithValue : abi::CheckStatus::Failed,
      64);
  memref::StoreOp::create(builder(), code, status, build(first));
  if (offender)
    memref::StoreOp::create(builder(), offender, status, build(first + 1));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

void ElementEmitter::remember(const Element &element, Value value) {
  current->elements[element.tensor].emplace_back(element.index, value);
}

Value ElementEmitter::emit(const Element &element) {
  // Fusion lets a kernel read its matmul at one index only.
  if (kernel.matmul && element.tensor == kernel.matmul->result.tensor)
    return matmulResult;
  llvm::SaveAndRestore hoist(current, findHome(element.index));
  for (Scope *scope = current; scope; scope = scope->parent)
    for (const auto &[index, value] : scope->elements.lookup(element.tensor))
      if (index == element.index)
        return value;
  Value value = compute(element);
  remember(element, value);
  return value;
}

Value ElementEmitter::compute(const Element &element) {
  Operation *op = element.tensor.getDefiningOp();
  Type type = getElementTypeOrSelf(element.tensor);
  auto isZero = [](Expr size) { return size.is(0); };
  if (isa_and_present<tensor::EmptyOp>(op) ||
      llvm::any_of(indexing.getShape(element.tensor), isZero))
    return buildZero(builder(), getComputeType(type));
  if (!op)
    return fromStorage(
        builder(), load(getBuffer(element.tensor), indexing.getOffset(element)),
        type);
  if (isa<arith::ConstantOp>(op))
    return buildScalarOp(builder(), op, {})[0];
  if (getViewedOperand(op))
    return emit(indexing.getViewedElement(element));
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    ElementIndexing::Insertion where =
        indexing.getInsertion(insert, element.index);
    return choose(
        where.isInside, getComputeType(type),
        [&] { return emit({insert.getSource(), where.sourceIndex}); },
        [&] { return emit({insert.getDest(), element.index}); });
  }

  if (auto segments = dyn_cast<SegmentReduceOp>(op))
    return computeSegment(segments, element.index);

  auto generic = cast<linalg::GenericOp>(op);
  Shape loops = indexing.getLoops(element);
  Values results = computeGeneric(generic, loops);
  for (auto [result, init, value] :
       llvm::zip_equal(op->getResults(), generic.getDpsInitsMutable(), results))
    if (result != element.tensor)
      remember({result, indexing.getOperandElement(init, loops).index}, value);
  return results[cast<OpResult>(element.tensor).getResultNumber()];
}

LoopEmitter::Values ElementEmitter::computeGeneric(linalg::GenericOp op,
                                                   const Shape &loops) {
  ValueRange yielded = op.getBody()->getTerminator()->getOperands();
  if (!isReduction(op))
    return emitBody(op, loops, {}, yielded);

  Values inits;
  for (OpOperand &init : op.getDpsInitsMutable())
    inits.push_back(fillLanes(emit(indexing.getOperandElement(init, loops))));
  Shape reduced = getReducedLoops(op, loops);
  auto runLoops = [&]() -> Values {
    std::optional<Combiner> combiner = matchCombiner(op);
    if (!combiner)
      return loop(reduced, inits, [&](ValueRange carried) {
        return llvm::map_to_vector(
            emitBody(op, loops, carried, yielded),
            [&](Value value) { return fillLanes(value); });
      });
    auto element = [&] {
      return emitBody(op, loops, {}, combiner->element)[0];
    };
    Value total =
        reduce({combiner->kind, combiner->element.getType(), element}, reduced);
    return {buildCombine(builder(), combiner->kind, inits[0], total)};
  };
  // Work is hoisted out of these loops, which is safe only if they run.
  Expr runs = facts.simplify(ge(indexing.getTripCount(reduced), 1));
  if (runs.isTrue() || runs.isFalse())
    return runs.isTrue() ? runLoops() : inits;
  return branch(build(runs), inits, runLoops);
}

Value ElementEmitter::computeSegment(SegmentReduceOp op, Shape index) {
  Expr size = indexing.getShape(op.getSource()).front();
  auto readBound = [&](Value bounds) {
    Value bound = arith::MinSIOp::create(
        builder(), emit({bounds, {index.front()}}), toData(build(size)));
    return bindPosition(
        arith::MaxSIOp::create(builder(), bound,
                               buildZero(builder(), bound.getType())),
        size + 1);
  };
  Expr begin = readBound(op.getStarts()), end = readBound(op.getEnds());
  return reduceRange(op.getKind(), op.getSource(), std::move(index), 0, begin,
                     end);
}

Value ElementEmitter::reduceRange(arith::AtomicRMWKind kind, Value source,
                                  Shape index, unsigned dim, Expr begin,
                                  Expr end) {
  Type type = getComputeType(getElementTypeOrSelf(source));
  Value identity = fillLanes(buildIdentity(builder(), kind, type));
  // Work is hoisted out of the loop, which is safe only if it runs.
  return branch(build(lt(begin, end)), identity, [&] {
    Expr size = indexing.getShape(source)[dim];
    Expr length = kernel.sizes.getContext().createSymbol(
        "length", kernel.constant(1), size);
    bind(length, build(end - begin));
    Expr step = indexing.createLoop(length);
    auto element = [&] {
      Value value;
      inScope([&] {
        index[dim] = bindPosition(build(begin + step), size);
        value = emit({source, index});
      });
      return value;
    };
    return Values{reduceInOrder({kind, type, element}, step)};
  })[0];
}

Value ElementEmitter::reduce(const Reduction &reduction, ArrayRef<Expr> loops) {
  return reduceInOrder(reduction, loops);
}

Value ElementEmitter::reduceInOrder(const Reduction &reduction,
                                    ArrayRef<Expr> loops) {
  if (loops.empty())
    return reduction.element();
  Value identity = buildIdentity(builder(), reduction.kind,
                                 getElementTypeOrSelf(reduction.type));
  if (isa<VectorType>(reduction.type))
    identity = vector::BroadcastOp::create(builder(), reduction.type, identity);
  identity = fillLanes(identity);
  auto accumulate = [&](Expr variable, Expr begin, Expr end,
                        function_ref<Value()> next) {
    return loop(variable, begin, end, identity, [&](ValueRange carried) {
      Value value = next();
      return Values{buildCombine(builder(), reduction.kind, carried[0], value)};
    })[0];
  };

  Expr variable = loops.front(), extent = indexing.getExtent(variable);
  auto inner = [&] { return reduceInOrder(reduction, loops.drop_front()); };
  Expr zero = kernel.constant(0);
  if (reduction.kind != arith::AtomicRMWKind::addf ||
      facts.proves(le(extent, kSumBlock)))
    return accumulate(variable, zero, extent, inner);
  Expr block = indexing.createLoop(ceilDiv(extent, kSumBlock));
  return accumulate(block, zero, indexing.getExtent(block), [&] {
    return accumulate(variable, block * kSumBlock,
                      min((block + 1) * kSumBlock, extent), inner);
  });
}

//===----------------------------------------------------------------------===//
// Bodies of Linalg ops
//===----------------------------------------------------------------------===//

Value ElementEmitter::toData(Value index) {
  if (!getElementTypeOrSelf(index).isIndex())
    return index;
  return arith::IndexCastOp::create(
      builder(), withLanesOf(index, builder().getI64Type()), index);
}

Value ElementEmitter::emitOuterScalar(Value scalar) {
  if (Value argument = scalars.lookup(scalar))
    return argument;
  if (auto constant = scalar.getDefiningOp<arith::ConstantOp>())
    return buildScalarOp(builder(), constant, {})[0];
  // A constant may be too wide for the target's indices.
  Expr expr = facts.simplify(kernel.sizes.getExpr(scalar));
  if (std::optional<int64_t> value = expr.asInt64())
    return arith::ConstantIntOp::create(builder(), *value, 64);
  return toData(build(expr));
}

Expr ElementEmitter::bindPosition(Value position, Expr size) {
  Expr symbol = indexing.createLoop(size);
  if (!getElementTypeOrSelf(position).isIndex())
    position = arith::IndexCastOp::create(
        builder(), withLanesOf(position, builder().getIndexType()), position);
  bind(symbol, position);
  return symbol;
}

Value ElementEmitter::emitExtract(tensor::ExtractOp op, const Shape &loops,
                                  ValueRange indices) {
  // An index that stays symbolic can show that lanes are adjacent in memory.
  Shape index = indexing.getExtractedIndex(op, loops);
  for (auto [part, value, size] :
       llvm::zip_equal(index, indices, indexing.getShape(op.getTensor())))
    if (!part)
      part = bindPosition(value, size);
  return emit({op.getTensor(), index});
}

LoopEmitter::Values ElementEmitter::emitAssert(AssertOp check,
                                               const Values &operands) {
  Value holds = operands.front();
  auto selectLanes = [&](Value condition, Value onTrue,
                         Value onFalse) -> Value {
    Value all[] = {condition, onTrue, onFalse};
    matchLanes(builder(), builder().getLoc(), all);
    return arith::SelectOp::create(builder(), all[0], all[1], all[2]);
  };
  Value no = arith::ConstantIntOp::create(builder(), 0, 1);
  Value yes = arith::ConstantIntOp::create(builder(), 1, 1);
  Value fails = applyMask(selectLanes(holds, no, yes));
  branch(anyLane(fails), {}, [&] {
    Value offender = operands.size() > 1 ? operands[1] : Value();
    if (offender && !getElementTypeOrSelf(offender).isInteger(64))
      offender = arith::ExtSIOp::create(
          builder(), withLanesOf(offender, builder().getI64Type()), offender);
    if (offender && isa<VectorType>(offender.getType()))
      offender = vector::ReductionOp::create(
          builder(), vector::CombiningKind::MAXSI,
          selectLanes(fails, offender,
                      arith::ConstantIntOp::create(builder(), INT64_MIN, 64)));
    reportFailure(checkNumbers.at(check), offender);
    return Values();
  });
  return llvm::map_to_vector(llvm::drop_begin(operands), [&](Value value) {
    return selectLanes(holds, value, buildZero(builder(), value.getType()));
  });
}

LoopEmitter::Values ElementEmitter::emitBody(linalg::GenericOp op,
                                             const Shape &loops,
                                             ValueRange accumulators,
                                             ValueRange wanted) {
  Block *body = op.getBody();
  IRMapping mapping;
  mapping.map(op.getRegionOutputArgs(), accumulators);
  auto get = [&](Value value) {
    if (Value known = mapping.lookupOrNull(value))
      return known;
    if (value.getParentBlock() != body)
      return emitOuterScalar(value);
    OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
    return isa<TensorType>(operand->get().getType())
               ? emit(indexing.getOperandElement(*operand, loops))
               : emitOuterScalar(operand->get());
  };

  // A reordered reduction does its last op elsewhere.
  Operation *combiner =
      isReduction(op) && accumulators.empty()
          ? body->getTerminator()->getOperand(0).getDefiningOp()
          : nullptr;
  for (Operation &nested : body->without_terminator()) {
    if (&nested == combiner)
      continue;
    Values results;
    if (auto index = dyn_cast<linalg::IndexOp>(nested))
      results = {toData(build(loops[index.getDim()]))};
    else if (auto extract = dyn_cast<tensor::ExtractOp>(nested))
      results = {emitExtract(extract, loops,
                             llvm::map_to_vector(extract.getIndices(), get))};
    else if (auto assume = dyn_cast<AssumeOp>(nested))
      results = llvm::map_to_vector(assume.getProtectedValues(), get);
    else if (auto check = dyn_cast<AssertOp>(nested))
      results =
          emitAssert(check, llvm::map_to_vector(nested.getOperands(), get));
    else
      results = buildScalarOp(builder(), &nested,
                              llvm::map_to_vector(nested.getOperands(), get));
    mapping.map(nested.getResults(), results);
  }
  return llvm::map_to_vector(wanted, get);
}

} // namespace symshape
