//===- Fuse.cpp - Groups tensor ops into kernels --------------------------===//

#include "DeadOps.h"
#include "KernelBoundaries.h"
#include "KernelOutliner.h"

#include "symshape/Analysis/FusionPlan.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/WorstCase.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_FUSEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

LogicalResult verifyHostOp(Operation *op) {
  if (isKernelOp(op))
    return verifyKernelOp(op);
  if (isa<SymSizeOp, tensor::DimOp>(op)) {
    if (isa<tensor::DimOp>(op) && !getConstantIntValue(op->getOperand(1)))
      return op->emitOpError("must name a constant dimension");
    if (!isStoredData(op->getOperand(0)))
      return op->emitOpError("reads the size of an intermediate tensor; run "
                             "symshape-simplify with overflow-refuses first");
    return success();
  }
  if (!isBarrier(op) &&
      !isa<CheckOpInterface, ml_program::GlobalLoadConstOp>(op) &&
      !isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return op->emitOpError("is not supported between kernels");
  return verifyKernelTypes(op);
}

/// Kernels redo size arithmetic without checking it, and compute offsets even
/// into tensors that are never stored.
void guardLimits(const Segment &segment, SizeAnalysis &sizes) {
  OpBuilder builder(segment.barrier);
  Facts facts = sizes.getFacts(segment.barrier);
  // The runtime checks the inputs.
  for (Value input :
       segment.barrier->getParentOfType<func::FuncOp>().getArguments())
    if (SizeAnalysis::isRanked(input))
      facts.assume(lt(sizes.getElementCount(input), kSizeLimit));
  auto isOnDevice = [&](Expr symbol) {
    Value origin = sizes.getOrigin(symbol).value;
    return origin && origin.getDefiningOp<ReadSizeOp>();
  };
  DenseSet<Expr> seen;
  auto require = [&](Operation *op, Expr condition, StringRef reason) {
    if (!seen.insert(condition).second || facts.simplify(condition).isTrue() ||
        facts.proves(condition))
      return;
    Value holds = sizes.getBuilder(builder, op->getLoc(), facts)
                      .build(facts.simplify(condition));
    GuardOp::create(builder, op->getLoc(), holds, reason);
    facts.assume(condition);
  };
  for (Operation *op : segment.ops) {
    if (!isKernelOp(op))
      continue;
    // A check on the true size would make the host wait for it.
    Expr count = sizes.getElementCount(op->getResult(0));
    Expr worst = getWorstCase(count, facts, isOnDevice);
    require(op, lt(worst ? worst : count, kSizeLimit),
            "a tensor must have fewer than 2^48 elements");
  }
  for (Operation *op : segment.ops) {
    auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
    if (!flags || !flags.hasNoSignedWrap() ||
        !op->getResult(0).getType().isIndex())
      continue;
    Expr value = sizes.getExpr(Value(op->getResult(0)));
    require(op, logicalAnd(ge(value, -INT64_MAX), le(value, INT64_MAX)),
            "a size must fit in 64 bits");
  }
}

/// Whether a kernel could get `value` wrong by computing its expression anew.
/// A polynomial wraps to the right value, but `-n // 3` and `n >= m + 1` do
/// not.
bool mayOverflowIfRedone(Value value, SizeAnalysis &sizes, const Facts &facts) {
  if (!value.getType().isIndex() && !value.getType().isInteger(1))
    return false;
  Expr expr = facts.simplify(sizes.getExpr(value));
  auto isHuge = [&](Expr symbol) {
    return !facts.getRange(symbol).isWithin(INT64_MIN / 2, INT64_MAX / 2);
  };
  auto isPlain = [](const Term &term) {
    return llvm::all_of(term.monomial.getFactors(),
                        [](Expr factor) { return factor.isSymbol(); });
  };
  return (expr.isCondition() || !llvm::all_of(expr.getTerms(), isPlain)) &&
         llvm::any_of(expr.getSymbols(), isHuge);
}

/// Hands such values to the body of `op` as data, which the host computes.
void passExtremesAsData(linalg::GenericOp op, SizeAnalysis &sizes,
                        const Facts &facts) {
  OpBuilder outside(op), inside = OpBuilder::atBlockBegin(op.getBody());
  Location loc = op.getLoc();
  auto pass = [&](Value value) {
    Value data = getValueOrCreateCastToIndexLike(outside, loc,
                                                 outside.getI64Type(), value);
    return getValueOrCreateCastToIndexLike(inside, loc, value.getType(), data);
  };
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  for (Value value : captured)
    if (mayOverflowIfRedone(value, sizes, facts))
      replaceAllUsesInRegionWith(value, pass(value), op.getRegion());
  for (OpOperand *input : op.getDpsInputOperands())
    if (mayOverflowIfRedone(input->get(), sizes, facts))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(pass(input->get()));
}

class Fuser {
public:
  explicit Fuser(ModuleOp module) : symbols(module) {}

  LogicalResult run(func::FuncOp function);

private:
  void moveConstantsToGlobals(func::FuncOp function);
  void launchKernels(const Segment &segment, SizeAnalysis &sizes);
  FlatSymbolRefAttr intern(OwningOpRef<func::FuncOp> kernel);

  SymbolTable symbols;
  DenseMap<Type, SmallVector<func::FuncOp>> kernelsByType;
  unsigned numKernels = 0;
  /// Of the function that is being fused.
  llvm::SetVector<Operation *> roots;
  IRMapping launched;
};

void Fuser::moveConstantsToGlobals(func::FuncOp function) {
  function.walk([&](arith::ConstantOp constant) {
    if (!isa<TensorType>(constant.getType()) || !isStoredData(constant))
      return;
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
  });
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

void Fuser::launchKernels(const Segment &segment, SizeAnalysis &sizes) {
  const Facts &facts = sizes.getFacts(segment.barrier);
  for (Operation *op : segment.ops)
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      passExtremesAsData(generic, sizes, facts);
  llvm::SetVector<Operation *> planned =
      planFusion(llvm::filter_to_vector(segment.ops, isKernelOp), sizes, facts);
  roots.insert_range(planned);
  guardLimits(segment, sizes);

  OpBuilder builder(segment.barrier);
  ExprBuilder exprs =
      sizes.getBuilder(builder, segment.barrier->getLoc(), facts);
  for (Operation *root : planned) {
    OutlinedKernel kernel = outlineKernel(root, roots, sizes, facts);
    SmallVector<Value> inputs, outputs;
    for (Expr symbol : kernel.symbols)
      inputs.push_back(exprs.build(symbol));
    llvm::append_range(inputs, kernel.operands);
    if (auto scatter = dyn_cast<ScatterOp>(root))
      outputs.push_back(scatter.getDest());
    else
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
}

LogicalResult Fuser::run(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("must have a body of one block");
  // Report all that is unsupported, not only the first.
  bool isSupported = true;
  for (const Segment &segment : getSegments(function))
    for (Operation *op :
         llvm::concat<Operation *const>(segment.ops, ArrayRef(segment.barrier)))
      isSupported &= succeeded(verifyHostOp(op));
  if (!isSupported || failed(verifyKernelTypes(function)))
    return failure();

  moveConstantsToGlobals(function);
  prepareBoundaries(function);
  SmallVector<Segment> segments = getSegments(function);
  SizeAnalysis sizes(function);
  roots.clear();
  launched.clear();
  for (const Segment &segment : segments)
    launchKernels(segment, sizes);

  for (auto [result, replacement] : launched.getValueMap())
    Value(result).replaceAllUsesWith(replacement);
  for (const Segment &segment : llvm::reverse(segments))
    for (Operation *op : llvm::reverse(segment.ops))
      if (isKernelOp(op))
        op->erase();
  eraseDeadOps(function);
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
