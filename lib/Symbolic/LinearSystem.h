//===- LinearSystem.h - Linear constraints over the integers ----*- C++ -*-===//

#ifndef SYMSHAPE_LIB_SYMBOLIC_LINEARSYSTEM_H
#define SYMSHAPE_LIB_SYMBOLIC_LINEARSYSTEM_H

#include "symshape/Symbolic/Prover.h"

namespace symshape {

/// One bit for each enclosing case split that something depends on.
using Reasons = uint64_t;

/// `coefficients . x + constant` is at least 0, or is 0.
struct Row {
  /// Missing ones are 0.
  llvm::SmallVector<int64_t, 12> coefficients;
  BigInt constant;
  Reasons reasons = 0;
  bool isEquality = false;

  BigInt evaluate(llvm::ArrayRef<BigInt> values) const;
};

/// How a search ended, and on which splits an impossibility depends.
struct Verdict {
  Search::Outcome outcome;
  Reasons reasons = 0;
};

/// Finds integers near 0 that satisfy the rows, by Pugh's Omega test. MLIR's
/// Presburger library answers the same question, but is built for larger
/// systems, and names no reasons.
///
/// A derived row whose coefficients overflow is dropped. So `Impossible` is
/// always right, but `values` must be checked.
Verdict solveLinear(std::vector<Row> rows, llvm::MutableArrayRef<BigInt> values,
                    int64_t &budget);

} // namespace symshape

#endif // SYMSHAPE_LIB_SYMBOLIC_LINEARSYSTEM_H
