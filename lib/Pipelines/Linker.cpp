//===- Linker.cpp - Runs LLD in this process ------------------------------===//

#include "Linker.h"

#include "OutputFile.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace symshape {

Expected<std::string> linkSharedLibrary(ArrayRef<std::string> objects) {
  SmallString<128> folder;
  if (std::error_code error =
          sys::fs::createUniqueDirectory("symshape", folder))
    return createFileError("a temporary folder", error);
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string output = (folder + "/library.so").str();
  std::vector<std::string> command{"ld.lld", "-shared", "--strip-all", "-o",
                                   output};
  for (auto [number, object] : enumerate(objects)) {
    OutputFile file(
        command.emplace_back((folder + "/" + Twine(number) + ".o").str()));
    file.getStream() << object;
    if (Error error = file.keep())
      return error;
  }

  // The linker keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string log;
  raw_string_ostream logStream(log);
  if (lld::lldMain(
          map_to_vector(command,
                        [](const std::string &word) { return word.c_str(); }),
          logStream, logStream, {{lld::Gnu, &lld::elf::link}})
          .retCode != 0)
    return createStringError("linking failed: " + log);
  ErrorOr<std::unique_ptr<MemoryBuffer>> library =
      MemoryBuffer::getFile(output);
  if (!library)
    return createFileError(output, library.getError());
  return (*library)->getBuffer().str();
}

} // namespace symshape
