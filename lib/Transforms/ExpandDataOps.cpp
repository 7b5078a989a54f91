//===- ExpandDataOps.cpp - Nonzero and jagged ops -------------------------===//

#include "Jagged.h"

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_EXPANDDATAOPSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

//===----------------------------------------------------------------------===//
// What is known of checked offsets
//===----------------------------------------------------------------------===//

void assumeOrdered(ImplicitLocOpBuilder &builder, Value low, Value high) {
  AssumeOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::sle, low, high),
      "the offsets have been checked");
}

/// Finds the values that are copies of elements of `tensor`.
void findElements(Value tensor, SmallVectorImpl<Value> &elements) {
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    auto generic = dyn_cast<linalg::GenericOp>(user);
    if (getViewedOperand(user) == &use)
      findElements(user->getResult(0), elements);
    else if (isa<tensor::ExtractOp>(user))
      elements.push_back(user->getResult(0));
    else if (generic && generic.isDpsInput(&use) &&
             generic.payloadUsesValueFromOperand(&use))
      elements.push_back(generic.getMatchingBlockArgument(&use));
  }
}

void assumeChecked(RaggedOp op) {
  SmallVector<Value> elements;
  findElements(op.getChecked(), elements);
  if (elements.empty())
    return;
  auto function = op->getParentOfType<func::FuncOp>();
  SizeAnalysis sizes(function);
  Facts none;
  ElementIndexing indexing(sizes, none);
  // A kernel may go on after the check has failed, so only the host can rely on
  // the order.
  llvm::MapVector<Value, Expr> positions;
  for (Value element : elements)
    if (auto read = element.getDefiningOp<tensor::ExtractOp>();
        read && !read->getParentOfType<linalg::LinalgOp>())
      positions[element] =
          indexing
              .skipViews({read.getTensor(),
                          sizes.getExprs(getAsOpFoldResult(read.getIndices()))})
              .index.front();

  DominanceInfo dominance(function);
  for (Value element : elements) {
    ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
    builder.setInsertionPointAfterValue(element);
    assumeOrdered(builder, arith::ConstantIntOp::create(builder, 0, 64),
                  element);
    assumeOrdered(builder, element,
                  arith::IndexCastOp::create(builder, builder.getI64Type(),
                                             op.getTotal()));
    Expr position = positions.lookup(element);
    for (auto [earlier, other] : positions) {
      if (!position ||
          !dominance.properlyDominates(earlier, element.getDefiningOp()))
        continue;
      // The order of neighbours implies the rest.
      if ((position - other).is(1))
        assumeOrdered(builder, earlier, element);
      else if ((other - position).is(1))
        assumeOrdered(builder, element, earlier);
    }
  }
}

//===----------------------------------------------------------------------===//
// Expansion
//===----------------------------------------------------------------------===//

/// What stands for a ragged dimension once its op is gone.
struct Definition {
  Value starts, ends, total;
  /// The ops' operands: equal ones are the same dimension.
  Value offsets, lengths;
};

/// Expands one op.
class Expander {
public:
  Expander(Operation *op, DenseMap<Value, Definition> &definitions)
      : op(op), definitions(definitions), builder(op->getLoc()) {
    builder.builder.setInsertionPoint(op);
  }

  LogicalResult run();

private:
  Ragged get(Value ragged);
  Tensor define(RaggedOp ragged);
  void join(RaggedJoinOp join);
  Tensor expand();

  Operation *op;
  DenseMap<Value, Definition> &definitions;
  TensorBuilder builder;
};

Ragged Expander::get(Value ragged) {
  const Definition &definition = definitions.at(ragged);
  Ragged result{builder.wrap(definition.starts), builder.wrap(definition.ends),
                builder.wrapScalar(definition.total)};
  result.ends.shape = result.starts.shape;
  return result;
}

