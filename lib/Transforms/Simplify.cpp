//===- Simplify.cpp - Removes what proofs make redundant ------------------===//

#include "DeadOps.h"
#include "Guards.h"
#include "SimplifyTensors.h"

#include "symshape/Analysis/Preconditions.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/ScopedHashTable.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

constexpr unsigned kDivisionCost = 4;

/// The cost of the ops that `ExprBuilder` makes, not counting constants.
unsigned getCost(Expr expr) {
  if (expr.getAbbreviated())
    return getCost(expr.getAbbreviated());
  if (expr.getKind() == ExprKind::Sum) {
    unsigned cost = expr.getTerms().size() - 1;
    for (const Term &term : expr.getTerms())
      cost += getCost(term.monomial) +
              (!term.monomial.isConstant() && abs(term.coefficient) != 1);
    return std::max(cost, 1U);
  }
  unsigned cost = 0;
  for (Expr operand : expr.getOperands())
    cost += getCost(operand) + 1;
  if (expr.getKind() == ExprKind::FloorDiv || expr.getKind() == ExprKind::Mod)
    return cost + kDivisionCost * (expr.getOperand(1).isConstant() ? 1 : 2) - 2;
  return cost > 1 ? cost - 1 : cost;
}

/// Whether no step of computing the expression can overflow.
bool isSafeToBuild(Expr expr, const Facts &facts) {
  if (expr.getAbbreviated() && !isSafeToBuild(expr.getAbbreviated(), facts))
    return false;
  BigInt total(0);
  for (const Term &term : expr.getTerms()) {
    BigInt magnitude = abs(term.coefficient);
    for (Expr atom : term.monomial.getFactors()) {
      Interval range = facts.getRange(atom);
      if (!range.lower || !range.upper)
        return false;
      magnitude *= std::max({abs(*range.lower), abs(*range.upper), BigInt(1)});
      if (!llvm::all_of(atom.getOperands(), [&](Expr operand) {
            return isSafeToBuild(operand, facts);
          }))
        return false;
    }
    total += magnitude;
  }
  if (expr.isCondition())
    return llvm::all_of(expr.getOperands(), [&](Expr operand) {
      return isSafeToBuild(operand, facts);
    });
  return expr.isSymbol() || total <= INT64_MAX;
}

/// Collects its changes, so that the analysis never sees IR that has changed.
class Simplifier {
public:
  Simplifier(SizeAnalysis &sizes, bool overflowRefuses)
      : sizes(sizes), overflowRefuses(overflowRefuses) {}

  void visit(Region &region);

  SmallVector<std::pair<Value, Value>> replacements;
  SmallVector<Operation *> provedChecks;
  /// Linalg ops whose operands are proved to agree in size.
  SmallVector<linalg::LinalgOp> validLinalgOps;
  /// Casts that only lead back to the type that a replaced value had.
  DenseSet<Operation *> casts;
  unsigned numValuesReplaced = 0, numNoOpsRemoved = 0, numReshapesRegrouped = 0,
           numShapesMadeStatic = 0;

private:
  using Key = std::pair<Expr, Type>;

  void visit(Operation *op);
  void visitCheck(Operation *op, Value condition);
  void visitInteger(OpResult result);
  void visitTensorOp(Operation *op);
  bool isOpaque(Value value);
  unsigned getReplacedCost(OpResult result);
  bool shouldRebuild(OpResult result, Expr expr);
  Value rebuild(OpResult result, Expr expr);

  SizeAnalysis &sizes;
  bool overflowRefuses;
  llvm::ScopedHashTable<Key, Value> available;
  /// What computing a value costs that nothing else needs.
  DenseMap<Value, unsigned> costs;
  /// Values that depend on a check's result. An equal value would not.
  DenseSet<Value> protectedValues;
};

void Simplifier::visitCheck(Operation *op, Value condition) {
  Truth truth = sizes.getFacts(op).decide(sizes.getExpr(condition));
  if (truth == Truth::True)
    return provedChecks.push_back(op);
  protectedValues.insert_range(op->getResults());
  if (truth == Truth::False && isSureToRun(op))
    emitWarning(op->getLoc(),
                "this check fails on every input that reaches it");
}

/// Whether the value is the origin of its own expression.
bool Simplifier::isOpaque(Value value) {
  ArrayRef<Expr> symbols = sizes.getExpr(value).getSymbols();
  return symbols.size() == 1 && sizes.getOrigin(symbols.front()).value == value;
}

