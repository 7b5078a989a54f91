//===- Number.h - Scalar formulas with PyTorch's semantics ------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_NUMBER_H
#define SYMSHAPE_BUILDER_NUMBER_H

#include "symshape/Builder/DType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace symshape {

/// One element in the body of a Linalg op. Its operators build IR, and take
/// operands of one dtype.
struct Number {
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
  DType dtype = DType::Float32;

  /// A constant of the same dtype. Integers saturate, so that the infinities
  /// give the extremes of any dtype.
  Number like(double constant) const;
  Number to(DType target) const;
  /// The same bits, as another dtype of the same width.
  Number bitcast(DType target) const;

  template <typename Op, typename... Others>
  Number apply(Others... others) const {
    return {builder, Op::create(*builder, value, others.value...), dtype};
  }
};

Number operator+(Number lhs, Number rhs);
Number operator-(Number lhs, Number rhs);
Number operator*(Number lhs, Number rhs);
/// Integers are rounded toward zero.
Number operator/(Number lhs, Number rhs);
Number operator-(Number operand);
Number operator&(Number lhs, Number rhs);
Number operator|(Number lhs, Number rhs);
Number operator^(Number lhs, Number rhs);
Number operator~(Number operand);

Number operator==(Number lhs, Number rhs);
Number operator!=(Number lhs, Number rhs);
Number operator<(Number lhs, Number rhs);
Number operator<=(Number lhs, Number rhs);
inline Number operator>(Number lhs, Number rhs) { return rhs < lhs; }
inline Number operator>=(Number lhs, Number rhs) { return rhs <= lhs; }

// A constant takes the dtype of the other operand.
inline Number operator+(Number lhs, double rhs) { return lhs + lhs.like(rhs); }
inline Number operator-(Number lhs, double rhs) { return lhs - lhs.like(rhs); }
inline Number operator*(Number lhs, double rhs) { return lhs * lhs.like(rhs); }
inline Number operator/(Number lhs, double rhs) { return lhs / lhs.like(rhs); }
inline Number operator-(double lhs, Number rhs) { return rhs.like(lhs) - rhs; }
inline Number operator/(double lhs, Number rhs) { return rhs.like(lhs) / rhs; }
inline Number operator==(Number lhs, double rhs) {
  return lhs == lhs.like(rhs);
}
inline Number operator!=(Number lhs, double rhs) {
  return lhs != lhs.like(rhs);
}
inline Number operator<(Number lhs, double rhs) { return lhs < lhs.like(rhs); }
inline Number operator<=(Number lhs, double rhs) {
  return lhs <= lhs.like(rhs);
}
inline Number operator>(Number lhs, double rhs) { return lhs > lhs.like(rhs); }
inline Number operator>=(Number lhs, double rhs) {
  return lhs >= lhs.like(rhs);
}

Number where(Number condition, Number onTrue, Number onFalse);
inline Number where(Number condition, double onTrue, Number onFalse) {
  return where(condition, onFalse.like(onTrue), onFalse);
}
inline Number where(Number condition, Number onTrue, double onFalse) {
  return where(condition, onTrue, onTrue.like(onFalse));
}
/// These propagate NaN.
Number maximum(Number lhs, Number rhs);
Number minimum(Number lhs, Number rhs);
inline Number maximum(Number lhs, double rhs) {
  return maximum(lhs, lhs.like(rhs));
}
inline Number minimum(Number lhs, double rhs) {
  return minimum(lhs, lhs.like(rhs));
}
Number isNaN(Number operand);
Number isInfinite(Number operand);
Number hasSignBit(Number operand);
Number abs(Number operand);
/// Rounds toward zero.
Number trunc(Number operand);
/// By repeated multiplication.
Number raise(Number base, int64_t exponent);

// Only for floats.
inline Number exp(Number x) { return x.apply<mlir::math::ExpOp>(); }
inline Number log(Number x) { return x.apply<mlir::math::LogOp>(); }
inline Number sqrt(Number x) { return x.apply<mlir::math::SqrtOp>(); }
inline Number rsqrt(Number x) { return x.apply<mlir::math::RsqrtOp>(); }
inline Number tanh(Number x) { return x.apply<mlir::math::TanhOp>(); }
inline Number floor(Number x) { return x.apply<mlir::math::FloorOp>(); }
inline Number roundEven(Number x) { return x.apply<mlir::math::RoundEvenOp>(); }
inline Number copySign(Number x, Number sign) {
  return x.apply<mlir::math::CopySignOp>(sign);
}
inline Number sigmoid(Number x) { return 1 / (exp(-x) + 1); }
/// Multiplies, or takes a root, if the exponent allows.
Number pow(Number base, double exponent);
/// `log(1 + x)` and `exp(x) - 1`, accurate near 0. Upstream's lowerings of the
/// ops for these are not.
Number log1p(Number x);
Number expm1(Number x);
/// Only for an x below 0.5 in magnitude.
Number log1pNearZero(Number x);
/// The sum of `coefficient(n) * x^n` for n below `count`.
Number sumSeries(Number x, int count,
                 llvm::function_ref<double(int)> coefficient);

} // namespace symshape

#endif // SYMSHAPE_BUILDER_NUMBER_H
