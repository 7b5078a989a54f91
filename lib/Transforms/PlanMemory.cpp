//===- PlanMemory.cpp - Places tensors in an arena ------------------------===//

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Runtime/ABI.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

using abi::kAlignment;

Type getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType())
                : type;
}

/// Shares out slots of symbolic size among buffers that come and go.
class SlotAllocator {
public:
  explicit SlotAllocator(const Facts &facts) : facts(facts) {}

  unsigned acquire(Expr size) {
    // The slot that was freed last is the likeliest to be in cache.
    auto recent = llvm::reverse(freeSlots);
    auto found = llvm::find_if(recent, [&](unsigned slot) {
      return facts.proves(le(size, slotSizes[slot]));
    });
    if (found == recent.end())
      found = recent.begin();
    if (found == recent.end()) {
      slotSizes.push_back(size);
      return slotSizes.size() - 1;
    }
    unsigned slot = *found;
    llvm::erase(freeSlots, slot);
    slotSizes[slot] = facts.simplify(max(slotSizes[slot], size));
    return slot;
  }

  void release(unsigned slot) { freeSlots.push_back(slot); }
  ArrayRef<Expr> getSlotSizes() const { return slotSizes; }

private:
  const Facts &facts;
  SmallVector<Expr> slotSizes;
  SmallVector<unsigned> freeSlots;
};

class MemoryPlanner {
public:
  explicit MemoryPlanner(func::FuncOp function)
      : function(function), sizes(function),
        facts(sizes.getFacts(function.front().getTerminator())), slots(facts) {}

  void run();

private:
  void assignSlots();
  void buildArena(Operation *before);
  Value buildBuffer(OpBuilder &builder, OpResult result);
  void convertOp(Operation *op);

  func::FuncOp function;
  SizeAnalysis sizes;
  const Facts &facts;
  SlotAllocator slots;
  /// Results of the function have no slot.
  DenseMap<Value, unsigned> slotOf;
  Value arena;
  SmallVector<Value> offsets;
};

void MemoryPlanner::assignSlots() {
  DenseMap<Operation *, SmallVector<unsigned>> endingAt;
  for (auto dispatch : function.getOps<DispatchOp>()) {
    for (Value result : dispatch.getResults()) {
      Operation *last = dispatch;
      for (Operation *user : result.getUsers())
        last = last->isBeforeInBlock(user) ? user : last;
      if (isa<func::ReturnOp>(last))
        continue;
      Expr bytes = sizes.getElementCount(result) *
                   getStorageBytes(getElementTypeOrSelf(result));
      unsigned slot = slots.acquire(facts.simplify(bytes));
      slotOf[result] = slot;
      endingAt[last].push_back(slot);
    }
    for (unsigned slot : endingAt.lookup(dispatch))
      slots.release(slot);
  }
}

void MemoryPlanner::buildArena(Operation *before) {
  OpBuilder builder(before);
  Location loc = function.getLoc();
  ExprBuilder exprs = sizes.getBuilder(builder, loc, facts);
  Value end = exprs.build(sizes.getContext().getConstant(0));
  for (Expr size : slots.getSlotSizes()) {
    offsets.push_back(end);
    end = arith::AddIOp::create(
        builder, loc, end, exprs.build(ceilDiv(size, kAlignment) * kAlignment),
        arith::IntegerOverflowFlags::nsw);
  }
  arena = memref::AllocOp::create(
      builder, loc, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
      end);
}

Value MemoryPlanner::buildBuffer(OpBuilder &builder, OpResult result) {
  auto dispatch = cast<DispatchOp>(result.getOwner());
  auto type = cast<MemRefType>(getBufferType(result.getType()));
  ValueRange dynamicSizes = dispatch.getOutputs()[result.getResultNumber()]
                                .getDefiningOp<tensor::EmptyOp>()
                                .getDynamicSizes();
  auto slot = slotOf.find(result);
  if (slot == slotOf.end())
    return memref::AllocOp::create(builder, result.getLoc(), type,
                                   dynamicSizes);
  return memref::ViewOp::create(builder, result.getLoc(), type, arena,
                                offsets[slot->second], dynamicSizes);
}

void MemoryPlanner::convertOp(Operation *op) {
  IRRewriter rewriter(op);
  Location loc = op->getLoc();
  if (auto size = dyn_cast<SymSizeOp>(op)) {
    rewriter.replaceOpWithNewOp<memref::DimOp>(op, op->getOperand(0),
                                               size.getDim());
  } else if (isa<tensor::DimOp>(op)) {
    rewriter.replaceOpWithNewOp<memref::DimOp>(op, op->getOperand(0),
                                               op->getOperand(1));
  } else if (auto load = dyn_cast<ml_program::GlobalLoadConstOp>(op)) {
    rewriter.setInsertionPointAfter(op);
    auto buffer = bufferization::ToBufferOp::create(
        rewriter, loc, getBufferType(load.getType()), load, /*read_only=*/true);
    rewriter.replaceAllUsesExcept(load, buffer, buffer);
  } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
    SmallVector<Value> buffers;
    for (OpResult result : op->getResults())
      buffers.push_back(buildBuffer(rewriter, result));
    DispatchOp::create(rewriter, loc, TypeRange(), dispatch.getKernelAttr(),
                       dispatch.getInputs(), buffers, dispatch.getTasks(),
                       dispatch.getWork(), dispatch.getChecksAttr());
    rewriter.replaceOp(op, buffers);
  }
}

void MemoryPlanner::run() {
  assignSlots();
  if (!slotOf.empty())
    buildArena(*function.getOps<DispatchOp>().begin());
  Block &block = function.front();
  for (BlockArgument argument : block.getArguments())
    argument.setType(getBufferType(argument.getType()));
  for (Operation &op : llvm::make_early_inc_range(block))
    convertOp(&op);
  for (auto empty : llvm::make_early_inc_range(block.getOps<tensor::EmptyOp>()))
    empty.erase();
  function.setType(FunctionType::get(function.getContext(),
                                     block.getArgumentTypes(),
                                     block.getTerminator()->getOperandTypes()));
}

/// Checks that tensors are made only as `symshape-fuse` leaves them.
LogicalResult verifyFused(func::FuncOp function) {
  for (Operation &op : function.getOps()) {
    auto dispatch = dyn_cast<DispatchOp>(op);
    bool isFused =
        dispatch
            ? llvm::all_of(dispatch.getOutputs(),
                           [](Value output) {
                             return output.getDefiningOp<tensor::EmptyOp>();
                           })
            : isa<tensor::EmptyOp, ml_program::GlobalLoadConstOp>(op) ||
                  llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
    if (!isFused)
      return op.emitOpError("has no place in memory; run symshape-fuse first");
  }
  return success();
}

struct PlanMemoryPass : impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (func::FuncOp function : getHostFunctions(getOperation())) {
      if (failed(verifyFused(function)))
        return signalPassFailure();
      MemoryPlanner(function).run();
    }
  }
};

} // namespace
} // namespace symshape
