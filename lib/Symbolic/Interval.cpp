//===- Interval.cpp - Interval arithmetic ---------------------------------===//

#include "symshape/Symbolic/Interval.h"

#include <functional>

namespace symshape {

using End = std::optional<BigInt>;

/// Combines two ends, of which an unbounded one makes the result unbounded.
template <typename Combine>
static End ifBoth(const End &lhs, const End &rhs, Combine combine) {
  return lhs && rhs ? End(combine(*lhs, *rhs)) : std::nullopt;
}

/// Combines two ends, of which an unbounded one leaves the other.
template <typename Combine>
static End ifEither(const End &lhs, const End &rhs, Combine combine) {
  if (lhs && rhs)
    return combine(*lhs, *rhs);
  return lhs ? lhs : rhs;
}

static BigInt smaller(const BigInt &lhs, const BigInt &rhs) {
  return std::min(lhs, rhs);
}

static BigInt larger(const BigInt &lhs, const BigInt &rhs) {
  return std::max(lhs, rhs);
}

static End negate(const End &end) { return end ? End(-*end) : std::nullopt; }

Interval operator-(const Interval &operand) {
  return {negate(operand.upper), negate(operand.lower)};
}

Interval operator+(const Interval &lhs, const Interval &rhs) {
  return {ifBoth(lhs.lower, rhs.lower, std::plus()),
          ifBoth(lhs.upper, rhs.upper, std::plus())};
}

Interval min(const Interval &lhs, const Interval &rhs) {
  return {ifBoth(lhs.lower, rhs.lower, smaller),
          ifEither(lhs.upper, rhs.upper, smaller)};
}

Interval max(const Interval &lhs, const Interval &rhs) {
  return -min(-lhs, -rhs);
}

Interval intersect(const Interval &lhs, const Interval &rhs) {
  return {ifEither(lhs.lower, rhs.lower, larger),
          ifEither(lhs.upper, rhs.upper, smaller)};
}

Interval hull(const Interval &lhs, const Interval &rhs) {
  return {ifBoth(lhs.lower, rhs.lower, smaller),
          ifBoth(lhs.upper, rhs.upper, larger)};
}

static Interval getNonNegativePart(const Interval &range) {
  return intersect(range, {BigInt(0), std::nullopt});
}

static Interval getNonPositivePart(const Interval &range) {
  return intersect(range, {std::nullopt, BigInt(0)});
}

Interval operator*(const Interval &lhs, const Interval &rhs) {
  if (lhs.isWithin(0, 0) || rhs.isWithin(0, 0))
    return Interval::point(BigInt(0));
  if (lhs.isAtLeast(0) && rhs.isAtLeast(0))
    return {ifBoth(lhs.lower, rhs.lower, std::multiplies()),
            ifBoth(lhs.upper, rhs.upper, std::multiplies())};
  if (lhs.isAtLeast(0))
    return rhs * lhs;
  if (lhs.isAtMost(0))
    return -(-lhs * rhs);
  return hull(getNonNegativePart(lhs) * rhs, getNonPositivePart(lhs) * rhs);
}

Interval scale(const Interval &operand, const BigInt &factor) {
  if (factor == 0)
    return Interval::point(factor);
  auto times = [&](const End &end) {
    return end ? End(*end * factor) : std::nullopt;
  };
  return factor > 0 ? Interval{times(operand.lower), times(operand.upper)}
                    : Interval{times(operand.upper), times(operand.lower)};
}

Interval floorDiv(const Interval &dividend, const Interval &divisor) {
  if (!divisor.isAtLeast(1)) {
    // The quotient is no farther from zero than the dividend.
    Interval withZero = hull(dividend, Interval::point(BigInt(0)));
    return divisor.isAtLeast(0) ? withZero : hull(withZero, -withZero);
  }
  // An unbounded divisor takes the quotient to 0, or to -1 from below.
  auto divide = [](const End &end, const End &by) -> End {
    if (!end)
      return std::nullopt;
    // Contradictory facts can leave an upper end below 1.
    return by ? llvm::floorDiv(*end, larger(*by, BigInt(1)))
              : BigInt(*end < 0 ? -1 : 0);
  };
  return {divide(dividend.lower,
                 dividend.isAtLeast(0) ? divisor.upper : divisor.lower),
          divide(dividend.upper,
                 dividend.isAtMost(-1) ? divisor.upper : divisor.lower)};
}

Interval mod(const Interval &dividend, const Interval &divisor) {
  Interval result = hull(Interval::point(BigInt(0)), divisor);
  if (divisor.isAtLeast(1))
    result.upper = (divisor + Interval::point(BigInt(-1))).upper;
  else if (!divisor.isAtMost(-1))
    result = hull(result, dividend);
  if (dividend.isAtLeast(0) && divisor.isAtLeast(0))
    result = intersect(result, {BigInt(0), dividend.upper});
  return result;
}

} // namespace symshape
