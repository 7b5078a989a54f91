//===- Preconditions.cpp - What an op needs of its sizes ------------------===//

#include "symshape/Analysis/Preconditions.h"

#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/TypeSwitch.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace symshape {
namespace {

struct Extremes {
  Expr least, greatest;
};

class PreconditionLister {
public:
  PreconditionLister(SizeAnalysis &sizes, RequireFn require)
      : sizes(sizes), context(sizes.getContext()), require(require) {}

  void list(Operation *op);

private:
  void listLinalg(linalg::LinalgOp op);
  void listView(ViewOp op);
  void listLoop(scf::ForOp op);
  void listAffine(AffineMap map, ValueRange operands);
  void listSlice(OffsetSizeAndStrideOpInterface op, Value whole);
  void requireValidSizes(Value tensor);
  void requireSameSizes(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs,
                        const Twine &reason);
  Extremes getExtremes(AffineExpr index, ArrayRef<Expr> extents);

  SizeAnalysis &sizes;
  ExprContext &context;
  RequireFn require;
};

void PreconditionLister::requireValidSizes(Value tensor) {
  for (Expr size : sizes.getShape(tensor))
    require(ge(size, 0), "a size cannot be negative");
}

void PreconditionLister::requireSameSizes(ArrayRef<Expr> lhs,
                                          ArrayRef<Expr> rhs,
                                          const Twine &reason) {
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    require(eq(left, right), reason);
}

/// Bounds an indexing expression over loops that are not empty.
Extremes PreconditionLister::getExtremes(AffineExpr index,
                                         ArrayRef<Expr> extents) {
  Expr zero = context.getConstant(0);
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return {zero, extents[loop.getPosition()] - 1};
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary) {
    Expr constant = sizes.evaluate(index, {}, 0);
    return {constant, constant};
  }

  Extremes lhs = getExtremes(binary.getLHS(), extents);
  Extremes rhs = getExtremes(binary.getRHS(), extents);
  if (index.getKind() == AffineExprKind::Add)
    return {lhs.least + rhs.least, lhs.greatest + rhs.greatest};
  if (index.getKind() == AffineExprKind::Mod) {
    Expr last = rhs.greatest - 1;
    return {zero, select(ge(lhs.least, 0), min(lhs.greatest, last), last)};
  }
  // Multiplying or dividing by a constant is monotonic.
  AffineExpr step = getAffineBinaryOpExpr(
      index.getKind(), getAffineDimExpr(0, index.getContext()),
      getAffineDimExpr(1, index.getContext()));
  Expr first = sizes.evaluate(step, {lhs.least, rhs.least}, 2);
  Expr last = sizes.evaluate(step, {lhs.greatest, rhs.least}, 2);
  return lt(rhs.least, 0).isTrue() ? Extremes{last, first}
                                   : Extremes{first, last};
}

void PreconditionLister::listLinalg(linalg::LinalgOp op) {
  Shape extents = sizes.getLoopExtents(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!SizeAnalysis::isRanked(operand.get()))
      continue;
    for (auto [dim, index, size] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults(),
                         sizes.getShape(operand.get()))) {
      std::string subject = llvm::formatv("dimension {0} of operand {1}", dim,
                                          operand.getOperandNumber());
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        require(eq(size, extents[loop.getPosition()]),
                subject + " must match the other operands");
        continue;
      }
      auto [least, greatest] = getExtremes(index, extents);
      require(logicalOr(logicalAnd(ge(least, 0), lt(greatest, size)),
                        eq(context.getProduct(extents), 0)),
              subject + " is too small for the loops over it");
    }
  }
}

void PreconditionLister::listView(ViewOp op) {
  Shape shape = sizes.getShape(op);
  Expr count = sizes.getElementCount(op.getSource());
  Expr keepsCount = eq(context.getProduct(shape), count);
  std::optional<unsigned> inferred = op.getInferredDim();
  if (inferred) {
    bool isStatic = !op.getType().isDynamicDim(*inferred);
    shape.erase(shape.begin() + *inferred);
    Expr others = context.getProduct(shape);
    require(ne(others, 0), "-1 is ambiguous when another size is 0");
    if (!isStatic)
      keepsCount = eq(mod(count, others), 0);
  }
  for (Expr size : shape)
    require(ge(size, 0), "a size cannot be negative");
  require(keepsCount, "a view must keep the element count");
}

