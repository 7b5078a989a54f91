//===- SymShapeOps.cpp - Verifiers, folders and builders ------------------===//

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace symshape;

static LogicalResult eraseIfTrue(CheckOpInterface check,
                                 PatternRewriter &rewriter) {
  if (!matchPattern(check.getCondition(), m_One()))
    return failure();
  rewriter.replaceOp(check, check.getProtectedValues());
  return success();
}

#define GET_OP_CLASSES
#include "symshape/Dialect/SymShapeOps.cpp.inc"

static LogicalResult verifyDim(Operation *op, int64_t dim, ShapedType type) {
  if (dim < 0 || dim >= type.getRank())
    return op->emitOpError("dimension ")
           << dim << " is out of range for rank " << type.getRank();
  return success();
}

/// Checks that `kind` can be reordered, and applies to the op's elements.
static LogicalResult verifyKind(Operation *op, arith::AtomicRMWKind kind) {
  using Kind = arith::AtomicRMWKind;
  Type element = getElementTypeOrSelf(op->getResult(0));
  bool isForFloats =
      llvm::is_contained({Kind::addf, Kind::mulf, Kind::maximumf,
                          Kind::minimumf, Kind::maxnumf, Kind::minnumf},
                         kind);
  if (kind == Kind::assign ? isa<ScatterOp>(op)
                           : isForFloats == isa<FloatType>(element))
    return success();
  return op->emitOpError("cannot combine ")
         << element << " with " << arith::stringifyAtomicRMWKind(kind);
}

/// For an op whose result has the type of its first operand.
static LogicalResult absorbCasts(Operation *op, PatternRewriter &rewriter) {
  if (!tensor::hasFoldableTensorCastOperand(op))
    return failure();
  Operation *copy = rewriter.clone(*op);
  (void)tensor::foldTensorCast(copy);
  copy->getResult(0).setType(copy->getOperand(0).getType());
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op->getResult(0).getType(),
                                              copy->getResult(0));
  return success();
}

static int64_t getRank(Value shaped) {
  return cast<ShapedType>(shaped.getType()).getRank();
}

//===----------------------------------------------------------------------===//
// SymSizeOp
//===----------------------------------------------------------------------===//

LogicalResult SymSizeOp::verify() {
  return verifyDim(*this, getDimAttr().getInt(), getSource().getType());
}

void SymSizeOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setExpr(getResult(), sizes.getShape(getSource())[getDim()]);
}

OpFoldResult SymSizeOp::fold(FoldAdaptor) {
  int64_t size = getSource().getType().getDimSize(getDim());
  if (ShapedType::isDynamic(size))
    return {};
  return IntegerAttr::get(getType(), size);
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

void SymNumelOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setExpr(getResult(), sizes.getElementCount(getSource()));
}

LogicalResult SymStrideOp::verify() {
  return verifyDim(*this, getDimAttr().getInt(), getSource().getType());
}

void SymStrideOp::inferSizes(SizeEnvironment &sizes) {
  if (getArgumentAttr(getSource(), kStridedAttr))
    return;
  Shape shape = sizes.getShape(getSource());
  sizes.setExpr(getResult(), sizes.getContext().getProduct(
                                 ArrayRef(shape).drop_front(getDim() + 1)));
}

void SymStorageOffsetOp::inferSizes(SizeEnvironment &sizes) {
  if (!getArgumentAttr(getSource(), kStridedAttr))
    sizes.setExpr(getResult(), sizes.getContext().getConstant(0));
}

void SymBaseSizeOp::inferSizes(SizeEnvironment &sizes) {
  if (getArgumentAttr(getSource(), kStridedAttr))
    return;
  Shape shape = sizes.getShape(getSource());
  sizes.setExpr(getResult(), getDim() < shape.size()
                                 ? shape[getDim()]
                                 : sizes.getContext().getConstant(-1));
}

/// Whether each stride is the dense one, or has a size for which `isExempt`.
static Expr compareStrides(IsContiguousOp op, SizeEnvironment &sizes,
                           function_ref<Expr(Expr)> isExempt) {
  Expr dense = sizes.getContext().getOne(),
       all = sizes.getContext().getBool(true);
  for (auto [size, stride] :
       llvm::reverse(llvm::zip_equal(op.getSizes(), op.getStrides()))) {
    all = logicalAnd(all, logicalOr(isExempt(sizes.getExpr(size)),
                                    eq(sizes.getExpr(stride), dense)));
    dense = dense * sizes.getExpr(size);
  }
  return all;
}

Expr IsContiguousOp::hasDenseStrides(SizeEnvironment &sizes) {
  return compareStrides(*this, sizes, [](Expr size) {
    return size.getContext().getBool(size.is(1));
  });
}

void IsContiguousOp::inferSizes(SizeEnvironment &sizes) {
  Expr answer =
      compareStrides(*this, sizes, [](Expr size) { return eq(size, 1); });
  for (Value size : getSizes())
    answer = logicalOr(answer, eq(sizes.getExpr(size), 0));
  sizes.setExpr(getResult(), answer);
}

