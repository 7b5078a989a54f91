//===- Import.h - Reads programs saved by torch.export ----------*- C++ -*-===//

#ifndef SYMSHAPE_IMPORT_IMPORT_H
#define SYMSHAPE_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace symshape {

struct ImportOptions {
  /// Drops the recorded guards and minimum sizes. The caller vouches that the
  /// model has no Python branch on a size.
  bool deriveGuards = false;
};

/// Turns the bytes of a `.pt2` file into a module with the function `@main`.
/// Nothing in the file is run or unpickled. Null, after diagnostics, on
/// failure.
mlir::OwningOpRef<mlir::ModuleOp>
importExportedProgram(llvm::MemoryBufferRef file, mlir::MLIRContext *context,
                      const ImportOptions &options = {});

} // namespace symshape

#endif // SYMSHAPE_IMPORT_IMPORT_H
