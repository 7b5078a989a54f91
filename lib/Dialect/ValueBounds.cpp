//===- ValueBounds.cpp - Our ops in upstream's bounds analysis ------------===//
//
// No size rule is written twice: a model runs the op's `inferSizes`, and passes
// on as much of the answer as is affine.
//
//===----------------------------------------------------------------------===//

#include "ValueBounds.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;

namespace symshape {
namespace {

/// Adds the bounds of one result, or of one of its dimensions.
class BoundsEnvironment final : public SizeEnvironment {
public:
  using Variable = std::pair<Value, std::optional<int64_t>>;

  BoundsEnvironment(Variable wanted, ValueBoundsConstraintSet &constraints)
      : wanted(std::move(wanted)), constraints(constraints) {}

  ExprContext &getContext() override { return context; }
  Expr getExpr(OpFoldResult value) override {
    if (std::optional<int64_t> constant = getConstantIntValue(value))
      return context.getConstant(*constant);
    return createSymbol({cast<Value>(value), std::nullopt});
  }
  Shape getShape(Value shaped) override {
    Shape shape;
    for (auto [dim, size] :
         llvm::enumerate(cast<ShapedType>(shaped.getType()).getShape()))
      shape.push_back(ShapedType::isStatic(size) ? context.getConstant(size)
                                                 : createSymbol({shaped, dim}));
    return shape;
  }
  void setExpr(Value result, Expr expr) override {
    addRange({result, std::nullopt}, expr, expr);
  }
  void setShape(Value result, Shape shape) override {
    for (auto [dim, size] : llvm::enumerate(shape))
      addRange({result, dim}, size, size);
  }
  Expr createUnbacked(Value result, std::optional<unsigned> dim,
                      Expr bound) override {
    addRange({result, dim}, context.getConstant(0), bound);
    return context.createSymbol("");
  }

private:
  Expr createSymbol(const Variable &variable) {
    Expr symbol = context.createSymbol("");
    variables[symbol] = variable;
    return symbol;
  }
  void addRange(const Variable &variable, Expr lower, Expr upper);
  /// Null unless the expression is affine.
  AffineExpr convert(Expr expr);
  AffineExpr convertMonomial(Expr monomial);

  Variable wanted;
  ValueBoundsConstraintSet &constraints;
  ExprContext context;
  DenseMap<Expr, Variable> variables;
};

AffineExpr BoundsEnvironment::convertMonomial(Expr monomial) {
  if (monomial.isConstant())
    return constraints.getExpr(1);
  if (auto found = variables.find(monomial); found != variables.end())
    return constraints.getExpr(found->second.first, found->second.second);
  if (monomial.getKind() != ExprKind::FloorDiv)
    return {};
  AffineExpr dividend = convert(monomial.getOperand(0));
  int64_t divisor = monomial.getOperand(1).asInt64().value_or(0);
  return dividend && divisor > 0 ? dividend.floorDiv(divisor) : AffineExpr();
}

AffineExpr BoundsEnvironment::convert(Expr expr) {
  if (!expr)
    return {};
  AffineExpr sum = constraints.getExpr(0);
  for (const Term &term : expr.getTerms()) {
    AffineExpr monomial = convertMonomial(term.monomial);
    auto coefficient = context.getConstant(term.coefficient).asInt64();
    if (!monomial || !coefficient)
      return {};
    sum = sum + monomial * *coefficient;
  }
  return sum;
}

void BoundsEnvironment::addRange(const Variable &variable, Expr lower,
                                 Expr upper) {
  if (variable != wanted)
    return;
  auto bound = constraints.bound(wanted.first);
  if (wanted.second)
    bound[*wanted.second];
  AffineExpr least = convert(lower);
  if (least && lower == upper)
    return bound == least;
  if (least)
    bound >= least;
  if (AffineExpr greatest = convert(upper))
    bound <= greatest;
}

template <typename Op>
struct RuleModel : ValueBoundsOpInterface::ExternalModel<RuleModel<Op>, Op> {
  void populateBoundsForIndexValue(Operation *op, Value value,
                                   ValueBoundsConstraintSet &cstr) const {
    BoundsEnvironment sizes({value, std::nullopt}, cstr);
    cast<Op>(op).inferSizes(sizes);
  }
  void populateBoundsForShapedValueDim(Operation *op, Value value, int64_t dim,
                                       ValueBoundsConstraintSet &cstr) const {
    BoundsEnvironment sizes({value, dim}, cstr);
    cast<Op>(op).inferSizes(sizes);
  }
};

/// Bounds `result` by the comparisons of `source` that `condition` implies.
void addComparisons(Value result, Value source, Value condition,
                    ValueBoundsConstraintSet &cstr) {
  using Predicate = arith::CmpIPredicate;
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    for (Value part : both.getOperands())
      addComparisons(result, source, part, cstr);
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || !llvm::is_contained(compare.getOperands(), source))
    return;
  bool isLeft = compare.getLhs() == source;
  AffineExpr other = cstr.getExpr(compare.getOperand(isLeft ? 1 : 0));
  Predicate predicate = compare.getPredicate();
  bool isLess = predicate == Predicate::slt || predicate == Predicate::sle;
  bool isGreater = predicate == Predicate::sgt || predicate == Predicate::sge;
  int64_t gap = predicate == Predicate::slt || predicate == Predicate::sgt;
  if (predicate == Predicate::eq)
    cstr.bound(result) == other;
  else if (isLeft ? isLess : isGreater)
    cstr.bound(result) <= other - gap;
  else if (isLess || isGreater)
    cstr.bound(result) >= other + gap;
}

template <typename Op>
struct CheckModel : ValueBoundsOpInterface::ExternalModel<CheckModel<Op>, Op> {
  void populateBoundsForIndexValue(Operation *op, Value value,
                                   ValueBoundsConstraintSet &cstr) const {
    auto check = cast<Op>(op);
    Value source =
        check.getProtectedValues()[cast<OpResult>(value).getResultNumber()];
    cstr.bound(value) == source;
    addComparisons(value, source, check.getCondition(), cstr);
  }
};

template <template <typename> typename Model, typename... Ops>
void attach(MLIRContext &context) {
  (Ops::template attachInterface<Model<Ops>>(context), ...);
}

} // namespace

void attachValueBoundsModels(MLIRContext &context) {
  attach<RuleModel, AttentionOp, BroadcastOp, CustomCallOp, NonzeroOp,
         ReadSizeOp, ScanOp, ScatterOp, SegmentReduceOp, SymBaseSizeOp,
         SymNumelOp, SymSizeOp, SymStorageOffsetOp, SymStrideOp, ViewOp>(
      context);
  // Not `assert`, which a kernel goes on from when it fails.
  attach<CheckModel, AssumeOp, GuardOp>(context);
}

} // namespace symshape
