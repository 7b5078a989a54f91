//===- HoistWeights.cpp - Moves work on weights to load time --------------===//

#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// The ops of a function whose results are the same in every call.
llvm::SetVector<Operation *> findInvariantOps(func::FuncOp function) {
  llvm::SetVector<Operation *> invariant;
  for (Operation &op : function.getOps()) {
    auto dispatch = dyn_cast<DispatchOp>(op);
    // The caller owns each result, so it must be written anew.
    bool isMovable = dispatch ? !dispatch.getChecks() &&
                                    llvm::none_of(op.getUsers(),
                                                  llvm::IsaPred<func::ReturnOp>)
                              : isa<ml_program::GlobalLoadConstOp,
                                    tensor::EmptyOp, arith::ConstantOp>(op);
    if (isMovable && llvm::all_of(op.getOperands(), [&](Value operand) {
          return invariant.contains(operand.getDefiningOp());
        }))
      invariant.insert(&op);
  }
  return invariant;
}

void cloneWithOperands(OpBuilder &builder, Operation *op, IRMapping &mapping) {
  for (Value operand : op->getOperands())
    if (!mapping.contains(operand))
      cloneWithOperands(builder, operand.getDefiningOp(), mapping);
  builder.clone(*op, mapping);
}

SymbolRefAttr replaceByGlobal(Value value, SymbolTable &symbols) {
  Operation *op = value.getDefiningOp();
  OpBuilder builder(op->getParentOp());
  auto global = ml_program::GlobalOp::create(
      builder, op->getLoc(), "derived", value.getType(), /*is_mutable=*/false,
      ml_program::ExternAttr::get(op->getContext(), value.getType()),
      builder.getStringAttr("private"));
  auto name = SymbolRefAttr::get(symbols.insert(global));
  builder.setInsertionPoint(op);
  value.replaceAllUsesWith(ml_program::GlobalLoadConstOp::create(
      builder, op->getLoc(), value.getType(), name));
  return name;
}

struct HoistWeightsPass : impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    OpBuilder builder(&getContext());
    Location loc = getOperation().getLoc();
    OwningOpRef<func::FuncOp> initializer = func::FuncOp::create(
        loc, "initialize", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(initializer->addEntryBlock());

    SmallVector<Value> results;
    SmallVector<Attribute> globals;
    for (func::FuncOp function : getHostFunctions(getOperation())) {
      llvm::SetVector<Operation *> invariant = findInvariantOps(function);
      IRMapping mapping;
      for (Operation *op : invariant)
        if (isa<DispatchOp>(op))
          cloneWithOperands(builder, op, mapping);
      for (Operation *op : llvm::reverse(invariant)) {
        if (isa<DispatchOp>(op)) {
          for (Value result : op->getResults()) {
            if (result.use_empty())
              continue;
            results.push_back(mapping.lookup(result));
            globals.push_back(replaceByGlobal(result, symbols));
          }
        }
        if (op->use_empty())
          op->erase();
      }
    }
    if (results.empty())
      return;
    func::ReturnOp::create(builder, loc, results);
    initializer->setType(builder.getFunctionType({}, ValueRange(results)));
    initializer.get()->setAttr(kInitializerAttr, builder.getArrayAttr(globals));
    symbols.insert(initializer.release());
  }
};

} // namespace
} // namespace symshape
