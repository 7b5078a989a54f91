//===- LoopEmitter.cpp - Loops, branches and memory accesses --------------===//

#include "LoopEmitter.h"

#include "Numerics.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace symshape {

LoopEmitter::LoopEmitter(Kernel &kernel, Block *entry)
    : kernel(kernel), indexing(kernel.indexing), facts(kernel.facts),
      current(&entryScope), entryBuilder(ImplicitLocOpBuilder::atBlockEnd(
                                kernel.function.getLoc(), entry)) {
  entryScope.builder = &entryBuilder;
  entryScope.stopsHoisting = true;
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

Value LoopEmitter::lookup(Expr symbol) {
  for (Scope *scope = current; scope; scope = scope->parent)
    if (Value value = scope->values.lookup(symbol))
      return value;
  llvm::reportFatalInternalError("a kernel has no value for the symbol " +
                                 symbol.getName());
}

Expr LoopEmitter::resolve(Expr expr) {
  for (Scope *scope = current; scope; scope = scope->parent)
    if (!scope->definitions.empty())
      expr = expr.substitute(scope->definitions);
  return facts.simplify(expr);
}

Value LoopEmitter::build(Expr expr, const Facts &known) {
  builtExprs.push_back(expr);
  return ExprBuilder(
             builder(), builder().getLoc(), known,
             [&](Expr symbol) { return lookup(symbol); },
             ExprBuilder::Overflow::Wraps)
      .build(expr);
}

void LoopEmitter::bind(Expr symbol, Value value) {
  if (symbol.isSymbol())
    current->values[symbol] = value;
}

void LoopEmitter::define(Expr symbol, Expr definition) {
  if (symbol.isSymbol())
    current->definitions[symbol] = definition;
}

Shape LoopEmitter::getDigits(ArrayRef<Expr> loops, Expr iteration) {
  return indexing.delinearize(iteration,
                              llvm::map_to_vector(loops, [&](Expr variable) {
                                return indexing.getExtent(variable);
                              }));
}

void LoopEmitter::bindDigits(ArrayRef<Expr> loops, Expr iteration) {
  for (auto [variable, digit] :
       llvm::zip_equal(loops, getDigits(loops, iteration)))
    bind(variable, build(digit));
}

void LoopEmitter::defineDigits(ArrayRef<Expr> loops, Expr iteration) {
  for (auto [variable, digit] :
       llvm::zip_equal(loops, getDigits(loops, iteration)))
    define(variable, digit);
}

LoopEmitter::Scope *LoopEmitter::findHome(ArrayRef<Expr> index) {
  auto isNeeded = [&](const Scope &scope) {
    return llvm::any_of(index, [&](Expr part) {
      return llvm::any_of(part.getSymbols(), [&](Expr symbol) {
        return scope.values.contains(symbol) ||
               scope.definitions.contains(symbol);
      });
    });
  };
  Scope *scope = current;
  while (!scope->stopsHoisting && !isNeeded(*scope))
    scope = scope->parent;
  return scope;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void LoopEmitter::inScope(ImplicitLocOpBuilder &builder, Body body) {
  Scope scope;
  scope.parent = current;
  scope.builder = &builder;
  scope.lanes = current->lanes;
  scope.isDivergent = current->isDivergent;
  llvm::SaveAndRestore enter(current, &scope);
  body();
}

void LoopEmitter::inScope(Body body) { inScope(builder(), body); }

void LoopEmitter::inRegion(Operation *op, Block *block,
                           function_ref<Values()> body) {
  block->clear();
  auto nested = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), block);
  builder().setInsertionPoint(op);
  inScope(nested, [&] { scf::YieldOp::create(nested, body()); });
  builder().setInsertionPointAfter(op);
}

void LoopEmitter::inOwnRegion(Body body) {
  auto op = scf::ExecuteRegionOp::create(builder(), TypeRange());
  inRegion(op, &op.getRegion().emplaceBlock(), [&] {
    stopHoisting();
    body();
    return Values();
  });
}