void PreconditionLister::listSlice(OffsetSizeAndStrideOpInterface op,
                                   Value whole) {
  for (auto [limit, offset, size, stride] : llvm::zip_equal(
           sizes.getShape(whole), sizes.getExprs(op.getMixedOffsets()),
           sizes.getExprs(op.getMixedSizes()),
           sizes.getExprs(op.getMixedStrides()))) {
    require(ge(size, 0), "a size cannot be negative");
    require(ge(stride, 1), "a slice's step must be positive");
    Expr fits =
        logicalAnd(ge(offset, 0), lt(offset + (size - 1) * stride, limit));
    require(logicalOr(fits, eq(size, 0)), "a slice must lie within its tensor");
  }
}

/// The analysis bounds the induction variable, and so it must only ever grow.
void PreconditionLister::listLoop(scf::ForOp op) {
  Type type = op.getStep().getType();
  if (!SizeAnalysis::hasExpr(op.getStep()) || type.isInteger(1))
    return;
  Expr first = sizes.getExpr(op.getLowerBound()),
       end = sizes.getExpr(op.getUpperBound()),
       step = sizes.getExpr(op.getStep());
  require(op.getUnsignedCmp() ? ne(step, 0) : ge(step, 1),
          "a loop's step must be positive");
  if (op.getUnsignedCmp())
    return;
  Expr greatest = context.getConstant(*SizeAnalysis::getLimits(type).upper);
  require(logicalOr(ge(first, end), le(end + mod(first - end, step), greatest)),
          "a loop's counter must not overflow");
}

void PreconditionLister::listAffine(AffineMap map, ValueRange operands) {
  Shape inputs = sizes.getExprs(getAsOpFoldResult(operands));
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr part) {
      if (llvm::is_contained({AffineExprKind::Mod, AffineExprKind::FloorDiv,
                              AffineExprKind::CeilDiv},
                             part.getKind()))
        require(ge(sizes.evaluate(cast<AffineBinaryOpExpr>(part).getRHS(),
                                  inputs, map.getNumDims()),
                   1),
                "an affine divisor must be positive");
    });
}

