//===- Simplify.cpp - Removes what proofs make redundant ------------------===//

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// Collects its changes, so that the analysis never sees IR that has changed.
class Simplifier {
public:
  explicit Simplifier(FunctionOpInterface function) : sizes(function) {}

  void visit(Region &region);

  SmallVector<std::pair<Value, Value>> replacements;
  SmallVector<Operation *> provedChecks;

private:
  void visitCheck(Operation *op, Value condition);
  void visitValue(OpResult result);
  bool needsRebuilding(OpResult result, Expr expr);

  SizeAnalysis sizes;
  llvm::ScopedHashTable<Expr, Value> available;
  /// Values that depend on a check's result. An equal value would not.
  DenseSet<Value> protectedValues;
};

void Simplifier::visitCheck(Operation *op, Value condition) {
  if (sizes.getFacts(op).proves(sizes.getExpr(condition)))
    provedChecks.push_back(op);
  else
    protectedValues.insert_range(op->getResults());
}

/// Whether the value keeps a tensor alive, or hides arithmetic in a map.
bool Simplifier::needsRebuilding(OpResult result, Expr expr) {
  Operation *op = result.getOwner();
  if (isa<SymSizeOp, ShapedDimOpInterface>(op))
    return !expr.isSymbol() ||
           !llvm::is_contained({op->getOperand(0), Value(result)},
                               sizes.getOrigin(expr).value);
  return isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
             op) &&
         sizes.getOrigin(expr).value != result;
}

void Simplifier::visitValue(OpResult result) {
  Operation *op = result.getOwner();
  Expr expr = sizes.getExpr(result);
  bool isProtected = llvm::any_of(op->getOperands(), [&](Value operand) {
    return protectedValues.contains(operand);
  });
  if (isProtected && !expr.getSymbols().empty()) {
    protectedValues.insert(result);
    return;
  }

  Value replacement = available.lookup(expr);
  if (!replacement) {
    replacement = result;
    if (!op->hasTrait<OpTrait::ConstantLike>() &&
        (expr.getSymbols().empty() || needsRebuilding(result, expr))) {
      OpBuilder builder(op);
      replacement = sizes.getBuilder(builder, op->getLoc(), sizes.getFacts(op))
                        .build(expr);
    }
    available.insert(expr, replacement);
  }
  if (replacement != result)
    replacements.emplace_back(result, replacement);
}

void Simplifier::visit(Region &region) {
  for (Block &block : region) {
    llvm::ScopedHashTableScope<Expr, Value> scope(available);
    for (BlockArgument argument : block.getArguments())
      if (SizeAnalysis::hasExpr(argument))
        available.insert(sizes.getExpr(argument), argument);
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (!sizes.contains(op))
        continue;
      if (auto check = dyn_cast<CheckOpInterface>(op)) {
        visitCheck(op, check.getCondition());
        continue;
      }
      if (Value condition = getEstablishedCondition(op))
        visitCheck(op, condition);
      if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
        for (Region &nested : op->getRegions())
          visit(nested);
      for (OpResult result : op->getResults())
        if (SizeAnalysis::hasExpr(result))
          visitValue(result);
    }
  }
}

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    getOperation()->walk(
        [&](FunctionOpInterface function) { runOn(function); });
  }

  void runOn(FunctionOpInterface function) {
    Simplifier simplifier(function);
    simplifier.visit(function.getFunctionBody());

    // Latest first, since a replacement may itself be replaced.
    for (auto [value, replacement] : llvm::reverse(simplifier.replacements))
      value.replaceAllUsesWith(replacement);
    for (Operation *op : simplifier.provedChecks) {
      if (auto check = dyn_cast<CheckOpInterface>(op))
        op->replaceAllUsesWith(check.getProtectedValues());
      op->erase();
    }
    numValuesReplaced += simplifier.replacements.size();
    numChecksRemoved += simplifier.provedChecks.size();

    function.getFunctionBody().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isOpTriviallyDead(op))
            op->erase();
        });
  }
};

} // namespace
} // namespace symshape
