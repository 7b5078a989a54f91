//===- Prover.h - Decides conditions, and says why --------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_PROVER_H
#define SYMSHAPE_SYMBOLIC_PROVER_H

#include "symshape/Symbolic/Expr.h"

namespace symshape {

/// `Unknown` means unproved, never disproved.
enum class Truth : uint8_t { False, True, Unknown };

/// Values for symbols. One that has none takes the value nearest to 0 that its
/// constant bounds allow.
class Assignment {
public:
  void set(Expr symbol, const BigInt &value);
  BigInt evaluate(Expr integer) const;
  bool satisfies(Expr condition) const;

private:
  BigInt evaluateAtom(Expr atom) const;

  llvm::SmallDenseMap<Expr, BigInt, 16> symbols;
  mutable llvm::SmallDenseMap<Expr, BigInt, 16> atoms;
};

/// Limits a search by counting work, so that answers do not depend on a clock.
/// A step takes some tens of nanoseconds.
inline constexpr int64_t kDefaultBudget = 200000;

struct Search {
  enum Outcome : uint8_t { Impossible, Found, GaveUp };
  Outcome outcome;
  /// If one was found, it has been checked by evaluation.
  Assignment example;
};

/// Looks for values, within the symbols' bounds, that satisfy all conditions.
Search findExample(llvm::ArrayRef<Expr> conditions,
                   int64_t budget = kDefaultBudget);

/// Whether `question` holds wherever the facts do, or nowhere that they do.
Truth decide(llvm::ArrayRef<Expr> facts, Expr question,
             int64_t budget = kDefaultBudget);

struct Explanation {
  Truth truth = Truth::Unknown;
  /// For true or false, the positions of enough facts; the proof needs each.
  llvm::SmallVector<size_t> usedFacts;
  /// For unknown, where the question fails and where it holds, if found.
  std::optional<Assignment> counterexample, example;
  /// For unknown, a simple fact that would make it true; null if none is found.
  Expr sufficientFact;
};

Explanation explain(llvm::ArrayRef<Expr> facts, Expr question);

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_PROVER_H
