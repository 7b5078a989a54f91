//===- Decompose.cpp - Rewrites tensor ops into a few ---------------------===//
//
// Nothing here folds: a folded `tensor.dim` could delete a check.
//
//===----------------------------------------------------------------------===//

#include "symshape/Dialect/Elementwise.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// Replaces `op` by a generic that computes each element from its index.
void replaceByGeneric(PatternRewriter &rewriter, Operation *op,
                      ValueRange dynamicSizes,
                      function_ref<Value(ValueRange)> buildElement) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Value empty =
      tensor::EmptyOp::create(rewriter, op->getLoc(), type, dynamicSizes);
  rewriter.replaceOp(op, buildFromIndex(rewriter, op->getLoc(), empty,
                                        [&](OpBuilder &, ValueRange index) {
                                          return buildElement(index);
                                        }));
}

LogicalResult decomposeSplat(tensor::SplatOp op, PatternRewriter &rewriter) {
  replaceByGeneric(rewriter, op, op.getDynamicSizes(),
                   [&](ValueRange) { return op.getInput(); });
  return success();
}

LogicalResult decomposeGenerate(tensor::GenerateOp op,
                                PatternRewriter &rewriter) {
  replaceByGeneric(rewriter, op, op.getDynamicExtents(), [&](ValueRange index) {
    Block &body = op.getBody().front();
    IRMapping mapping;
    mapping.map(body.getArguments(), index);
    for (Operation &nested : body.without_terminator())
      rewriter.clone(nested, mapping);
    return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
  });
  return success();
}

LogicalResult decomposeFromElements(tensor::FromElementsOp op,
                                    PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  if (op.getElements().empty()) {
    rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, op.getType(),
                                                 ValueRange());
    return success();
  }
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(rewriter, loc, value);
  };
  replaceByGeneric(rewriter, op, {}, [&](ValueRange index) {
    Value offset = constant(0);
    for (auto [position, size] :
         llvm::zip_equal(index, op.getType().getShape()))
      offset = arith::AddIOp::create(
          rewriter, loc,
          arith::MulIOp::create(rewriter, loc, offset, constant(size)),
          position);
    Value picked = op.getElements().front();
    for (auto [position, element] :
         llvm::drop_begin(llvm::enumerate(op.getElements()))) {
      Value isHere =
          arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, offset,
                                constant(static_cast<int64_t>(position)));
      picked = arith::SelectOp::create(rewriter, loc, isHere, element, picked);
    }
    return picked;
  });
  return success();
}

LogicalResult decomposeConcat(tensor::ConcatOp op, PatternRewriter &rewriter) {
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (failed(results))
    return failure();
  rewriter.replaceOp(op, *results);
  return success();
}

/// Upstream takes the input and the output for float tensors of one type.
LogicalResult decomposeSoftmax(linalg::SoftmaxOp op,
                               PatternRewriter &rewriter) {
  auto input = dyn_cast<RankedTensorType>(op.getInputOperandType());
  auto output = dyn_cast<RankedTensorType>(op.getOutputOperandType());
  if (!input || !output || !isa<FloatType>(input.getElementType()) ||
      input.getElementType() != output.getElementType())
    return failure();
  auto convert = [&](Value tensor, Type type) -> Value {
    return tensor.getType() == type
               ? tensor
               : tensor::CastOp::create(rewriter, op.getLoc(), type, tensor);
  };
  op.getOutputMutable().assign(convert(op.getOutput(), input));
  Value result = op.decomposeOperation(rewriter)->front();
  rewriter.setInsertionPoint(op);
  rewriter.replaceOp(op, convert(result, output));
  return success();
}

LogicalResult decomposePad(tensor::PadOp op, PatternRewriter &rewriter) {
  auto isNegative = [](OpFoldResult amount) {
    return getConstantIntValue(amount).value_or(0) < 0;
  };
  // These amounts would make an invalid slice.
  for (auto [size, low, high] :
       llvm::zip_equal(op.getSourceType().getShape(), op.getMixedLowPad(),
                       op.getMixedHighPad()))
    if (isNegative(low) || (ShapedType::isStatic(size) && isNegative(high)))
      return failure();
  return linalg::DecomposePadOpPattern(op.getContext())
      .matchAndRewrite(op, rewriter);
}

LogicalResult convertAssert(cf::AssertOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<AssertOp>(op, op.getArg(), op.getMsg());
  return success();
}

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    // The first round makes ops that the second rewrites.
    RewritePatternSet aggregates(&getContext());
    aggregates.add(decomposePad);
    aggregates.add(decomposeSoftmax);
    aggregates.add(decomposeConcat);
    linalg::populateElementwiseToLinalgConversionPatterns(aggregates);
    walkAndApplyPatterns(getOperation(), std::move(aggregates));

    RewritePatternSet primitives(&getContext());
    primitives.add(decomposeSplat);
    primitives.add(decomposeGenerate);
    primitives.add(decomposeFromElements);
    primitives.add(convertAssert);
    linalg::populateLinalgNamedOpsGeneralizationPatterns(primitives);
    walkAndApplyPatterns(getOperation(), std::move(primitives));
  }
};

} // namespace
} // namespace symshape
