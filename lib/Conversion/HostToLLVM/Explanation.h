//===- Explanation.h - A model in words -------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_EXPLANATION_H
#define SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_EXPLANATION_H

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"

namespace symshape {

/// Such as "input 'ids' dimension 1". The symbol must have an origin.
std::string describeSymbol(Expr symbol, SizeAnalysis &sizes);

/// The inputs, symbols, guards, later checks, outputs and memory of a host
/// function whose memory has been planned.
std::string explainVersion(mlir::func::FuncOp version, SizeAnalysis &sizes);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_EXPLANATION_H
