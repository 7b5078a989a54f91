//===- Reshape.cpp - Any reshape as a collapse and an expansion -----------===//

#include "symshape/Analysis/Reshape.h"

#include "symshape/Analysis/ElementIndexing.h"

using namespace mlir;

namespace symshape {

Value castTo(OpBuilder &builder, Location loc, Value tensor,
             ArrayRef<int64_t> shape) {
  Type type = cast<ShapedType>(tensor.getType()).clone(shape);
  if (type == tensor.getType())
    return tensor;
  return tensor::CastOp::create(builder, loc, type, tensor);
}

Value buildReshape(OpBuilder &builder, Operation *op, SizeAnalysis &sizes) {
  auto target = cast<RankedTensorType>(op->getResult(0).getType());
  const Facts &facts = sizes.getFacts(op);
  Location loc = op->getLoc();
  Shape from = sizes.getShape(op->getOperand(0)),
        to = sizes.getShape(op->getResult(0));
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
  Value result = op->getOperand(0);
  if (to.empty())
    result = castTo(builder, loc, result, SmallVector<int64_t>(from.size(), 1));
  if (collapsed.size() != from.size())
    result = tensor::CollapseShapeOp::create(builder, loc, result, collapsed);
  if (expanded.size() != to.size()) {
    if (from.empty())
      to.assign(to.size(), sizes.getContext().getConstant(1));
    RankedTensorType type = target.clone(getStaticShape(to));
    result = castTo(
        builder, loc, result,
        tensor::CollapseShapeOp::inferCollapsedType(type, expanded).getShape());
    result = tensor::ExpandShapeOp::create(
        builder, loc, type, result, expanded,
        sizes.getBuilder(builder, loc, facts).buildMixed(to));
  }
  return castTo(builder, loc, result, target.getShape());
}

} // namespace symshape
