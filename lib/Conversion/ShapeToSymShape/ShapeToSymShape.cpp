//===- ShapeToSymShape.cpp - From the shape dialect to guards -------------===//
//
// The size analysis knows what each op means. This builds its answers as IR.
//
//===----------------------------------------------------------------------===//

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTSHAPETOSYMSHAPEPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

bool isShapeOp(Operation *op) {
  return isa_and_present<shape::ShapeDialect>(op->getDialect());
}

/// Null unless `op` is arithmetic on sizes.
Value buildArithmetic(ImplicitLocOpBuilder &builder, Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>))
    return {};
  ValueRange sizes = op->getOperands();
  constexpr auto kExact = arith::IntegerOverflowFlags::nsw;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](shape::ConstSizeOp size) {
        return arith::ConstantOp::create(builder, size.getValueAttr());
      })
      .Case<shape::SizeToIndexOp, shape::IndexToSizeOp>(
          [&](auto) { return sizes[0]; })
      .Case([&](shape::AddOp) {
        return arith::AddIOp::create(builder, sizes[0], sizes[1], kExact);
      })
      .Case([&](shape::MulOp) {
        return arith::MulIOp::create(builder, sizes[0], sizes[1], kExact);
      })
      .Case([&](shape::DivOp) {
        return arith::FloorDivSIOp::create(builder, sizes[0], sizes[1]);
      })
      .Case([&](shape::MinOp) {
        return arith::MinSIOp::create(builder, sizes[0], sizes[1]);
      })
      .Case([&](shape::MaxOp) {
        return arith::MaxSIOp::create(builder, sizes[0], sizes[1]);
      })
      .Case([&](shape::MeetOp meet) {
        Value agree = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                            sizes[0], sizes[1]);
        shape::CstrRequireOp::create(
            builder, agree,
            meet.getError().value_or("the sizes must be equal"));
        return sizes[0];
      })
      .Default(Value());
}

/// Leaves the ops on vectors of sizes, and the constraints.
void flatten(FunctionOpInterface function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isShapeOp(op) && !op->hasTrait<OpTrait::IsTerminator>())
      ops.push_back(op);
  });
  PatternRewriter rewriter(function.getContext());
  for (Operation *op : ops) {
    for (Value result : op->getResults())
      if (isa<shape::SizeType>(result.getType()))
        result.setType(rewriter.getIndexType());
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    rewriter.setInsertionPoint(op);
    if (auto assuming = dyn_cast<shape::AssumingOp>(op))
      shape::AssumingOp::inlineRegionIntoParent(assuming, rewriter);
    else if (Value size = buildArithmetic(builder, op))
      rewriter.replaceOp(op, size);
  }
}

/// Uses are replaced last, since the analysis knows only the old values.
class Converter {
public:
  explicit Converter(FunctionOpInterface function) : sizes(function) {}

  /// False if the op's value is unknown.
  bool convert(Operation *op);
  void replaceUses() {
    for (auto [old, replacement] : replacements)
      old.replaceAllUsesWith(replacement);
  }

private:
  bool addCheck(Operation *op, Expr condition, StringRef message);
  bool replaceScalar(Value result);
  bool replaceExtents(Value result);
  bool replaceReshape(tensor::ReshapeOp op);
  ExprBuilder getBuilder(OpBuilder &builder, Operation *op) {
    builder.setInsertionPoint(op);
    return sizes.getBuilder(builder, op->getLoc(), sizes.getFacts(op));
  }

  SizeAnalysis sizes;
  SmallVector<std::pair<Value, Value>> replacements;
};

bool Converter::addCheck(Operation *op, Expr condition, StringRef message) {
  if (!condition || condition.isTrue())
    return static_cast<bool>(condition);
  OpBuilder builder(op);
  Value holds = getBuilder(builder, op).build(condition);
  if (sizes.isBacked(condition))
    GuardOp::create(builder, op->getLoc(), holds, message);
  else
    AssertOp::create(builder, op->getLoc(), holds, message);
  return true;
}

