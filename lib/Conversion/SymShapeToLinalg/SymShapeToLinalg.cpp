//===- SymShapeToLinalg.cpp - The dialect in upstream terms ---------------===//

#include "symshape/Analysis/Reshape.h"
#include "symshape/Conversion/Passes.h"
#include "symshape/Dialect/Elementwise.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTSYMSHAPETOLINALGPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

using Values = SmallVector<Value>;

/// Combines each slice across the dimension with the one before it.
Value lowerScan(OpBuilder &builder, ScanOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getType().getRank();
  OpFoldResult one = builder.getIndexAttr(1);
  SmallVector<OpFoldResult> offsets(rank, builder.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(rank, one);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, loc, op.getSource());
  Value length = getValueOrCreateConstantIndexOp(
      builder, loc, std::exchange(sizes[op.getDim()], one));
  Value step = arith::ConstantIndexOp::create(builder, loc, 1);

  auto combine = [&](OpBuilder &body, ValueRange elements) {
    return arith::getReductionOp(op.getKind(), body, loc, elements[0],
                                 elements[1]);
  };
  auto scanSlice = [&](OpBuilder &body, Location, Value position,
                       ValueRange carried) {
    auto extract = [&](Value at) -> Value {
      offsets[op.getDim()] = at;
      return tensor::ExtractSliceOp::create(body, loc, carried[0], offsets,
                                            sizes, strides);
    };
    Value before = extract(arith::SubIOp::create(body, loc, position, step));
    Value here = extract(position);
    Value sum = buildElementwise(body, loc, before, here, combine);
    Value updated = tensor::InsertSliceOp::create(body, loc, sum, carried[0],
                                                  offsets, sizes, strides);
    scf::YieldOp::create(body, loc, updated);
  };
  return scf::ForOp::create(builder, loc, step, length, step, op.getSource(),
                            scanSlice)
      .getResult(0);
}

Value lowerBroadcast(ImplicitLocOpBuilder &builder, BroadcastOp op) {
  Location loc = op.getLoc();
  Value empty = tensor::EmptyOp::create(builder, op.getType(), op.getSizes());
  Value one = arith::ConstantIndexOp::create(builder, 1);
  SmallVector<Value> lastPositions;
  for (int64_t dim : llvm::seq(op.getType().getRank()))
    lastPositions.push_back(arith::SubIOp::create(
        builder, tensor::DimOp::create(builder, op.getSource(), dim), one));
  return buildFromIndex(
      builder, loc, empty, [&](OpBuilder &body, ValueRange index) {
        SmallVector<Value> source;
        for (auto [position, last] : llvm::zip_equal(index, lastPositions))
          source.push_back(arith::MinSIOp::create(body, loc, position, last));
        return tensor::ExtractOp::create(body, loc, op.getSource(), source);
      });
}

Value extractPosition(ImplicitLocOpBuilder &builder, Value tensor,
                      ValueRange index) {
  return arith::IndexCastOp::create(
      builder, builder.getIndexType(),
      tensor::ExtractOp::create(builder, tensor, index));
}

Value lowerScatter(ImplicitLocOpBuilder &builder, ScatterOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getType().getRank();
  SmallVector<Value> zeros(rank, arith::ConstantIndexOp::create(builder, 0)),
      ones(rank, arith::ConstantIndexOp::create(builder, 1));
  Value size = tensor::DimOp::create(builder, op.getDest(), op.getDim());
  auto update = [&](OpBuilder &, Location, ValueRange index,
                    ValueRange dest) -> scf::ValueVector {
    SmallVector<Value> target(index);
    Value position = target[op.getDim()] =
        extractPosition(builder, op.getIndices(), index);
    auto write = [&](OpBuilder &, Location) {
      Value element =
          tensor::ExtractOp::create(builder, op.getUpdates(), index);
      if (op.getKind() != arith::AtomicRMWKind::assign)
        element = arith::getReductionOp(
            op.getKind(), builder, loc,
            tensor::ExtractOp::create(builder, dest[0], target), element);
      scf::YieldOp::create(builder, ValueRange(tensor::InsertOp::create(
                                        builder, element, dest[0], target)));
    };
    Value isInside = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                           position, size);
    return scf::IfOp::create(builder, isInside, write,
                             [&](OpBuilder &, Location) {
                               scf::YieldOp::create(builder, dest);
                             })
        .getResults();
  };
  SmallVector<Value> ends = getValueOrCreateConstantIndexOp(
      builder, loc, tensor::getMixedSizes(builder, loc, op.getUpdates()));
  return scf::buildLoopNest(builder, loc, zeros, ends, ones, op.getDest(),
                            update)
      .results.front();
}

