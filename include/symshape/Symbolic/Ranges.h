//===- Ranges.h - An interval for every expression --------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_RANGES_H
#define SYMSHAPE_SYMBOLIC_RANGES_H

#include "symshape/Symbolic/Interval.h"

namespace symshape {

/// Interval arithmetic from the symbols' bounds and from assumed comparisons.
class Ranges {
public:
  /// Ignores what intervals cannot express.
  void assume(Expr condition);
  /// Records that `symbol` equals an expression of older symbols.
  void setAlias(Expr symbol, Expr value);

  Interval get(Expr expr) const;
  /// `True` or `False` if intervals settle a comparison, or else the
  /// comparison.
  Expr fold(Expr comparison) const;

private:
  void narrow(Expr expr, const Interval &range);
  Interval compute(Expr expr) const;

  /// Keyed by polynomials with content 1, a positive lead and no constant.
  llvm::SmallDenseMap<Expr, Interval, 8> assumed;
  bool hasAssumedSum = false;
  llvm::DenseMap<Expr, Expr> aliases;
  mutable llvm::DenseMap<Expr, Interval> computed;
};

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_RANGES_H
