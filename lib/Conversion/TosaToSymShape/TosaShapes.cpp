//===- TosaShapes.cpp - The TOSA ops whose point is a shape ---------------===//

#include "TosaShapes.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
namespace {

using Sizes = SmallVector<OpFoldResult>;

Sizes getSizes(ImplicitLocOpBuilder &builder, Value tensor) {
  Sizes sizes;
  for (int64_t dim : llvm::seq(cast<ShapedType>(tensor.getType()).getRank()))
    sizes.push_back(
        getAsOpFoldResult(builder.createOrFold<SymSizeOp>(tensor, dim)));
  return sizes;
}

Value getValue(ImplicitLocOpBuilder &builder, OpFoldResult size) {
  return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size);
}

/// A negative constant makes no valid op or type. As a value it fails a check.
Sizes hideNegatives(ImplicitLocOpBuilder &builder, Sizes sizes) {
  for (OpFoldResult &size : sizes)
    if (getConstantIntValue(size).value_or(0) < 0)
      size = getValue(builder, size);
  return sizes;
}

/// TOSA lets a result's type say more or less than the operands imply, but
/// upstream's lowerings of these ops do not.
void inferResultType(ImplicitLocOpBuilder &builder, Operation *op) {
  using namespace tosa;
  bool maySayMore = isa<Conv2DOp, Conv3DOp, DepthwiseConv2DOp,
                        TransposeConv2DOp, tosa::GatherOp>(op);
  if (!maySayMore && !isa<ArgMaxOp, IdentityOp, ReduceAllOp, ReduceAnyOp,
                          ReduceMaxOp, ReduceMinOp, ReduceProductOp,
                          ReduceSumOp, ReverseOp, tosa::TransposeOp>(op))
    return;
  Value result = op->getResult(0);
  auto declared = cast<RankedTensorType>(result.getType());
  SmallVector<ShapedTypeComponents> inferred;
  if (failed(cast<InferShapedTypeOpInterface>(op).inferReturnTypeComponents(
          op->getContext(), std::nullopt, op->getOperands(),
          op->getAttrDictionary(), op->getPropertiesStorage(), op->getRegions(),
          inferred)) ||
      !inferred.front().hasRank() ||
      failed(verifyCompatibleShape(inferred.front().getDims(),
                                   declared.getShape())))
    return;
  SmallVector<int64_t> shape(inferred.front().getDims());
  for (auto [size, given] : llvm::zip_equal(shape, declared.getShape()))
    if (size < 0)
      size = maySayMore ? given : ShapedType::kDynamic;
  if (ArrayRef(shape) == declared.getShape())
    return;
  result.setType(declared.clone(shape));
  builder.setInsertionPointAfter(op);
  auto back = tensor::CastOp::create(builder, declared, result);
  result.replaceAllUsesExcept(back, back);
}

class ShapeLowering {
public:
  explicit ShapeLowering(Operation *root) : builder(root->getLoc(), root) {}

  LogicalResult lower(Operation *op);

private:
  template <typename Op, typename... Flags>
  OpFoldResult combine(OpFoldResult lhs, OpFoldResult rhs, Flags... flags) {
    return getAsOpFoldResult(builder.createOrFold<Op>(
        getValue(builder, lhs), getValue(builder, rhs), flags...));
  }
  template <typename Op, typename... Flags>
  Sizes combineEach(Operation *op, Flags... flags) {
    Sizes result;
    for (auto [lhs, rhs] : llvm::zip_equal(shapes.at(op->getOperand(0)),
                                           shapes.at(op->getOperand(1))))
      result.push_back(combine<Op>(lhs, rhs, flags...));
    return result;
  }
  std::optional<Sizes> evaluate(Operation *op);
  Value lowerSlice(tosa::SliceOp op);
  Value lowerPad(tosa::PadOp op);
  Value lowerTile(tosa::TileOp op);

  static constexpr auto kExact = arith::IntegerOverflowFlags::nsw;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Sizes> shapes;
};

