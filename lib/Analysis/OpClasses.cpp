//===- OpClasses.cpp - The kinds of tensor op that kernels hold -----------===//

#include "symshape/Analysis/OpClasses.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {

bool isReshape(Operation *op) {
  return isa<ViewOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
             tensor::CastOp>(op);
}

OpOperand *getViewedOperand(Operation *op) {
  if (isReshape(op) || isa<tensor::ExtractSliceOp, BroadcastOp>(op))
    return isa<RankedTensorType>(op->getOperand(0).getType())
               ? &op->getOpOperand(0)
               : nullptr;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || isReduction(op) || op->getNumResults() != 1 ||
      !llvm::hasSingleElement(*generic.getBody()) ||
      !isIndexedByParallelLoops(generic))
    return nullptr;
  auto copied = dyn_cast<BlockArgument>(
      generic.getBody()->getTerminator()->getOperand(0));
  if (!copied || copied.getOwner() != generic.getBody())
    return nullptr;
  OpOperand *operand = generic.getMatchingOpOperand(copied);
  return isa<TensorType>(operand->get().getType()) ? operand : nullptr;
}

bool isStoredData(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto constant = dyn_cast_or_null<arith::ConstantOp>(op))
    return !isa<SplatElementsAttr>(constant.getValue());
  return !op || isa<ml_program::GlobalLoadConstOp>(op) || isBarrier(op);
}

bool isWeight(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && isStoredData(tensor) && !isBarrier(op);
}

bool isBarrier(Operation *op) {
  return isa<tensor::ExtractOp, memref::LoadOp, ReadSizeOp, CustomCallOp,
             scf::IfOp, scf::ForOp, scf::WhileOp>(op) ||
         op->hasTrait<OpTrait::IsTerminator>();
}

bool isAlwaysRoot(Operation *op) {
  return isa<AttentionOp, ScanOp, ScatterOp, SegmentReduceOp>(op);
}

bool isScatterDest(OpOperand &use) {
  auto scatter = dyn_cast<ScatterOp>(use.getOwner());
  return scatter && use == scatter.getDestMutable();
}

Value getIteratedTensor(Operation *root) {
  auto scatter = dyn_cast<ScatterOp>(root);
  return scatter ? Value(scatter.getUpdates()) : root->getResult(0);
}

bool isFreeToRepeat(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || getViewedOperand(op))
    return !isa<tensor::InsertSliceOp>(op) && !isAlwaysRoot(op);
  auto readsTensor = [&](OpOperand &operand) {
    return isa<TensorType>(operand.get().getType()) &&
           generic.payloadUsesValueFromOperand(&operand);
  };
  auto isCheap = [](Operation &nested) {
    return isa<arith::ArithDialect, linalg::LinalgDialect>(nested.getDialect());
  };
  return !isReduction(op) && llvm::none_of(op->getOpOperands(), readsTensor) &&
         llvm::all_of(*generic.getBody(), isCheap);
}

bool isReduction(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && generic.getNumReductionLoops() != 0;
}

bool isIndexedByParallelLoops(linalg::GenericOp op) {
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    return map.isProjectedPermutation() &&
           map.getNumResults() == parallel.size() &&
           llvm::all_of(parallel, [&](unsigned loop) {
             return map.isFunctionOfDim(loop);
           });
  });
}

bool isIntegerDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op);
}

std::optional<Combiner> matchCombiner(linalg::GenericOp op) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  BlockArgument accumulator = op.getRegionOutputArgs().front();
  Operation *last =
      op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  // Half-precision accumulators round at each step, so their order matters.
  if (!accumulator.hasOneUse() || *accumulator.user_begin() != last ||
      !last->hasOneUse() || accumulator.getType().isF16() ||
      accumulator.getType().isBF16())
    return std::nullopt;

  using Kind = arith::AtomicRMWKind;
  auto kind = TypeSwitch<Operation *, std::optional<Kind>>(last)
                  .Case([](arith::AddFOp) { return Kind::addf; })
                  .Case([](arith::AddIOp) { return Kind::addi; })
                  .Case([](arith::MulFOp) { return Kind::mulf; })
                  .Case([](arith::MulIOp) { return Kind::muli; })
                  .Case([](arith::MaximumFOp) { return Kind::maximumf; })
                  .Case([](arith::MinimumFOp) { return Kind::minimumf; })
                  .Case([](arith::MaxNumFOp) { return Kind::maxnumf; })
                  .Case([](arith::MinNumFOp) { return Kind::minnumf; })
                  .Case([](arith::MaxSIOp) { return Kind::maxs; })
                  .Case([](arith::MinSIOp) { return Kind::mins; })
                  .Case([](arith::MaxUIOp) { return Kind::maxu; })
                  .Case([](arith::MinUIOp) { return Kind::minu; })
                  .Case([](arith::AndIOp) { return Kind::andi; })
                  .Case([](arith::OrIOp) { return Kind::ori; })
                  .Default(std::nullopt);
  if (!kind || accumulator.getType().isIndex())
    return std::nullopt;
  return Combiner{*kind, last->getOperand(last->getOperand(0) == accumulator)};
}

