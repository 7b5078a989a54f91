//===- GPUEmitter.cpp - Loops for a GPU -----------------------------------===//
//
// A task is the work of one workgroup: a row, a line of a scan, a tile, or an
// element for each thread. Workgroups loop over the tasks, so any grid is
// valid. All threads must reach each barrier, so in a scope that is marked
// divergent each thread does its reductions alone.
//
//===----------------------------------------------------------------------===//

#include "GPUEmitter.h"

#include "Kernel/Numerics.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace symshape {

static constexpr int64_t kSmallWorkgroup = 64;
/// Rows up to this length get a small workgroup.
static constexpr int64_t kShortRow = 1024;

Type getProductType(Kernel &kernel) {
  if (isa<AttentionOp>(kernel.root))
    return getElementTypeOrSelf(kernel.root->getResult(0));
  if (!kernel.matmul)
    return {};
  Type type = getElementTypeOrSelf(kernel.matmul->lhs.tensor);
  return type == getElementTypeOrSelf(kernel.matmul->rhs.tensor) ? type
                                                                 : Type();
}

GPUEmitter::GPUEmitter(Kernel &kernel, gpu::GPUFuncOp function,
                       GPUTarget target)
    : ElementEmitter(kernel, &function.front(), function.getArgument(0)),
      target(target), function(function) {}

void GPUEmitter::chooseUnit() {
  Type type = getProductType(kernel);
  if (target.matrixSize != 0)
    unit = createCooperativeUnit(*this, target.matrixSize, target.subgroupSize);
  else if (target.api == GPUAPI::CUDA && type &&
           (type.isF16() || type.isBF16()))
    unit = createWarpUnit(*this, type);
  else
    unit = createScalarUnit(*this,
                            getComputeType(getElementTypeOrSelf(
                                kernel.matmul ? kernel.matmul->result.tensor
                                              : kernel.root->getResult(0))));
}

void GPUEmitter::setWorkgroupSize(int64_t size) {
  workgroupSize = size;
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(size), 1, 1});
  thread = indexing.createLoop(kernel.constant(size));
  bind(thread, gpu::ThreadIdOp::create(builder(), gpu::Dimension::x));
}

Value GPUEmitter::allocateShared(int64_t count, Type element) {
  auto space = gpu::AddressSpaceAttr::get(element.getContext(),
                                          gpu::AddressSpace::Workgroup);
  return function.addWorkgroupAttribution(
      MemRefType::get(count, element, AffineMap(), space), function.getLoc());
}

Value GPUEmitter::reserveShared(StringRef name, int64_t count, Type element) {
  Value &buffer = reserved[name];
  if (!buffer)
    buffer = allocateShared(count, element);
  auto type = cast<MemRefType>(buffer.getType());
  buffer.setType(type.clone(std::max(count, type.getNumElements())));
  return buffer;
}

void GPUEmitter::synchronize() { gpu::BarrierOp::create(builder()); }

Expr GPUEmitter::forEachTask(ArrayRef<Expr> loops, Body body) {
  Expr count = indexing.getTripCount(loops), task = indexing.createLoop(count);
  Value first = gpu::BlockIdOp::create(builder(), gpu::Dimension::x);
  Value step = gpu::GridDimOp::create(builder(), gpu::Dimension::x);
  loop(task, first, build(count), step, {}, [&](ValueRange) {
    bindDigits(loops, task);
    body();
    return Values();
  });
  return count;
}

Expr GPUEmitter::forEachOnOneThread(ArrayRef<Expr> loops, Body body) {
  Expr count = indexing.getTripCount(loops);
  Expr group =
      indexing.createLoop(facts.simplify(ceilDiv(count, workgroupSize)));
  return forEachTask(group, [&] {
    Expr position = group * workgroupSize + thread;
    when(lt(position, count), [&] {
      markDivergent();
      Expr iteration = indexing.createLoop(count);
      bind(iteration, build(position));
      defineDigits(loops, iteration);
      body();
    });
  });
}

