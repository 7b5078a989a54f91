//===- ElementIndexing.cpp - Which element an op reads --------------------===//

#include "symshape/Analysis/ElementIndexing.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {

SmallVector<ReshapeGroup>
groupDimensions(ArrayRef<Expr> from, ArrayRef<Expr> to, const Facts &facts) {
  ExprContext &context = from.front().getContext();
  auto count = [&](ArrayRef<Expr> dims) {
    return facts.simplify(context.getProduct(dims));
  };
  // Each group must leave at least one dimension on each side for the last.
  auto findGroup = [&]() -> ReshapeGroup {
    for (size_t left = 1; left < from.size(); ++left)
      for (size_t right = 1; right < to.size(); ++right)
        if (count(from.take_front(left)) == count(to.take_front(right)) &&
            count(from.drop_front(left)) == count(to.drop_front(right)))
          return {from.take_front(left), to.take_front(right)};
    return {from, to};
  };
  SmallVector<ReshapeGroup> groups;
  while (!from.empty()) {
    groups.push_back(findGroup());
    from = from.drop_front(groups.back().from.size());
    to = to.drop_front(groups.back().to.size());
  }
  return groups;
}

Shape getReducedLoops(linalg::GenericOp op, ArrayRef<Expr> loops) {
  Shape reduced;
  for (auto [loop, iterator] :
       llvm::zip_equal(loops, op.getIteratorTypesArray()))
    if (iterator == utils::IteratorType::reduction && loop.isSymbol())
      reduced.push_back(loop);
  return reduced;
}

Expr getStride(Expr expr, Expr loop) {
  auto [stride, rest] = dividePolynomials(expr, loop);
  return stride.dependsOn(loop) || rest.dependsOn(loop) ? Expr() : stride;
}

unsigned getDepth(ArrayRef<Expr> index, ArrayRef<Expr> loops) {
  auto isUsed = [&](Expr loop) {
    return llvm::any_of(index, [&](Expr part) { return part.dependsOn(loop); });
  };
  return loops.rend() - llvm::find_if(llvm::reverse(loops), isUsed);
}

Shape ElementIndexing::simplify(Shape exprs) {
  for (Expr &expr : exprs)
    expr = facts.simplify(expr);
  return exprs;
}

Shape ElementIndexing::getShape(Value tensor) {
  return simplify(sizes.getShape(tensor));
}

Shape ElementIndexing::getLoopExtents(linalg::GenericOp op) {
  return simplify(sizes.getLoopExtents(op));
}

Expr ElementIndexing::createLoop(Expr extent) {
  return extent.is(1) ? context.getConstant(0)
                      : context.createIndex("i", extent);
}

Shape ElementIndexing::createLoops(ArrayRef<Expr> extents) {
  return llvm::map_to_vector(extents,
                             [&](Expr extent) { return createLoop(extent); });
}

Expr ElementIndexing::getExtent(Expr loop) {
  return loop.isSymbol() ? loop.getUpperBound() + 1 : context.getConstant(1);
}

Expr ElementIndexing::getTripCount(ArrayRef<Expr> loops) {
  return facts.simplify(context.getProduct(
      llvm::map_to_vector(loops, [&](Expr loop) { return getExtent(loop); })));
}

Expr ElementIndexing::linearize(ArrayRef<Expr> index, ArrayRef<Expr> shape) {
  Expr offset = context.getConstant(0);
  for (auto [position, size] : llvm::zip_equal(index, shape))
    offset = offset * size + position;
  return facts.simplify(offset);
}

Shape ElementIndexing::delinearize(Expr offset, ArrayRef<Expr> shape) {
  Shape index(shape.size(), context.getConstant(0));
  // The outermost dimension that is not 1 takes what is left, undivided.
  size_t outermost =
      shape.take_while([](Expr size) { return size.is(1); }).size();
  if (outermost == shape.size())
    return index;
  for (size_t dim = shape.size() - 1; dim > outermost; --dim) {
    // A shape with an element in it has no size 0.
    DivMod split = facts.divideByPositive(offset, shape[dim]);
    index[dim] = split.remainder;
    offset = split.quotient;
  }
  index[outermost] = offset;
  return simplify(index);
}

