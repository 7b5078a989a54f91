//===- KernelOutliner.cpp - Fused ops as functions ------------------------===//

#include "KernelOutliner.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/SymShape.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace symshape {
namespace {

/// Whether only the operand's shape matters.
bool isUnread(OpOperand &operand) {
  auto generic = dyn_cast<linalg::GenericOp>(operand.getOwner());
  return generic && isa<TensorType>(operand.get().getType()) &&
         !generic.payloadUsesValueFromOperand(&operand);
}

class KernelOutliner {
public:
  KernelOutliner(const llvm::SetVector<Operation *> &roots, SizeAnalysis &sizes,
                 const Facts &facts)
      : roots(roots), sizes(sizes), facts(facts) {}

  OutlinedKernel run(Operation *root);

private:
  void collect(Operation *op);
  void collect(Value value);
  void collectSymbols(ArrayRef<Expr> exprs);
  Shape getShape(Value tensor);
  void restateFacts(OpBuilder &builder, Location loc, ExprBuilder &exprs);
  StringRef getKindName() const;

  const llvm::SetVector<Operation *> &roots;
  SizeAnalysis &sizes;
  const Facts &facts;
  /// Producers before their users.
  llvm::SetVector<Operation *> ops;
  llvm::SetVector<Expr> symbols;
  llvm::SetVector<Value> sizeValues, scalars, tensors;
  IRMapping mapping;
};

Shape KernelOutliner::getShape(Value tensor) {
  return llvm::map_to_vector(sizes.getShape(tensor),
                             [&](Expr size) { return facts.simplify(size); });
}

void KernelOutliner::collectSymbols(ArrayRef<Expr> exprs) {
  for (Expr expr : exprs)
    for (Expr symbol : expr.getSymbols())
      if (Expr sum = symbol.getAbbreviated())
        collectSymbols(sum);
      else
        symbols.insert(symbol);
}

void KernelOutliner::collect(Value value) {
  Operation *producer = value.getDefiningOp();
  if (value.getType().isIndex() || value.getType().isInteger(1)) {
    sizeValues.insert(value);
    collectSymbols(facts.simplify(sizes.getExpr(value)));
  } else if (!isa<TensorType>(value.getType())) {
    if (isa_and_present<arith::ConstantOp>(producer))
      ops.insert(producer);
    else
      scalars.insert(value);
  } else if (isStoredData(value) || roots.contains(producer)) {
    tensors.insert(value);
    collectSymbols(getShape(value));
  } else if (!ops.contains(producer)) {
    collect(producer);
  }
}

void KernelOutliner::collect(Operation *op) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (isUnread(operand))
      collectSymbols(getShape(operand.get()));
    else
      collect(operand.get());
  }
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *used) { collect(used->get()); });
  ops.insert(op);
}

/// Assumes the symbols' ranges, the relations among them, and that each tensor
/// has its shape.
void KernelOutliner::restateFacts(OpBuilder &builder, Location loc,
                                  ExprBuilder &exprs) {
  auto assume = [&](Value condition) {
    AssumeOp::create(builder, loc, condition, "holds at each launch");
  };
  ExprContext &context = sizes.getContext();
  for (Expr symbol : symbols) {
    Interval range = facts.getRange(symbol);
    if (range.isAtLeast(INT64_MIN + 1))
      assume(exprs.build(ge(symbol, context.getConstant(*range.lower))));
    if (range.isAtMost(INT64_MAX - 1))
      assume(exprs.build(le(symbol, context.getConstant(*range.upper))));
  }
  for (Expr condition : facts.getConditions(symbols.getArrayRef())) {
    bool isRange = condition.getKind() == ExprKind::NonNegative &&
                   llvm::all_of(condition.getOperand(0).getTerms(),
                                [](const Term &term) {
                                  return term.monomial.isSymbol() ||
                                         term.monomial.isConstant();
                                }) &&
                   condition.getSymbols().size() == 1;
    if (!isRange && llvm::all_of(condition.getSymbols(), [&](Expr symbol) {
          return symbols.contains(symbol);
        }))
      assume(exprs.build(condition));
  }
  for (Value tensor : tensors) {
    for (auto [dim, size] : llvm::enumerate(getShape(tensor))) {
      if (!cast<ShapedType>(tensor.getType()).isDynamicDim(dim))
        continue;
      Value actual =
          SymSizeOp::create(builder, loc, mapping.lookup(tensor), dim);
      assume(arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                   actual, exprs.build(size)));
    }
  }
}

StringRef KernelOutliner::getKindName() const {
  if (llvm::any_of(ops, matchContraction))
    return "matmul";
  if (llvm::any_of(ops, isReduction))
    return "reduce";
  return isAlwaysRoot(ops.back()) ? ops.back()->getName().stripDialect()
                                  : "map";
}

OutlinedKernel KernelOutliner::run(Operation *root) {
  collect(root);
  OutlinedKernel kernel;
  llvm::append_range(kernel.symbols, symbols);
  llvm::append_range(kernel.operands,
                     llvm::concat<const Value>(scalars, tensors));

  OpBuilder builder(root->getContext());
  Location loc = root->getLoc();
  SmallVector<Type> types(symbols.size(), builder.getIndexType());
  llvm::append_range(types, ValueRange(kernel.operands).getTypes());
  kernel.function = func::FuncOp::create(
      loc, getKindName(),
      builder.getFunctionType(types, root->getResultTypes()));
  kernel.function->setPrivate();
  kernel.function.get()->setAttr(kKernelAttr, builder.getUnitAttr());
  Block *body = kernel.function->addEntryBlock();
  builder.setInsertionPointToEnd(body);
  mapping.map(kernel.operands, body->getArguments().drop_front(symbols.size()));

  // With no facts the ops are general, and read back as the same expressions.
  Facts none;
  ExprBuilder exprs(builder, loc, none, [&](Expr symbol) -> Value {
    return body->getArgument(llvm::find(symbols, symbol) - symbols.begin());
  });
  restateFacts(builder, loc, exprs);
  for (Value value : sizeValues)
    mapping.map(value, exprs.build(facts.simplify(sizes.getExpr(value))));

  for (Operation *op : ops) {
    SmallVector<std::pair<unsigned, Value>> standIns;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isUnread(operand))
        continue;
      auto type = cast<RankedTensorType>(operand.get().getType());
      standIns.emplace_back(operand.getOperandNumber(),
                            exprs.buildEmpty(getShape(operand.get()), type));
    }
    Operation *copy = builder.clone(*op, mapping);
    for (auto [position, standIn] : standIns)
      copy->setOperand(position, standIn);
    op->walk([&](AssertOp check) {
      kernel.checks.push_back(builder.getStringAttr(describeCheck(check)));
    });
  }
  func::ReturnOp::create(builder, loc, mapping.lookup(root)->getResults());
  return kernel;
}

} // namespace

OutlinedKernel outlineKernel(Operation *root,
                             const llvm::SetVector<Operation *> &roots,
                             SizeAnalysis &sizes, const Facts &facts) {
  return KernelOutliner(roots, sizes, facts).run(root);
}

} // namespace symshape