Expr GPUEmitter::createTurns(ArrayRef<Expr> loops) {
  return indexing.createLoop(facts.simplify(
      ceilDiv(indexing.getTripCount(loops) - thread, workgroupSize)));
}

void GPUEmitter::takeTurn(ArrayRef<Expr> loops, Expr turn, Body body) {
  inScope([&] {
    markDivergent();
    Expr iteration = indexing.createLoop(indexing.getTripCount(loops));
    bind(iteration, build(turn * workgroupSize + thread));
    defineDigits(loops, iteration);
    body();
  });
}

/// Null if no subgroup operation agrees with the reduction.
static Value combineSubgroup(ImplicitLocOpBuilder &builder,
                             arith::AtomicRMWKind kind, Value own) {
  using Kind = arith::AtomicRMWKind;
  using Operation = gpu::AllReduceOperation;
  if (!own.getType().isF32() ||
      !llvm::is_contained({Kind::addf, Kind::maxnumf, Kind::minnumf}, kind))
    return {};
  auto reduce = [&](Operation operation, Value value) -> Value {
    return gpu::SubgroupReduceOp::create(builder, value, operation,
                                         /*uniform=*/false);
  };
  if (kind == Kind::addf)
    return reduce(Operation::ADD, own);

  // SPIR-V leaves the maximum or minimum of only NaNs undefined.
  Value isNumber =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD, own, own);
  Value count =
      reduce(Operation::ADD,
             arith::UIToFPOp::create(builder, own.getType(), isNumber));
  Value hasNumber =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, count,
                            buildIdentity(builder, Kind::addf, own.getType()));
  Value extreme = reduce(
      kind == Kind::maxnumf ? Operation::MAXNUMF : Operation::MINNUMF, own);
  return arith::SelectOp::create(builder, hasNumber, extreme, own);
}

Value GPUEmitter::combineThreads(const Reduction &reduction, Value partial) {
  Value shared = allocateShared(workgroupSize, getStorageType(reduction.type));
  Value slot = build(thread), numSlots = build(workgroupSize);
  Value writes = arith::ConstantIntOp::create(builder(), 1, 1);
  if (Value combined = combineSubgroup(builder(), reduction.kind, partial)) {
    partial = combined;
    slot = gpu::SubgroupIdOp::create(builder(), IntegerAttr());
    numSlots = gpu::NumSubgroupsOp::create(builder(), IntegerAttr());
    Value lane = gpu::LaneIdOp::create(builder(), IntegerAttr());
    writes = arith::CmpIOp::create(builder(), arith::CmpIPredicate::eq, lane,
                                   build(0));
  }
  where(writes, [&] {
    memref::StoreOp::create(
        builder(), toStorage(builder(), partial, reduction.type), shared, slot);
  });
  synchronize();
  Expr position = indexing.createLoop(kernel.constant(workgroupSize));
  Value identity = buildIdentity(builder(), reduction.kind, reduction.type);
  Value first = build(0);
  Value total =
      loop(position, first, numSlots, build(1), identity, [&](ValueRange sum) {
        Value next =
            fromStorage(builder(), load(shared, position), reduction.type);
        return Values{buildCombine(builder(), reduction.kind, sum[0], next)};
      })[0];
  // The next task writes to the same slots.
  synchronize();
  return total;
}

Value GPUEmitter::reduce(const Reduction &reduction, ArrayRef<Expr> loops) {
  if (isDivergent() || loops.empty())
    return reduceInOrder(reduction, loops);
  Expr turn = createTurns(loops);
  auto element = [&] {
    Value value;
    takeTurn(loops, turn, [&] { value = reduction.element(); });
    return value;
  };
  return combineThreads(
      reduction,
      reduceInOrder({reduction.kind, reduction.type, element}, turn));
}

Expr GPUEmitter::emitRows() {
  ArrayRef<Expr> loops = kernel.loops;
  bool isShort = facts.proves(le(kernel.rows->length, kShortRow));
  setWorkgroupSize(isShort ? kSmallWorkgroup : kLargeWorkgroup);
  return forEachTask(loops.take_front(kernel.rows->rank), [&] {
    ArrayRef<Expr> inRow = loops.drop_front(kernel.rows->rank);
    Expr turn = createTurns(inRow);
    forEach(turn,
            [&] { takeTurn(inRow, turn, [&] { storeRoot(kernel.loops); }); });
  });
}

