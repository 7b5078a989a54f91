//===- ChooseLayouts.cpp - Channels last, between convolutions ------------===//

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// With fewer elements, a last dimension would not fill a vector.
constexpr int64_t kMinAdjacent = 16;

/// For tensors that come from a matmul, the dimension that its columns became.
using Columns = llvm::MapVector<Value, int64_t>;

/// The dimension of the op's result that runs along the columns of a matmul.
std::optional<int64_t> findColumns(Operation *op, const Columns &known,
                                   SizeAnalysis &sizes) {
  Value result = op->getResult(0);
  auto type = cast<RankedTensorType>(result.getType());
  if (matchContraction(op))
    return type.getRank() - 1;
  ElementIndexing indexing(sizes, sizes.getFacts(op));
  Shape index = indexing.createLoops(indexing.getShape(result)), unused;
  for (const ElementIndexing::Read &read :
       indexing.getReads({result, index}, unused)) {
    if (!read.index)
      continue;
    Element source = indexing.skipViews({read.tensor, *read.index});
    const auto *columns = known.find(source.tensor);
    for (int64_t dim : llvm::seq(columns == known.end() ? 0 : type.getRank()))
      if (type.getDimSize(dim) >= kMinAdjacent &&
          index[dim] == source.index[columns->second])
        return dim;
  }
  return std::nullopt;
}

class Relayout {
public:
  Relayout(Operation *op, int64_t last, SizeAnalysis &sizes)
      : op(op), builder(op->getLoc(), op),
        exprs(sizes.getBuilder(builder, op->getLoc(), sizes.getFacts(op))),
        sizes(sizes),
        order(llvm::to_vector(llvm::seq(
            cast<ShapedType>(op->getResult(0).getType()).getRank()))) {
    std::rotate(order.begin() + last, order.begin() + last + 1, order.end());
  }

  /// The op's result, computed in the new order and viewed in the old.
  Value build();

private:
  /// `shape` is that of the source.
  Value permute(Value source, ArrayRef<Expr> shape, ArrayRef<int64_t> dims);
  Value permute(Value source) {
    return permute(source, sizes.getShape(source), order);
  }

  Operation *op;
  ImplicitLocOpBuilder builder;
  ExprBuilder exprs;
  SizeAnalysis &sizes;
  SmallVector<int64_t> order;
};

Value Relayout::permute(Value source, ArrayRef<Expr> shape,
                        ArrayRef<int64_t> dims) {
  auto type = cast<RankedTensorType>(source.getType());
  Value empty =
      exprs.buildEmpty(applyPermutation(shape, dims),
                       type.clone(applyPermutation(type.getShape(), dims)));
  AffineMap maps[] = {AffineMap::getPermutationMap(
                          invertPermutationVector(dims), op->getContext()),
                      builder.getMultiDimIdentityMap(dims.size())};
  return linalg::GenericOp::create(
             builder, empty.getType(), source, empty, maps,
             SmallVector<utils::IteratorType>(dims.size(),
                                              utils::IteratorType::parallel),
             [](OpBuilder &body, Location loc, ValueRange elements) {
               linalg::YieldOp::create(body, loc, elements.front());
             })
      .getResult(0);
}

Value Relayout::build() {
  Value result;
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    Value source = permute(insert.getSource());
    result = tensor::InsertSliceOp::create(
        builder, source, permute(insert.getDest()),
        applyPermutation(insert.getMixedOffsets(), order),
        applyPermutation(insert.getMixedSizes(), order),
        applyPermutation(insert.getMixedStrides(), order));
  } else {
    Value init = permute(cast<linalg::GenericOp>(op).getDpsInits().front());
    auto copy = cast<linalg::GenericOp>(builder.clone(*op));
    SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
    maps.back() = AffineMap::getPermutationMap(order, op->getContext())
                      .compose(maps.back());
    copy.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
    copy.getDpsInitOperand(0)->set(init);
    result = copy.getResult(0);
    result.setType(init.getType());
  }
  return permute(result,
                 applyPermutation(sizes.getShape(op->getResult(0)), order),
                 invertPermutationVector(order));
}

/// Whether the op can compute its result with the dimensions in any order.
bool hasOwnLayout(Operation *op) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return insert.getDroppedDims().none();
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && op->getNumResults() == 1 && !getViewedOperand(op) &&
         isIndexedByParallelLoops(generic);
}

struct ChooseLayoutsPass : impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    // Only a convolution reduces over several loops.
    auto isConvolution = [](linalg::GenericOp op) {
      return op.getNumReductionLoops() > 1 && matchContraction(op);
    };
    if (llvm::none_of(getOperation().getOps<linalg::GenericOp>(),
                      isConvolution))
      return;
    SizeAnalysis sizes(getOperation());
    Columns columns;
    for (Operation &op : getOperation().getOps())
      if (hasOwnLayout(&op))
        if (std::optional<int64_t> dim = findColumns(&op, columns, sizes))
          columns[op.getResult(0)] = *dim;
    SmallVector<std::pair<Value, Value>> replacements;
    for (auto [tensor, dim] : columns)
      if (dim + 1 != cast<ShapedType>(tensor.getType()).getRank())
        replacements.emplace_back(
            tensor, Relayout(tensor.getDefiningOp(), dim, sizes).build());
    for (auto [tensor, replacement] : replacements) {
      tensor.replaceAllUsesWith(replacement);
      tensor.getDefiningOp()->erase();
    }
  }
};

} // namespace
} // namespace symshape