/// Whether the body is `acc + a * b`, with halves widened to f32 at most.
static bool isSumOfProducts(linalg::GenericOp op) {
  std::optional<Combiner> combiner = matchCombiner(op);
  if (!combiner || combiner->kind != arith::AtomicRMWKind::addf ||
      op.getNumDpsInputs() != 2 || !op.getBody()->getOps<AssertOp>().empty())
    return false;
  auto product = combiner->element.getDefiningOp<arith::MulFOp>();
  if (!product)
    return false;
  auto factors = llvm::map_to_vector(product->getOperands(), [](Value factor) {
    auto widened = factor.getDefiningOp<arith::ExtFOp>();
    return widened && factor.getType().isF32() ? widened.getIn() : factor;
  });
  return std::is_permutation(factors.begin(), factors.end(),
                             op.getRegionInputArgs().begin());
}

std::optional<Contraction> matchContraction(Operation *op) {
  if (!isReduction(op))
    return std::nullopt;
  auto generic = cast<linalg::GenericOp>(op);
  if (!generic.hasPureTensorSemantics() || !isSumOfProducts(generic) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return std::nullopt;
  // A single column is better served by dot products.
  auto type = cast<ShapedType>(op->getResult(0).getType());
  AffineMap output = generic.getIndexingMapsArray().back();
  if (type.getRank() == 0 || type.getShape().back() == 1 ||
      !isIndexedByParallelLoops(generic))
    return std::nullopt;

  auto uses = [&](OpOperand *operand, unsigned loop) {
    return generic.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
  };
  unsigned column = output.getDimPosition(type.getRank() - 1);
  OpOperand *lhs = &op->getOpOperand(0), *rhs = &op->getOpOperand(1);
  if (uses(lhs, column))
    std::swap(lhs, rhs);
  if (uses(lhs, column))
    return std::nullopt;

  Contraction contraction{generic, lhs, rhs, column, {}, {}, {}};
  generic.getReductionDims(contraction.reduced);
  for (unsigned dim = 0; dim + 1 < type.getRank(); ++dim) {
    unsigned loop = output.getDimPosition(dim);
    (uses(rhs, loop) ? contraction.batch : contraction.rows).push_back(loop);
  }
  // So is a matrix times a vector. Nor has a depthwise convolution any rows to
  // share its loads.
  SmallVector<int64_t> extents = generic.getStaticLoopRanges();
  auto isUnit = [&](unsigned loop) { return extents[loop] == 1; };
  ArrayRef<AffineExpr> right = generic.getMatchingIndexingMap(rhs).getResults();
  if (llvm::all_of(contraction.rows, isUnit) &&
      (contraction.reduced.size() > 1
           ? isUnit(contraction.reduced.front())
           : !right.empty() && !right.back().isFunctionOfDim(column)))
    return std::nullopt;
  return contraction;
}

static bool isSupportedScalar(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignless() &&
           llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
      type);
}

LogicalResult verifyKernelTypes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    llvm::append_range(types, function.getArgumentTypes());
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!isSupportedScalar(tensor ? tensor.getElementType() : type) ||
        (tensor && tensor.getEncoding()))
      return op->emitOpError("uses ")
             << type << ", which kernels do not support";
  }
  if (auto narrow = dyn_cast<arith::TruncFOp>(op))
    if (narrow.getRoundingmode().value_or(
            arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      return op->emitOpError("must round to nearest, with ties to even");
  return success();
}

static LogicalResult verifyGeneric(linalg::GenericOp op) {
  if (!isIndexedByParallelLoops(op))
    return op.emitOpError("must index each result by its parallel loops");
  for (Operation &nested : op.getBody()->without_terminator()) {
    bool isScalarArithmetic =
        isa<arith::ArithDialect, math::MathDialect>(nested.getDialect());
    if (!isScalarArithmetic &&
        !isa<linalg::IndexOp, tensor::ExtractOp, AssertOp, AssumeOp>(nested))
      return nested.emitOpError("is not supported in the body of a kernel");
    if (failed(verifyKernelTypes(&nested)))
      return failure();
  }
  return success();
}

LogicalResult verifyKernelOp(Operation *op) {
  if (!isReshape(op) && !isAlwaysRoot(op) &&
      !isa<linalg::GenericOp, BroadcastOp, arith::ConstantOp, tensor::EmptyOp,
           tensor::ExtractSliceOp, tensor::InsertSliceOp,
           ml_program::GlobalLoadConstOp>(op))
    return op->emitOpError("cannot be compiled into a kernel");
  if (failed(verifyKernelTypes(op)))
    return failure();
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic ? verifyGeneric(generic) : success();
}

} // namespace symshape
