//===- Fraction.cpp - Python floats that come from sizes ------------------===//

#include "symshape/Symbolic/Fraction.h"

#include "symshape/Symbolic/Facts.h"

#include <cmath>

namespace symshape {

/// Below this, a few roundings cannot carry a fraction past a whole number.
static constexpr int64_t kMaxNumerator = int64_t{1} << 50;
/// Rounding a product to a whole number absorbs a relative error up to this.
static constexpr double kAbsorbed = 0x1p-54;

std::optional<Fraction> Fraction::get(ExprContext &context, double value) {
  // The convergents of the continued fraction.
  double rest = std::abs(value), up[] = {0, 1}, down[] = {1, 0};
  while (true) {
    double whole = std::floor(rest);
    up[0] = std::exchange(up[1], whole * up[1] + up[0]);
    down[0] = std::exchange(down[1], whole * down[1] + down[0]);
    if (!(up[1] < kMaxNumerator && down[1] < kMaxNumerator))
      return std::nullopt;
    if (up[1] / down[1] == std::abs(value))
      break;
    rest = 1 / (rest - whole);
  }
  double excess = std::fma(std::abs(value), down[1], -up[1]);
  return Fraction(
      context.getConstant(static_cast<int64_t>(std::copysign(up[1], value))),
      context.getConstant(static_cast<int64_t>(down[1])),
      excess == 0 ? 0 : excess / up[1]);
}

Fraction Fraction::operator-() const {
  Fraction negated = *this;
  negated.numerator = -numerator;
  return negated;
}

Fraction Fraction::operator+(const Fraction &other) const {
  bool isExact = error == 0 && other.error == 0;
  Fraction sum(numerator * other.denominator + other.numerator * denominator,
               denominator * other.denominator, isExact ? 0 : NAN);
  sum.mayFallShort = sum.mayExceed = !isExact;
  return sum;
}

Fraction Fraction::scale(Expr up, Expr down, double otherError,
                         bool isExact) const {
  double total = error + otherError;
  Fraction product(numerator * up, denominator * down,
                   isExact && error == 0 && otherError == 0 ? 0 : NAN);
  product.mayFallShort = std::isnan(total) || total < -kAbsorbed;
  product.mayExceed = std::isnan(total) || total > kAbsorbed;
  return product;
}

Fraction Fraction::operator*(const Fraction &other) const {
  return scale(other.numerator, other.denominator, other.error,
               /*isExact=*/true);
}

Fraction Fraction::operator/(const Fraction &other) const {
  Expr one = numerator.getContext().getOne();
  Expr sign = Facts().simplify(select(lt(other.numerator, 0), -one, one));
  Expr magnitude = other.numerator * sign;
  return scale(other.denominator * sign, magnitude, -other.error,
               llvm::isPowerOf2_64(magnitude.asInt64().value_or(0)));
}

/// `isAtRisk` says where the float's error would matter if the fraction were
/// whole.
Fraction::Result Fraction::round(Expr value, Expr isAtRisk) const {
  if (error == 0)
    return {value, numerator.getContext().getBool(true)};
  return {value, logicalAnd(logicalOr(logicalNot(isAtRisk),
                                      ne(mod(numerator, denominator), 0)),
                            logicalAnd(lt(numerator, kMaxNumerator),
                                       ge(numerator, -kMaxNumerator)))};
}

Fraction::Result Fraction::floor() const {
  ExprContext &context = numerator.getContext();
  return round(floorDiv(numerator, denominator),
               select(ge(numerator, 0), context.getBool(mayFallShort),
                      context.getBool(mayExceed)));
}

Fraction::Result Fraction::ceil() const {
  Result negated = (-*this).floor();
  return {-negated.value, negated.isSure};
}

Fraction::Result Fraction::trunc() const {
  return round(
      Facts().simplify(select(ge(numerator, 0), floor().value, ceil().value)),
      logicalAnd(numerator.getContext().getBool(mayFallShort),
                 ne(numerator, 0)));
}

Fraction::Result Fraction::getSign() const {
  return round(numerator, logicalAnd(numerator.getContext().getBool(
                                         mayFallShort || mayExceed),
                                     eq(numerator, 0)));
}

} // namespace symshape
