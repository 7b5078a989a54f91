//===- Fuse.cpp - Groups tensor ops into kernels --------------------------===//

#include "KernelOutliner.h"

#include "symshape/Analysis/FusionPlan.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_FUSEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

bool makesTensor(Operation &op) {
  return llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
}

LogicalResult verifyHostOp(Operation &op) {
  if (makesTensor(op))
    return verifyKernelOp(&op);
  if (isa<SymSizeOp, tensor::DimOp>(op)) {
    if (isa<tensor::DimOp>(op) && !getConstantIntValue(op.getOperand(1)))
      return op.emitOpError("must name a constant dimension");
    if (!isa<BlockArgument>(op.getOperand(0)))
      return op.emitOpError("reads the size of an intermediate tensor; run "
                            "symshape-simplify with overflow-refuses first");
    return success();
  }
  if (isa<tensor::ExtractOp>(op))
    return op.emitOpError("reads tensor data outside a kernel, which is not "
                          "supported");
  if (!isa<CheckOpInterface, func::ReturnOp>(op) &&
      !isa<arith::ArithDialect, math::MathDialect>(op.getDialect()))
    return op.emitOpError("is not supported between kernels");
  return verifyKernelTypes(&op);
}

Value buildCopy(OpBuilder &builder, Location loc, Value source) {
  auto type = dyn_cast<RankedTensorType>(source.getType());
  int64_t rank = type ? type.getRank() : 0;
  Value init = type ? source
                    : tensor::EmptyOp::create(builder, loc, ArrayRef<int64_t>(),
                                              source.getType());
  AffineMap identity = builder.getMultiDimIdentityMap(rank);
  return linalg::GenericOp::create(
             builder, loc, init.getType(), source, init, {identity, identity},
             SmallVector<utils::IteratorType>(rank,
                                              utils::IteratorType::parallel),
             [](OpBuilder &body, Location loc, ValueRange arguments) {
               linalg::YieldOp::create(body, loc, arguments.front());
             })
      .getResult(0);
}

/// Makes each result a tensor that a kernel of its own writes.
void separateResults(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  DenseSet<Value> seen;
  for (OpOperand &result : terminator->getOpOperands()) {
    Value value = result.get();
    if (!isa<TensorType>(value.getType()) || isStoredData(value) ||
        !seen.insert(value).second)
      result.set(buildCopy(builder, terminator->getLoc(), value));
  }
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           terminator->getOperandTypes()));
}

/// Kernels redo size arithmetic without checking it, and compute offsets even
/// into tensors that are never stored.
void guardLimits(Block &block, SizeAnalysis &sizes) {
  OpBuilder builder(block.getTerminator());
  Facts facts = sizes.getFacts(block.getTerminator());
  auto require = [&](Operation *op, Expr condition, StringRef reason) {
    condition = facts.simplify(condition);
    if (condition.isTrue())
      return;
    Value holds =
        sizes.getBuilder(builder, op->getLoc(), facts).build(condition);
    GuardOp::create(builder, op->getLoc(), holds, reason);
    facts.assume(condition);
  };
  SmallVector<Operation *> ops(llvm::make_pointer_range(block));
  for (Operation *op : ops)
    if (makesTensor(*op))
      require(op, lt(sizes.getElementCount(op->getResult(0)), kSizeLimit),
              "a tensor must have fewer than 2^48 elements");
  for (Operation *op : ops) {
    auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
    if (!flags || !flags.hasNoSignedWrap() ||
        !op->getResult(0).getType().isIndex())
      continue;
    Expr value = sizes.getExpr(Value(op->getResult(0)));
    require(op, logicalAnd(ge(value, -INT64_MAX), le(value, INT64_MAX)),
            "a size must fit in 64 bits");
  }
}

class Fuser {
public:
  explicit Fuser(ModuleOp module) : symbols(module) {}

  LogicalResult run(func::FuncOp function);

private:
  void moveConstantsToGlobals(func::FuncOp function);
  void launchKernels(func::FuncOp function);
  FlatSymbolRefAttr intern(OwningOpRef<func::FuncOp> kernel);

