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

} // namespace symshape
