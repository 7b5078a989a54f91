//===- LegalizeInput.cpp - Rarer ops, and limits --------------------------===//

#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_LEGALIZEINPUTPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

/// Compile time grows steeply with the number of dynamic dimensions.
constexpr int64_t kMaxRank = 32;

LogicalResult verifyLimits(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return success();
  if (type.getRank() > kMaxRank)
    return emitError(value.getLoc(), "a tensor has rank ")
           << type.getRank() << ", but the limit is " << kMaxRank;
  uint64_t count = 1;
  for (int64_t size : type.getShape()) {
    if (ShapedType::isStatic(size))
      count = llvm::SaturatingMultiply<uint64_t>(count, size);
    if (size >= kSizeLimit)
      count = kSizeLimit;
  }
  if (count >= kSizeLimit)
    return emitError(value.getLoc())
           << type << " is too large; sizes and counts must be below 2^48";
  return success();
}

template <typename From, typename To>
LogicalResult rename(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op.getType(), op->getOperands());
  return success();
}

template <typename From>
LogicalResult convertConstant(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, op.getValueAttr());
  return success();
}

LogicalResult convertCompare(index::CmpOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(
      op, *arith::symbolizeCmpIPredicate(stringifyEnum(op.getPred())),
      op.getLhs(), op.getRhs());
  return success();
}

void populateIndexToArithPatterns(RewritePatternSet &patterns) {
  patterns.add(rename<index::AddOp, arith::AddIOp>)
      .add(rename<index::SubOp, arith::SubIOp>)
      .add(rename<index::MulOp, arith::MulIOp>)
      .add(rename<index::DivSOp, arith::DivSIOp>)
      .add(rename<index::DivUOp, arith::DivUIOp>)
      .add(rename<index::CeilDivSOp, arith::CeilDivSIOp>)
      .add(rename<index::CeilDivUOp, arith::CeilDivUIOp>)
      .add(rename<index::FloorDivSOp, arith::FloorDivSIOp>)
      .add(rename<index::RemSOp, arith::RemSIOp>)
      .add(rename<index::RemUOp, arith::RemUIOp>)
      .add(rename<index::MinSOp, arith::MinSIOp>)
      .add(rename<index::MinUOp, arith::MinUIOp>)
      .add(rename<index::MaxSOp, arith::MaxSIOp>)
      .add(rename<index::MaxUOp, arith::MaxUIOp>)
      .add(rename<index::ShlOp, arith::ShLIOp>)
      .add(rename<index::ShrSOp, arith::ShRSIOp>)
      .add(rename<index::ShrUOp, arith::ShRUIOp>)
      .add(rename<index::AndOp, arith::AndIOp>)
      .add(rename<index::OrOp, arith::OrIOp>)
      .add(rename<index::XOrOp, arith::XOrIOp>)
      .add(rename<index::CastSOp, arith::IndexCastOp>)
      .add(rename<index::CastUOp, arith::IndexCastUIOp>)
      .add(convertConstant<index::ConstantOp>)
      .add(convertConstant<index::BoolConstantOp>)
      .add(convertCompare);
}

LogicalResult convertInsert(tensor::InsertOp op, PatternRewriter &rewriter) {
  SmallVector<int64_t> ones(op.getIndices().size(), 1);
  Value element = tensor::SplatOp::create(rewriter, op.getLoc(), op.getScalar(),
                                          op.getType().clone(ones));
  SmallVector<OpFoldResult> unit =
      getAsIndexOpFoldResult(op.getContext(), ones);
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      op, element, op.getDest(), getAsOpFoldResult(op.getIndices()), unit,
      unit);
  return success();
}

LogicalResult convertBitcast(tensor::BitcastOp op, PatternRewriter &rewriter) {
  Type element = op.getType().getElementType();
  if (!element.isSignlessIntOrFloat() ||
      !op.getSource().getType().getElementType().isSignlessIntOrFloat())
    return failure();
  Value bits = arith::BitcastOp::create(rewriter, op.getLoc(),
                                        op.getSource().getType().clone(element),
                                        op.getSource());
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op.getLoc(), op.getType(), bits));
  return success();
}

LogicalResult convertRank(tensor::RankOp op, PatternRewriter &rewriter) {
  TensorType type = op.getTensor().getType();
  if (!type.hasRank())
    return failure();
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, type.getRank());
  return success();
}

/// A table is data, and so has no place in the body of a kernel.
LogicalResult hoistConstant(arith::ConstantOp op, PatternRewriter &rewriter) {
  Operation *parent = op->getParentOp();
  if (!isa<TensorType>(op.getType()) ||
      !isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(parent))
    return failure();
  rewriter.setInsertionPoint(parent);
  rewriter.replaceOp(op, rewriter.clone(*op));
  return success();
}

struct LegalizeInputPass : impl::LegalizeInputPassBase<LegalizeInputPass> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](Block *block) {
      SmallVector<Value> values(block->getArguments());
      for (Operation &op : *block)
        llvm::append_range(values, op.getResults());
      return llvm::all_of(values,
                          [](Value v) { return succeeded(verifyLimits(v)); })
                 ? WalkResult::advance()
                 : WalkResult::interrupt();
    });
    if (result.wasInterrupted())
      return signalPassFailure();

    RewritePatternSet patterns(&getContext());
    populateIndexToArithPatterns(patterns);
    affine::populateAffineExpandIndexOpsPatterns(patterns);
    patterns.add(convertInsert).add(convertBitcast).add(convertRank);
    patterns.add(hoistConstant);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace symshape
