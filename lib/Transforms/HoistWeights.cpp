//===- HoistWeights.cpp - Moves work on weights to load time --------------===//

#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// A buffer that is returned, updated or read by the host must be made anew.
bool onlyReads(OpOperand &use) {
  auto dispatch = dyn_cast<DispatchOp>(use.getOwner());
  return dispatch && !dispatch.isDpsInit(&use);
}

/// The ops of a function whose results are the same in every call.
llvm::SetVector<Operation *> findInvariantOps(func::FuncOp function) {
  llvm::SetVector<Operation *> invariant;
  function.walk([&](Operation *op) {
    auto dispatch = dyn_cast<DispatchOp>(op);
    bool isMovable = dispatch ? !dispatch.getChecks() &&
                                    llvm::all_of(op->getUses(), onlyReads)
                              : isa<ml_program::GlobalLoadConstOp,
                                    tensor::EmptyOp, arith::ConstantOp>(op);
    if (isMovable && llvm::all_of(op->getOperands(), [&](Value operand) {
          return invariant.contains(operand.getDefiningOp());
        }))
      invariant.insert(op);
  });
  return invariant;
}

void cloneWithOperands(OpBuilder &builder, Operation *op, IRMapping &mapping) {
  for (Value operand : op->getOperands())
    if (!mapping.contains(operand))
      cloneWithOperands(builder, operand.getDefiningOp(), mapping);
  builder.clone(*op, mapping);
}

SymbolRefAttr addGlobal(Value value, SymbolTable &symbols) {
  OpBuilder builder(value.getContext());
  auto global = ml_program::GlobalOp::create(
      builder, value.getLoc(), "derived", value.getType(), /*is_mutable=*/false,
      ml_program::ExternAttr::get(value.getContext(), value.getType()),
      builder.getStringAttr("private"));
  return SymbolRefAttr::get(
      symbols.insert(global, symbols.getOp()->getRegion(0).front().begin()));
}

struct HoistWeightsPass : impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    OpBuilder builder(&getContext());
    Location loc = getOperation().getLoc();
    OwningOpRef<func::FuncOp> initializer = func::FuncOp::create(
        loc, "initialize", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(initializer->addEntryBlock());

    SmallVector<Operation *> moved;
    SmallVector<Value> originals, copies;
    for (func::FuncOp function : getHostFunctions(getOperation())) {
      llvm::SetVector<Operation *> invariant = findInvariantOps(function);
      IRMapping mapping;
      for (Operation *op : invariant) {
        moved.push_back(op);
        if (!isa<DispatchOp>(op))
          continue;
        cloneWithOperands(builder, op, mapping);
        for (Value result : op->getResults()) {
          if (llvm::all_of(result.getUsers(), [&](Operation *user) {
                return invariant.contains(user);
              }))
            continue;
          originals.push_back(result);
          copies.push_back(mapping.lookup(result));
        }
      }
    }
    if (copies.empty())
      return;

    // Versions share what they derive alike.
    auto terminator = func::ReturnOp::create(builder, loc, copies);
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, *initializer);
    llvm::MapVector<Value, SymbolRefAttr> globals;
    for (auto [original, copy] :
         llvm::zip_equal(originals, terminator.getOperands())) {
      SymbolRefAttr &name = globals[copy];
      name = name ? name : addGlobal(copy, symbols);
      builder.setInsertionPointAfterValue(original);
      original.replaceAllUsesWith(ml_program::GlobalLoadConstOp::create(
          builder, original.getLoc(), original.getType(), name));
    }
    for (Operation *op : llvm::reverse(moved))
      if (op->use_empty())
        op->erase();

    terminator->setOperands(llvm::to_vector(llvm::make_first_range(globals)));
    updateType(*initializer);
    initializer.get()->setAttr(
        kInitializerAttr, builder.getArrayAttr(llvm::to_vector_of<Attribute>(
                              llvm::make_second_range(globals))));
    symbols.insert(initializer.release());
  }
};

} // namespace
} // namespace symshape
