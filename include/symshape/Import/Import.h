//===- Import.h - Reads programs saved by torch.export ----------*- C++ -*-===//

#ifndef SYMSHAPE_IMPORT_IMPORT_H
#define SYMSHAPE_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace symshape {

/// On a module: the JSON that says how the program nests its inputs and
/// outputs.
inline constexpr llvm::StringLiteral kSignatureAttr = "symshape.signature";

struct ImportOptions {
  /// Drops the recorded guards and minimum sizes. The caller vouches that the
  /// model has no Python branch on a size.
  bool deriveGuards = false;
  /// Jagged tensors among the inputs, as `values:offsets` or
  /// `values:offsets:lengths`.
  std::vector<std::string> jagged;
};

/// Turns the bytes of a `.pt2` file into a module with the function `@main`.
/// Several exports of one model become versions that share its weights. Nothing
/// in a file is run or unpickled. The weights stay in the files, which must
/// outlive the module. Null, after diagnostics, on failure.
mlir::OwningOpRef<mlir::ModuleOp> importExportedPrograms(
    llvm::ArrayRef<std::unique_ptr<llvm::MemoryBuffer>> files,
    mlir::MLIRContext *context, const ImportOptions &options = {});

/// Lists the operators that can be imported, as a Markdown page.
void printOperators(llvm::raw_ostream &os);

/// Drops the pages of a mapped file from this process's memory. They come back
/// when they are read.
void releasePages(const llvm::MemoryBuffer &file);

} // namespace symshape

#endif // SYMSHAPE_IMPORT_IMPORT_H
