//===- Rewriting.h - Forms that suit the search -----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_SYMBOLIC_REWRITING_H
#define SYMSHAPE_LIB_SYMBOLIC_REWRITING_H

#include "symshape/Symbolic/Ranges.h"

namespace symshape {

/// Writes each remainder in terms of its quotient, and takes out of a quotient
/// what a nonzero divisor divides. Settles what intervals can.
class Purifier {
public:
  Expr purify(Expr expr);
  /// Purifies a condition, and lets all later work rely on it.
  Expr assume(Expr condition);
  /// Lets what was purified early gain from what was assumed since.
  void forget() { purified.clear(); }
  const Ranges &getRanges() const { return ranges; }

private:
  Expr divide(Expr dividend, Expr divisor);
  Expr cancelFactor(Expr comparison);

  Ranges ranges;
  llvm::DenseMap<Expr, Expr> purified;
};

/// The condition that a quotient, minimum, maximum or choice equals `value`,
/// without the atom in it. For a symbol, that `value` is within its bounds.
Expr getDefinition(Expr atom, Expr value);

/// An equality that has been used to remove an atom.
struct Elimination {
  Expr atom, value;
};

/// Solves `zero == 0` for an atom, and rewrites the conditions without it.
/// They have a solution afterwards exactly if they had one before.
std::optional<Elimination>
eliminateAtom(Expr zero, llvm::SmallVectorImpl<Expr> &conditions);

} // namespace symshape

#endif // SYMSHAPE_LIB_SYMBOLIC_REWRITING_H