//===----------------------------------------------------------------------===//
// ViewOp
//===----------------------------------------------------------------------===//

void ViewOp::build(OpBuilder &builder, OperationState &state, Value source,
                   ArrayRef<OpFoldResult> sizes) {
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  SmallVector<int64_t> shape = staticSizes;
  llvm::replace(shape, kInferredSize, ShapedType::kDynamic);
  build(builder, state, cast<ShapedType>(source.getType()).clone(shape), source,
        dynamicSizes, staticSizes);
}

SmallVector<OpFoldResult> ViewOp::getMixedSizes() {
  return getMixedValues(getStaticSizes(), getSizes(), getContext());
}

std::optional<unsigned> ViewOp::getInferredDim() {
  ArrayRef<int64_t> sizes = getStaticSizes();
  const int64_t *found = llvm::find(sizes, kInferredSize);
  if (found == sizes.end())
    return std::nullopt;
  return found - sizes.begin();
}

LogicalResult ViewOp::verify() {
  ArrayRef<int64_t> sizes = getStaticSizes();
  RankedTensorType source = getSource().getType(), result = getType();
  if (failed(verifyListOfOperandsOrIntegers(*this, "size", result.getRank(),
                                            sizes, getSizes())))
    return failure();
  if (llvm::count(sizes, kInferredSize) > 1)
    return emitOpError("can infer only one size");

  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (size == kInferredSize)
      continue;
    if (ShapedType::isStatic(size) && size < 0)
      return emitOpError("has the negative size ") << size;
    if (size != result.getDimSize(dim))
      return emitOpError("size ") << dim << " does not match the result type";
  }
  if (source.hasStaticShape() && result.hasStaticShape() &&
      source.getNumElements() != result.getNumElements())
    return emitOpError("changes the element count from ")
           << source.getNumElements() << " to " << result.getNumElements();
  return success();
}

void ViewOp::inferSizes(SizeEnvironment &sizes) {
  Shape shape = sizes.getExprs(getMixedSizes());
  if (std::optional<unsigned> dim = getInferredDim()) {
    shape[*dim] = sizes.getContext().getOne();
    shape[*dim] = floorDiv(sizes.getElementCount(getSource()),
                           sizes.getContext().getProduct(shape));
  }
  sizes.setShape(getResult(), shape);
}

OpFoldResult ViewOp::fold(FoldAdaptor) {
  // Equal dynamic types do not mean equal shapes.
  if (getSource().getType() == getType() && getType().hasStaticShape())
    return getSource();
  return {};
}

//===----------------------------------------------------------------------===//
// BroadcastOp and SqueezeOp
//===----------------------------------------------------------------------===//

void BroadcastOp::build(OpBuilder &builder, OperationState &state, Value source,
                        ArrayRef<OpFoldResult> sizes) {
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  build(builder, state, cast<ShapedType>(source.getType()).clone(staticSizes),
        source, dynamicSizes, staticSizes);
}

LogicalResult BroadcastOp::verify() {
  if (getStaticSizes() != getType().getShape())
    return emitOpError("has sizes that do not match the result type");
  return verifyListOfOperandsOrIntegers(*this, "size", getType().getRank(),
                                        getStaticSizes(), getSizes());
}

void BroadcastOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setShape(getResult(), sizes.getExprs(getMixedValues(
                                  getStaticSizes(), getSizes(), getContext())));
}

LogicalResult SqueezeOp::verify() {
  RankedTensorType source = getSource().getType();
  if (failed(verifyDim(*this, getDimAttr().getInt(), source)))
    return failure();
  RankedTensorType dropped =
      RankedTensorType::Builder(source).dropDim(getDim());
  if (failed(verifyCompatibleShape(getType(), source)) &&
      failed(verifyCompatibleShape(getType(), dropped)))
    return emitOpError("must keep the other dimensions");
  return success();
}

//===----------------------------------------------------------------------===//
// ScanOp
//===----------------------------------------------------------------------===//

void ScanOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setShape(getResult(), sizes.getShape(getSource()));
}

LogicalResult ScanOp::canonicalize(ScanOp op, PatternRewriter &rewriter) {
  return absorbCasts(op, rewriter);
}

LogicalResult ScanOp::verify() {
  using Kind = arith::AtomicRMWKind;
  Type element = getType().getElementType();
  bool isFloatKind = llvm::is_contained(
      {Kind::addf, Kind::mulf, Kind::maximumf, Kind::minimumf}, getKind());
  bool isIntegerKind = llvm::is_contained(
      {Kind::addi, Kind::muli, Kind::maxs, Kind::mins}, getKind());
  if (!(isa<FloatType>(element) ? isFloatKind : isIntegerKind))
    return emitOpError("cannot scan ")
           << element << " with " << arith::stringifyAtomicRMWKind(getKind());
  return verifyDim(*this, getDimAttr().getInt(), getType());
}

//===----------------------------------------------------------------------===//
// ScatterOp and SegmentReduceOp
//===----------------------------------------------------------------------===//

void ScatterOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setShape(getResult(), sizes.getShape(getDest()));
}

