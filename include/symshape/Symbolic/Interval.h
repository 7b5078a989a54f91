//===- Interval.h - Integer intervals ---------------------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_INTERVAL_H
#define SYMSHAPE_SYMBOLIC_INTERVAL_H

#include "symshape/Symbolic/Expr.h"

namespace symshape {

/// An inclusive range. A missing end is unbounded.
struct Interval {
  std::optional<BigInt> lower, upper;

  static Interval point(const BigInt &value) { return {value, value}; }

  bool isAtLeast(int64_t value) const { return lower && *lower >= value; }
  bool isAtMost(int64_t value) const { return upper && *upper <= value; }
  bool isWithin(int64_t low, int64_t high) const {
    return isAtLeast(low) && isAtMost(high);
  }
  std::optional<BigInt> asPoint() const {
    return lower == upper ? lower : std::nullopt;
  }
};

Interval operator-(const Interval &operand);
Interval operator+(const Interval &lhs, const Interval &rhs);
Interval operator*(const Interval &lhs, const Interval &rhs);
Interval scale(const Interval &operand, const BigInt &factor);
Interval floorDiv(const Interval &dividend, const Interval &divisor);
Interval mod(const Interval &dividend, const Interval &divisor);
Interval min(const Interval &lhs, const Interval &rhs);
Interval max(const Interval &lhs, const Interval &rhs);
Interval intersect(const Interval &lhs, const Interval &rhs);
Interval hull(const Interval &lhs, const Interval &rhs);

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_INTERVAL_H