LoopEmitter::Values LoopEmitter::loop(Expr variable, Value begin, Value end,
                                      Value step, ValueRange inits,
                                      LoopBody body) {
  auto op = scf::ForOp::create(builder(), begin, end, step, inits);
  inRegion(op, op.getBody(), [&] {
    bind(variable, op.getInductionVar());
    return body(op.getRegionIterArgs());
  });
  return op.getResults();
}

LoopEmitter::Values LoopEmitter::loop(Expr variable, Expr begin, Expr end,
                                      ValueRange inits, LoopBody body) {
  Value first = build(begin), limit = build(end);
  return loop(variable, first, limit, build(1), inits, body);
}

LoopEmitter::Values LoopEmitter::loop(ArrayRef<Expr> variables,
                                      ValueRange inits, LoopBody body) {
  if (variables.empty())
    return body(inits);
  auto inner = [&](ValueRange carried) {
    return loop(variables.drop_front(), carried, body);
  };
  Expr variable = variables.front();
  if (!variable.isSymbol())
    return inner(inits);
  return loop(variable, kernel.constant(0), indexing.getExtent(variable), inits,
              inner);
}

void LoopEmitter::forEach(ArrayRef<Expr> variables, Body body) {
  loop(variables, {}, [&](ValueRange) {
    body();
    return Values();
  });
}

LoopEmitter::Values LoopEmitter::branch(Value condition, ValueRange otherwise,
                                        function_ref<Values()> body) {
  auto op = scf::IfOp::create(builder(), otherwise.getTypes(), condition,
                              /*withElseRegion=*/!otherwise.empty());
  inRegion(op, op.thenBlock(), [&] {
    stopHoisting();
    return body();
  });
  if (!otherwise.empty())
    inRegion(op, op.elseBlock(), [&] { return Values(otherwise); });
  return op.getResults();
}

void LoopEmitter::when(Expr condition, Body body) {
  where(build(condition), body);
}

void LoopEmitter::where(Value condition, Body body) {
  Value mask = applyMask(condition);
  branch(anyLane(mask), {}, [&] {
    if (isVector(mask))
      current->lanes.mask = mask;
    body();
    return Values();
  });
}

/// Uses that `x >= 0` is `x // width >= 0`, which has no lane in it when the
/// boundary falls between vectors.
Expr LoopEmitter::removeLane(Expr condition) {
  if (condition.getKind() == ExprKind::And ||
      condition.getKind() == ExprKind::Or)
    return condition.mapChildren([&](Expr part) { return removeLane(part); });
  if (condition.getKind() != ExprKind::NonNegative || !isVarying(condition))
    return condition;
  Expr blocks =
      facts.simplify(floorDiv(condition.getOperand(0), current->lanes.width));
  return isVarying(blocks) ? condition : ge(blocks, 0);
}