LogicalResult ScatterOp::canonicalize(ScatterOp op, PatternRewriter &rewriter) {
  return absorbCasts(op, rewriter);
}

LogicalResult ScatterOp::verify() {
  return success(succeeded(verifyKind(*this, getKind())) &&
                 succeeded(verifyDim(*this, getDimAttr().getInt(), getType())));
}

void SegmentReduceOp::inferSizes(SizeEnvironment &sizes) {
  Shape shape = sizes.getShape(getSource());
  shape.front() = sizes.getShape(getStarts()).front();
  sizes.setShape(getResult(), shape);
}

LogicalResult SegmentReduceOp::verify() { return verifyKind(*this, getKind()); }

//===----------------------------------------------------------------------===//
// AttentionOp
//===----------------------------------------------------------------------===//

void AttentionOp::inferSizes(SizeEnvironment &sizes) {
  Shape query = sizes.getShape(getQuery());
  sizes.setShape(getResult(), {query[0], query[2], query[1],
                               sizes.getShape(getValue()).back()});
}

bool AttentionOp::isFusible() {
  constexpr int64_t kMaxDepth = 128;
  auto fits = [](RankedTensorType type) {
    return type.getShape().back() >= 1 && type.getShape().back() <= kMaxDepth;
  };
  return fits(getQuery().getType()) && fits(getValue().getType()) &&
         getScale().getType().isF32() &&
         getType().getElementTypeBitWidth() <= 32 &&
         (!getBias() || getBias().getType().getElementTypeBitWidth() <= 32);
}

//===----------------------------------------------------------------------===//
// Sizes from data
//===----------------------------------------------------------------------===//

void ReadSizeOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setExpr(getResult(), sizes.createUnbacked(getResult(), std::nullopt,
                                                  sizes.getExpr(getBound())));
}

LogicalResult NonzeroOp::verify() {
  if (getType().getShape() !=
      ArrayRef{ShapedType::kDynamic, getRank(getMask())})
    return emitOpError(
        "must give a dynamic number of rows, with a column for each dimension");
  return success();
}

void NonzeroOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setShape(
      getResult(),
      {sizes.createUnbacked(getResult(), 0, sizes.getElementCount(getMask())),
       Expr()});
}

SmallVector<OpFoldResult> CustomCallOp::getDeclaredSizes(unsigned result) {
  SmallVector<OpFoldResult> all =
      getMixedValues(getStaticSizes(), getSizes(), getContext());
  for (auto [size, fixed] : llvm::zip_equal(all, getStaticSizes()))
    size = fixed == kOpenSize ? OpFoldResult() : size;
  ArrayRef<OpFoldResult> rest = all;
  for (Value earlier : getResults().take_front(result))
    rest = rest.drop_front(getRank(earlier));
  return llvm::to_vector(rest.take_front(getRank(getResult(result))));
}

LogicalResult CustomCallOp::verify() {
  if (getNames().size() != getInputs().size())
    return emitOpError("needs one name for each argument");
  SmallVector<int64_t> typed, declared(getStaticSizes());
  for (Type type : getResultTypes()) {
    if (!cast<ShapedType>(type).hasRank())
      return emitOpError("must give ranked results");
    llvm::append_range(typed, cast<ShapedType>(type).getShape());
  }
  llvm::replace(declared, kOpenSize, ShapedType::kDynamic);
  if (declared != typed)
    return emitOpError("has sizes that do not match the result types");
  return verifyListOfOperandsOrIntegers(*this, "size", typed.size(),
                                        getStaticSizes(), getSizes());
}

void CustomCallOp::inferSizes(SizeEnvironment &sizes) {
  for (OpResult result : getResults())
    sizes.setShape(result, llvm::map_to_vector(
                               getDeclaredSizes(result.getResultNumber()),
                               [&](OpFoldResult size) {
                                 return size ? sizes.getExpr(size) : Expr();
                               }));
}

//===----------------------------------------------------------------------===//
// Jagged tensors
//===----------------------------------------------------------------------===//

LogicalResult JaggedReduceOp::verify() { return verifyKind(*this, getKind()); }

LogicalResult JaggedToPaddedOp::verify() {
  if (getPadding().getType() != getType().getElementType())
    return emitOpError("must pad with the type of its elements");
  return success();
}

LogicalResult JaggedFromPaddedOp::verify() {
  if (getRank(getSource()) < 2)
    return emitOpError("needs a dimension of rows and one of positions");
  return success();
}

//===----------------------------------------------------------------------===//
// DispatchOp
//===----------------------------------------------------------------------===//

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!symbols.lookupNearestSymbolFrom(*this, getKernelAttr()))
    return emitOpError("refers to the unknown kernel ") << getKernelAttr();
  return success();
}

void DispatchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &input : getInputsMutable())
    if (isa<MemRefType>(input.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &input);
  for (OpOperand &output : getOutputsMutable())
    if (isa<MemRefType>(output.get().getType()))
      effects.emplace_back(MemoryEffects::Write::get(), &output);
  if (getChecks())
    effects.emplace_back(MemoryEffects::Write::get());
}