std::optional<Sizes> ShapeLowering::evaluate(Operation *op) {
  using namespace arith;
  return TypeSwitch<Operation *, std::optional<Sizes>>(op)
      .Case([](tosa::ConstShapeOp shape) {
        return Sizes(shape.getValues().getValues<Attribute>());
      })
      .Case([&](tosa::DimOp dim) {
        return Sizes{getSizes(builder, dim.getInput1())[dim.getAxis()]};
      })
      .Case([&](tosa::ConcatShapeOp concat) {
        Sizes joined;
        for (Value part : concat.getInput())
          joined.append(shapes.at(part));
        return joined;
      })
      .Case([&](tosa::SliceShapeOp slice) -> std::optional<Sizes> {
        DenseIntElementsAttr start;
        if (!matchPattern(slice.getStart(), m_Constant(&start)))
          return std::nullopt;
        ArrayRef<OpFoldResult> whole = shapes.at(slice.getInput());
        uint64_t first = (*start.begin()).getZExtValue(),
                 count = slice.getType().getRank();
        if (first + count > whole.size())
          return std::nullopt;
        return Sizes(whole.slice(first, count));
      })
      .Case([&](tosa::AddShapeOp) { return combineEach<AddIOp>(op, kExact); })
      .Case([&](tosa::SubShapeOp) { return combineEach<SubIOp>(op, kExact); })
      .Case([&](tosa::MulShapeOp) { return combineEach<MulIOp>(op, kExact); })
      .Case([&](tosa::DivCeilShapeOp) { return combineEach<CeilDivSIOp>(op); })
      .Case(
          [&](tosa::DivFloorShapeOp) { return combineEach<FloorDivSIOp>(op); })
      .Case([&](tosa::ModShapeOp) { return combineEach<RemSIOp>(op); })
      .Case([&](tosa::MinShapeOp) { return combineEach<MinSIOp>(op); })
      .Case([&](tosa::MaxShapeOp) { return combineEach<MaxSIOp>(op); })
      .Default(std::nullopt);
}

Value ShapeLowering::lowerSlice(tosa::SliceOp op) {
  Sizes starts = shapes.at(op.getStart()), sizes = shapes.at(op.getSize());
  for (auto [size, start, whole] :
       llvm::zip_equal(sizes, starts, getSizes(builder, op.getInput1())))
    if (isConstantIntValue(size, -1))
      size = combine<arith::SubIOp>(whole, start, kExact);
  return tensor::ExtractSliceOp::create(
      builder, op.getInput1(), hideNegatives(builder, starts),
      hideNegatives(builder, sizes),
      Sizes(sizes.size(), builder.getIndexAttr(1)));
}

Value ShapeLowering::lowerPad(tosa::PadOp op) {
  Sizes low, high;
  for (auto [position, amount] : llvm::enumerate(shapes.at(op.getPadding())))
    (position % 2 == 0 ? low : high).push_back(amount);
  Value filler = builder.createOrFold<tensor::ExtractOp>(
      op.getPadConst(), getValue(builder, builder.getIndexAttr(0)));
  return tensor::PadOp::create(builder, Type(), op.getInput1(), low, high,
                               filler);
}

/// Each dimension gets one of size 1 before it, which is stretched and merged.
Value ShapeLowering::lowerTile(tosa::TileOp op) {
  Sizes spaced, stretched, merged;
  for (auto [size, copies] : llvm::zip_equal(getSizes(builder, op.getInput1()),
                                             shapes.at(op.getMultiples()))) {
    spaced.append({builder.getIndexAttr(1), size});
    stretched.append({copies, size});
    merged.push_back(combine<arith::MulIOp>(copies, size, kExact));
  }
  stretched = hideNegatives(builder, stretched);
  merged = hideNegatives(builder, merged);
  Value view = ViewOp::create(builder, op.getInput1(), spaced);
  return ViewOp::create(builder, BroadcastOp::create(builder, view, stretched),
                        merged);
}

