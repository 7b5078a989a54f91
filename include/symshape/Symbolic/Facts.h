//===- Facts.h - What is known about sizes ----------------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_FACTS_H
#define SYMSHAPE_SYMBOLIC_FACTS_H

#include "symshape/Symbolic/Prover.h"
#include "symshape/Symbolic/Ranges.h"

#include "llvm/ADT/SetVector.h"

namespace symshape {

/// Conditions taken to hold, and reasoning under them. A fact is scoped by
/// adding it to a copy. Queries fill caches, so they are not thread-safe.
class Facts {
public:
  void assume(Expr condition);
  /// A copy that also assumes `condition`.
  Facts with(Expr condition) const;
  /// The assumed conditions, less the equalities that eliminated a symbol.
  llvm::ArrayRef<Expr> getConditions() const {
    return conditions.getArrayRef();
  }

  Truth decide(Expr condition) const;
  bool proves(Expr condition) const;

  /// An expression with the same value wherever the facts hold. A decided
  /// condition becomes `True` or `False`.
  Expr simplify(Expr expr) const;
  /// Simplifies a division whose divisor the caller knows to be positive.
  DivMod divideByPositive(Expr dividend, Expr divisor) const;

  Interval getRange(Expr expr) const { return ranges.get(expr); }

private:
  friend class InequalityProver;

  bool eliminateSymbol(Expr zero);
  void assumeNonNegative(Expr expr);
  void assumeNonZero(Expr expr);
  void clearCaches();

  Expr simplifyNode(Expr expr) const;
  Expr simplifyPolynomial(Expr expr) const;
  Expr simplifyCondition(Expr condition) const;
  /// `expr` must be simplified already.
  bool isNonNegative(Expr expr) const;

  llvm::SmallSetVector<Expr, 8> conditions;
  /// Symbols that equal an expression of older symbols.
  llvm::DenseMap<Expr, Expr> replacements;
  Ranges ranges;
  /// Nonnegative polynomials that relate several atoms.
  llvm::SmallVector<Expr> inequalities;

  mutable llvm::DenseMap<Expr, Expr> simplified;
  mutable llvm::DenseMap<Expr, bool> nonNegative, proved;
};

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_FACTS_H
