//===- Reasoner.h - Reasoning under a few facts -----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_SYMBOLIC_REASONER_H
#define SYMSHAPE_LIB_SYMBOLIC_REASONER_H

#include "symshape/Symbolic/Prover.h"
#include "symshape/Symbolic/Ranges.h"

#include "llvm/ADT/SetVector.h"

namespace symshape {

/// Does the work behind `Facts`, for the few facts that bear on a query.
class Reasoner {
public:
  void assume(Expr condition);
  /// The assumed conditions, less the equalities that eliminated a symbol.
  llvm::ArrayRef<Expr> getConditions() const {
    return conditions.getArrayRef();
  }

  bool proves(Expr condition) const;
  Expr simplify(Expr expr) const;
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

#endif // SYMSHAPE_LIB_SYMBOLIC_REASONER_H
