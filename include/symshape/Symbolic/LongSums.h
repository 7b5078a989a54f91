//===- LongSums.h - Sums of thousands of sizes ------------------*- C++ -*-===//
//
// The offsets of a split into n parts are n sums of up to n terms. Written out,
// they take quadratic time. So runs of terms are abbreviated by a symbol, and
// runs of those in turn, which leaves each sum a logarithmic number of terms.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_SYMBOLIC_LONGSUMS_H
#define SYMSHAPE_SYMBOLIC_LONGSUMS_H

#include "symshape/Symbolic/Facts.h"

namespace symshape {

/// An equal expression in which long runs of symbols are abbreviated. `facts`
/// gain the range of each new abbreviation.
Expr abbreviateLongSums(Expr expr, Facts &facts);

/// Writes out abbreviations for as long as that may cancel other terms.
Expr openOverlappingSums(Expr expr);

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_LONGSUMS_H
