//===- ControlFlowRules.cpp - Branches, loops and calls -------------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace symshape {

/// Callees are visited on demand, by recursion.
static constexpr unsigned kMaxCallDepth = 64;

bool SizeAnalysis::isDefinedOutside(Expr expr, Operation *op) const {
  return allOrigins(expr, [&](Value origin) {
    return !op->isAncestor(origin.getParentRegion()->getParentOp());
  });
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

/// The first region runs if the condition holds, and the second, if there is
/// one, if it does not.
void SizeAnalysis::visitBranch(Operation *op, Expr condition) {
  for (Region &region : op->getRegions())
    visit(region,
          region.getRegionNumber() == 0 ? condition : logicalNot(condition));
  for (OpResult result : op->getResults()) {
    auto getYielded = [&](Region &region) {
      return getParts(
          region.front().getTerminator()->getOperand(result.getResultNumber()));
    };
    Shape parts = getYielded(op->getRegions().front());
    for (auto [part, other] :
         llvm::zip_equal(parts, getYielded(op->getRegions().back())))
      part = isDefinedOutside(part, op) && isDefinedOutside(other, op)
                 ? select(condition, part, other)
                 : Expr();
    setParts(result, parts);
  }
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// Returns what holds of the variables beyond their symbols' bounds.
Expr SizeAnalysis::bindInductionVariables(LoopLikeOpInterface loop) {
  Expr known = context.getBool(true);
  using Combine = Expr (*)(Expr, Expr);
  auto bind = [&](Value variable, ArrayRef<Expr> lower, ArrayRef<Expr> upper,
                  Expr step) {
    Expr first = llvm::accumulate(lower, lower.front(), Combine(max));
    Expr end = llvm::accumulate(upper, upper.front(), Combine(min));
    Expr symbol = exprs[variable] =
        createSymbol({variable, std::nullopt}, first, end - 1);
    known = logicalAnd(known, eq(mod(symbol - first, step), 0));
  };
  if (auto affine = dyn_cast<affine::AffineForOp>(*loop)) {
    bind(affine.getInductionVar(),
         evaluate(affine.getLowerBoundMap(), affine.getLowerBoundOperands()),
         evaluate(affine.getUpperBoundMap(), affine.getUpperBoundOperands()),
         context.getConstant(affine.getStepAsInt()));
    return known;
  }
  auto plain = dyn_cast<scf::ForOp>(*loop);
  if (plain && (plain.getUnsignedCmp() || !hasExpr(plain.getInductionVar()) ||
                plain.getInductionVar().getType().isInteger(1)))
    return known;
  for (auto [variable, lower, upper, step] :
       llvm::zip_equal(*loop.getLoopInductionVars(), *loop.getLoopLowerBounds(),
                       *loop.getLoopUpperBounds(), *loop.getLoopSteps()))
    bind(variable, getExpr(lower), getExpr(upper), getExpr(step));
  return known;
}

/// Supposes that what the loop carries keeps its first value, and visits the
/// body again for as long as that turns out wrong of anything.
void SizeAnalysis::visitLoop(LoopLikeOpInterface loop) {
  Expr known = bindInductionVariables(loop);
  Region &body = loop->getRegion(0);
  // The threads of a parallel loop update their results in place.
  bool yields = isa<scf::ForOp, affine::AffineForOp>(*loop);
  auto getInvariantParts = [&](Value carried, Value init) {
    Shape parts = getParts(init);
    for (auto [number, part] : llvm::enumerate(parts))
      part = varying.contains({carried, number}) ? Expr() : part;
    return parts;
  };

  for (size_t numVarying = ~size_t{0};
       std::exchange(numVarying, varying.size()) != varying.size();) {
    for (auto [carried, init] :
         llvm::zip(loop.getRegionIterArgs(), loop.getInits()))
      setParts(carried, getInvariantParts(carried, init));
    visit(body, known);
    if (!yields)
      return;
    const Facts &atEnd = getFacts(body.front().getTerminator());
    for (auto [carried, next] :
         llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues())) {
      for (auto [number, before, after] :
           llvm::enumerate(getParts(carried), getParts(next))) {
        Expr isSame = before.isCondition()
                          ? select(before, after, logicalNot(after))
                          : eq(before, after);
        if (!atEnd.proves(isSame))
          varying.insert({carried, number});
      }
    }
  }
  for (auto [result, carried, init] : llvm::zip_equal(
           loop->getResults(), loop.getRegionIterArgs(), loop.getInits()))
    setParts(result, getInvariantParts(carried, init));
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

void SizeAnalysis::visitFunction(Operation *function) {
  if (!functions.try_emplace(function, false).second)
    return;
  llvm::SaveAndRestore deeper(callDepth, callDepth + 1);
  llvm::SaveAndRestore isolated(facts, &std::as_const(scopes).front());
  for (Region &region : function->getRegions())
    visit(region);
  functions[function] = true;
}

/// A result that the callee computes from its arguments' sizes alone is that
/// expression of the operands' sizes.
void SizeAnalysis::visitCall(CallOpInterface call) {
  // Another thread may be changing what lies outside the root.
  Operation *table = SymbolTable::getNearestSymbolTable(call);
  if (!table || !root->isAncestor(table) || callDepth == kMaxCallDepth)
    return;
  auto callee = dyn_cast_or_null<FunctionOpInterface>(
      call.resolveCallableInTable(&symbolTables));
  if (!callee || !callee.getFunctionBody().hasOneBlock())
    return;
  visitFunction(callee);
  Operation *exit = callee.front().getTerminator();
  if (!functions.at(callee) || !exit->hasTrait<OpTrait::ReturnLike>() ||
      !llvm::equal(exit->getOperandTypes(), call->getResultTypes()) ||
      !llvm::equal(callee.getArgumentTypes(), call.getArgOperands().getTypes()))
    return;

  DenseMap<Expr, Expr> actual;
  for (auto [argument, operand] :
       llvm::zip_equal(callee.getArguments(), call.getArgOperands())) {
    for (auto [formal, given] :
         llvm::zip_equal(getParts(argument), getParts(operand))) {
      if (formal.isCondition())
        actual[formal.getSymbols().front()] =
            select(given, context.getOne(), context.getConstant(0));
      else if (formal.isSymbol())
        actual[formal] = given;
    }
  }
  for (auto [result, returned] :
       llvm::zip_equal(call->getResults(), exit->getOperands())) {
    Shape parts = getParts(returned);
    for (Expr &part : parts)
      part = llvm::all_of(part.getSymbols(),
                          [&](Expr symbol) { return actual.contains(symbol); })
                 ? part.substitute(actual)
                 : Expr();
    setParts(result, parts);
  }
}

void SizeAnalysis::visitRegions(Operation *op) {
  if (op->getNumRegions() == 0)
    return;
  if (op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    return visitFunction(op);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return visitBranch(op, getExpr(Value(branch.getCondition())));
  if (auto assuming = dyn_cast<shape::AssumingOp>(op))
    return visitBranch(
        op, exprs.lookup_or(assuming.getWitness(), context.getBool(true)));
  if (auto branch = dyn_cast<affine::AffineIfOp>(op)) {
    IntegerSet set = branch.getIntegerSet();
    Shape operands = getExprs(getAsOpFoldResult(op->getOperands()));
    Expr condition = context.getBool(true);
    for (auto [constraint, isEquality] :
         llvm::zip_equal(set.getConstraints(), set.getEqFlags())) {
      Expr value = evaluate(constraint, operands, set.getNumDims());
      condition =
          logicalAnd(condition, isEquality ? eq(value, 0) : ge(value, 0));
    }
    return visitBranch(op, condition);
  }
  if (isa<scf::ForOp, scf::ForallOp, scf::ParallelOp, affine::AffineForOp>(op))
    return visitLoop(cast<LoopLikeOpInterface>(op));
  for (Region &region : op->getRegions())
    visit(region);
}

} // namespace symshape
