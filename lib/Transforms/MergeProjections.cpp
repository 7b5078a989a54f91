//===- MergeProjections.cpp - One matmul for several weights --------------===//

#include "DeadOps.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/Elementwise.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_MERGEPROJECTIONSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// `x @ weight.T`, and the elementwise ops on that.
struct Projection {
  Contraction contraction;
  /// Of the shape [columns, depth].
  ml_program::GlobalLoadConstOp weight;
  /// The matmul, and those ops.
  SmallVector<linalg::GenericOp> chain;

  Value getResult() const { return chain.back()->getResult(0); }
};

bool isViewedOnly(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    return getViewedOperand(use.getOwner()) == &use;
  });
}

/// Whether the op is elementwise on its first operand, and on weights that vary
/// along the columns alone.
bool isEpilogue(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return op->getNumResults() == 1 && maps.front().isIdentity() &&
         maps.back().isIdentity() && !op.hasIndexSemantics() &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         isMemoryEffectFree(op) &&
         llvm::all_of(
             llvm::drop_begin(op.getDpsInputOperands()), [&](OpOperand *input) {
               return input->get()
                          .getDefiningOp<ml_program::GlobalLoadConstOp>() &&
                      op.getMatchingIndexingMap(input) ==
                          maps.front().getMinorSubMap(1);
             });
}

/// Whether all that the op's body takes from outside is known before `matmul`,
/// which is where the merged ops will stand.
bool canMoveUpTo(linalg::GenericOp op, Operation *matmul) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  return llvm::all_of(captured, [&](Value value) {
    Operation *producer = value.getDefiningOp();
    return !producer || producer->isBeforeInBlock(matmul);
  });
}

/// Whether the left operand's shape gives the number of rows and the depth, so
/// that all products with it agree in them.
bool isShapedByInput(Contraction &contraction) {
  AffineMap map = contraction.op.getMatchingIndexingMap(contraction.lhs);
  SmallVector<int64_t> extents = contraction.op.getStaticLoopRanges();
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(
             llvm::concat<unsigned>(contraction.rows, contraction.reduced),
             [&](unsigned loop) {
               return map.isFunctionOfDim(loop) || extents[loop] == 1;
             });
}

std::optional<Projection> matchProjection(Operation *op) {
  std::optional<Contraction> contraction = matchContraction(op);
  if (!contraction || !contraction->batch.empty() ||
      contraction->reduced.size() != 1 || !isShapedByInput(*contraction))
    return std::nullopt;
  auto transpose = contraction->rhs->get().getDefiningOp<linalg::GenericOp>();
  auto fill =
      contraction->op.getDpsInits()[0].getDefiningOp<linalg::GenericOp>();
  if (!transpose || !getViewedOperand(transpose) || !fill ||
      !matchPattern(fill.getBody()->getTerminator()->getOperand(0),
                    m_PosZeroFloat()))
    return std::nullopt;
  MLIRContext *context = op->getContext();
  OpOperand *source = getViewedOperand(transpose);
  Projection projection{
      *contraction,
      source->get().getDefiningOp<ml_program::GlobalLoadConstOp>(),
      {contraction->op}};
  if (!projection.weight || transpose.getNumLoops() != 2 ||
      !transpose.getIndexingMapsArray().back().isIdentity() ||
      transpose.getMatchingIndexingMap(source).compose(
          contraction->op.getMatchingIndexingMap(contraction->rhs)) !=
          AffineMap::getMultiDimMapWithTargets(
              contraction->op.getNumLoops(),
              {contraction->column, contraction->reduced[0]}, context))
    return std::nullopt;
  while (projection.getResult().hasOneUse()) {
    auto user =
        dyn_cast<linalg::GenericOp>(*projection.getResult().user_begin());
    if (!user || user->getBlock() != op->getBlock() ||
        user->getOperand(0) != projection.getResult() ||
        getViewedOperand(user) || !isEpilogue(user) || !canMoveUpTo(user, op))
      break;
    projection.chain.push_back(user);
  }
  return isViewedOnly(projection.getResult()) ? std::optional(projection)
                                              : std::nullopt;
}

bool doAlike(linalg::GenericOp lhs, linalg::GenericOp rhs) {
  return lhs.getIndexingMaps() == rhs.getIndexingMaps() &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getRegion(), &rhs.getRegion(),
             OperationEquivalence::IgnoreLocations);
}