Value lowerSegments(ImplicitLocOpBuilder &builder, SegmentReduceOp op,
                    SizeAnalysis &sizes) {
  Location loc = op.getLoc();
  Value empty = sizes.getBuilder(builder, loc, sizes.getFacts(op))
                    .buildEmpty(sizes.getShape(op), op.getType());
  Value zero = arith::ConstantIndexOp::create(builder, 0),
        one = arith::ConstantIndexOp::create(builder, 1);
  Value size = tensor::DimOp::create(builder, op.getSource(), 0);
  Value identity = arith::getIdentityValue(
      op.getKind(), op.getType().getElementType(), builder, loc);
  return buildFromIndex(
      builder, loc, empty, [&](OpBuilder &, ValueRange index) {
        Value begin = arith::MaxSIOp::create(
            builder, extractPosition(builder, op.getStarts(), index[0]), zero);
        Value end = arith::MinSIOp::create(
            builder, extractPosition(builder, op.getEnds(), index[0]), size);
        return scf::ForOp::create(
                   builder, begin, end, one, identity,
                   [&](OpBuilder &, Location, Value row, ValueRange total) {
                     SmallVector<Value> source(index);
                     source.front() = row;
                     Value element = tensor::ExtractOp::create(
                         builder, op.getSource(), source);
                     scf::YieldOp::create(builder, arith::getReductionOp(
                                                       op.getKind(), builder,
                                                       loc, total[0], element));
                   })
            .getResult(0);
      });
}

/// Calls a function that the other compiler must supply. It takes any sizes, so
/// that it serves every call.
Values lowerCustomCall(ImplicitLocOpBuilder &builder, CustomCallOp op) {
  auto forgetSizes = [](Type type) -> Type {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? tensor.clone(SmallVector<int64_t>(tensor.getRank(),
                                                      ShapedType::kDynamic))
                  : type;
  };
  auto castAll = [&](ValueRange values, TypeRange types) {
    Values results(values);
    for (auto [value, type] : llvm::zip_equal(results, types))
      if (value.getType() != type)
        value = tensor::CastOp::create(builder, type, value);
    return results;
  };
  FunctionType type = builder.getFunctionType(
      llvm::map_to_vector(op.getInputs().getTypes(), forgetSizes),
      llvm::map_to_vector(op.getResultTypes(), forgetSizes));
  auto module = op->getParentOfType<ModuleOp>();
  if (!module.lookupSymbol(op.getTarget())) {
    auto outside = OpBuilder::atBlockBegin(module.getBody());
    func::FuncOp::create(outside, op.getLoc(), op.getTarget(), type)
        .setPrivate();
  }
  auto call = func::CallOp::create(builder, op.getTarget(), type.getResults(),
                                   castAll(op.getInputs(), type.getInputs()));
  return castAll(call.getResults(), op.getResultTypes());
}

/// Whether the op is a question about sizes that the analysis has answered.
bool isAnswered(Operation *op, SizeAnalysis &sizes) {
  return isa<SymNumelOp, SymStrideOp, SymStorageOffsetOp, SymBaseSizeOp,
             IsContiguousOp>(op) &&
         sizes.getOrigin(sizes.getExpr(Value(op->getResult(0)))).value !=
             op->getResult(0);
}

/// Nothing for an op that stays.
std::optional<Values> lower(Operation *op, SizeAnalysis &sizes) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (isAnswered(op, sizes))
    return Values{sizes.getBuilder(builder, op->getLoc(), sizes.getFacts(op))
                      .build(sizes.getExpr(Value(op->getResult(0))))};
  return TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](SymSizeOp size) {
        return Values{
            tensor::DimOp::create(builder, size.getSource(), size.getDim())};
      })
      .Case([&](ViewOp view) {
        return Values{buildReshape(builder, view, sizes)};
      })
      .Case([&](ScanOp scan) { return Values{lowerScan(builder, scan)}; })
      .Case([&](BroadcastOp broadcast) {
        return Values{lowerBroadcast(builder, broadcast)};
      })
      .Case([&](ScatterOp scatter) {
        return Values{lowerScatter(builder, scatter)};
      })
      .Case([&](SegmentReduceOp segments) {
        return Values{lowerSegments(builder, segments, sizes)};
      })
      .Case([&](ReadSizeOp read) {
        return Values{extractPosition(builder, read.getSource(), {})};
      })
      .Case([&](CustomCallOp call) { return lowerCustomCall(builder, call); })
      .Case([&](CheckOpInterface check) {
        if (!isa<AssumeOp>(op))
          cf::AssertOp::create(builder, check.getCondition(),
                               describeCheck(check));
        return Values(check.getProtectedValues());
      })
      .Default(std::nullopt);
}

struct ConvertSymShapeToLinalgPass
    : impl::ConvertSymShapeToLinalgPassBase<ConvertSymShapeToLinalgPass> {
  void runOnOperation() override {
    getOperation()->walk(
        [&](FunctionOpInterface function) { runOn(function); });
  }

  void runOn(FunctionOpInterface function) {
    SizeAnalysis sizes(function);
    SmallVector<std::pair<Operation *, Values>> lowered;
    function.walk([&](Operation *op) {
      if (std::optional<Values> replacements = lower(op, sizes))
        lowered.emplace_back(op, *replacements);
    });
    // Latest first, since a replacement may be the result of an earlier op.
    for (auto &[op, replacements] : llvm::reverse(lowered)) {
      op->replaceAllUsesWith(replacements);
      op->erase();
    }
  }
};

} // namespace
} // namespace symshape
