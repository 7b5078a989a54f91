//===- Manifest.h - What the runtime is told of a model ---------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H
#define SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Dialect/SymShape.h"

#include "llvm/Support/JSON.h"

namespace symshape {

/// Numbers the things that host code refers to, and describes them in JSON.
class Manifest {
public:
  /// The check that refuses a call whose size arithmetic overflows.
  static constexpr int64_t kOverflowCheck = 0;

  Manifest(mlir::ModuleOp module, mlir::func::FuncOp initializer);

  /// Versions must take the same inputs, apart from static sizes.
  mlir::LogicalResult addVersion(mlir::func::FuncOp version);
  /// The type that fits the argument in every version.
  mlir::Type getInputType(mlir::BlockArgument argument) const;
  /// Where the argument starts in `HostCall::inputs`.
  int64_t getInputSlot(mlir::BlockArgument argument) const;

  struct Check {
    std::string reason, condition;
    /// How messages speak of each symbol in the condition.
    llvm::SmallVector<std::string> subjects;
    /// Whether the next version may be tried.
    bool chooses = false;
  };
  int64_t addCheck(const Check &check);

  /// `operands` are the positions of the tasks, the work and the arguments.
  void addLaunch(DispatchOp op, llvm::ArrayRef<int64_t> operands, bool waits);
  /// Returns the number of the sequence of launches added since the last call.
  int64_t endSequence();
  int64_t addOperator(CustomCallOp op);

  bool hasGlobal(llvm::StringRef name) const {
    return globalNumbers.contains(name);
  }
  int64_t getGlobalNumber(llvm::StringRef name) const {
    return globalNumbers.at(name);
  }
  int64_t getNumGlobals() const { return globalNumbers.size(); }
  void reserveValues(int64_t count) { numValues = std::max(numValues, count); }

  std::string finish(llvm::StringRef explanation);

private:
  struct Input {
    std::string name;
    mlir::Type type;
    bool isUnsigned;
  };

  mlir::LogicalResult addImplicit(mlir::BlockArgument argument);
  mlir::FailureOr<llvm::json::Array>
  describeResults(mlir::func::FuncOp function);

  mlir::ModuleOp module;
  llvm::SmallVector<Input> inputs;
  /// Of each argument, among the inputs or among the implicit inputs.
  llvm::DenseMap<mlir::Value, int64_t> numbers;
  llvm::json::Object root;
  llvm::json::Array versions, implicit, checks, kernelChecks, kernels,
      sequences, launches, operators;
  llvm::StringMap<int64_t> kernelNumbers, globalNumbers;
  int64_t numValues = 0, numOutputs = 0;
};

/// NumPy's name for the type.
std::string getDTypeName(mlir::Type element, bool isUnsigned);

/// Whether the runtime supplies the argument, and not the caller.
bool isImplicit(mlir::Value argument);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_HOSTTOLLVM_MANIFEST_H