Tensor Expander::define(RaggedOp ragged) {
  Expr total = builder.wrapScalar(ragged.getTotal());
  Tensor offsets =
      checkOffsets(builder, builder.wrap(ragged.getOffsets()), total);
  std::optional<Tensor> lengths;
  if (ragged.getLengths())
    lengths = builder.wrap(ragged.getLengths());
  Ragged rows = makeRagged(builder, offsets, lengths, total);
  definitions[ragged.getRagged()] = {rows.starts.value, rows.ends.value,
                                     ragged.getTotal(), ragged.getOffsets(),
                                     ragged.getLengths()};
  return offsets;
}

void Expander::join(RaggedJoinOp join) {
  Definition left = definitions.at(join.getLhs()),
             right = definitions.at(join.getRhs());
  Ragged first = get(join.getLhs()), second = get(join.getRhs());
  builder.require(eq(first.total, second.total),
                  "jagged tensors must have equally many values");
  if (left.offsets != right.offsets || left.lengths != right.lengths)
    checkSameRows(builder, first, second);
  definitions[join] = left;
}

Tensor Expander::expand() {
  Tensor source = builder.wrap(op->getOperand(0));
  if (isa<NonzeroOp>(op))
    return findNonzero(builder, source);
  Ragged rows = get(op->getOperand(1));
  return TypeSwitch<Operation *, Tensor>(op)
      .Case([&](JaggedReduceOp reduce) {
        return reduceRows(builder, reduce.getKind(), source, rows);
      })
      .Case([&](JaggedBroadcastOp) {
        return broadcastRows(builder, source, rows);
      })
      .Case([&](JaggedSoftmaxOp) { return softmaxRows(builder, source, rows); })
      .Case(
          [&](JaggedFromPaddedOp) { return unpadRows(builder, source, rows); })
      .Case([&](JaggedToPaddedOp pad) {
        return padRows(builder, source, rows, pad.getPadding(),
                       pad.getWidth() ? builder.wrapScalar(pad.getWidth())
                                      : Expr());
      })
      .Case([&](JaggedAttentionOp attention) {
        Tensor key = builder.wrap(attention.getKey()),
               value = builder.wrap(attention.getValue());
        return attendWithinRows(builder, source, rows, key, value,
                                get(attention.getKeys()),
                                attention.getCausal());
      });
}

LogicalResult Expander::run() {
  for (Value operand : op->getOperands())
    if (isa<RaggedType>(operand.getType()) && !definitions.contains(operand))
      return op->emitOpError(
          "needs a ragged dimension that this function makes");
  if (auto both = dyn_cast<RaggedJoinOp>(op)) {
    join(both);
    return failure(builder.hasFailed());
  }
  Value expanded;
  if (auto ragged = dyn_cast<RaggedOp>(op))
    expanded = define(ragged).value;
  else if (isa<RaggedLengthsOp>(op))
    expanded = getLengths(builder, get(op->getOperand(0))).value;
  else
    expanded = expand().value;
  if (builder.hasFailed())
    return failure();
  Value result = op->getResults().back();
  if (!tensor::CastOp::areCastCompatible(expanded.getType(), result.getType()))
    return op->emitOpError("gives ")
           << expanded.getType() << ", not " << result.getType();
  result.replaceAllUsesWith(
      builder.builder.createOrFold<tensor::CastOp>(result.getType(), expanded));
  return success();
}

struct ExpandDataOpsPass : impl::ExpandDataOpsPassBase<ExpandDataOpsPass> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<NonzeroOp, RaggedOp, RaggedJoinOp, RaggedLengthsOp,
              JaggedReduceOp, JaggedBroadcastOp, JaggedSoftmaxOp,
              JaggedToPaddedOp, JaggedFromPaddedOp, JaggedAttentionOp>(op))
        ops.push_back(op);
    });
    for (Operation *op : ops)
      if (auto ragged = dyn_cast<RaggedOp>(op))
        assumeChecked(ragged);
    DenseMap<Value, Definition> definitions;
    for (Operation *op : ops)
      if (failed(Expander(op, definitions).run()))
        return signalPassFailure();
    for (Operation *op : llvm::reverse(ops)) {
      if (!op->use_empty()) {
        op->emitOpError(
            "makes a ragged dimension that leaves its region or function");
        return signalPassFailure();
      }
      op->erase();
    }
  }
};

} // namespace
} // namespace symshape
