//===- PlanMemory.cpp - Places tensors in an arena ------------------------===//

#include "ArenaLayout.h"
#include "KernelBoundaries.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

Type getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType())
                : type;
}

/// The tensor and what scatters make of it, which all share one buffer.
SmallVector<Value> getAliases(Value tensor) {
  SmallVector<Value> aliases{tensor};
  for (size_t next = 0; next < aliases.size(); ++next)
    for (OpOperand &use : aliases[next].getUses())
      if (auto dispatch = dyn_cast<DispatchOp>(use.getOwner());
          dispatch && dispatch.isDpsInit(&use))
        aliases.push_back(dispatch.getTiedOpResult(&use));
  return aliases;
}

/// The last op of the value's block that uses it, perhaps in a region. Null if
/// there is none.
Operation *findLastUser(Value value) {
  Operation *last = nullptr;
  for (Operation *user : value.getUsers()) {
    user = value.getParentBlock()->findAncestorOpInBlock(*user);
    last = !last || last->isBeforeInBlock(user) ? user : last;
  }
  return last;
}

bool isReadByHost(Value tensor) {
  return llvm::any_of(
      tensor.getUsers(),
      llvm::IsaPred<tensor::ExtractOp, ReadSizeOp, CustomCallOp>);
}

class MemoryPlanner {
public:
  explicit MemoryPlanner(func::FuncOp function)
      : function(function), sizes(function),
        firstBarrier(&*llvm::find_if(
            function.front(), [](Operation &op) { return isBarrier(&op); })) {}

  void run();

private:
  void buildArena();
  Value buildBuffer(OpBuilder &builder, OpResult result);
  void convertOp(Operation *op);

  func::FuncOp function;
  SizeAnalysis sizes;
  Operation *firstBarrier;
  Value arena;
  /// Of the tensors that are in the arena.
  DenseMap<Value, Value> offsetOf;
};

void MemoryPlanner::buildArena() {
  auto launches = llvm::filter_to_vector(
      function.front().getOps<DispatchOp>(),
      [&](DispatchOp op) { return op->isBeforeInBlock(firstBarrier); });
  if (launches.empty())
    return;
  const Facts &facts = sizes.getFacts(launches.front());
  DenseMap<Operation *, size_t> stepOf;
  for (auto [step, dispatch] : llvm::enumerate(launches))
    stepOf[dispatch] = step;
  // Sizes may be born between launches that no longer wait for a read.
  auto precedesArena = [&](Value origin) {
    Operation *producer = origin.getDefiningOp();
    return !producer || producer->isBeforeInBlock(launches.front());
  };
  SmallVector<Value> tensors;
  SmallVector<Lifetime> lifetimes;
  for (DispatchOp dispatch : launches) {
    for (auto [result, output] :
         llvm::zip_equal(dispatch.getResults(), dispatch.getOutputs())) {
      SmallVector<Value> aliases = getAliases(result);
      auto isForKernels = [](Value alias) {
        return llvm::all_of(alias.getUsers(), llvm::IsaPred<DispatchOp>);
      };
      if (!output.getDefiningOp<tensor::EmptyOp>() ||
          !llvm::all_of(aliases, isForKernels))
        continue;
      Expr bytes = sizes.getElementCount(result) *
                   getStorageBytes(getElementTypeOrSelf(result));
      bytes = facts.simplify(bytes);
      if (!sizes.allOrigins(bytes, precedesArena))
        continue;
      Operation *last = findLastUser(aliases.back());
      tensors.push_back(result);
      lifetimes.push_back(
          {bytes, stepOf.at(dispatch),
           stepOf.lookup_or(last ? last : aliases.back().getDefiningOp(),
                            launches.size())});
    }
  }
  if (tensors.empty())
    return;

  OpBuilder builder(launches.front());
  Location loc = function.getLoc();
  ExprBuilder exprs = sizes.getBuilder(builder, loc, facts);
  ArenaLayout layout = layOutArena(lifetimes, facts);
  for (auto [tensor, offset] : llvm::zip_equal(tensors, layout.offsets))
    offsetOf[tensor] = exprs.build(offset);
  arena = memref::AllocOp::create(
      builder, loc, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
      exprs.build(layout.bytes));
  arena.getDefiningOp()->setAttr(kArenaAttr,
                                 builder.getStringAttr(layout.liveBytes.str()));
}

