//===- Number.cpp - Scalar formulas with PyTorch's semantics --------------===//

#include "symshape/Builder/Number.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {

Number Number::like(double constant) const {
  Type type = getElementType(dtype, builder->getContext());
  if (isFloat(dtype))
    return {builder,
            ConstantOp::create(*builder, builder->getFloatAttr(type, constant)),
            dtype};
  llvm::APSInt integer(type.getIntOrFloatBitWidth(), isUnsigned(dtype));
  bool isExact = false;
  APFloat(constant).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
  return {builder,
          ConstantOp::create(*builder, builder->getIntegerAttr(type, integer)),
          dtype};
}

Number Number::to(DType target) const {
  if (target == dtype)
    return *this;
  if (target == DType::Bool)
    return *this != like(0);
  // No op converts between the two half types, or from a float to u8 by
  // wrapping.
  if (isFloat(dtype) && !isFloat(target) && target != DType::Int64)
    return to(DType::Int64).to(target);
  if (promote(dtype, target) == DType::Float32 && dtype != DType::Float32 &&
      target != DType::Float32)
    return to(DType::Float32).to(target);
  return {builder,
          convertScalarToDtype(*builder, builder->getLoc(), value,
                               getElementType(target, builder->getContext()),
                               isUnsigned(dtype)),
          target};
}

Number Number::bitcast(DType target) const {
  Type type = getElementType(target, builder->getContext());
  return {builder, builder->createOrFold<BitcastOp>(type, value), target};
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
static Number applyByType(Number lhs, Number rhs) {
  if (isFloat(lhs.dtype))
    return lhs.apply<FloatOp>(rhs);
  return isUnsigned(lhs.dtype) ? lhs.apply<UnsignedOp>(rhs)
                               : lhs.apply<SignedOp>(rhs);
}

Number operator+(Number lhs, Number rhs) {
  return lhs.dtype == DType::Bool ? lhs | rhs
                                  : applyByType<AddFOp, AddIOp>(lhs, rhs);
}

Number operator-(Number lhs, Number rhs) {
  return applyByType<SubFOp, SubIOp>(lhs, rhs);
}

Number operator*(Number lhs, Number rhs) {
  return lhs.dtype == DType::Bool ? lhs & rhs
                                  : applyByType<MulFOp, MulIOp>(lhs, rhs);
}

Number operator/(Number lhs, Number rhs) {
  return applyByType<DivFOp, DivSIOp, DivUIOp>(lhs, rhs);
}

Number operator-(Number operand) {
  return isFloat(operand.dtype) ? operand.apply<NegFOp>()
                                : operand.like(0) - operand;
}

Number operator&(Number lhs, Number rhs) { return lhs.apply<AndIOp>(rhs); }
Number operator|(Number lhs, Number rhs) { return lhs.apply<OrIOp>(rhs); }
Number operator^(Number lhs, Number rhs) { return lhs.apply<XOrIOp>(rhs); }

Number operator~(Number operand) {
  return operand ^ operand.like(isUnsigned(operand.dtype) ? INFINITY : -1);
}

static Number compare(Number lhs, Number rhs, CmpFPredicate forFloats,
                      CmpIPredicate forSigned, CmpIPredicate forUnsigned) {
  ImplicitLocOpBuilder &builder = *lhs.builder;
  if (isFloat(lhs.dtype))
    return {&builder, CmpFOp::create(builder, forFloats, lhs.value, rhs.value),
            DType::Bool};
  if (lhs.dtype == DType::Bool)
    return compare(lhs.to(DType::Int32), rhs.to(DType::Int32), forFloats,
                   forSigned, forUnsigned);
  return {&builder,
          CmpIOp::create(builder,
                         isUnsigned(lhs.dtype) ? forUnsigned : forSigned,
                         lhs.value, rhs.value),
          DType::Bool};
}

Number operator==(Number lhs, Number rhs) {
  return compare(lhs, rhs, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Number operator!=(Number lhs, Number rhs) {
  return compare(lhs, rhs, CmpFPredicate::UNE, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Number operator<(Number lhs, Number rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLT, CmpIPredicate::slt,
                 CmpIPredicate::ult);
}

Number operator<=(Number lhs, Number rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLE, CmpIPredicate::sle,
                 CmpIPredicate::ule);
}

Number where(Number condition, Number onTrue, Number onFalse) {
  Number result = condition.to(DType::Bool).apply<SelectOp>(onTrue, onFalse);
  result.dtype = onTrue.dtype;
  return result;
}

Number maximum(Number lhs, Number rhs) {
  return lhs.dtype == DType::Bool
             ? lhs | rhs
             : applyByType<MaximumFOp, MaxSIOp, MaxUIOp>(lhs, rhs);
}

Number minimum(Number lhs, Number rhs) {
  return lhs.dtype == DType::Bool
             ? lhs & rhs
             : applyByType<MinimumFOp, MinSIOp, MinUIOp>(lhs, rhs);
}

Number isNaN(Number operand) {
  return compare(operand, operand, CmpFPredicate::UNO, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Number isInfinite(Number operand) {
  return isFloat(operand.dtype) ? abs(operand) == INFINITY : isNaN(operand);
}

Number hasSignBit(Number operand) {
  if (!isFloat(operand.dtype))
    return operand < 0;
  return operand.bitcast(operand.dtype == DType::Float64   ? DType::Int64
                         : operand.dtype == DType::Float32 ? DType::Int32
                                                           : DType::Int16) < 0;
}

Number abs(Number operand) {
  if (isUnsigned(operand.dtype))
    return operand;
  return isFloat(operand.dtype) ? operand.apply<math::AbsFOp>()
                                : where(operand < 0, -operand, operand);
}

Number trunc(Number operand) {
  return isFloat(operand.dtype) ? copySign(floor(abs(operand)), operand)
                                : operand;
}

Number raise(Number base, int64_t exponent) {
  if (exponent < 0)
    return 1 / raise(base, -exponent);
  if (exponent <= 1)
    return exponent == 0 ? base.like(1) : base;
  Number half = raise(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

Number pow(Number base, double exponent) {
  constexpr double kLargestMultiplied = 64;
  if (exponent == std::trunc(exponent) &&
      std::abs(exponent) <= kLargestMultiplied)
    return raise(base, static_cast<int64_t>(exponent));
  if (std::abs(exponent) == 0.5)
    return exponent > 0 ? sqrt(base) : rsqrt(base);
  return base.apply<math::PowFOp>(base.like(exponent));
}

Number sumSeries(Number x, int count, function_ref<double(int)> coefficient) {
  Number sum = x.like(coefficient(count - 1));
  for (int power = count - 2; power >= 0; --power)
    sum = sum * x + coefficient(power);
  return sum;
}

Number log1pNearZero(Number x) {
  // log((1 + t) / (1 - t)) is twice the sum of t^n / n over odd n.
  Number t = x / (x + 2);
  Number series = sumSeries(t * t, x.dtype == DType::Float64 ? 17 : 7,
                            [](int n) { return 2.0 / (2 * n + 1); });
  return t * series;
}

Number log1p(Number x) {
  return where(abs(x) < 0.5, log1pNearZero(x), log(x + 1));
}

Number expm1(Number x) {
  Number series = sumSeries(x, x.dtype == DType::Float64 ? 15 : 8,
                            [](int n) { return 1 / std::tgamma(n + 2); });
  return where(abs(x) < 0.5, x * series, exp(x) - 1);
}

} // namespace symshape