void PreconditionLister::list(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](linalg::LinalgOp linalgOp) { listLinalg(linalgOp); })
      .Case([&](ViewOp view) { listView(view); })
      .Case([&](scf::ForOp loop) { listLoop(loop); })
      .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          [&](auto affine) { listAffine(affine.getMap(), op->getOperands()); })
      .Case([&](tensor::DimOp size) {
        if (!SizeAnalysis::isRanked(size.getSource()))
          return;
        Expr dim = sizes.getExpr(Value(size.getIndex()));
        require(logicalAnd(ge(dim, 0),
                           lt(dim, size.getSource().getType().getRank())),
                "a dimension must lie within the rank");
      })
      .Case([&](BroadcastOp broadcast) {
        requireValidSizes(broadcast);
        for (auto [from, to] :
             llvm::zip_equal(sizes.getShape(broadcast.getSource()),
                             sizes.getShape(broadcast)))
          require(logicalOr(eq(from, to), eq(from, 1)),
                  "only a size of 1 can be broadcast");
      })
      .Case([&](ScatterOp scatter) {
        Shape updates = sizes.getShape(scatter.getUpdates());
        requireSameSizes(sizes.getShape(scatter.getIndices()), updates,
                         "each update needs one index");
        for (auto [dim, part, whole] :
             llvm::enumerate(updates, sizes.getShape(scatter)))
          if (dim != scatter.getDim())
            require(le(part, whole), "updates must fit in their destination");
      })
      .Case([&](SegmentReduceOp segments) {
        Shape shape = sizes.getShape(segments.getSource());
        shape.front() = sizes.getShape(segments.getStarts()).front();
        requireSameSizes(sizes.getShape(segments.getEnds()), shape.front(),
                         "each range needs a start and an end");
        requireSameSizes(sizes.getShape(segments), shape,
                         "the result must have a row for each range");
      })
      .Case([&](AttentionOp attention) {
        Shape query = sizes.getShape(attention.getQuery()),
              key = sizes.getShape(attention.getKey()),
              value = sizes.getShape(attention.getValue());
        constexpr StringLiteral kReason =
            "the operands of attention must agree in size";
        requireSameSizes(key, {query[0], query[1], key[2], query[3]}, kReason);
        requireSameSizes(value, {query[0], query[1], key[2], value[3]},
                         kReason);
        requireSameSizes(sizes.getShape(attention),
                         {query[0], query[2], query[1], value[3]}, kReason);
        if (attention.getBias())
          requireSameSizes(sizes.getShape(attention.getBias()),
                           {query[0], query[1], query[2], key[2]}, kReason);
      })
      .Case([&](CustomCallOp call) {
        for (Value result : call.getResults())
          requireValidSizes(result);
      })
      .Case<tensor::EmptyOp, tensor::SplatOp, tensor::GenerateOp>(
          [&](auto creation) { requireValidSizes(creation.getResult()); })
      .Case([&](tensor::CastOp cast) {
        if (cast.getSource().getType().hasRank() && cast.getType().hasRank())
          requireSameSizes(sizes.getShape(cast.getSource()),
                           sizes.getShape(cast), "a cast must keep the shape");
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        requireValidSizes(expand);
        Shape shape = sizes.getShape(expand);
        for (auto [size, group] :
             llvm::zip_equal(sizes.getShape(expand.getSrc()),
                             expand.getReassociationIndices()))
          require(eq(size, context.getProduct(ArrayRef(shape).slice(
                               group.front(), group.size()))),
                  "expanded sizes must multiply to the original one");
      })
      .Case([&](tensor::ReshapeOp reshape) {
        if (!SizeAnalysis::isRanked(reshape.getSource()) ||
            !SizeAnalysis::isRanked(reshape))
          return;
        // Sizes that are read from data have no value before the op.
        if (!reshape.getType().hasStaticShape() &&
            !sizes.getExtents(reshape.getShape()))
          return;
        requireValidSizes(reshape);
        require(eq(sizes.getElementCount(reshape),
                   sizes.getElementCount(reshape.getSource())),
                "a view must keep the element count");
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        if (collapse.getResultType().getRank() == 0)
          require(eq(sizes.getElementCount(collapse.getSrc()), 1),
                  "only one element can be collapsed to rank 0");
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        listSlice(slice, slice.getSource());
      })
      .Case([&](tensor::InsertSliceOp slice) {
        listSlice(slice, slice.getDest());
        Shape shape;
        for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes()))
          if (!slice.getDroppedDims()[dim])
            shape.push_back(sizes.getExpr(size));
        requireSameSizes(sizes.getShape(slice.getSource()), shape,
                         "an inserted tensor must fill its slice");
      })
      .Case([&](tensor::ConcatOp concat) {
        Shape shape = sizes.getShape(concat);
        SmallVector<Term> parts;
        for (Value input : concat.getInputs()) {
          Shape part = sizes.getShape(input);
          llvm::append_range(parts, part[concat.getDim()].getTerms());
          part[concat.getDim()] = shape[concat.getDim()];
          requireSameSizes(part, shape, "joined tensors must agree in size");
        }
        if (!concat.getType().isDynamicDim(concat.getDim()))
          require(eq(context.getSum(parts), shape[concat.getDim()]),
                  "joined sizes must add up to the result's");
      })
      .Case([&](tensor::PadOp pad) {
        for (auto [size, low, high, padded] : llvm::zip_equal(
                 sizes.getShape(pad.getSource()),
                 sizes.getExprs(pad.getMixedLowPad()),
                 sizes.getExprs(pad.getMixedHighPad()), sizes.getShape(pad))) {
          require(logicalAnd(ge(low, 0), ge(high, 0)),
                  "padding cannot be negative");
          require(eq(size + low + high, padded),
                  "padded sizes must add up to the result's");
        }
      });
}

} // namespace

void forEachPrecondition(Operation *op, SizeAnalysis &sizes,
                         RequireFn require) {
  PreconditionLister(sizes, require).list(op);
}

bool isProvedValid(Operation *op, SizeAnalysis &sizes) {
  bool isValid = true;
  forEachPrecondition(op, sizes, [&](Expr condition, const Twine &) {
    isValid = isValid && sizes.getFacts(op).proves(condition);
  });
  return isValid;
}

} // namespace symshape
