//===- KernelBoundaries.cpp - Where fusion must stop ----------------------===//

#include "KernelBoundaries.h"

#include "DeadOps.h"

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/Elementwise.h"
#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace symshape {

static void addSegments(Region &region, SmallVectorImpl<Segment> &segments) {
  for (Block &block : region) {
    Segment segment;
    for (Operation &op : block) {
      if (!isBarrier(&op)) {
        segment.ops.push_back(&op);
        continue;
      }
      segment.barrier = &op;
      segments.push_back(std::exchange(segment, {}));
      for (Region &nested : op.getRegions())
        addSegments(nested, segments);
    }
  }
}

SmallVector<Segment> getSegments(func::FuncOp function) {
  SmallVector<Segment> segments;
  addSegments(function.getBody(), segments);
  return segments;
}

bool isKernelOp(Operation *op) {
  return llvm::any_of(op->getResults(), [](Value result) {
    return isa<TensorType>(result.getType()) && !isStoredData(result);
  });
}

/// A scalar becomes a tensor of rank 0.
static void copyOperand(OpOperand &operand) {
  ImplicitLocOpBuilder builder(operand.getOwner()->getLoc(),
                               operand.getOwner());
  Value source = operand.get(), init = source;
  if (!isa<TensorType>(source.getType()))
    init =
        tensor::EmptyOp::create(builder, ArrayRef<int64_t>(), source.getType());
  operand.set(buildElementwise(
      builder, builder.getLoc(), source, init,
      [](OpBuilder &, ValueRange elements) { return elements.front(); }));
}

//===----------------------------------------------------------------------===//
// Reads on the host
//===----------------------------------------------------------------------===//

/// Reading a list, element by element, then waits for the device only once.
static void readThroughViews(func::FuncOp function) {
  SmallVector<tensor::ExtractOp> reads;
  for (const Segment &segment : getSegments(function))
    if (auto read = dyn_cast<tensor::ExtractOp>(segment.barrier))
      reads.push_back(read);
  if (reads.empty())
    return;
  SizeAnalysis sizes(function);
  for (tensor::ExtractOp read : reads) {
    const Facts &facts = sizes.getFacts(read);
    Element source =
        ElementIndexing(sizes, facts)
            .skipViews({read.getTensor(),
                        sizes.getExprs(getAsOpFoldResult(read.getIndices()))});
    // That would copy a whole weight.
    if (source.tensor.getDefiningOp<ml_program::GlobalLoadConstOp>())
      continue;
    OpBuilder builder(read);
    ExprBuilder exprs = sizes.getBuilder(builder, read.getLoc(), facts);
    SmallVector<Value> operands{source.tensor};
    for (Expr position : source.index)
      operands.push_back(exprs.build(position));
    read->setOperands(operands);
  }
  eraseDeadOps(function);
}

/// Whether the tensor has a buffer of its own, which can be put where the host
/// sees it.
static bool canBeHostVisible(Value tensor) {
  if (Operation *op = tensor.getDefiningOp())
    return isa<CustomCallOp>(op) || (isKernelOp(op) && !isa<ScatterOp>(op));
  return isa<func::FuncOp>(tensor.getParentBlock()->getParentOp()) &&
         !getArgumentAttr(tensor, kStateAttr);
}

//===----------------------------------------------------------------------===//
// Updates in place
//===----------------------------------------------------------------------===//

/// The one use that needs the tensor's elements; null if there are more.
static OpOperand *getOnlyUse(Value tensor) {
  auto uses = llvm::make_filter_range(tensor.getUses(), [](OpOperand &use) {
    return !isa<SymSizeOp, tensor::DimOp>(use.getOwner());
  });
  return llvm::hasSingleElement(uses) &&
                 uses.begin()->getOwner()->getBlock() == tensor.getParentBlock()
             ? &*uses.begin()
             : nullptr;
}

/// What a tensor has become after the scatters that alone use it.
static Value followUpdates(Value tensor) {
  OpOperand *use = getOnlyUse(tensor);
  return use && isScatterDest(*use)
             ? followUpdates(use->getOwner()->getResult(0))
             : tensor;
}