bool Converter::replaceScalar(Value result) {
  Expr expr = sizes.getExpr(result);
  if (llvm::any_of(expr.getSymbols(), [&](Expr symbol) {
        return sizes.getOrigin(symbol).value == result;
      }))
    return false;
  OpBuilder builder(result.getContext());
  replacements.emplace_back(
      result, getBuilder(builder, result.getDefiningOp()).build(expr));
  return true;
}

bool Converter::replaceExtents(Value result) {
  std::optional<Shape> extents = sizes.getExtents(result);
  if (!extents || !isa<TensorType>(result.getType()))
    return extents.has_value();
  ImplicitLocOpBuilder builder(result.getLoc(), result.getContext());
  ExprBuilder exprs = getBuilder(builder, result.getDefiningOp());
  Value vector = tensor::FromElementsOp::create(
      builder, RankedTensorType::get(extents->size(), builder.getIndexType()),
      llvm::map_to_vector(*extents,
                          [&](Expr extent) { return exprs.build(extent); }));
  replacements.emplace_back(
      result, builder.createOrFold<tensor::CastOp>(result.getType(), vector));
  return true;
}

bool Converter::replaceReshape(tensor::ReshapeOp op) {
  if (!SizeAnalysis::isRanked(op.getSource()) || !SizeAnalysis::isRanked(op))
    return false;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<OpFoldResult> target;
  if (std::optional<Shape> extents = sizes.getExtents(op.getShape()))
    target = getBuilder(builder, op).buildMixed(*extents);
  for (int64_t dim = target.size(); dim < op.getType().getRank(); ++dim)
    target.push_back(getValueOrCreateCastToIndexLike(
        builder, op.getLoc(), builder.getIndexType(),
        tensor::ExtractOp::create(
            builder, op.getShape(),
            ValueRange(arith::ConstantIndexOp::create(builder, dim)))));
  replacements.emplace_back(
      op, builder.createOrFold<tensor::CastOp>(
              op.getType(), ViewOp::create(builder, op.getSource(), target)));
  return true;
}

bool Converter::convert(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](shape::CstrBroadcastableOp witness) {
        return addCheck(op, sizes.getWitnessed(witness),
                        "the shapes must be broadcastable");
      })
      .Case([&](shape::CstrEqOp witness) {
        return addCheck(op, sizes.getWitnessed(witness),
                        "the shapes must be equal");
      })
      .Case([&](shape::CstrRequireOp require) {
        return addCheck(op, sizes.getExpr(require.getPred()), require.getMsg());
      })
      .Case([&](shape::ConstWitnessOp witness) {
        return addCheck(op, sizes.getContext().getBool(witness.getPassing()),
                        "a constraint never holds");
      })
      .Case([](shape::AssumingAllOp) { return true; })
      .Case([&](tensor::ReshapeOp reshape) { return replaceReshape(reshape); })
      .Default([&](Operation *) {
        if (op->getNumResults() != 1)
          return false;
        Value result = op->getResult(0);
        return SizeAnalysis::hasExpr(result) ? replaceScalar(result)
                                             : replaceExtents(result);
      });
}

struct ConvertShapeToSymShapePass
    : impl::ConvertShapeToSymShapePassBase<ConvertShapeToSymShapePass> {
  void runOnOperation() override {
    flatten(getOperation());
    SmallVector<Operation *> ops;
    getOperation()->walk([&](Operation *op) {
      if (isShapeOp(op) || isa<tensor::ReshapeOp>(op))
        ops.push_back(op);
    });
    if (ops.empty())
      return;

    Converter converter(getOperation());
    for (Operation *op : ops) {
      if (!converter.convert(op)) {
        op->emitOpError("has sizes that cannot be followed; they need known "
                        "ranks and constant positions");
        return signalPassFailure();
      }
    }
    converter.replaceUses();
    for (Operation *op : llvm::reverse(ops)) {
      if (!op->use_empty()) {
        op->emitOpError("is used outside the shape dialect");
        return signalPassFailure();
      }
      op->erase();
    }
  }
};

} // namespace
} // namespace symshape
