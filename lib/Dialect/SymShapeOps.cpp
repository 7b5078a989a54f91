//===- SymShapeOps.cpp - Verifiers, folders and builders ------------------===//

#include "symshape/Dialect/SymShape.h"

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
// ScanOp
//===----------------------------------------------------------------------===//

void ScanOp::inferSizes(SizeEnvironment &sizes) {
  sizes.setShape(getResult(), sizes.getShape(getSource()));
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
