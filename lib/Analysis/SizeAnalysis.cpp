//===- SizeAnalysis.cpp - The walk, symbols and scopes --------------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"
#include "symshape/Symbolic/LongSums.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace symshape {

/// Larger expressions become symbols, which bounds the cost of each op.
static constexpr unsigned kMaxComplexity = 256;
/// Host code can do without the value of an integer, but not of a size.
static constexpr unsigned kMaxShapeComplexity = 4096;

Value getEstablishedCondition(Operation *op) {
  if (!isa<AssumeOp>(op) && op->getParentOfType<linalg::LinalgOp>())
    return {};
  if (auto check = dyn_cast<CheckOpInterface>(op))
    return check.getCondition();
  if (auto check = dyn_cast<cf::AssertOp>(op))
    return check.getArg();
  return {};
}

bool SizeAnalysis::hasExpr(Value value) {
  Type type = value.getType();
  return type.isIndex() ||
         (type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64 &&
          !type.isInteger(0));
}

Interval SizeAnalysis::getLimits(Type type) {
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return {BigInt(llvm::minIntN(bits)), BigInt(llvm::maxIntN(bits))};
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

SizeAnalysis::SizeAnalysis(Operation *root)
    : root(root), facts(&scopes.emplace_back()) {
  visitRegions(root);
}

void SizeAnalysis::assume(Expr condition) {
  facts = &scopes.emplace_back(facts->with(condition));
}

void SizeAnalysis::visit(Region &region, Expr assumption) {
  llvm::SaveAndRestore outside(facts);
  if (assumption)
    assume(assumption);
  for (Block &block : region) {
    llvm::SaveAndRestore atEntry(facts);
    // Equalities eliminate the younger symbol, so arguments are born in order.
    for (BlockArgument argument : block.getArguments())
      if (argument.getType().isIndex() || isa<ShapedType>(argument.getType()))
        getParts(argument);
    for (Operation &op : block)
      visit(&op);
  }
}

void SizeAnalysis::forget(Value value) {
  exprs.erase(value);
  shapes.erase(value);
  extents.erase(value);
}

void SizeAnalysis::visit(Operation *op) {
  // A loop's body may be visited again, under weaker assumptions.
  if (!factsAt.insert_or_assign(op, facts).second)
    for (Value result : op->getResults())
      forget(result);
  visitRegions(op);

  if (auto rule = dyn_cast<InferSizesOpInterface>(op)) {
    rule.inferSizes(*this);
  } else if (auto call = dyn_cast<CallOpInterface>(op)) {
    visitCall(call);
  } else if (Value condition = getEstablishedCondition(op)) {
    if (auto check = dyn_cast<CheckOpInterface>(op))
      for (auto [result, value] :
           llvm::zip_equal(op->getResults(), check.getProtectedValues()))
        if (hasExpr(result))
          setExpr(result, getExpr(value));
    assume(getExpr(condition));
  } else if (op->getNumResults() == 1 && hasExpr(op->getResult(0))) {
    setExpr(op->getResult(0), inferScalar(op));
  } else {
    inferExtents(op);
    for (OpResult result : op->getResults())
      if (isRanked(result) && !shapes.contains(result))
        if (std::optional<Shape> shape = inferShape(result))
          setShape(result, *shape);
    reifyShapes(op);
  }
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

Expr SizeAnalysis::condense(Expr expr) {
  Facts extended = *facts;
  Expr condensed = abbreviateLongSums(expr, extended);
  if (condensed != expr)
    facts = &scopes.emplace_back(extended);
  return condensed;
}

void SizeAnalysis::setExpr(Value result, Expr expr) {
  // A kernel has no way to get the value of a symbol that is born inside it.
  if (!expr ||
      (expr.getComplexity() > kMaxComplexity && !root->hasAttr(kKernelAttr)))
    return;
  expr = facts->simplify(expr);
  // The edge of a tile is worth a full search.
  if (expr.getKind() == ExprKind::Min || expr.getKind() == ExprKind::Max)
    for (Expr operand : expr.getOperands())
      if (facts->proves(eq(expr, operand)))
        return setExpr(result, operand);
  exprs[result] = condense(expr);
}

void SizeAnalysis::setShape(Value result, Shape shape) {
  ArrayRef<int64_t> typed = cast<ShapedType>(result.getType()).getShape();
  for (auto [dim, size, known] : llvm::enumerate(shape, typed)) {
    if (ShapedType::isStatic(known))
      size = context.getConstant(known);
    else if (size && size.getComplexity() <= kMaxShapeComplexity)
      size = condense(facts->simplify(size));
    else
      size = createSymbol({result, dim}, context.getConstant(0),
                          context.getConstant(kSizeLimit - 1));
  }
  shapes[result] = std::move(shape);
}

static bool isFunctionArgument(Value value) {
  auto argument = dyn_cast_if_present<BlockArgument>(value);
  return argument && argument.getOwner()->isEntryBlock() &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

bool SizeAnalysis::allOrigins(Expr expr,
                              function_ref<bool(Value)> holds) const {
  return llvm::all_of(expr.getSymbols(), [&](Expr symbol) {
    Expr sum = symbol.getAbbreviated();
    return sum ? allOrigins(sum, holds) : holds(getOrigin(symbol).value);
  });
}

bool SizeAnalysis::isBacked(Expr expr) const {
  return allOrigins(expr, isFunctionArgument);
}

Expr SizeAnalysis::getHint(Expr expr) {
  DenseMap<Expr, Expr> hints;
  for (Expr symbol : expr.getSymbols()) {
    auto [value, dim] = getOrigin(symbol);
    auto example = dyn_cast_if_present<DenseI64ArrayAttr>(
        getArgumentAttr(value, kExampleAttr));
    if (!example || dim.value_or(0) >= example.size())
      return {};
    hints[symbol] = context.getConstant(example[dim.value_or(0)]);
  }
  return expr.substitute(hints);
}

/// Empty unless the origin is an argument of a function.
static std::string getDeclaredName(SizeAnalysis::Origin origin) {
  if (!isFunctionArgument(origin.value))
    return "";
  auto argument = cast<BlockArgument>(origin.value);
  if (!origin.dim)
    return getArgumentName(argument);
  auto names =
      dyn_cast_if_present<ArrayAttr>(getArgumentAttr(argument, kDimNamesAttr));
  if (names && *origin.dim < names.size())
    if (auto name = dyn_cast<StringAttr>(names[*origin.dim]);
        name && !name.empty())
      return name.str();
  return llvm::formatv("{0}.shape[{1}]", getArgumentName(argument),
                       *origin.dim);
}

Expr SizeAnalysis::createSymbol(Origin origin, Expr lower, Expr upper) {
  std::string name = getDeclaredName(origin);
  if (name.empty())
    name = "u" + std::to_string(numUnnamed++);
  Expr symbol = context.createSymbol(name, lower, upper);
  origins[symbol] = origin;
  return symbol;
}

Expr SizeAnalysis::createUnbacked(Value result, std::optional<unsigned> dim,
                                  Expr bound) {
  return createSymbol({result, dim}, context.getConstant(0), bound);
}

Expr SizeAnalysis::getExpr(OpFoldResult mixed) {
  auto value = dyn_cast<Value>(mixed);
  if (!value)
    return context.getConstant(
        cast<IntegerAttr>(cast<Attribute>(mixed)).getInt());
  if (Expr known = exprs.lookup(value))
    return known;

  bool isBool = value.getType().isInteger(1);
  Interval limits =
      isBool ? Interval{BigInt(0), BigInt(1)} : getLimits(value.getType());
  Expr lower = context.getConstant(*limits.lower);
  Expr symbol = createSymbol({value, std::nullopt}, lower,
                             context.getConstant(*limits.upper));
  return exprs[value] = isBool ? ge(symbol, 1) : symbol;
}

Shape SizeAnalysis::getShape(Value shaped) {
  if (!shapes.contains(shaped))
    setShape(shaped, Shape(cast<ShapedType>(shaped.getType()).getRank()));
  return shapes.at(shaped);
}

Shape SizeAnalysis::getParts(Value value) {
  if (hasExpr(value))
    return {getExpr(value)};
  return isRanked(value) ? getShape(value) : Shape();
}

void SizeAnalysis::setParts(Value value, Shape parts) {
  forget(value);
  if (hasExpr(value))
    setExpr(value, parts.front());
  else if (isRanked(value))
    setShape(value, std::move(parts));
}

Shape SizeAnalysis::getLoopExtents(linalg::LinalgOp op) {
  Shape counts(op.getNumLoops());
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    if (!isRanked(operand.get()))
      continue;
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        if (!counts[loop.getPosition()])
          counts[loop.getPosition()] = size;
  }
  return counts;
}

Value SizeAnalysis::materialize(Expr symbol) {
  auto [value, dim] = origins.at(symbol);
  if (value.getType().isIndex())
    return value;
  Value &result = materialized[symbol];
  if (result)
    return result;
  // Next to its origin, one value dominates every use of the symbol.
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Location loc = value.getLoc();
  if (!dim && !value.getType().isInteger(1))
    result =
        arith::IndexCastOp::create(builder, loc, builder.getIndexType(), value);
  else if (!dim)
    result = arith::IndexCastUIOp::create(builder, loc, builder.getIndexType(),
                                          value);
  else if (isa<MemRefType>(value.getType()))
    result = memref::DimOp::create(builder, loc, value, *dim);
  else
    result = tensor::DimOp::create(builder, loc, value, *dim);
  exprs[result] = symbol;
  return result;
}

ExprBuilder SizeAnalysis::getBuilder(OpBuilder &builder, Location loc,
                                     const Facts &facts) {
  return {builder, loc, facts,
          [this](Expr symbol) { return materialize(symbol); }};
}

} // namespace symshape
