//===- SymShapeToLinalg.cpp - The dialect in upstream terms ---------------===//

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTSYMSHAPETOLINALGPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

Value castTo(OpBuilder &builder, Location loc, Value tensor,
             ArrayRef<int64_t> shape) {
  Type type = cast<ShapedType>(tensor.getType()).clone(shape);
  if (type == tensor.getType())
    return tensor;
  return tensor::CastOp::create(builder, loc, type, tensor);
}

/// Collapses each group of dimensions to one, and expands that to its new form.
Value lowerView(OpBuilder &builder, ViewOp op, SizeAnalysis &sizes) {
  const Facts &facts = sizes.getFacts(op);
  Location loc = op.getLoc();
  Shape from = sizes.getShape(op.getSource()), to = sizes.getShape(op);
  SmallVector<ReassociationIndices> collapsed, expanded;
  if (!from.empty() && !to.empty()) {
    auto addGroup = [](SmallVector<ReassociationIndices> &groups, size_t size) {
      int64_t first = groups.empty() ? 0 : groups.back().back() + 1;
      groups.push_back(llvm::to_vector<2>(
          llvm::seq<int64_t>(first, first + static_cast<int64_t>(size))));
    };
    for (ReshapeGroup group : groupDimensions(from, to, facts)) {
      addGroup(collapsed, group.from.size());
      addGroup(expanded, group.to.size());
    }
  }

  // Upstream wants every size next to rank 0 to be a static 1.
  Value result = op.getSource();
  if (to.empty())
    result = castTo(builder, loc, result, SmallVector<int64_t>(from.size(), 1));
  if (collapsed.size() != from.size())
    result = tensor::CollapseShapeOp::create(builder, loc, result, collapsed);
  if (expanded.size() != to.size()) {
    if (from.empty())
      to.assign(to.size(), sizes.getContext().getConstant(1));
    RankedTensorType type = op.getType().clone(getStaticShape(to));
    result = castTo(
        builder, loc, result,
        tensor::CollapseShapeOp::inferCollapsedType(type, expanded).getShape());
    result = tensor::ExpandShapeOp::create(
        builder, loc, type, result, expanded,
        sizes.getBuilder(builder, loc, facts).buildMixed(to));
  }
  return castTo(builder, loc, result, op.getType().getShape());
}

/// Combines each slice across the dimension with the one before it.
Value lowerScan(OpBuilder &builder, ScanOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getType().getRank();
  OpFoldResult one = builder.getIndexAttr(1);
  SmallVector<OpFoldResult> offsets(rank, builder.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(rank, one);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, loc, op.getSource());
  Value length = getValueOrCreateConstantIndexOp(
      builder, loc, std::exchange(sizes[op.getDim()], one));
  Value step = arith::ConstantIndexOp::create(builder, loc, 1);

  auto combine = [&](OpBuilder &body, Location, ValueRange elements) {
    linalg::YieldOp::create(body, loc,
                            arith::getReductionOp(op.getKind(), body, loc,
                                                  elements[0], elements[1]));
  };
  auto scanSlice = [&](OpBuilder &body, Location, Value position,
                       ValueRange carried) {
    auto extract = [&](Value at) -> Value {
      offsets[op.getDim()] = at;
      return tensor::ExtractSliceOp::create(body, loc, carried[0], offsets,
                                            sizes, strides);
    };
    Value before = extract(arith::SubIOp::create(body, loc, position, step));
    Value here = extract(position);
    AffineMap identity = body.getMultiDimIdentityMap(rank);
    auto sum = linalg::GenericOp::create(
        body, loc, here.getType(), before, here, {identity, identity},
        SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
        combine);
    Value updated = tensor::InsertSliceOp::create(
        body, loc, sum.getResult(0), carried[0], offsets, sizes, strides);
    scf::YieldOp::create(body, loc, updated);
  };
  return scf::ForOp::create(builder, loc, step, length, step, op.getSource(),
                            scanSlice)
      .getResult(0);
}

SmallVector<Value> lower(Operation *op, SizeAnalysis &sizes) {
  using Values = SmallVector<Value>;
  OpBuilder builder(op);
  return TypeSwitch<Operation *, Values>(op)
      .Case([&](SymSizeOp size) {
        return Values{tensor::DimOp::create(builder, op->getLoc(),
                                            size.getSource(), size.getDim())};
      })
      .Case(
          [&](ViewOp view) { return Values{lowerView(builder, view, sizes)}; })
      .Case([&](ScanOp scan) { return Values{lowerScan(builder, scan)}; })
      .Case([&](CheckOpInterface check) {
        if (!isa<AssumeOp>(op))
          cf::AssertOp::create(builder, op->getLoc(), check.getCondition(),
                               describeCheck(check));
        return Values(check.getProtectedValues());
      });
}

struct ConvertSymShapeToLinalgPass
    : impl::ConvertSymShapeToLinalgPassBase<ConvertSymShapeToLinalgPass> {
  void runOnOperation() override {
    getOperation()->walk(
        [&](FunctionOpInterface function) { runOn(function); });
  }

  void runOn(FunctionOpInterface function) {
    SizeAnalysis sizes(function);
    SmallVector<std::pair<Operation *, SmallVector<Value>>> lowered;
    function.walk([&](Operation *op) {
      if (isa<SymSizeOp, ViewOp, ScanOp, CheckOpInterface>(op))
        lowered.emplace_back(op, lower(op, sizes));
    });
    // Latest first, since a replacement may be the result of an earlier op.
    for (auto &[op, replacements] : llvm::reverse(lowered)) {
      op->replaceAllUsesWith(replacements);
      op->erase();
    }
  }
};

} // namespace
} // namespace symshape
