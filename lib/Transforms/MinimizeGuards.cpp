//===- MinimizeGuards.cpp - One short list of entry checks ----------------===//

#include "DeadOps.h"
#include "Guards.h"

#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_MINIMIZEGUARDSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// A check is compared with all earlier ones, and this many later ones.
constexpr size_t kMaxLookahead = 32;

struct Condition {
  CheckOpInterface check;
  Expr expr;
};

bool dividesBySize(Expr expr) {
  if (expr.getKind() == ExprKind::FloorDiv || expr.getKind() == ExprKind::Mod)
    if (!expr.getOperand(1).isConstant())
      return true;
  bool found = false;
  (void)expr.mapChildren([&](Expr child) {
    found |= dividesBySize(child);
    return child;
  });
  return found;
}

/// Of conditions that imply each other, the earliest stays.
SmallVector<Condition> dropImplied(ArrayRef<Condition> conditions) {
  std::vector<Facts> before(1);
  for (const Condition &condition : conditions)
    before.push_back(before.back().with(condition.expr));
  SmallVector<Condition> kept;
  for (size_t number = conditions.size(); number-- > 0;) {
    Facts others = before[number];
    for (const Condition &later : ArrayRef(kept).take_back(kMaxLookahead))
      others.assume(later.expr);
    if (!others.proves(conditions[number].expr))
      kept.push_back(conditions[number]);
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

struct MinimizeGuardsPass : impl::MinimizeGuardsPassBase<MinimizeGuardsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || function->hasAttr(kKernelAttr))
      return;
    SizeAnalysis sizes(function);
    SmallVector<CheckOpInterface> checks = getEntryChecks(function, sizes);
    auto conditions = llvm::map_to_vector(checks, [&](CheckOpInterface check) {
      return Condition{check, sizes.getExpr(Value(check.getCondition()))};
    });
    conditions = dropImplied(conditions);
    std::stable_partition(conditions.begin(), conditions.end(),
                          [](const Condition &condition) {
                            return !dividesBySize(condition.expr);
                          });

    OpBuilder builder(&function.front().front());
    Facts checked;
    for (auto [check, expr] : conditions) {
      Value holds =
          sizes.getBuilder(builder, check.getLoc(), checked).build(expr);
      if (isa<GuardOp>(*check))
        GuardOp::create(builder, check.getLoc(), holds, check.getMessage());
      else
        AssertOp::create(builder, check.getLoc(), holds, check.getMessage());
      checked.assume(expr);
    }
    for (CheckOpInterface check : checks) {
      check->replaceAllUsesWith(check.getProtectedValues());
      check->erase();
    }
    eraseDeadOps(function);
  }
};

} // namespace
} // namespace symshape
