//===- OutputFile.cpp - A file that is whole or absent --------------------===//

#include "OutputFile.h"

#include <filesystem>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace symshape {

/// A link is followed, and so survives the renaming.
static std::filesystem::path resolve(StringRef path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(
      std::filesystem::absolute(path.str(), ignored), ignored);
}

OutputFile::OutputFile(StringRef path) : path(path) {
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    stream.emplace(path, error);
  } else if (Error failure =
                 fs::TempFile::create(resolve(path).string() + ".%%%%%%.tmp")
                     .moveInto(temporary)) {
    error = errorToErrorCode(std::move(failure));
  } else {
    stream.emplace(temporary->FD, /*shouldClose=*/false);
  }
  if (error)
    stream.reset();
}

OutputFile::~OutputFile() {
  consumeError(flush());
  if (temporary)
    consumeError(temporary->discard());
}

Error OutputFile::flush() {
  if (stream) {
    stream->flush();
    error = error ? error : stream->error();
    // Or else its destructor ends the process.
    stream->clear_error();
  }
  return error ? createStringError("cannot write " + path + ": " +
                                   error.message())
               : Error::success();
}

Error OutputFile::keep() {
  if (Error failure = flush())
    return failure;
  stream.reset();
  if (temporary)
    error = errorToErrorCode(
        std::exchange(temporary, {})->keep(resolve(path).string()));
  return flush();
}

bool isSameFile(StringRef lhs, StringRef rhs) {
  return resolve(lhs) == resolve(rhs);
}

} // namespace symshape
