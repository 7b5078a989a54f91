//===- PackOperands.cpp - Lays out matmul operands for a CPU --------------===//

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/RegisterTile.h"
#include "symshape/Dialect/Elementwise.h"
#include "symshape/Transforms/Passes.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// Where the right operand is stored.
struct Source {
  bool isWeight, hasAdjacentColumns;
};

Source findSource(const Contraction &contraction, ElementIndexing &indexing) {
  Shape loops = indexing.createLoops(indexing.getLoopExtents(contraction.op));
  Expr column = loops[contraction.column];
  if (!column.isSymbol())
    return {false, true};
  Element source =
      indexing.skipViews(indexing.getOperandElement(*contraction.rhs, loops),
                         [](Operation *) { return true; });
  Operation *op = source.tensor.getDefiningOp();
  Expr stride = getStride(indexing.getOffset(source), column);
  return {op && isStoredData(source.tensor) && !isBarrier(op),
          stride && stride.is(1)};
}

/// Describes a depthwise convolution whose channels are last, with its filters
/// as the right operand.
std::optional<Contraction> matchDepthwise(linalg::GenericOp op) {
  if (op.getNumReductionLoops() < 2 || op.getNumDpsInputs() != 2 ||
      !op.hasPureTensorSemantics())
    return std::nullopt;
  OpOperand *filters = op.getDpsInputOperand(1);
  AffineMap map = op.getMatchingIndexingMap(filters);
  AffineMap output = op.getIndexingMapsArray().back();
  if (!map.isProjectedPermutation() || !output.isProjectedPermutation() ||
      output.getNumResults() == 0)
    return std::nullopt;
  unsigned column = output.getDimPosition(output.getNumResults() - 1);
  if (!map.isFunctionOfDim(column) ||
      !op.getIndexingMapsArray().front().isFunctionOfDim(column))
    return std::nullopt;
  Contraction contraction{op, op.getDpsInputOperand(0), filters, column, {}, {},
                          {}};
  op.getReductionDims(contraction.reduced);
  op.getParallelDims(contraction.batch);
  llvm::erase_if(contraction.batch, [&](unsigned loop) {
    return loop == column || !map.isFunctionOfDim(loop);
  });
  return contraction;
}

/// Copies the operand to the shape [batch..., panel, reduced..., width]. The
/// last panel is padded by repeating the last column.
Value buildPanels(const Contraction &contraction, int64_t width,
                  SizeAnalysis &sizes, ElementIndexing &indexing) {
  linalg::GenericOp op = contraction.op;
  const Facts &facts = sizes.getFacts(op);
  Shape extents = indexing.getLoopExtents(op);
  Shape loops(extents.size(), sizes.getContext().getConstant(0)), shape, index;
  auto addDim = [&](Expr size) {
    shape.push_back(facts.simplify(size));
    return index.emplace_back(indexing.createLoop(shape.back()));
  };
  for (unsigned loop : contraction.batch)
    loops[loop] = addDim(extents[loop]);
  Expr columns = extents[contraction.column];
  Expr panel = addDim(ceilDiv(columns, width));
  for (unsigned loop : contraction.reduced)
    loops[loop] = addDim(extents[loop]);
  Expr position = addDim(sizes.getContext().getConstant(width));
  loops[contraction.column] = min(panel * width + position, columns - 1);
  Element source = indexing.getOperandElement(*contraction.rhs, loops);

  OpBuilder builder(op);
  ExprBuilder outside = sizes.getBuilder(builder, op.getLoc(), facts);
  Value empty = outside.buildEmpty(shape, getElementTypeOrSelf(source.tensor));
  DenseMap<Expr, Value> values;
  for (Expr part : source.index)
    for (Expr symbol : part.getSymbols())
      if (!llvm::is_contained(index, symbol))
        values[symbol] = outside.build(symbol);

  // As an indexing map the copy would be a view, and be fused away again.
  Location loc = op.getLoc();
  return buildFromIndex(
      builder, loc, empty, [&](OpBuilder &body, ValueRange positions) {
        for (auto [loop, value] : llvm::zip_equal(index, positions))
          values[loop] = value;
        ExprBuilder inside(body, loc, facts,
                           [&](Expr symbol) { return values.at(symbol); });
        auto indices = llvm::map_to_vector(
            source.index, [&](Expr part) { return inside.build(part); });
        return tensor::ExtractOp::create(body, loc, source.tensor, indices);
      });
}

void readFromPanels(Contraction contraction, Value panels, int64_t width) {
  Builder builder(panels.getContext());
  AffineExpr column = builder.getAffineDimExpr(contraction.column);
  SmallVector<AffineExpr> index;
  for (unsigned loop : contraction.batch)
    index.push_back(builder.getAffineDimExpr(loop));
  index.push_back(column.floorDiv(width));
  for (unsigned loop : contraction.reduced)
    index.push_back(builder.getAffineDimExpr(loop));
  index.push_back(column % width);

  SmallVector<AffineMap> maps = contraction.op.getIndexingMapsArray();
  maps[contraction.rhs->getOperandNumber()] = AffineMap::get(
      contraction.op.getNumLoops(), 0, index, builder.getContext());
  contraction.op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  contraction.rhs->set(panels);
}

struct PackOperandsPass : impl::PackOperandsPassBase<PackOperandsPass> {
  using Base::Base;

  void runOnOperation() override {
    SizeAnalysis sizes(getOperation());
    getOperation().walk([&](linalg::GenericOp op) {
      std::optional<Contraction> matmul = matchContraction(op);
      std::optional<Contraction> contraction =
          matmul ? matmul : matchDepthwise(op);
      if (!contraction)
        return;
      ElementIndexing indexing(sizes, sizes.getFacts(op));
      auto [isWeight, hasAdjacentColumns] = findSource(*contraction, indexing);
      if (matmul ? !isWeight && hasAdjacentColumns
                 : !isWeight || hasAdjacentColumns)
        return;
      int64_t width = matmul
                          ? chooseRegisterTile(*matmul, vectorBits).getWidth()
                          : vectorBits / 32;
      readFromPanels(*contraction,
                     buildPanels(*contraction, width, sizes, indexing), width);
    });
  }
};

} // namespace
} // namespace symshape