Expr ElementIndexing::getOffset(const Element &element) {
  return linearize(element.index, getShape(element.tensor));
}

Shape ElementIndexing::reshape(ArrayRef<Expr> index, Value from, Value to) {
  Shape fromShape = getShape(from), toShape = getShape(to);
  if (fromShape.empty() || toShape.empty())
    return Shape(toShape.size(), context.getConstant(0));
  Shape result;
  for (ReshapeGroup group : groupDimensions(fromShape, toShape, facts)) {
    Expr offset = linearize(index.take_front(group.from.size()), group.from);
    llvm::append_range(result, delinearize(offset, group.to));
    index = index.drop_front(group.from.size());
  }
  return result;
}

Shape ElementIndexing::getLoops(const Element &result) {
  auto op = result.tensor.getDefiningOp<linalg::GenericOp>();
  AffineMap map =
      op.getIndexingMapMatchingResult(cast<OpResult>(result.tensor));
  Shape loops(op.getNumLoops());
  for (auto [dim, position] : llvm::enumerate(result.index))
    loops[map.getDimPosition(dim)] = position;
  if (isReduction(op))
    for (auto [loop, extent] : llvm::zip_equal(loops, getLoopExtents(op)))
      if (!loop)
        loop = createLoop(extent);
  return loops;
}

Element ElementIndexing::getOperandElement(OpOperand &operand,
                                           ArrayRef<Expr> loops) {
  auto op = cast<linalg::GenericOp>(operand.getOwner());
  Shape index;
  for (AffineExpr part : op.getMatchingIndexingMap(&operand).getResults())
    index.push_back(sizes.evaluate(part, loops, loops.size()));
  return {operand.get(), simplify(index)};
}

Element ElementIndexing::getViewedElement(const Element &result) {
  Operation *op = result.tensor.getDefiningOp();
  OpOperand &source = *getViewedOperand(op);
  if (isReshape(op))
    return {source.get(), reshape(result.index, result.tensor, source.get())};
  if (isa<BroadcastOp>(op)) {
    Shape index = result.index;
    for (auto [position, from, to] : llvm::zip_equal(
             index, getShape(source.get()), getShape(result.tensor)))
      if (from != to)
        position = position * select(eq(from, 1), context.getConstant(0),
                                     context.getOne());
    return {source.get(), simplify(index)};
  }
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return getOperandElement(source, getLoops(result));

  Shape index = sizes.getExprs(slice.getMixedOffsets());
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  const Expr *position = result.index.begin();
  for (auto [dim, stride] : llvm::enumerate(slice.getMixedStrides()))
    if (!dropped[dim])
      index[dim] = index[dim] + *position++ * sizes.getExpr(stride);
  return {source.get(), simplify(index)};
}

Element ElementIndexing::skipViews(Element element) {
  Operation *op = element.tensor.getDefiningOp();
  for (; op && getViewedOperand(op); op = element.tensor.getDefiningOp())
    element = getViewedElement(element);
  return element;
}

ElementIndexing::Insertion
ElementIndexing::getInsertion(tensor::InsertSliceOp op, ArrayRef<Expr> index) {
  Insertion insertion{context.getBool(true), {}};
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [dim, position, offset, size, stride, whole] :
       llvm::enumerate(index, sizes.getExprs(op.getMixedOffsets()),
                       sizes.getExprs(op.getMixedSizes()),
                       sizes.getExprs(op.getMixedStrides()), getShape(op))) {
    auto [step, between] = facts.divideByPositive(position - offset, stride);
    if (!dropped[dim])
      insertion.sourceIndex.push_back(step);
    // The position is within the result, whatever is known of its expression.
    Expr startsAfter = logicalOr(ge(step, 0), le(offset, 0));
    Expr endsBefore =
        logicalOr(lt(step, size), ge(offset + size * stride, whole));
    for (Expr condition : {startsAfter, endsBefore, eq(between, 0)})
      insertion.isInside = logicalAnd(insertion.isInside, condition);
  }
  insertion.isInside = facts.simplify(insertion.isInside);
  return insertion;
}

