//===- KeepSizesOnDevice.cpp - Launches that do not wait for sizes --------===//

#include "DeadOps.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/WorstCase.h"
#include "symshape/Dialect/SymShape.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <map>

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_KEEPSIZESONDEVICEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// Makes the forms of kernels that load some of their sizes.
class LoadingKernels {
public:
  explicit LoadingKernels(ModuleOp module) : symbols(module) {}

  FlatSymbolRefAttr get(StringRef name,
                        const SmallVector<unsigned> &positions) {
    func::FuncOp &kernel = variants[{name, positions}];
    if (kernel)
      return SymbolRefAttr::get(kernel);
    kernel = symbols.lookup<func::FuncOp>(name).clone();
    Builder builder(kernel);
    for (unsigned position : positions)
      (void)kernel.insertArgument(
          kernel.getNumArguments(),
          RankedTensorType::get({}, builder.getI64Type()),
          builder.getDictionaryAttr(builder.getNamedAttr(
              kHoldsAttr, builder.getI64IntegerAttr(position))),
          kernel.getLoc());
    return SymbolRefAttr::get(symbols.insert(kernel));
  }

private:
  SymbolTable symbols;
  std::map<std::pair<StringRef, SmallVector<unsigned>>, func::FuncOp> variants;
};

/// Whether only kernels use the tensor, so that its buffer may be larger.
bool staysInKernels(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    auto dispatch = dyn_cast<DispatchOp>(use.getOwner());
    return dispatch ? !dispatch.isDpsInit(&use) ||
                          staysInKernels(dispatch.getTiedOpResult(&use))
                    : isa<ReadSizeOp>(use.getOwner());
  });
}

class ReadDeferrer {
public:
  ReadDeferrer(SizeAnalysis &sizes, LoadingKernels &kernels)
      : sizes(sizes), kernels(kernels) {}

  void run(Block &block);

private:
  bool isDeferred(Value value) const {
    return deferred.contains(value.getDefiningOp());
  }
  Expr getWorst(Expr size, Operation *op);
  LogicalResult launchWithBounds(DispatchOp op);

  SizeAnalysis &sizes;
  LoadingKernels &kernels;
  /// Reads that the host has not needed yet, and what it computes from them.
  llvm::SetVector<Operation *> deferred;
};

Expr ReadDeferrer::getWorst(Expr size, Operation *op) {
  auto isUnknown = [&](Expr symbol) {
    Value origin = sizes.getOrigin(symbol).value;
    return origin && isDeferred(origin);
  };
  // What the host computes from a read has no bound of its own.
  for (Expr symbol : size.getSymbols())
    if (isUnknown(symbol) &&
        !sizes.getOrigin(symbol).value.getDefiningOp<ReadSizeOp>())
      return {};
  return getWorstCase(size, sizes.getFacts(op), isUnknown);
}

LogicalResult ReadDeferrer::launchWithBounds(DispatchOp op) {
  SmallVector<std::pair<OpOperand *, Shape>> bounds;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    if (!isDeferred(value))
      continue;
    Shape shape;
    if (op.isDpsInit(&operand)) {
      if (!staysInKernels(op.getTiedOpResult(&operand)) ||
          !getWorst(sizes.getElementCount(value), op))
        return failure();
      shape = sizes.getShape(value);
    } else if (value.getDefiningOp<ReadSizeOp>()) {
      shape = {sizes.getExpr(value)};
    } else {
      return failure();
    }
    for (Expr &size : shape)
      size = getWorst(size, op);
    if (llvm::is_contained(shape, Expr()))
      return failure();
    bounds.emplace_back(&operand, shape);
  }

  OpBuilder builder(op);
  Facts none;
  ExprBuilder exprs = sizes.getBuilder(builder, op.getLoc(), none);
  SmallVector<unsigned> positions;
  SmallVector<Value> holders;
  for (auto [operand, shape] : bounds) {
    if (auto read = operand->get().getDefiningOp<ReadSizeOp>()) {
      positions.push_back(operand->getOperandNumber());
      holders.push_back(read.getSource());
      operand->set(exprs.build(shape.front()));
    } else {
      operand->set(exprs.buildEmpty(
          shape, cast<RankedTensorType>(operand->get().getType())));
    }
  }
  if (!positions.empty()) {
    op.getInputsMutable().append(holders);
    op.setKernelAttr(kernels.get(op.getKernel(), positions));
  }
  return success();
}

void ReadDeferrer::run(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (!sizes.contains(op))
      continue;
    bool needsRead = llvm::any_of(
        op->getOperands(), [&](Value operand) { return isDeferred(operand); });
    auto dispatch = dyn_cast<DispatchOp>(op);
    if (isa<ReadSizeOp>(op) ||
        (needsRead && !dispatch && !isBarrier(op) && isMemoryEffectFree(op))) {
      deferred.insert(op);
      continue;
    }
    if (isBarrier(op) ||
        (needsRead && (!dispatch || failed(launchWithBounds(dispatch))))) {
      for (Operation *waiting : deferred.takeVector())
        waiting->moveBefore(op);
    }
    if (isBarrier(op))
      for (Region &region : op->getRegions())
        for (Block &nested : region)
          run(nested);
  }
}

struct KeepSizesOnDevicePass
    : impl::KeepSizesOnDevicePassBase<KeepSizesOnDevicePass> {
  void runOnOperation() override {
    LoadingKernels kernels(getOperation());
    for (func::FuncOp function : getHostFunctions(getOperation())) {
      SizeAnalysis sizes(function);
      ReadDeferrer(sizes, kernels).run(function.front());
      eraseDeadOps(function);
    }
  }
};

} // namespace
} // namespace symshape
