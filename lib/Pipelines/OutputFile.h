//===- OutputFile.h - A file that is whole or absent ------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_OUTPUTFILE_H
#define SYMSHAPE_LIB_PIPELINES_OUTPUTFILE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

namespace symshape {

/// Written under another name, and renamed by `keep`. Standard output (`-`),
/// pipes and devices are written to directly.
class OutputFile {
public:
  explicit OutputFile(llvm::StringRef path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// After an error, it drops what it is given.
  llvm::raw_ostream &getStream() { return stream ? *stream : llvm::nulls(); }
  /// Reports the first error so far, such as a full disk.
  llvm::Error flush();
  llvm::Error keep();

private:
  std::string path;
  std::optional<llvm::sys::fs::TempFile> temporary;
  std::optional<llvm::raw_fd_ostream> stream;
  std::error_code error;
};

/// Whether two paths name one file, which need not exist yet.
bool isSameFile(llvm::StringRef lhs, llvm::StringRef rhs);

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_OUTPUTFILE_H