LogicalResult ShapeLowering::lower(Operation *op) {
  auto isUnknown = [&](Value operand) {
    return isa<UnrankedTensorType>(operand.getType()) ||
           (isa<tosa::shapeType>(operand.getType()) &&
            !shapes.contains(operand));
  };
  if (llvm::any_of(op->getOperands(), isUnknown) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return op->emitOpError("needs operands and results of known rank");
  builder.setLoc(op->getLoc());
  builder.setInsertionPoint(op);
  if (op->hasTrait<OpTrait::tosa::TosaShapeOperator>()) {
    std::optional<Sizes> shape = evaluate(op);
    if (!shape)
      return op->emitOpError("is not supported");
    shapes[op->getResult(0)] = *shape;
    return success();
  }
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](tosa::ReshapeOp reshape) {
            return ViewOp::create(builder, reshape.getInput1(),
                                  shapes.at(reshape.getShape()));
          })
          .Case([&](tosa::ConcatOp concat) {
            return tensor::ConcatOp::create(builder, concat.getAxis(),
                                            concat.getInput1());
          })
          .Case([&](tosa::SliceOp slice) { return lowerSlice(slice); })
          .Case([&](tosa::PadOp pad) { return lowerPad(pad); })
          .Case([&](tosa::TileOp tile) { return lowerTile(tile); })
          .Default(Value());
  if (!result) {
    inferResultType(builder, op);
    return success();
  }
  op->getResult(0).replaceAllUsesWith(
      builder.createOrFold<tensor::CastOp>(op->getResult(0).getType(), result));
  op->erase();
  return success();
}

/// The size that two sizes broadcast to.
OpFoldResult join(ImplicitLocOpBuilder &builder, OpFoldResult lhs,
                  OpFoldResult rhs) {
  if (lhs == rhs || isOneInteger(rhs))
    return lhs;
  if (isOneInteger(lhs) || isa<Attribute>(rhs))
    return rhs;
  if (isa<Attribute>(lhs))
    return lhs;
  Value stretches =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, cast<Value>(lhs),
                            getValue(builder, builder.getIndexAttr(1)));
  return arith::SelectOp::create(builder, stretches, cast<Value>(rhs),
                                 cast<Value>(lhs))
      .getResult();
}

void broadcastOperands(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  SmallVector<Sizes> shapes;
  Sizes common(cast<ShapedType>(op->getOperand(0).getType()).getRank(),
               builder.getIndexAttr(1));
  // Shifts and zero points have one element, and so change nothing.
  for (Value operand : op->getOperands())
    for (auto [size, own] :
         llvm::zip(common, shapes.emplace_back(getSizes(builder, operand))))
      size = join(builder, size, own);

  for (auto [operand, shape] : llvm::zip_equal(op->getOpOperands(), shapes)) {
    Sizes target = shape;
    for (auto [size, wanted] : llvm::zip(target, common))
      size = isa<Value>(size) ? wanted : size;
    if (target != shape)
      operand.set(BroadcastOp::create(builder, operand.get(), target));
  }
}

} // namespace

LogicalResult lowerTosaShapes(Operation *root) {
  ShapeLowering lowering(root);
  SmallVector<Operation *> shapeOps;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (op->hasTrait<OpTrait::tosa::TosaShapeOperator>())
      shapeOps.push_back(op);
    return isa_and_present<tosa::TosaDialect>(op->getDialect())
               ? lowering.lower(op)
               : success();
  });
  for (Operation *op : llvm::reverse(shapeOps))
    if (op->use_empty())
      op->erase();
  return failure(result.wasInterrupted());
}

void makeTosaBroadcastsExplicit(Operation *root) {
  root->walk([](Operation *op) {
    // `mul` lacks the trait, because of its shift.
    if (isa<tosa::MulOp>(op) ||
        (op->hasTrait<OpTrait::tosa::TosaElementwiseOperator>() &&
         op->getNumOperands() > 1))
      broadcastOperands(op);
  });
}

} // namespace symshape