SmallVector<ElementIndexing::Read>
ElementIndexing::getReads(const Element &result, Shape &loops) {
  Operation *op = result.tensor.getDefiningOp();
  if (OpOperand *source = getViewedOperand(op))
    return {{source->get(), getViewedElement(result).index, false,
             isOneToOne(*source)}};
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return {{insert.getSource(), getInsertion(insert, result.index).sourceIndex,
             true},
            {insert.getDest(), result.index}};
  if (auto scan = dyn_cast<ScanOp>(op))
    return {{scan.getSource(), result.index}};
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {{scatter.getIndices(), result.index},
            {scatter.getUpdates(), result.index}};
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    Expr batch = result.index[0], query = result.index[1],
         head = result.index[2];
    Shape inner =
        createLoops(ArrayRef(getShape(attention.getKey())).take_back(2));
    SmallVector<Read> reads{
        {attention.getQuery(), Shape{batch, head, query, inner[1]}},
        {attention.getKey(), Shape{batch, head, inner[0], inner[1]}},
        {attention.getValue(), Shape{batch, head, inner[0], result.index[3]}}};
    if (attention.getBias())
      reads.push_back(
          {attention.getBias(), Shape{batch, head, query, inner[0]}});
    return reads;
  }
  if (auto segments = dyn_cast<SegmentReduceOp>(op)) {
    Shape index = result.index, row{index.front()};
    index.front() = createLoop(getShape(segments.getSource()).front());
    return {{segments.getSource(), index},
            {segments.getStarts(), row},
            {segments.getEnds(), row}};
  }
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return {};

  loops = getLoops(result);
  SmallVector<Read> reads;
  for (OpOperand &operand : op->getOpOperands())
    if (isa<TensorType>(operand.get().getType()) &&
        generic.payloadUsesValueFromOperand(&operand))
      reads.push_back({operand.get(), getOperandElement(operand, loops).index,
                       false, isOneToOne(operand)});
  for (auto extract : generic.getBody()->getOps<tensor::ExtractOp>())
    reads.push_back({extract.getTensor(), std::nullopt, true});
  return reads;
}

Shape ElementIndexing::getExtractedIndex(tensor::ExtractOp op,
                                         ArrayRef<Expr> loops) {
  return llvm::map_to_vector(op.getIndices(), [&](Value position) {
    Expr expr = sizes.getExpr(position);
    DenseMap<Expr, Expr> actual;
    for (Expr symbol : expr.getSymbols()) {
      Value origin = sizes.getOrigin(symbol).value;
      if (auto loop =
              origin ? origin.getDefiningOp<linalg::IndexOp>() : nullptr)
        actual[symbol] = loops[loop.getDim()];
      // A kernel takes other integers as data, which may not fit its indices.
      else if (!sizes.isBacked(symbol) ||
               (origin && origin.getType().isInteger()))
        return Expr();
    }
    return facts.simplify(expr.substitute(actual));
  });
}

bool ElementIndexing::isOneToOne(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (isReshape(op))
    return true;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || isReduction(op) || op->getNumResults() != 1 ||
      !generic.payloadUsesValueFromOperand(&operand))
    return false;
  AffineMap map = generic.getMatchingIndexingMap(&operand);
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         facts.simplify(sizes.getElementCount(operand.get())) ==
             facts.simplify(sizes.getElementCount(op->getResult(0))) &&
         llvm::all_of(llvm::enumerate(getLoopExtents(generic)), [&](auto loop) {
           return map.isFunctionOfDim(loop.index()) || loop.value().is(1);
         });
}

Element ElementIndexing::getResultElement(OpOperand &operand,
                                          ArrayRef<Expr> index) {
  Value result = operand.getOwner()->getResult(0);
  auto op = dyn_cast<linalg::GenericOp>(operand.getOwner());
  if (!op)
    return {result, reshape(index, operand.get(), result)};
  Shape loops(op.getNumLoops(), context.getConstant(0));
  for (auto [part, position] :
       llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(), index))
    if (auto loop = dyn_cast<AffineDimExpr>(part))
      loops[loop.getPosition()] = position;
  return {result, getOperandElement(*op.getDpsInitOperand(0), loops).index};
}

} // namespace symshape
