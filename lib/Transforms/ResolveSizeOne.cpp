//===- ResolveSizeOne.cpp - The policies for sizes 0 and 1 ----------------===//

#include "Guards.h"

#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_RESOLVESIZEONEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// Each open squeeze doubles the number of versions.
constexpr size_t kMaxVersions = 64;

constexpr StringLiteral kObliviousReason =
    "the size-oblivious policy takes the path for sizes above 1";

/// The answers that a policy gives about the sizes of one op.
class Decider {
public:
  Decider(Operation *op, SizeAnalysis &sizes, SizeOnePolicy policy)
      : op(op), sizes(sizes), policy(policy), facts(sizes.getFacts(op)) {}

  void guard(Expr condition, const Twine &reason) {
    OpBuilder builder(op);
    if (!proves(condition))
      buildGuard(builder, op->getLoc(), sizes, condition, reason);
    facts.assume(condition);
  }
  bool proves(Expr condition) const { return facts.proves(condition); }

  /// Whether the size is taken to be `small`, which is 0 or 1.
  bool takesAs(Expr size, int64_t small) {
    if (proves(eq(size, small)) || proves(ne(size, small)))
      return proves(eq(size, small));
    Expr hint =
        policy == SizeOnePolicy::Specialize ? sizes.getHint(size) : Expr();
    if (hint)
      guard(lt(hint, 2).isTrue() ? eq(size, hint) : ge(size, 2),
            "sizes 0 and 1 are specialized on the example");
    return hint && hint.is(small);
  }

private:
  Operation *op;
  SizeAnalysis &sizes;
  SizeOnePolicy policy;
  Facts facts;
};

void resolve(BroadcastOp op, SizeAnalysis &sizes, Decider decider) {
  for (auto [from, to] :
       llvm::zip_equal(sizes.getShape(op.getSource()), sizes.getShape(op)))
    if (!decider.proves(eq(from, to)) && !decider.takesAs(from, 1))
      decider.guard(eq(from, to), kObliviousReason);
}

void resolve(IsContiguousOp op, SizeAnalysis &sizes, Decider decider) {
  bool hasSmallSize = false;
  for (Value size : op.getSizes())
    hasSmallSize |= decider.takesAs(sizes.getExpr(size), 0) ||
                    (!sizes.getExpr(size).isConstant() &&
                     decider.takesAs(sizes.getExpr(size), 1));
  // Under those guards the exact answer is as simple.
  if (hasSmallSize)
    return;
  Expr general = op.hasDenseStrides(sizes);
  decider.guard(logicalOr(general, logicalNot(sizes.getExpr(Value(op)))),
                kObliviousReason);
  OpBuilder builder(op);
  op.replaceAllUsesWith(
      sizes.getBuilder(builder, op.getLoc(), sizes.getFacts(op))
          .build(general));
}

/// Passes a rank that has become known on to the ops that use the tensor.
void propagateRank(Value ranked) {
  auto type = cast<RankedTensorType>(ranked.getType());
  for (Operation *user :
       llvm::SetVector<Operation *>(llvm::from_range, ranked.getUsers())) {
    OpBuilder builder(user);
    if (isa<tensor::RankOp>(user))
      user->replaceAllUsesWith(arith::ConstantIndexOp::create(
          builder, user->getLoc(), type.getRank()));
    if (!user->hasTrait<OpTrait::Elementwise>() ||
        llvm::any_of(user->getOperandTypes(),
                     llvm::IsaPred<UnrankedTensorType>))
      continue;
    for (Value result : user->getResults()) {
      if (!isa<UnrankedTensorType>(result.getType()))
        continue;
      result.setType(type.clone(getElementTypeOrSelf(result)));
      propagateRank(result);
    }
  }
}

void replaceSqueeze(SqueezeOp op, bool drops) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value result = op.getSource();
  Value size = SymSizeOp::create(builder, result, op.getDim());
  Value one = arith::ConstantIndexOp::create(builder, 1);
  GuardOp::create(
      builder,
      arith::CmpIOp::create(
          builder, drops ? arith::CmpIPredicate::eq : arith::CmpIPredicate::ne,
          size, one),
      drops ? "squeeze drops this dimension" : "squeeze keeps this dimension");
  if (drops) {
    SmallVector<OpFoldResult> shape;
    for (int64_t dim : llvm::seq(op.getSource().getType().getRank()))
      if (dim != op.getDimAttr().getInt())
        shape.push_back(builder.createOrFold<SymSizeOp>(result, dim));
    (void)foldDynamicIndexList(shape);
    result = ViewOp::create(builder, result, shape);
  }
  if (op.getType().hasRank())
    result = builder.createOrFold<tensor::CastOp>(op.getType(), result);
  op.replaceAllUsesWith(result);
  op.erase();
  propagateRank(result);
}

/// Null if there is none.
SqueezeOp findSqueeze(func::FuncOp function) {
  SqueezeOp first;
  function.walk([&](SqueezeOp op) { first = first ? first : op; });
  return first;
}

struct ResolveSizeOnePass : impl::ResolveSizeOnePassBase<ResolveSizeOnePass> {
  using Base::Base;

  /// May add a version, which has further squeezes of its own.
  LogicalResult resolveSqueeze(SqueezeOp op,
                               SmallVectorImpl<func::FuncOp> &functions) {
    if (op.getType().hasRank()) {
      replaceSqueeze(op, op.getType().getRank() <
                             op.getSource().getType().getRank());
      return success();
    }
    auto function = op->getParentOfType<func::FuncOp>();
    SizeAnalysis sizes(function);
    Expr size = sizes.getShape(op.getSource())[op.getDim()];
    if (policy != SizeOnePolicy::Exact ||
        sizes.getFacts(op).decide(eq(size, 1)) != Truth::Unknown) {
      replaceSqueeze(op, Decider(op, sizes, policy).takesAs(size, 1));
      return success();
    }
    if (!sizes.isBacked(size) || op->getParentOp() != function ||
        !function.isPublic())
      return op.emitOpError("has a rank that the inputs' sizes do not decide; "
                            "give it a ranked result");
    if (functions.size() >= kMaxVersions)
      return op.emitOpError("needs more than ")
             << kMaxVersions << " versions; give it a ranked result";
    functions.push_back(addVersion(function, eq(size, 1).str()));
    replaceSqueeze(findSqueeze(functions.back()), /*drops=*/true);
    replaceSqueeze(op, /*drops=*/false);
    return success();
  }

  void resolveOthers(func::FuncOp function) {
    SizeAnalysis sizes(function);
    function.walk([&](Operation *op) {
      if (auto broadcast = dyn_cast<BroadcastOp>(op))
        resolve(broadcast, sizes, {op, sizes, policy});
      else if (auto test = dyn_cast<IsContiguousOp>(op))
        resolve(test, sizes, {op, sizes, policy});
    });
  }

  void runOnOperation() override {
    SmallVector<func::FuncOp> functions = getHostFunctions(getOperation());
    for (size_t number = 0; number < functions.size(); ++number) {
      func::FuncOp function = functions[number];
      while (SqueezeOp op = findSqueeze(function))
        if (failed(resolveSqueeze(op, functions)))
          return signalPassFailure();
      if (function.isPublic() && function.getBody().hasOneBlock())
        updateType(function);
      if (policy != SizeOnePolicy::Exact)
        resolveOthers(function);
    }
  }
};

} // namespace
} // namespace symshape
