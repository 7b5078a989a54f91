//===- Dependences.h - Which launches may overlap ---------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_DEPENDENCES_H
#define SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_DEPENDENCES_H

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"

namespace symshape {

/// For consecutive launches of a block, whether each must wait for all before
/// it. Those from one that waits up to the next are independent.
llvm::SmallVector<bool> findWaits(llvm::ArrayRef<DispatchOp> launches,
                                  SizeAnalysis &sizes);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_DEPENDENCES_H
