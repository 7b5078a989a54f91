//===- PackOperands.cpp - Lays out matmul operands for a CPU --------------===//

#include "Tabulate.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/RegisterTile.h"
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
      indexing.skipViews(indexing.getOperandElement(*contraction.rhs, loops));
  Expr stride = getStride(indexing.getOffset(source), column);
  return {isWeight(source.tensor), stride && stride.is(1)};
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
  if (!map.isProjectedPermutation() || !isIndexedByParallelLoops(op) ||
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

/// Whether the operand has each element that the loops could ask for. If not,
/// the op is still valid where it has no rows.
bool coversLoops(const Contraction &contraction, const Facts &facts,
                 ElementIndexing &indexing) {
  Element element = indexing.getOperandElement(
      *contraction.rhs,
      indexing.createLoops(indexing.getLoopExtents(contraction.op)));
  for (auto [position, size] :
       llvm::zip_equal(element.index, indexing.getShape(element.tensor)))
    if (!facts.proves(logicalAnd(ge(position, 0), lt(position, size))))
      return false;
  return true;
}

/// Copies the operand to the shape [batch..., panel, reduced..., width]. The
/// last panel is padded by repeating the last column.
Value buildPanels(const Contraction &contraction, int64_t width,
                  SizeAnalysis &sizes, ElementIndexing &indexing) {
  Shape extents = indexing.getLoopExtents(contraction.op), shape;
  const Facts &facts = sizes.getFacts(contraction.op);
  Expr columns = extents[contraction.column], panels = ceilDiv(columns, width);
  if (!coversLoops(contraction, facts, indexing))
    for (unsigned loop : contraction.rows)
      panels = panels * min(extents[loop], sizes.getContext().getOne());
  for (unsigned loop : contraction.batch)
    shape.push_back(extents[loop]);
  shape.push_back(facts.simplify(panels));
  for (unsigned loop : contraction.reduced)
    shape.push_back(extents[loop]);
  shape.push_back(sizes.getContext().getConstant(width));

  // As an indexing map the copy would be a view, and be fused away again.
  return tabulate(
      contraction.op, sizes, shape,
      getElementTypeOrSelf(contraction.rhs->get()), [&](Formula &x) {
        Shape loops(extents.size(), sizes.getContext().getConstant(0));
        const Expr *next = x.index.begin();
        for (unsigned loop : contraction.batch)
          loops[loop] = *next++;
        loops[contraction.column] =
            min(*next++ * width + x.index.back(), columns - 1);
        for (unsigned loop : contraction.reduced)
          loops[loop] = *next++;
        return x.read(indexing.getOperandElement(*contraction.rhs, loops));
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
    if (failed(verifyVectorBits(getOperation(), vectorBits)))
      return signalPassFailure();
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