/// Copies the operand unless its owner may overwrite it.
static void makeExclusive(OpOperand &operand) {
  Value tensor = operand.get();
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (getOnlyUse(tensor) != &operand)
    return copyOperand(operand);
  if (!argument) {
    if (isStoredData(tensor))
      copyOperand(operand);
    return;
  }
  Operation *owner = argument.getOwner()->getParentOp();
  Value updated = followUpdates(tensor);
  if (auto loop = dyn_cast<scf::ForOp>(owner);
      loop && getOnlyUse(updated) == loop.getTiedLoopYieldedValue(argument))
    return makeExclusive(*loop.getTiedLoopInit(argument));
  // State may change only into what the function makes its next value.
  if (getArgumentAttr(tensor, kStateAttr))
    for (OpOperand &result :
         argument.getOwner()->getTerminator()->getOpOperands())
      if (auto writes =
              cast<func::FuncOp>(owner).getResultAttrOfType<IntegerAttr>(
                  result.getOperandNumber(), kWritesAttr))
        if (writes.getInt() == argument.getArgNumber() &&
            result.get() == updated)
          return;
  copyOperand(operand);
}

//===----------------------------------------------------------------------===//
// Segments
//===----------------------------------------------------------------------===//

/// Copies each view and fill into the later segments that use it.
static void repeatFreeOps(func::FuncOp function) {
  SmallVector<Segment> segments = getSegments(function);
  if (segments.size() == 1)
    return;
  DenseMap<Operation *, Operation *> barrierOf;
  for (const Segment &segment : segments)
    for (Operation *op :
         llvm::concat<Operation *const>(segment.ops, ArrayRef(segment.barrier)))
      barrierOf[op] = segment.barrier;
  for (const Segment &segment : llvm::reverse(segments)) {
    for (Operation *op : llvm::reverse(segment.ops)) {
      if (!isKernelOp(op) || op->getNumResults() != 1 || !isFreeToRepeat(op))
        continue;
      DenseMap<Operation *, Operation *> copies;
      for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
        Operation *user = barrierOf.contains(use.getOwner())
                              ? use.getOwner()
                              : use.getOwner()->getParentOp();
        Operation *barrier = barrierOf.at(user);
        if (barrier == segment.barrier)
          continue;
        Operation *&copy = copies[barrier];
        if (!copy) {
          copy = OpBuilder(user).clone(*op);
          barrierOf[copy] = barrier;
        } else if (user->isBeforeInBlock(copy)) {
          copy->moveBefore(user);
        }
        use.set(copy->getResult(0));
      }
    }
  }
  eraseDeadOps(function);
}

/// Results are allocated one by one, apart from all other buffers.
static void separateResults(func::FuncOp function) {
  DenseSet<Value> seen;
  MutableArrayRef<OpOperand> results =
      function.front().getTerminator()->getOpOperands();
  // State comes first, since it alone may stay where it is.
  for (bool writes : {true, false})
    for (OpOperand &result : results) {
      Value value = result.get();
      if (writes == (function.getResultAttr(result.getOperandNumber(),
                                            kWritesAttr) != nullptr) &&
          (!isa<TensorType>(value.getType()) || isStoredData(value) ||
           !seen.insert(value).second))
        copyOperand(result);
    }
  updateType(function);
}

void prepareBoundaries(func::FuncOp function) {
  readThroughViews(function);
  repeatFreeOps(function);
  separateResults(function);
  for (const Segment &segment : getSegments(function)) {
    if (isa<tensor::ExtractOp, ReadSizeOp, CustomCallOp>(segment.barrier))
      for (OpOperand &operand : segment.barrier->getOpOperands())
        if (isa<TensorType>(operand.get().getType()) &&
            !canBeHostVisible(operand.get()))
          copyOperand(operand);
  }
  function.walk(
      [](ScatterOp scatter) { makeExclusive(scatter.getDestMutable()); });
}

} // namespace symshape