/// Each thread takes one stretch of the line. It needs the totals of the
/// stretches before its own, and then scans that.
Expr GPUEmitter::emitLongScan() {
  auto op = cast<ScanOp>(kernel.root);
  setWorkgroupSize(kSmallWorkgroup);
  Type type = getComputeType(op.getType().getElementType());
  Value totals = allocateShared(workgroupSize, getStorageType(type));
  Expr length = indexing.getExtent(kernel.orderedLoop),
       stretch = ceilDiv(length, workgroupSize);
  Expr begin = min(thread * stretch, length),
       end = min((thread + 1) * stretch, length);
  return forEachTask(kernel.getLines(), [&] {
    // Stretches differ, so threads cannot share a reduction in the source.
    markDivergent();
    store(toStorage(builder(),
                    reduceRange(op.getKind(), op.getSource(), kernel.loops,
                                op.getDim(), begin, end),
                    type),
          totals, thread);
    synchronize();
    Expr other = indexing.createLoop(thread);
    Value start =
        loop(other, buildIdentity(builder(), op.getKind(), type),
             [&](ValueRange sum) {
               return Values{buildCombine(
                   builder(), op.getKind(), sum[0],
                   fromStorage(builder(), load(totals, other), type))};
             })[0];
    synchronize();
    storeScan(begin, end, start);
  });
}

Expr GPUEmitter::emitLoops() {
  if (kernel.rows && (kernel.rows->isAdjacent ||
                      kernel.rows->rank < getDepth(kernel.loops, kernel.loops)))
    return emitRows();
  if (isa<ScanOp>(kernel.root) &&
      !facts.proves(
          le(indexing.getExtent(kernel.orderedLoop), kSmallWorkgroup)))
    return emitLongScan();
  setWorkgroupSize(kLargeWorkgroup);
  if (kernel.matmul || isa<AttentionOp>(kernel.root)) {
    chooseUnit();
    return kernel.matmul ? emitMatmul() : emitAttention();
  }
  if (kernel.orderedLoop)
    return forEachOnOneThread(kernel.getLines(), [&] { storeLine(); });
  return forEachOnOneThread(kernel.loops, [&] { storeRoot(kernel.loops); });
}

Expr GPUEmitter::emitKernel() {
  if (kernel.isEmpty.isTrue()) {
    setWorkgroupSize(kSmallWorkgroup);
    return kernel.constant(0);
  }
  if (!kernel.loadsSizes())
    return emitLoops();
  Expr tasks;
  // The kernel's own facts take this for granted.
  where(build(logicalNot(kernel.isEmpty), Facts()),
        [&] { tasks = emitLoops(); });
  return tasks;
}

/// Old versions of lavapipe give each invocation a budget of iterations, after
/// which every loop ends after one pass. So a last loop of two passes tells.
void GPUEmitter::emitCutLoopCheck() {
  // The address is even, but the driver cannot know, and so keeps the loop.
  Value one = arith::ConstantIntOp::create(builder(), 1, 64);
  Value zero = arith::IndexCastOp::create(
      builder(), builder().getIndexType(),
      arith::AndIOp::create(builder(), getStatusAddress(), one));
  Value step = build(1), first = build(0);
  Value passes = arith::AddIOp::create(builder(), zero, build(2));
  // Doubling is not a recurrence that compilers solve in closed form.
  Value doubled = loop(
      kernel.constant(0), first, passes, step, step, [&](ValueRange carried) {
        return Values{arith::AddIOp::create(builder(), carried[0], carried[0])};
      })[0];
  Value wasCut = arith::CmpIOp::create(builder(), arith::CmpIPredicate::ne,
                                       doubled, build(4));
  where(wasCut, [&] { reportFailure(getNumChecks()); });
}

} // namespace symshape
