//===- Kernel.cpp - The structure of an outlined kernel -------------------===//

#include "Kernel.h"

using namespace mlir;

namespace symshape {

/// Shorter reductions fill too little of a vector or a workgroup.
static constexpr int64_t kMinAdjacentLength = 8;

Kernel::Kernel(func::FuncOp function)
    : function(function), sizes(function),
      root(function.front().getTerminator()->getOperand(0).getDefiningOp()),
      facts(sizes.getFacts(function.front().getTerminator())),
      indexing(sizes, facts) {
  Value result = root->getResult(0), iterated = getIteratedTensor(root);
  isEmpty = facts.simplify(eq(sizes.getElementCount(result), 0));
  if (iterated != result)
    isEmpty = facts.simplify(
        logicalOr(isEmpty, eq(sizes.getElementCount(iterated), 0)));
  work = constant(0);
  if (isEmpty.isTrue())
    return;
  for (Value tensor : {result, iterated})
    for (Expr size : sizes.getShape(tensor))
      facts.assume(ge(size, 1));
  loops = indexing.createLoops(indexing.getShape(iterated));
  work = indexing.getTripCount(loops);
  if (auto segments = dyn_cast<SegmentReduceOp>(root))
    work = work + facts.simplify(sizes.getElementCount(segments.getSource()));
  if (auto attention = dyn_cast<AttentionOp>(root))
    work = work * ceilDiv(indexing.getShape(attention.getKey())[2], 8);
  if (auto scan = dyn_cast<ScanOp>(root))
    orderedLoop = loops[scan.getDim()];
  if (auto scatter = dyn_cast<ScatterOp>(root); scatter && !scatter.getUnique())
    orderedLoop = loops[scatter.getDim()];
  if (isAlwaysRoot(root))
    return;

  SmallVector<OpOperand *> epilogue;
  DenseSet<Operation *> visited;
  if (!findMatmul(root, epilogue, visited))
    findRows({result, loops}, Expr());
}

Shape Kernel::getLines() const {
  return llvm::filter_to_vector(loops,
                                [&](Expr loop) { return loop != orderedLoop; });
}

size_t Kernel::countDenseLoops(ArrayRef<Expr> nest) {
  if (root->getNumResults() != 1 || isAlwaysRoot(root) || rows)
    return 1;
  SmallVector<Element> elements{{root->getResult(0), loops}};
  Shape offsets;
  for (size_t next = 0; next < elements.size(); ++next) {
    Element element = elements[next];
    Operation *op = element.tensor.getDefiningOp();
    if (!op) {
      offsets.push_back(indexing.getOffset(element));
      continue;
    }
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (generic && (generic.hasIndexSemantics() ||
                    !generic.getBody()->getOps<tensor::ExtractOp>().empty()))
      return 1;
    Shape unused;
    for (const ElementIndexing::Read &read :
         indexing.getReads(element, unused)) {
      if (!read.index || read.isConditional)
        return 1;
      if (Element source{read.tensor, *read.index};
          !llvm::is_contained(elements, source))
        elements.push_back(source);
    }
  }

  size_t count = 1;
  for (; count < nest.size(); ++count) {
    Expr outer = nest[nest.size() - 1 - count];
    auto isDense = [&](Expr offset) {
      Expr step = getStride(offset, nest.back()),
           stride = getStride(offset, outer);
      return step && stride &&
             facts
                 .simplify(stride -
                           step * indexing.getTripCount(nest.take_back(count)))
                 .is(0);
    };
    if (outer.isSymbol() && !llvm::all_of(offsets, isDense))
      break;
  }
  return count;
}

AttentionOperands Kernel::getAttentionOperands() {
  Shape unused;
  auto elements = llvm::map_to_vector(
      indexing.getReads({root->getResult(0), loops}, unused),
      [](const ElementIndexing::Read &read) {
        return Element{read.tensor, *read.index};
      });
  const Shape &key = elements[1].index;
  return {loops[1],
          key[2],
          key[3],
          loops[3],
          elements[0],
          elements[1],
          elements[2],
          elements.size() > 3 ? std::optional(elements[3]) : std::nullopt};
}

bool Kernel::loadsSizes() {
  return llvm::any_of(function.getArguments(), [](Value argument) {
    return getArgumentAttr(argument, kHoldsAttr);
  });
}

std::optional<Element> Kernel::findInMemory(const Element &element) {
  Element source = indexing.skipViews(element);
  if (!isa<BlockArgument>(source.tensor))
    return std::nullopt;
  return source;
}

bool Kernel::findMatmul(Operation *op, SmallVectorImpl<OpOperand *> &epilogue,
                        DenseSet<Operation *> &visited) {
  if (std::optional<Contraction> contraction = matchContraction(op)) {
    describeMatmul(*contraction, epilogue);
    return true;
  }
  for (OpOperand &operand : op->getOpOperands()) {
    Operation *producer = operand.get().getDefiningOp();
    if (!producer || !isa<TensorType>(operand.get().getType()) ||
        !indexing.isOneToOne(operand) || !visited.insert(producer).second)
      continue;
    epilogue.push_back(&operand);
    if (findMatmul(producer, epilogue, visited))
      return true;
    epilogue.pop_back();
  }
  return false;
}

void Kernel::describeMatmul(const Contraction &contraction,
                            ArrayRef<OpOperand *> epilogue) {
  linalg::GenericOp op = contraction.op;
  for (Expr size : sizes.getShape(op.getResult(0)))
    facts.assume(ge(size, 1));
  Shape extents = indexing.getLoopExtents(op), opLoops(extents.size());
  auto merge = [&](ArrayRef<unsigned> positions) {
    Shape shape = llvm::map_to_vector(
        positions, [&](unsigned position) { return extents[position]; });
    Expr merged = indexing.createLoop(
        facts.simplify(sizes.getContext().getProduct(shape)));
    for (auto [position, part] :
         llvm::zip_equal(positions, indexing.delinearize(merged, shape)))
      opLoops[position] = part;
    return merged;
  };

  Matmul &found = matmul.emplace();
  found.contraction = contraction;
  for (unsigned position : contraction.batch)
    found.batch.push_back(merge(position));
  found.row = merge(contraction.rows);
  found.column = merge(contraction.column);
  found.step = merge(contraction.reduced);
  found.lhs = indexing.getOperandElement(*contraction.lhs, opLoops);
  found.rhs = indexing.getOperandElement(*contraction.rhs, opLoops);
  found.init = indexing.getOperandElement(*op.getDpsInitOperand(0), opLoops);
  found.output = found.result = {op.getResult(0), found.init.index};
  for (OpOperand *operand : llvm::reverse(epilogue))
    found.output = indexing.getResultElement(*operand, found.output.index);
  // Multiply-adds run far faster than the elementwise work that is the unit,
  // except with few rows, where loading the right operand takes the time.
  work = work + indexing.getTripCount(found.batch) *
                    indexing.getTripCount({found.column, found.step}) *
                    ceilDiv(indexing.getExtent(found.row), 16);
}

void Kernel::findRows(const Element &element, Expr step) {
  SmallVector<Shape, 1> &indices = visitedIndices[element.tensor];
  if (llvm::is_contained(indices, element.index))
    return;
  indices.push_back(element.index);

  Operation *op = element.tensor.getDefiningOp();
  auto noteRead = [&](const Element &stored) {
    Expr stride = step ? getStride(indexing.getOffset(stored), step) : Expr();
    if (stride && stride.is(1) &&
        !facts.proves(lt(indexing.getExtent(step), kMinAdjacentLength)))
      rows->isAdjacent = true;
  };
  if (!op)
    return noteRead(element);

  Shape opLoops;
  SmallVector<ElementIndexing::Read> reads =
      indexing.getReads(element, opLoops);
  if (isReduction(op)) {
    Shape reduced = getReducedLoops(cast<linalg::GenericOp>(op), opLoops);
    Expr length = indexing.getTripCount(reduced);
    unsigned rank = getDepth(element.index, loops);
    if (!rows)
      rows = Rows{rank, length};
    rows->rank = std::max(rows->rank, rank);
    rows->length = facts.simplify(max(rows->length, length));
    work =
        work + indexing.getTripCount(ArrayRef(loops).take_front(rank)) * length;
    step = reduced.empty() ? Expr() : reduced.back();
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    for (auto extract : generic.getBody()->getOps<tensor::ExtractOp>()) {
      Element picked{extract.getTensor(),
                     indexing.getExtractedIndex(extract, opLoops)};
      llvm::replace(picked.index, Expr(), constant(0));
      if (std::optional<Element> stored = findInMemory(picked))
        noteRead(*stored);
    }
  }
  for (const ElementIndexing::Read &read : reads)
    if (read.index)
      findRows({read.tensor, *read.index}, step);
}

/// Checks for the form that `symshape-fuse` gives a kernel.
static LogicalResult verifyKernel(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  Operation *root = terminator->getNumOperands() == 0
                        ? nullptr
                        : terminator->getOperand(0).getDefiningOp();
  if (!root || !llvm::equal(root->getResults(), terminator->getOperands()) ||
      !isa<TensorType>(root->getResult(0).getType()))
    return function.emitOpError("must return the tensors that one op makes");
  for (Operation &op : function.front())
    if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>) &&
        failed(verifyKernelOp(&op)))
      return failure();
  return success();
}

