//===- SimplifyTensors.cpp - Tensor ops under proved sizes ----------------===//

#include "SimplifyTensors.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/Preconditions.h"
#include "symshape/Analysis/Reshape.h"
#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {

static ArrayRef<int64_t> getTypedShape(Operation *op) {
  return cast<ShapedType>(op->getResult(0).getType()).getShape();
}

/// The operand that a valid `op` returns unchanged if it has the same shape.
static Value getPassedOperand(Operation *op, SizeAnalysis &sizes) {
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return pad.getNofold() ? Value() : pad.getSource();
  if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op)) {
    // A quick way to rule out most slices.
    Shape offsets = sizes.getExprs(
        cast<OffsetSizeAndStrideOpInterface>(op).getMixedOffsets());
    auto isZero = [&](Expr offset) {
      return sizes.getFacts(op).simplify(offset).is(0);
    };
    return llvm::all_of(offsets, isZero) ? op->getOperand(0) : Value();
  }
  if (isa<ViewOp, BroadcastOp, tensor::ReshapeOp>(op))
    return op->getOperand(0);
  auto generic = dyn_cast<linalg::GenericOp>(op);
  OpOperand *source = generic ? getViewedOperand(op) : nullptr;
  if (!source)
    return {};
  // A broadcast along dimensions of size 1 moves nothing.
  for (auto [from, to, size] :
       llvm::zip(generic.getMatchingIndexingMap(source).getResults(),
                 generic.getIndexingMapsArray().back().getResults(),
                 sizes.getShape(source->get())))
    if (from != to && !sizes.getFacts(op).proves(eq(size, 1)))
      return {};
  return source->get();
}

Value removeNoOp(Operation *op, SizeAnalysis &sizes) {
  Value source = getPassedOperand(op, sizes);
  if (!source || !SizeAnalysis::isRanked(source) ||
      failed(verifyCompatibleShape(source.getType(),
                                   op->getResult(0).getType())) ||
      cast<RankedTensorType>(source.getType()).getEncoding())
    return {};
  for (auto [from, to] : llvm::zip_equal(sizes.getShape(source),
                                         sizes.getShape(op->getResult(0))))
    if (from != to && !sizes.getFacts(op).proves(eq(from, to)))
      return {};
  if (!isProvedValid(op, sizes))
    return {};
  OpBuilder builder(op);
  return castTo(builder, op->getLoc(), source, getTypedShape(op));
}

Value regroupReshape(Operation *op, SizeAnalysis &sizes) {
  if (!isa<ViewOp, tensor::ReshapeOp>(op) ||
      !SizeAnalysis::isRanked(op->getOperand(0)) || !isProvedValid(op, sizes))
    return {};
  auto reshape = dyn_cast<tensor::ReshapeOp>(op);
  if (reshape && !sizes.getExtents(reshape.getShape()))
    return {};
  OpBuilder builder(op);
  return buildReshape(builder, op, sizes);
}

Value makeStatic(Operation *op, SizeAnalysis &sizes) {
  Location loc = op->getLoc();
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Shape shape = sizes.getShape(op->getResult(0));
  RankedTensorType refined = type.clone(getStaticShape(shape));
  if (refined == type)
    return {};
  OpBuilder builder(op);
  auto getSizes = [&] {
    return sizes.getBuilder(builder, loc, sizes.getFacts(op)).buildMixed(shape);
  };
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](tensor::EmptyOp) {
            return tensor::EmptyOp::create(builder, loc, getSizes(),
                                           type.getElementType());
          })
          .Case([&](tensor::SplatOp splat) {
            return tensor::SplatOp::create(builder, loc, splat.getInput(),
                                           getSizes());
          })
          .Case([&](BroadcastOp broadcast) {
            return BroadcastOp::create(builder, loc, broadcast.getSource(),
                                       getSizes());
          })
          .Case([&](tensor::ExtractSliceOp slice) -> Value {
            if (slice.getDroppedDims().any() ||
                llvm::is_contained(refined.getShape(), 0) ||
                !isProvedValid(op, sizes))
              return {};
            return tensor::ExtractSliceOp::create(
                builder, loc, slice.getSource(), slice.getMixedOffsets(),
                getSizes(), slice.getMixedStrides());
          })
          .Case<tensor::ConcatOp, tensor::PadOp>([&](auto) {
            Value copy = builder.clone(*op)->getResult(0);
            copy.setType(refined);
            return copy;
          })
          .Default(Value());
  return result ? castTo(builder, loc, result, type.getShape()) : Value();
}

void absorbCasts(linalg::LinalgOp op, DenseSet<Operation *> &casts) {
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  for (OpOperand &operand : op->getOpOperands()) {
    auto cast = operand.get().getDefiningOp<tensor::CastOp>();
    if (!casts.contains(cast) || !tensor::canFoldIntoConsumerOp(cast))
      continue;
    operand.set(cast.getSource());
    if (!op.isDpsInit(&operand))
      continue;
    Value result = op.getTiedOpResult(&operand);
    result.setType(cast.getSource().getType());
    auto back =
        tensor::CastOp::create(builder, op.getLoc(), cast.getType(), result);
    result.replaceAllUsesExcept(back, back);
    casts.insert(back);
  }
}

} // namespace symshape
