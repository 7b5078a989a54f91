//===- SymShapeToLinalg.cpp - The dialect in upstream terms ---------------===//

#include "symshape/Analysis/Reshape.h"
#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTSYMSHAPETOLINALGPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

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
      .Case([&](ViewOp view) {
        return Values{buildReshape(builder, view, sizes)};
      })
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
