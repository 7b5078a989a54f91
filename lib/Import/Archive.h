//===- Archive.h - The zip file around a program ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_ARCHIVE_H
#define SYMSHAPE_LIB_IMPORT_ARCHIVE_H

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBufferRef.h"

struct zip;

namespace symshape {

class Archive {
public:
  static constexpr llvm::StringLiteral kGraphPath = "models/model.json";

  /// The bytes must outlive the archive.
  static llvm::Expected<Archive> open(llvm::MemoryBufferRef file);

  /// `path` is relative to the archive's one top folder.
  llvm::Expected<mlir::AsmResourceBlob> read(const llvm::Twine &path) const;

private:
  Archive() = default;

  std::shared_ptr<zip> handle;
  std::string root;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_ARCHIVE_H
