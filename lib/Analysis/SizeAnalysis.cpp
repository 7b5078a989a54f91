//===- SizeAnalysis.cpp - The walk, symbols and scopes --------------------===//

#include "symshape/Analysis/SizeAnalysis.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace symshape {

/// Larger expressions become symbols, which bounds the cost of each op.
static constexpr unsigned kMaxComplexity = 256;

static bool isRanked(Value value) {
  return isa<RankedTensorType, MemRefType>(value.getType());
}

Value getEstablishedCondition(Operation *op) {
  if (!isa<AssumeOp>(op) && op->getParentOfType<linalg::LinalgOp>())
    return {};
  if (auto check = dyn_cast<CheckOpInterface>(op))
    return check.getCondition();
  if (auto check = dyn_cast<cf::AssertOp>(op))
    return check.getArg();
  return {};
}

SizeAnalysis::SizeAnalysis(Operation *function) {
  const Facts &none = scopes.emplace_back();
  for (Region &region : function->getRegions())
    visit(region, &none);
}

void SizeAnalysis::visit(Region &region, const Facts *facts) {
  for (Block &block : region) {
    // Equalities eliminate the younger symbol, so arguments are born in order.
    for (BlockArgument argument : block.getArguments()) {
      if (argument.getType().isIndex())
        getExpr(argument);
      else if (isRanked(argument))
        getShape(argument);
    }
    const Facts *current = facts;
    for (Operation &op : block) {
      factsAt[&op] = current;
      visit(&op, *current);
      for (Region &nested : op.getRegions())
        visit(nested, op.hasTrait<OpTrait::IsIsolatedFromAbove>()
                          ? &scopes.front()
                          : current);
      if (Value condition = getEstablishedCondition(&op))
        current = &scopes.emplace_back(current->with(getExpr(condition)));
    }
  }
}

void SizeAnalysis::visit(Operation *op, const Facts &facts) {
  auto check = dyn_cast<CheckOpInterface>(op);
  for (OpResult result : op->getResults()) {
    if (hasExpr(result)) {
      Expr expr;
      if (check && getEstablishedCondition(op))
        expr = getExpr(check.getProtectedValues()[result.getResultNumber()]);
      else if (op->getNumResults() == 1)
        expr = inferScalar(op, facts);
      if (expr && expr.getComplexity() <= kMaxComplexity)
        exprs[result] = facts.simplify(expr);
    } else if (isRanked(result)) {
      std::optional<Shape> shape = inferShape(result);
      if (!shape)
        continue;
      ArrayRef<int64_t> typed = cast<ShapedType>(result.getType()).getShape();
      for (auto [size, known] : llvm::zip_equal(*shape, typed))
        size = ShapedType::isDynamic(known) ? facts.simplify(size)
                                            : context.getConstant(known);
      shapes[result] = std::move(*shape);
    }
  }
}

Expr SizeAnalysis::createSymbol(Origin origin, Expr lower, Expr upper) {
  auto argument = dyn_cast<BlockArgument>(origin.value);
  std::string name =
      argument && isa<FunctionOpInterface>(argument.getOwner()->getParentOp())
          ? getArgumentName(argument)
          : llvm::formatv("u{0}", origins.size()).str();
  if (origin.dim)
    name += llvm::formatv(".shape[{0}]", *origin.dim);
  Expr symbol = context.createSymbol(name, lower, upper);
  origins[symbol] = origin;
  return symbol;
}

Expr SizeAnalysis::getExpr(OpFoldResult mixed) {
  auto value = dyn_cast<Value>(mixed);
  if (!value)
    return context.getConstant(
        cast<IntegerAttr>(cast<Attribute>(mixed)).getInt());
  if (Expr known = exprs.lookup(value))
    return known;

  bool isIndex = value.getType().isIndex();
  Expr lower = context.getConstant(isIndex ? INT64_MIN : 0);
  Expr upper = context.getConstant(isIndex ? INT64_MAX : 1);
  Expr symbol = createSymbol({value, std::nullopt}, lower, upper);
  return exprs[value] = isIndex ? symbol : ge(symbol, 1);
}

Shape SizeAnalysis::getExprs(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector(
      values, [&](OpFoldResult value) { return getExpr(value); });
}

Shape SizeAnalysis::getShape(Value shaped) {
  if (auto found = shapes.find(shaped); found != shapes.end())
    return found->second;
  Expr zero = context.getConstant(0);
  Expr largest = context.getConstant(kSizeLimit - 1);
  Shape shape;
  for (int64_t size : cast<ShapedType>(shaped.getType()).getShape())
    shape.push_back(ShapedType::isDynamic(size)
                        ? createSymbol({shaped, shape.size()}, zero, largest)
                        : context.getConstant(size));
  return shapes[shaped] = shape;
}

Expr SizeAnalysis::getElementCount(Value shaped) {
  return context.getProduct(getShape(shaped));
}

Shape SizeAnalysis::getLoopExtents(linalg::LinalgOp op) {
  Shape extents(op.getNumLoops());
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    if (!isRanked(operand.get()))
      continue;
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        if (!extents[loop.getPosition()])
          extents[loop.getPosition()] = size;
  }
  return extents;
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
  if (!dim)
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
