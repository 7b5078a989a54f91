//===- Manifest.h - What the runtime is told of a module --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H
#define SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/JSON.h"

namespace symshape {

/// Numbers the things that host code refers to, and describes them in JSON.
class Manifest {
public:
  /// The check that refuses a call whose size arithmetic overflows.
  static constexpr int64_t kOverflowCheck = 0;

  Manifest(mlir::ModuleOp module, mlir::func::FuncOp entry,
           mlir::func::FuncOp initializer);

  int64_t addCheck(llvm::StringRef reason);
  int64_t addCheck(CheckOpInterface check, SizeAnalysis &sizes);
  int64_t getNumChecks() const { return static_cast<int64_t>(checks.size()); }
  int64_t getKernelNumber(llvm::StringRef name);
  bool hasGlobal(llvm::StringRef name) const {
    return globalNumbers.contains(name);
  }
  int64_t getGlobalNumber(llvm::StringRef name) const {
    return globalNumbers.at(name);
  }

  std::string finish();

private:
  llvm::json::Object root;
  llvm::json::Array checks, kernels;
  llvm::StringMap<int64_t> kernelNumbers, globalNumbers;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H
