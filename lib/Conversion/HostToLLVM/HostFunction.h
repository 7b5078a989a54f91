//===- HostFunction.h - One host function as native code --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_HOSTFUNCTION_H
#define SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_HOSTFUNCTION_H

#include "Manifest.h"

namespace symshape {

/// Builds an `abi::HostFunction` of this name before `source`.
mlir::LogicalResult lowerHostFunction(mlir::func::FuncOp source,
                                      llvm::StringRef name, SizeAnalysis &sizes,
                                      Manifest &manifest);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_HOSTFUNCTION_H
