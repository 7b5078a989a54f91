//===- Job.h - One compilation, from files to a file ------------*- C++ -*-===//

#ifndef SYMSHAPE_PIPELINES_JOB_H
#define SYMSHAPE_PIPELINES_JOB_H

#include "symshape/Import/Import.h"
#include "symshape/Pipelines/Compile.h"

#include "llvm/Support/Error.h"

namespace symshape {

/// What `shape-compile` does once it has read its command line.
struct Job {
  /// Maps a file, or reads standard input for `-`, and adds it to the inputs.
  llvm::Error addFile(llvm::StringRef path);
  /// Every failure comes with a diagnostic, and leaves no output.
  mlir::LogicalResult
  run(llvm::function_ref<void(mlir::Diagnostic &)> onDiagnostic);

  /// Exports become versions of one model. MLIR files join them, and so can
  /// supply custom operators.
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> inputs;
  ImportOptions import;
  CompileOptions options;
  /// If set, the output is this stage as text, and by default standard output.
  std::optional<Stage> emit;
  std::string output;
  /// If set, it gets the text of `getExplanation`, and the output is optional.
  std::string *explanation = nullptr;
};

/// Prints `file:line: error: text`. It never opens a path that a model names.
void printDiagnostic(llvm::raw_ostream &os, mlir::Diagnostic &diagnostic);

} // namespace symshape

#endif // SYMSHAPE_PIPELINES_JOB_H