/// The cost of the op, and of those that only it keeps alive.
unsigned Simplifier::getReplacedCost(OpResult result) {
  Operation *op = result.getOwner();
  if (op->hasTrait<OpTrait::ConstantLike>() || isOpaque(result))
    return 0;
  StringRef name = op->getName().stripDialect();
  unsigned cost =
      name.contains("div") || name.starts_with("rem") ? kDivisionCost : 1;
  for (Value operand : op->getOperands())
    cost += operand.hasOneUse() ? costs.lookup(operand) : 0;
  return cost;
}

/// Whether computing `expr` anew is better than keeping the op.
bool Simplifier::shouldRebuild(OpResult result, Expr expr) {
  Operation *op = result.getOwner();
  if (expr.getSymbols().empty())
    return !op->hasTrait<OpTrait::ConstantLike>();
  if (isOpaque(result))
    return false;
  auto isSafe = [&] { return isSafeToBuild(expr, sizes.getFacts(op)); };
  // The size of an intermediate tensor would keep that tensor alive.
  if (isa<SymNumelOp, SymStrideOp, SymBaseSizeOp, IsContiguousOp>(op))
    return overflowRefuses || isSafe();
  if (isa<SymSizeOp, ShapedDimOpInterface>(op))
    return sizes.getOrigin(expr).value != op->getOperand(0) &&
           (overflowRefuses || isSafe());
  // Inside loops, upstream's analyses of tiles want to see affine ops.
  if (isa_and_present<affine::AffineDialect>(op->getDialect()))
    return expr.isSymbol() || overflowRefuses ||
           (isa<FunctionOpInterface>(op->getParentOp()) && isSafe());
  unsigned conversion = !result.getType().isIndex() && !expr.isCondition();
  return getCost(expr) + conversion < costs.lookup(result) && isSafe();
}

Value Simplifier::rebuild(OpResult result, Expr expr) {
  Operation *op = result.getOwner();
  OpBuilder builder(op);
  if (std::optional<int64_t> value = expr.asInt64())
    return arith::ConstantOp::create(
        builder, op->getLoc(),
        builder.getIntegerAttr(result.getType(), *value));
  Value value =
      sizes.getBuilder(builder, op->getLoc(), sizes.getFacts(op)).build(expr);
  return getValueOrCreateCastToIndexLike(builder, op->getLoc(),
                                         result.getType(), value);
}

void Simplifier::visitInteger(OpResult result) {
  Operation *op = result.getOwner();
  Expr expr = sizes.getExpr(result);
  Truth truth =
      expr.isCondition() ? sizes.getFacts(op).decide(expr) : Truth::Unknown;
  if (truth != Truth::Unknown)
    expr = sizes.getContext().getBool(truth == Truth::True);
  if (!expr.getSymbols().empty() &&
      llvm::any_of(op->getOperands(), [&](Value operand) {
        return protectedValues.contains(operand);
      })) {
    protectedValues.insert(result);
    return;
  }

  costs[result] = getReplacedCost(result);
  // Within a loop, affine ops restrict where their operands may come from.
  if (!overflowRefuses && !expr.getSymbols().empty() &&
      !isa<FunctionOpInterface>(op->getParentOp()) &&
      llvm::any_of(result.getUsers(), [](Operation *user) {
        return isa_and_present<affine::AffineDialect>(user->getDialect()) &&
               !isa<affine::AffineMinOp, affine::AffineMaxOp>(user);
      }))
    return;
  Value replacement = available.lookup({expr, result.getType()});
  if (!replacement) {
    replacement = shouldRebuild(result, expr) ? rebuild(result, expr) : result;
    available.insert({expr, result.getType()}, replacement);
  }
  if (replacement == result)
    return;
  costs[result] = std::min(costs[result], getCost(expr));
  replacements.emplace_back(result, replacement);
  ++numValuesReplaced;
}

void Simplifier::visitTensorOp(Operation *op) {
  for (auto [rewrite, count] :
       {std::pair(&removeNoOp, &numNoOpsRemoved),
        std::pair(&regroupReshape, &numReshapesRegrouped),
        std::pair(&makeStatic, &numShapesMadeStatic)}) {
    if (Value replacement = rewrite(op, sizes)) {
      if (auto cast = replacement.getDefiningOp<tensor::CastOp>();
          cast && !sizes.contains(cast))
        casts.insert(cast);
      replacements.emplace_back(op->getResult(0), replacement);
      ++*count;
      return;
    }
  }
}