Value MemoryPlanner::buildBuffer(OpBuilder &builder, OpResult result) {
  Value output = cast<DispatchOp>(result.getOwner())
                     .getOutputs()[result.getResultNumber()];
  auto empty = output.getDefiningOp<tensor::EmptyOp>();
  if (!empty)
    return output;
  auto type = cast<MemRefType>(getBufferType(result.getType()));
  if (Value offset = offsetOf.lookup(result))
    return memref::ViewOp::create(builder, result.getLoc(), type, arena, offset,
                                  empty.getDynamicSizes());
  auto buffer = memref::AllocOp::create(builder, result.getLoc(), type,
                                        empty.getDynamicSizes());
  if (isReadByHost(result))
    buffer->setAttr(kHostVisibleAttr, builder.getUnitAttr());
  return buffer;
}

/// The op's operands are buffers already.
void MemoryPlanner::convertOp(Operation *op) {
  IRRewriter rewriter(op);
  Location loc = op->getLoc();
  if (auto size = dyn_cast<SymSizeOp>(op)) {
    rewriter.replaceOpWithNewOp<memref::DimOp>(op, op->getOperand(0),
                                               size.getDim());
  } else if (isa<tensor::DimOp>(op)) {
    rewriter.replaceOpWithNewOp<memref::DimOp>(op, op->getOperand(0),
                                               op->getOperand(1));
  } else if (isa<tensor::ExtractOp>(op)) {
    rewriter.replaceOpWithNewOp<memref::LoadOp>(op, op->getOperand(0),
                                                op->getOperands().drop_front());
  } else if (isa<ReadSizeOp>(op)) {
    Value count =
        memref::LoadOp::create(rewriter, loc, op->getOperand(0), ValueRange());
    rewriter.replaceOpWithNewOp<arith::IndexCastOp>(op, rewriter.getIndexType(),
                                                    count);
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
  } else if (isBarrier(op)) {
    for (Value result : op->getResults())
      result.setType(getBufferType(result.getType()));
  }
}

/// Each buffer that a block allocates or is handed holds one reference to the
/// pool's memory, until its last use.
void countReferences(func::FuncOp function) {
  SmallVector<Value> owned;
  function.walk([&](Operation *op) {
    if (isa<scf::SCFDialect>(op->getDialect())) {
      OpBuilder builder(op);
      for (OpOperand &operand : op->getOpOperands())
        if (isa<MemRefType>(operand.get().getType()))
          operand.set(bufferization::CloneOp::create(builder, op->getLoc(),
                                                     operand.get()));
      for (Region &region : op->getRegions())
        if (!region.empty())
          llvm::append_range(owned, region.getArguments());
    }
    if (isBarrier(op) || (isa<memref::AllocOp>(op) && !op->hasAttr(kArenaAttr)))
      llvm::append_range(owned, op->getResults());
  });
  OpBuilder builder(function.getContext());
  for (Value buffer : owned) {
    Operation *last = findLastUser(buffer);
    if (!isa<MemRefType>(buffer.getType()) ||
        isa_and_present<func::ReturnOp>(last))
      continue;
    if (last)
      builder.setInsertionPointAfter(last);
    else
      builder.setInsertionPointAfterValue(buffer);
    memref::DeallocOp::create(builder, buffer.getLoc(), buffer);
  }
}

void MemoryPlanner::run() {
  buildArena();
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  function.walk([](Block *block) {
    for (BlockArgument argument : block->getArguments())
      argument.setType(getBufferType(argument.getType()));
  });
  for (Operation *op : ops)
    convertOp(op);
  function.walk([](tensor::EmptyOp empty) { empty.erase(); });
  countReferences(function);
  updateType(function);
}

/// Checks that tensors are made only as `symshape-fuse` leaves them.
LogicalResult verifyFused(func::FuncOp function) {
  if (llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<BaseMemRefType>))
    return function.emitOpError("takes a buffer, where a tensor is expected");
  auto verify = [](Operation *op) -> WalkResult {
    if (isKernelOp(op) && !isa<DispatchOp, tensor::EmptyOp>(op))
      return op->emitOpError("has no place in memory; run symshape-fuse first");
    return WalkResult::advance();
  };
  return failure(function.walk<WalkOrder::PreOrder>(verify).wasInterrupted());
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
