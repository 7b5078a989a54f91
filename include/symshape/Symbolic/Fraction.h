//===- Fraction.h - Python floats that come from sizes ----------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_FRACTION_H
#define SYMSHAPE_SYMBOLIC_FRACTION_H

#include "symshape/Symbolic/Expr.h"

namespace symshape {

/// A float such as `n * 0.3`, as the fraction that it stands for. The two
/// differ by rounding, which shows in an integer only where the fraction is
/// whole: `int(100 * 0.29)` is 28. So each integer comes with a condition under
/// which it is the one that Python computes.
class Fraction {
public:
  struct Result {
    Expr value, isSure;
  };

  explicit Fraction(Expr integer)
      : numerator(integer), denominator(integer.getContext().getOne()) {}
  /// The simplest fraction that rounds to `value`, unless that is huge or tiny.
  static std::optional<Fraction> get(ExprContext &context, double value);

  Fraction operator-() const;
  Fraction operator+(const Fraction &other) const;
  Fraction operator-(const Fraction &other) const { return *this + -other; }
  Fraction operator*(const Fraction &other) const;
  /// The caller must refuse a divisor of 0.
  Fraction operator/(const Fraction &other) const;

  Result floor() const;
  Result ceil() const;
  Result trunc() const;
  /// An integer with the same sign.
  Result getSign() const;
  Expr getNumerator() const { return numerator; }
  unsigned getComplexity() const {
    return std::max(numerator.getComplexity(), denominator.getComplexity());
  }

private:
  Fraction(Expr numerator, Expr denominator, double error)
      : numerator(numerator), denominator(denominator), error(error) {}

  Fraction scale(Expr up, Expr down, double otherError, bool isExact) const;
  Result round(Expr value, Expr isAtRisk) const;

  /// The denominator is never negative.
  Expr numerator, denominator;
  /// The float's relative error: 0 if there is none, NaN if it is not known.
  double error = 0;
  /// Whether the float's magnitude may be less, or more, than a whole
  /// fraction's.
  bool mayFallShort = false, mayExceed = false;
};

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_FRACTION_H
