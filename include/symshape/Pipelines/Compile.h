//===- Compile.h - From a module to a .symx file ----------------*- C++ -*-===//

#ifndef SYMSHAPE_PIPELINES_COMPILE_H
#define SYMSHAPE_PIPELINES_COMPILE_H

#include "mlir/IR/BuiltinOps.h"

#include "symshape/Transforms/Passes.h"

namespace symshape {

enum class Target : uint8_t { CPU, Vulkan, CUDA };
enum class Stage : uint8_t { SymShape, Linalg, GPU, SPIRV, PTX, LLVM };

inline llvm::cl::ValuesClass listTargets() {
  return llvm::cl::values(
      clEnumValN(Target::CPU, "cpu", "The host's cores (the default)"),
      clEnumValN(Target::Vulkan, "vulkan", "A Vulkan 1.2 device"),
      clEnumValN(Target::CUDA, "cuda", "An NVIDIA GPU, Ampere or later"));
}

struct CompileOptions {
  Target target = Target::CPU;
  /// An x86-64 level such as `x86-64-v3`. By default, the best that this
  /// machine has; with `triple` or for a GPU's host code, the lowest.
  std::string cpu;
  /// If set, named weights go to this safetensors file instead.
  std::string externalWeights;
  SizeOnePolicy sizeOne = SizeOnePolicy::Exact;
  SpecializePassOptions specialize;
  /// Called after each weight is written, to let go of mapped pages.
  std::function<void()> onWritten;
  /// The machine that will load the model, such as `aarch64-linux-gnu`. By
  /// default, this one.
  std::string triple = {};
  /// Gets the name of each step as it starts, from one thread at a time.
  std::function<void(llvm::StringRef)> onProgress = {};
};

/// Lowers the module in place, as far as `stage`.
mlir::LogicalResult lowerTo(mlir::ModuleOp module, Stage stage,
                            const CompileOptions &options);

/// For a module at `Stage::PTX`: prints each kernel.
mlir::LogicalResult printPTX(mlir::ModuleOp module, llvm::raw_ostream &os);

/// For a module at the last stage: its symbols, guards, versions and memory.
std::string getExplanation(mlir::ModuleOp module);

/// Consumes a module at the last stage. On failure, `path` is left as it was.
/// The linker resets the process's `llvm::cl` options, so `path` must not point
/// into one.
mlir::LogicalResult writeModel(mlir::ModuleOp module, llvm::StringRef path,
                               const CompileOptions &options);

} // namespace symshape

#endif // SYMSHAPE_PIPELINES_COMPILE_H
