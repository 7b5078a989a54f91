//===- Number.h - Scalar formulas with PyTorch's semantics ------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_NUMBER_H
#define SYMSHAPE_BUILDER_NUMBER_H

#include "symshape/Builder/DType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

Number where(Number condition, Number onTrue, Number onFalse);
/// These propagate NaN.
Number maximum(Number lhs, Number rhs);
Number minimum(Number lhs, Number rhs);
Number isNaN(Number operand);

} // namespace symshape

#endif // SYMSHAPE_BUILDER_NUMBER_H
