//===- Numerics.cpp - Scalar operations as kernels do them ----------------===//

#include "Numerics.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/ExprBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

Type getStorageType(Type element) {
  Builder builder(element.getContext());
  if (element.isInteger(1))
    return builder.getI8Type();
  if (element.isBF16())
    return builder.getI16Type();
  return element.isIndex() ? builder.getI64Type() : element;
}

Type getComputeType(Type element) {
  Builder builder(element.getContext());
  if (isHalf(element))
    return builder.getF32Type();
  return element.isIndex() ? builder.getI64Type() : element;
}

Type withLanesOf(Value model, Type element) {
  auto vector = dyn_cast<VectorType>(model.getType());
  return vector ? vector.clone(element) : element;
}

Value buildZero(ImplicitLocOpBuilder &builder, Type type) {
  return ConstantOp::create(builder, builder.getZeroAttr(type));
}

static Value buildLike(ImplicitLocOpBuilder &builder, Value model,
                       int64_t value) {
  return createScalarOrSplatConstant(builder, builder.getLoc(), model.getType(),
                                     value);
}

template <typename Op>
static Value convert(ImplicitLocOpBuilder &builder, Value value, Type element) {
  Type type = withLanesOf(value, element);
  return type == value.getType() ? value
                                 : Op::create(builder, type, value).getResult();
}

Value fromStorage(ImplicitLocOpBuilder &builder, Value stored, Type element) {
  if (element.isInteger(1))
    return CmpIOp::create(builder, CmpIPredicate::ne, stored,
                          buildLike(builder, stored, 0));
  if (element.isF16())
    return convert<ExtFOp>(builder, stored, builder.getF32Type());
  if (!element.isBF16())
    return stored;
  Value bits = convert<ExtUIOp>(builder, stored, builder.getI32Type());
  bits = ShLIOp::create(builder, bits, buildLike(builder, bits, 16));
  return convert<BitcastOp>(builder, bits, builder.getF32Type());
}

Value toStorage(ImplicitLocOpBuilder &builder, Value computed, Type element) {
  if (element.isInteger(1))
    return convert<ExtUIOp>(builder, computed, builder.getI8Type());
  if (element.isF16())
    return convert<TruncFOp>(builder, computed, element);
  if (!element.isBF16())
    return computed;
  // Round to nearest, ties to even.
  Value bits = convert<BitcastOp>(builder, computed, builder.getI32Type());
  auto constant = [&](int64_t value) {
    return buildLike(builder, bits, value);
  };
  Value isOdd = AndIOp::create(
      builder, ShRUIOp::create(builder, bits, constant(16)), constant(1));
  Value rounded = AddIOp::create(
      builder, bits, AddIOp::create(builder, isOdd, constant(0x7FFF)));
  Value isNaN = CmpFOp::create(builder, CmpFPredicate::UNO, computed, computed);
  rounded = SelectOp::create(builder, isNaN, constant(0x7FC0),
                             ShRUIOp::create(builder, rounded, constant(16)));
  return convert<TruncIOp>(builder, rounded, builder.getI16Type());
}

static Type getBitsType(Type scalar) {
  return IntegerType::get(scalar.getContext(),
                          getStorageType(scalar).getIntOrFloatBitWidth());
}

Value fromSlot(ImplicitLocOpBuilder &builder, Value slot, Type scalar) {
  Value bits = convert<TruncIOp>(builder, slot, getBitsType(scalar));
  return fromStorage(builder,
                     convert<BitcastOp>(builder, bits, getStorageType(scalar)),
                     scalar);
}

Value toSlot(ImplicitLocOpBuilder &builder, Value computed, Type scalar) {
  Value bits = convert<BitcastOp>(builder, toStorage(builder, computed, scalar),
                                  getBitsType(scalar));
  return convert<ExtUIOp>(builder, bits, builder.getI64Type());
}

static Value roundTo(ImplicitLocOpBuilder &builder, Value value, Type element) {
  if (!isHalf(element))
    return value;
  return fromStorage(builder, toStorage(builder, value, element), element);
}

template <typename Widen, typename Narrow>
static Value resize(ImplicitLocOpBuilder &builder, Value value, Type element) {
  bool widens = getElementTypeOrSelf(value).getIntOrFloatBitWidth() <
                element.getIntOrFloatBitWidth();
  return widens ? convert<Widen>(builder, value, element)
                : convert<Narrow>(builder, value, element);
}

/// As on x86: NaN and values beyond i64 give its minimum, and narrower types
/// keep the low bits.
static Value truncateToInteger(ImplicitLocOpBuilder &builder, Value value,
                               Type element) {
  auto type = cast<FloatType>(getElementTypeOrSelf(value));
  APFloat limit = scalbn(APFloat::getOne(type.getFloatSemantics()), 63,
                         APFloat::rmTowardZero);
  Value fits = CmpFOp::create(
      builder, CmpFPredicate::OLT, math::AbsFOp::create(builder, value),
      createScalarOrSplatConstant(builder, builder.getLoc(), value.getType(),
                                  limit));
  Value wide = convert<FPToSIOp>(builder, value, builder.getI64Type());
  wide = SelectOp::create(builder, fits, wide,
                          buildLike(builder, wide, INT64_MIN));
  return convert<TruncIOp>(builder, wide, element);
}