static void describeLaunch(DispatchOp launch, Kernel &kernel,
                           const LoweredKernel &lowered) {
  OpBuilder builder(launch);
  auto getInput = [&](Expr symbol) {
    auto argument = cast<BlockArgument>(kernel.sizes.getOrigin(symbol).value);
    return launch.getInputs()[argument.getArgNumber()];
  };
  // Task counts are below element counts, and `work` is only a hint.
  ExprBuilder exprs(
      builder, launch.getLoc(),
      kernel.sizes.getFacts(kernel.function.front().getTerminator()), getInput,
      ExprBuilder::Overflow::Wraps);
  // A bound need not meet the kernel's facts, but any grid is valid.
  Expr tasks = kernel.loadsSizes() ? max(lowered.tasks, kernel.constant(1))
                                   : lowered.tasks;
  launch.getTasksMutable().assign(
      exprs.build(select(kernel.isEmpty, kernel.constant(0), tasks)));
  launch.getWorkMutable().assign(exprs.build(kernel.work));
  if (lowered.extraCheck.empty())
    return;
  SmallVector<Attribute> checks;
  if (launch.getChecks())
    llvm::append_range(checks, launch.getChecksAttr());
  checks.push_back(builder.getStringAttr(lowered.extraCheck));
  launch.setChecksAttr(builder.getArrayAttr(checks));
}

LogicalResult
lowerKernels(ModuleOp module,
             function_ref<LoweredKernel(Kernel &, OpBuilder &)> lower) {
  DenseMap<StringRef, SmallVector<DispatchOp>> launches;
  module.walk([&](DispatchOp launch) {
    launches[launch.getKernel()].push_back(launch);
  });
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
    if (!function->hasAttr(kKernelAttr) || function.isExternal())
      continue;
    if (failed(verifyKernel(function)))
      return failure();
    Kernel kernel(function);
    OpBuilder builder(function);
    LoweredKernel lowered = lower(kernel, builder);
    for (DispatchOp launch : launches.lookup(function.getName()))
      describeLaunch(launch, kernel, lowered);
    function.erase();
  }
  return success();
}

} // namespace symshape