Value LoopEmitter::choose(Expr condition, Type scalar,
                          function_ref<Value()> onTrue,
                          function_ref<Value()> onFalse) {
  if (condition.isTrue() || condition.isFalse())
    return condition.isTrue() ? onTrue() : onFalse();
  condition = removeLane(resolve(condition));
  if (!isVarying(condition)) {
    Type type =
        hasLanes() ? VectorType::get(current->lanes.width, scalar) : scalar;
    auto op = scf::IfOp::create(builder(), type, build(condition),
                                /*withElseRegion=*/true);
    for (auto side : {std::pair(op.thenBlock(), onTrue),
                      std::pair(op.elseBlock(), onFalse)})
      inRegion(op, side.first, [&] {
        stopHoisting();
        return Values{fillLanes(side.second())};
      });
    return op.getResult(0);
  }

  // A side may load at an index that is valid only if some lane takes it.
  auto computeWhere = [&](Expr taken, function_ref<Value()> body) {
    Value mask = applyMask(build(taken));
    Value unused = fillLanes(buildZero(builder(), scalar));
    return branch(anyLane(mask), unused, [&] {
      current->lanes.mask = mask;
      return Values{fillLanes(body())};
    })[0];
  };
  Value first = computeWhere(condition, onTrue);
  Value second = computeWhere(logicalNot(condition), onFalse);
  return arith::SelectOp::create(builder(), build(condition), first, second);
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

void LoopEmitter::spreadOverLanes(Expr variable, Expr first, int64_t width,
                                  bool isMasked) {
  Expr extent = indexing.getExtent(variable);
  Lanes lanes{indexing.createLoop(kernel.constant(width)), width, Value()};
  if (isMasked && !facts.proves(eq(mod(extent, width), 0)))
    lanes.mask = vector::CreateMaskOp::create(
        builder(), VectorType::get(width, builder().getI1Type()),
        build(min(extent - first, kernel.constant(width))));
  current->lanes = lanes;
  bind(lanes.lane,
       vector::StepOp::create(
           builder(), VectorType::get(width, builder().getIndexType())));
  define(variable, first + lanes.lane);
}

Value LoopEmitter::fillLanes(Value value) {
  if (!hasLanes() || isVector(value))
    return value;
  return vector::BroadcastOp::create(
      builder(), VectorType::get(current->lanes.width, value.getType()), value);
}

Value LoopEmitter::applyMask(Value condition) {
  if (!getMask() || !isVector(condition))
    return condition;
  return arith::AndIOp::create(builder(), condition, getMask());
}

Value LoopEmitter::anyLane(Value condition) {
  if (!isVector(condition))
    return condition;
  return vector::ReductionOp::create(builder(), vector::CombiningKind::OR,
                                     condition);
}

Value LoopEmitter::getMaskOrAllLanes() {
  return getMask() ? getMask()
                   : fillLanes(build(kernel.sizes.getContext().getBool(true)));
}

bool LoopEmitter::isVarying(Expr resolved) {
  return hasLanes() && llvm::any_of(resolved.getSymbols(), [&](Expr symbol) {
           return !symbol.getAbbreviated() && isVector(lookup(symbol));
         });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Expr LoopEmitter::getContiguousStart(Expr resolved) {
  Expr start = resolved - current->lanes.lane;
  return isVarying(start) ? Expr() : start;
}

Value LoopEmitter::load(Value buffer, Expr offset) {
  offset = resolve(offset);
  if (!isVarying(offset))
    return memref::LoadOp::create(builder(), buffer, build(offset));
  // A dimension that may broadcast has a stride of 0 or 1.
  Expr lane = current->lanes.lane, stride = getStride(offset, lane);
  if (stride && !stride.isConstant() && !isVarying(stride) &&
      facts.getRange(stride).isWithin(0, 1)) {
    Expr first = offset - stride * lane;
    return choose(
        eq(stride, 1), getElementTypeOrSelf(buffer),
        [&] { return load(buffer, first + lane); },
        [&] { return load(buffer, first); });
  }
  auto type =
      VectorType::get(current->lanes.width, getElementTypeOrSelf(buffer));
  Expr start = getContiguousStart(offset);
  if (start && !getMask())
    return vector::LoadOp::create(builder(), type, buffer, build(start));
  Value mask = getMaskOrAllLanes(), zero = buildZero(builder(), type);
  if (start)
    return vector::MaskedLoadOp::create(builder(), type, buffer, build(start),
                                        mask, zero);
  Value origin = build(0);
  return vector::GatherOp::create(builder(), type, buffer, origin,
                                  build(offset), mask, zero);
}

void LoopEmitter::store(Value value, Value buffer, Expr offset) {
  offset = resolve(offset);
  if (!hasLanes()) {
    memref::StoreOp::create(builder(), value, buffer, build(offset));
    return;
  }
  value = fillLanes(value);
  Expr start = getContiguousStart(offset);
  if (!start) {
    Value origin = build(0), offsets = fillLanes(build(offset));
    vector::ScatterOp::create(builder(), Type(), buffer, origin, offsets,
                              getMaskOrAllLanes(), value);
  } else if (getMask()) {
    vector::MaskedStoreOp::create(builder(), buffer, build(start), getMask(),
                                  value);
  } else {
    vector::StoreOp::create(builder(), value, buffer, build(start));
  }
}

} // namespace symshape
