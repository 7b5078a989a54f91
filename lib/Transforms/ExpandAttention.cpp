//===- ExpandAttention.cpp - Attention as Linalg ops ----------------------===//

#include "symshape/Builder/Layers.h"
#include "symshape/Dialect/SymShape.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_EXPANDATTENTIONPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

constexpr StringLiteral kReason =
    "the operands of attention must agree in size";

LogicalResult expand(AttentionOp op) {
  TensorBuilder builder(op.getLoc());
  builder.builder.setInsertionPoint(op);
  Tensor query = builder.wrap(op.getQuery()), key = builder.wrap(op.getKey()),
         value = builder.wrap(op.getValue());
  std::optional<Tensor> bias;
  if (op.getBias())
    bias = builder.wrap(op.getBias());
  // Equal sizes must not be taken for ones that may broadcast.
  auto requireShape = [&](const Tensor &tensor, ArrayRef<Expr> shape) {
    for (auto [size, wanted] : llvm::zip(tensor.shape, shape))
      builder.require(eq(size, wanted), kReason);
  };
  requireShape(key, ArrayRef(query.shape).take_front(2));
  builder.require(eq(key.shape[3], query.shape[3]), kReason);
  requireShape(value, ArrayRef(key.shape).take_front(3));
  if (bias)
    requireShape(
        *bias, {query.shape[0], query.shape[1], query.shape[2], key.shape[2]});

  if (builder.hasFailed())
    return failure();

  Tensor result = attend(
      builder,
      buildScores(builder, query, key, op.getScale(), bias, op.getCausal()),
      value);
  Value expanded =
      builder.transpose(builder.convert(result, query.dtype), 1, 2).value;
  op.replaceAllUsesWith(
      builder.builder.createOrFold<tensor::CastOp>(op.getType(), expanded));
  op.erase();
  return failure(builder.hasFailed());
}

struct ExpandAttentionPass
    : impl::ExpandAttentionPassBase<ExpandAttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](AttentionOp op) {
      if (!(keepFusible && op.isFusible()) && failed(expand(op)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace symshape