/// The weights, end to end along their first dimension.
Value join(ImplicitLocOpBuilder &builder, ArrayRef<Value> weights) {
  SmallVector<Value> loads =
      llvm::map_to_vector(weights, [&](Value weight) -> Value {
        return builder.clone(*weight.getDefiningOp())->getResult(0);
      });
  auto concat = tensor::ConcatOp::create(builder, 0, loads);
  Value joined = concat.decomposeOperation(builder)->front();
  concat.erase();
  return joined;
}

void merge(ArrayRef<Projection> group, SizeAnalysis &sizes) {
  const Projection &first = group.front();
  linalg::GenericOp model = first.contraction.op;
  ImplicitLocOpBuilder builder(model.getLoc(), model);
  ExprBuilder exprs =
      sizes.getBuilder(builder, model.getLoc(), sizes.getFacts(model));
  Value weights = join(
      builder, llvm::map_to_vector(group, [](const Projection &each) -> Value {
        return each.weight->getResult(0);
      }));
  Shape shape = sizes.getShape(model.getResult(0));
  shape.back() = sizes.getContext().getConstant(
      cast<ShapedType>(weights.getType()).getDimSize(0));
  auto widen = [&](linalg::GenericOp op) {
    auto copy = cast<linalg::GenericOp>(builder.clone(*op));
    OpBuilder::InsertionGuard position(builder);
    builder.setInsertionPoint(copy);
    Type element = getElementTypeOrSelf(op.getResult(0));
    Value zeros = buildElementwise(
        builder, op.getLoc(), {}, exprs.buildEmpty(shape, element),
        [&](OpBuilder &body, ValueRange) {
          return arith::ConstantOp::create(body, op.getLoc(),
                                           body.getZeroAttr(element));
        });
    copy.getDpsInitOperand(0)->set(zeros);
    copy.getResult(0).setType(cast<RankedTensorType>(zeros.getType()));
    return copy;
  };

  linalg::GenericOp product = widen(model);
  unsigned rhs = first.contraction.rhs->getOperandNumber();
  SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  maps[rhs] = AffineMap::getMultiDimMapWithTargets(
      product.getNumLoops(),
      {first.contraction.column, first.contraction.reduced[0]},
      builder.getContext());
  product.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  product->setOperand(rhs, weights);
  Value merged = product.getResult(0);
  for (size_t link : llvm::seq<size_t>(1, first.chain.size())) {
    linalg::GenericOp epilogue = first.chain[link];
    SmallVector<Value> inputs{merged};
    for (int64_t input : llvm::seq<int64_t>(1, epilogue.getNumDpsInputs()))
      inputs.push_back(
          join(builder, llvm::map_to_vector(group, [&](const Projection &each) {
                 return each.chain[link]->getOperand(input);
               })));
    linalg::GenericOp copy = widen(epilogue);
    copy.getInputsMutable().assign(inputs);
    merged = copy.getResult(0);
  }

  SmallVector<OpFoldResult> offsets(shape.size(), builder.getIndexAttr(0)),
      strides(shape.size(), builder.getIndexAttr(1)),
      extents = exprs.buildMixed(shape);
  int64_t start = 0;
  for (const Projection &each : group) {
    int64_t columns =
        cast<ShapedType>(each.weight->getResult(0).getType()).getDimSize(0);
    offsets.back() =
        builder.getIndexAttr(std::exchange(start, start + columns));
    extents.back() = builder.getIndexAttr(columns);
    Value part = tensor::ExtractSliceOp::create(builder, merged, offsets,
                                                extents, strides);
    each.getResult().replaceAllUsesWith(
        builder.createOrFold<tensor::CastOp>(each.getResult().getType(), part));
  }
}

struct MergeProjectionsPass
    : impl::MergeProjectionsPassBase<MergeProjectionsPass> {
  void runOnOperation() override {
    llvm::MapVector<Value, std::vector<Projection>> groups;
    for (Operation &op : getOperation().getOps()) {
      std::optional<Projection> projection = matchProjection(&op);
      if (!projection)
        continue;
      std::vector<Projection> &group =
          groups[projection->contraction.lhs->get()];
      if (group.empty() ||
          llvm::equal(group[0].chain, projection->chain, doAlike))
        group.push_back(*projection);
    }
    groups.remove_if([](const auto &entry) { return entry.second.size() < 2; });
    if (groups.empty())
      return;
    SizeAnalysis sizes(getOperation());
    for (const auto &[input, group] : groups)
      merge(group, sizes);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace symshape