/// Null unless `op` is a cast whose form depends on the compute types.
static Value buildCast(ImplicitLocOpBuilder &builder, Operation *op,
                       Value operand) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  Type computed = getComputeType(to);
  if (isa<IndexCastOp>(op))
    return resize<ExtSIOp, TruncIOp>(builder, operand, computed);
  if (isa<IndexCastUIOp>(op))
    return resize<ExtUIOp, TruncIOp>(builder, operand, computed);
  if (isa<ExtFOp, TruncFOp>(op))
    return roundTo(builder,
                   resize<ExtFOp, TruncFOp>(builder, operand, computed), to);
  if (isa<FPToSIOp>(op) || (isa<FPToUIOp>(op) && !to.isInteger(64)))
    return truncateToInteger(builder, operand, to);
  if (!isa<BitcastOp>(op))
    return {};
  return fromStorage(builder,
                     convert<BitcastOp>(builder,
                                        toStorage(builder, operand, from),
                                        getStorageType(to)),
                     to);
}

/// 1 wherever dividing would trap.
static Value makeDivisorSafe(ImplicitLocOpBuilder &builder, Operation *op,
                             Value dividend, Value divisor) {
  auto equals = [&](Value value, int64_t constant) -> Value {
    return CmpIOp::create(builder, CmpIPredicate::eq, value,
                          buildLike(builder, value, constant));
  };
  Value traps = equals(divisor, 0);
  if (!isa<DivUIOp, RemUIOp, CeilDivUIOp>(op)) {
    int64_t least =
        llvm::minIntN(getElementTypeOrSelf(dividend).getIntOrFloatBitWidth());
    traps = OrIOp::create(
        builder, traps,
        AndIOp::create(builder, equals(dividend, least), equals(divisor, -1)));
  }
  return SelectOp::create(builder, traps, buildLike(builder, divisor, 1),
                          divisor);
}

/// The exponent may be too long for a float to tell whether it is odd.
static Value raiseToInteger(ImplicitLocOpBuilder &builder, Value base,
                            Value exponent) {
  Value magnitude =
      math::PowFOp::create(builder, math::AbsFOp::create(builder, base),
                           SIToFPOp::create(builder, base.getType(), exponent));
  return SelectOp::create(
      builder, convert<TruncIOp>(builder, exponent, builder.getI1Type()),
      math::CopySignOp::create(builder, magnitude, base), magnitude);
}

static Value buildConstant(ImplicitLocOpBuilder &builder, Attribute value,
                           Type element) {
  Type type = getComputeType(element);
  if (auto number = dyn_cast<FloatAttr>(value))
    return ConstantOp::create(
        builder, builder.getFloatAttr(type, number.getValueAsDouble()));
  return ConstantOp::create(
      builder,
      builder.getIntegerAttr(type, cast<IntegerAttr>(value).getValue()));
}

SmallVector<Value> buildScalarOp(ImplicitLocOpBuilder &builder, Operation *op,
                                 SmallVector<Value> operands) {
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    Attribute value = constant.getValue();
    if (auto splat = dyn_cast<SplatElementsAttr>(value))
      value = splat.getSplatValue<Attribute>();
    return {buildConstant(builder, value,
                          getElementTypeOrSelf(constant.getType()))};
  }
  matchLanes(builder, builder.getLoc(), operands);
  if (Value cast = buildCast(builder, op, operands.front()))
    return {cast};
  if (auto power = dyn_cast<math::FPowIOp>(op))
    return {roundTo(builder, raiseToInteger(builder, operands[0], operands[1]),
                    power.getType())};
  if (isIntegerDivision(op))
    operands[1] = makeDivisorSafe(builder, op, operands[0], operands[1]);

  auto types = llvm::map_to_vector(op->getResultTypes(), [&](Type type) {
    return withLanesOf(operands.front(), getComputeType(type));
  });
  // Overflow would give poison, which could pass a bounds check.
  NamedAttrList attributes(op->getAttrDictionary());
  if (auto flags = dyn_cast<ArithIntegerOverflowFlagsInterface>(op))
    attributes.erase(flags.getIntegerOverflowAttrName());
  Operation *copy =
      builder.OpBuilder::create(builder.getLoc(), op->getName().getIdentifier(),
                                operands, types, attributes);
  SmallVector<Value> results(copy->getResults());
  if (!isa<SelectOp>(op))
    for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
      result = roundTo(builder, result, type);
  return results;
}

Value buildCombine(ImplicitLocOpBuilder &builder, AtomicRMWKind kind, Value lhs,
                   Value rhs) {
  Value operands[] = {lhs, rhs};
  matchLanes(builder, builder.getLoc(), operands);
  return getReductionOp(kind, builder, builder.getLoc(), operands[0],
                        operands[1]);
}

Value buildIdentity(ImplicitLocOpBuilder &builder, AtomicRMWKind kind,
                    Type scalar) {

  return getIdentityValue(kind, scalar, builder, builder.getLoc());
}

} // namespace symshape
