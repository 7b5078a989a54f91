//===- Archive.h - The zip file around a program ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_ARCHIVE_H
#define SYMSHAPE_LIB_IMPORT_ARCHIVE_H

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

struct zip;
struct zip_source;

namespace symshape {

class Archive {
public:
  static constexpr llvm::StringLiteral kGraphPath = "models/model.json";

  /// The file must outlive the archive, and all that is read from it.
  static llvm::Expected<Archive> open(llvm::MemoryBuffer &file);

  /// `path` is relative to the archive's one top folder. An entry that is not
  /// compressed is not copied.
  llvm::Expected<mlir::AsmResourceBlob> read(const llvm::Twine &path) const;

private:
  Archive() = default;
  /// An error unless an entry holds just this text.
  llvm::Error expect(llvm::StringRef path, llvm::StringRef wanted) const;

  llvm::MemoryBuffer *file = nullptr;
  /// Owned by the handle.
  zip_source *source = nullptr;
  std::shared_ptr<zip> handle;
  std::string root;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_ARCHIVE_H
