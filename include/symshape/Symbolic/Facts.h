//===- Facts.h - What is known about sizes ----------------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_FACTS_H
#define SYMSHAPE_SYMBOLIC_FACTS_H

#include "symshape/Symbolic/Interval.h"
#include "symshape/Symbolic/Prover.h"

#include <memory>

namespace symshape {

class Reasoner;

/// Conditions taken to hold, and reasoning under them. Copies are cheap, so a
/// fact is scoped by adding it to one. A query looks at a bounded number of the
/// facts nearest to its symbols, however many there are.
///
/// Copies share caches, so they are not thread-safe.
class Facts {
public:
  Facts();

  void assume(Expr condition);
  /// A copy that also assumes `condition`.
  Facts with(Expr condition) const;
  /// What is assumed about these symbols, and perhaps about others, less the
  /// equalities that `simplify` applies.
  llvm::SmallVector<Expr> getConditions(llvm::ArrayRef<Expr> symbols) const;

  Truth decide(Expr condition) const;
  bool proves(Expr condition) const;

  /// An expression with the same value wherever the facts hold. It takes only
  /// cheap steps, so it may leave a condition that `decide` settles.
  Expr simplify(Expr expr) const;
  /// Simplifies a division whose divisor the caller knows to be positive.
  DivMod divideByPositive(Expr dividend, Expr divisor) const;

  Interval getRange(Expr expr) const;
  /// A number that is proved to divide the expression; 0 if that is always 0.
  BigInt getKnownDivisor(Expr expr) const;

  /// Leaves `proves` only what `simplify` settles, in the whole process. No
  /// result may depend on a proof, and tests use this to show it.
  static void disableProofs();

private:
  struct Node;
  struct Tree;

  std::shared_ptr<const Reasoner> focusOn(llvm::ArrayRef<Expr> exprs) const;

  std::shared_ptr<Tree> tree;
  /// The latest fact; the others are its ancestors.
  Node *node;
};

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_FACTS_H