void Simplifier::visit(Operation *op) {
  if (auto check = dyn_cast<CheckOpInterface>(op))
    return visitCheck(op, check.getCondition());
  if (Value condition = getEstablishedCondition(op))
    return visitCheck(op, condition);
  if (isa<shape::CstrBroadcastableOp, shape::CstrEqOp, shape::CstrRequireOp>(
          op)) {
    if (Expr condition = sizes.getWitnessed(op->getResult(0));
        condition && sizes.getFacts(op).proves(condition)) {
      OpBuilder builder(op);
      replacements.emplace_back(
          op->getResult(0),
          shape::ConstWitnessOp::create(builder, op->getLoc(), true));
      provedChecks.push_back(op);
    }
    return;
  }

  if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    for (Region &nested : op->getRegions())
      visit(nested);
  for (OpResult result : op->getResults())
    if (SizeAnalysis::hasExpr(result))
      visitInteger(result);
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      linalgOp && isProvedValid(op, sizes))
    validLinalgOps.push_back(linalgOp);
  auto type = op->getNumResults() == 1
                  ? dyn_cast<RankedTensorType>(op->getResultTypes()[0])
                  : nullptr;
  if (type && !type.getEncoding())
    visitTensorOp(op);
}

void Simplifier::visit(Region &region) {
  DominanceInfo dominance;
  for (Block &block : region) {
    // In a block that never runs, an op may use its own result.
    if (!dominance.isReachableFromEntry(&block))
      continue;
    llvm::ScopedHashTableScope<Key, Value> scope(available);
    for (BlockArgument argument : block.getArguments()) {
      if (!SizeAnalysis::hasExpr(argument))
        continue;
      Key key(sizes.getExpr(argument), argument.getType());
      if (!available.count(key))
        available.insert(key, argument);
    }
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
      if (sizes.contains(op))
        visit(op);
  }
}

void reportSizes(Operation *root, SizeAnalysis &sizes) {
  root->walk([&](Operation *op) {
    if (op->hasTrait<OpTrait::ConstantLike>())
      return;
    for (Value result : op->getResults()) {
      if (SizeAnalysis::hasExpr(result))
        emitRemark(op->getLoc(), sizes.getExpr(result).str());
      else if (SizeAnalysis::isRanked(result) &&
               !cast<ShapedType>(result.getType()).hasStaticShape())
        emitRemark(op->getLoc(),
                   llvm::interleaved_array(sizes.getShape(result)).str());
    }
  });
}

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  using Base::Base;

  void runOnOperation() override {
    SizeAnalysis sizes(getOperation());
    if (printSizes)
      reportSizes(getOperation(), sizes);
    Simplifier simplifier(sizes, overflowRefuses);
    // No value is available across the boundary of an isolated op.
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op->hasTrait<OpTrait::IsIsolatedFromAbove>())
        for (Region &region : op->getRegions())
          simplifier.visit(region);
    });

    // Latest first, since a replacement may itself be replaced.
    for (auto [value, replacement] : llvm::reverse(simplifier.replacements))
      value.replaceAllUsesWith(replacement);
    for (Operation *op : simplifier.provedChecks) {
      if (auto check = dyn_cast<CheckOpInterface>(op))
        op->replaceAllUsesWith(check.getProtectedValues());
      op->erase();
    }
    for (linalg::LinalgOp op : simplifier.validLinalgOps)
      absorbCasts(op, simplifier.casts);
    numChecksRemoved += simplifier.provedChecks.size();
    numValuesReplaced += simplifier.numValuesReplaced;
    numNoOpsRemoved += simplifier.numNoOpsRemoved;
    numReshapesRegrouped += simplifier.numReshapesRegrouped;
    numShapesMadeStatic += simplifier.numShapesMadeStatic;
    if (printStatistics)
      emitRemark(getOperation()->getLoc())
          << "checks removed: " << simplifier.provedChecks.size()
          << ", values replaced: " << simplifier.numValuesReplaced
          << ", no-ops removed: " << simplifier.numNoOpsRemoved
          << ", reshapes regrouped: " << simplifier.numReshapesRegrouped
          << ", shapes made static: " << simplifier.numShapesMadeStatic;

    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace symshape
