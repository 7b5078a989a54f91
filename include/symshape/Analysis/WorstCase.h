//===- WorstCase.h - Bounds on sizes from data ------------------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_WORSTCASE_H
#define SYMSHAPE_ANALYSIS_WORSTCASE_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// The largest value of a size, with each symbol for which `isUnknown` holds
/// replaced by its upper bound. Null unless that is a reasonable amount to
/// allocate: the size must grow with those symbols, and no faster than they do.
Expr getWorstCase(Expr size, const Facts &facts,
                  llvm::function_ref<bool(Expr)> isUnknown);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_WORSTCASE_H