  SymbolTable symbols;
  DenseMap<Type, SmallVector<func::FuncOp>> kernelsByType;
  unsigned numKernels = 0;
};

void Fuser::moveConstantsToGlobals(func::FuncOp function) {
  for (auto constant :
       llvm::make_early_inc_range(function.getOps<arith::ConstantOp>())) {
    if (!makesTensor(*constant) || !isStoredData(constant))
      continue;
    OpBuilder builder(function);
    auto global = ml_program::GlobalOp::create(
        builder, constant.getLoc(), "constant", constant.getType(),
        /*is_mutable=*/false, constant.getValue(),
        builder.getStringAttr("private"));
    StringAttr name = symbols.insert(global);
    builder.setInsertionPoint(constant);
    constant.replaceAllUsesWith(
        ml_program::GlobalLoadConstOp::create(builder, constant.getLoc(),
                                              constant.getType(),
                                              SymbolRefAttr::get(name))
            .getResult());
    constant.erase();
  }
}

FlatSymbolRefAttr Fuser::intern(OwningOpRef<func::FuncOp> kernel) {
  SmallVector<func::FuncOp> &candidates =
      kernelsByType[kernel->getFunctionType()];
  for (func::FuncOp other : candidates)
    if (OperationEquivalence::isRegionEquivalentTo(
            &kernel->getBody(), &other.getBody(),
            OperationEquivalence::IgnoreLocations))
      return SymbolRefAttr::get(other);
  kernel->setName((kernel->getName() + "_" + Twine(numKernels++)).str());
  candidates.push_back(kernel.release());
  return SymbolRefAttr::get(symbols.insert(candidates.back()));
}

void Fuser::launchKernels(func::FuncOp function) {
  Block &block = function.front();
  Operation *terminator = block.getTerminator();
  SizeAnalysis sizes(function);
  const Facts &facts = sizes.getFacts(terminator);
  llvm::SetVector<Operation *> roots = planFusion(block, sizes, facts);
  SmallVector<Operation *> fused;
  for (Operation &op : block)
    if (makesTensor(op) && !isStoredData(op.getResult(0)))
      fused.push_back(&op);

  guardLimits(block, sizes);

  OpBuilder builder(terminator);
  ExprBuilder exprs = sizes.getBuilder(builder, function.getLoc(), facts);

  IRMapping launched;
  for (Operation *root : roots) {
    OutlinedKernel kernel = outlineKernel(root, roots, sizes, facts);
    SmallVector<Value> inputs, outputs;
    for (Expr symbol : kernel.symbols)
      inputs.push_back(exprs.build(symbol));
    for (Value operand : kernel.operands)
      inputs.push_back(launched.lookupOrDefault(operand));
    for (Value result : root->getResults())
      outputs.push_back(exprs.buildEmpty(
          sizes.getShape(result), cast<RankedTensorType>(result.getType())));
    auto dispatch = DispatchOp::create(
        builder, root->getLoc(), root->getResultTypes(),
        intern(std::move(kernel.function)), inputs, outputs, Value(), Value(),
        kernel.checks.empty() ? ArrayAttr()
                              : builder.getArrayAttr(kernel.checks));
    launched.map(root->getResults(), dispatch.getResults());
  }
  for (OpOperand &result : terminator->getOpOperands())
    result.set(launched.lookup(result.get()));
  for (Operation *op : llvm::reverse(fused))
    op->erase();
}

LogicalResult Fuser::run(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("must have a body of one block");
  // Report all that is unsupported, not only the first.
  if (llvm::count_if(function.front(),
                     [](Operation &op) { return failed(verifyHostOp(op)); }))
    return failure();
  moveConstantsToGlobals(function);
  separateResults(function);
  launchKernels(function);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  return success();
}

struct FusePass : impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    Fuser fuser(getOperation());
    for (func::FuncOp function : getHostFunctions(getOperation()))
      if (failed(fuser.run(function)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace symshape
