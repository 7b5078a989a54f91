//===- symx.cpp - Fuzzes the header and manifest of .symx files -----------===//
//
// It stops short of loading the native code, which is trusted.
//
//===----------------------------------------------------------------------===//

#include "Manifest.h"

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>

using namespace symshape::runtime;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 ||
      pwrite(kFile, data, size, 0) != static_cast<ssize_t>(size))
    std::abort();
  try {
    MappedFile file("/proc/self/fd/" + std::to_string(kFile));
    Manifest(file).describe();
  } catch (const std::runtime_error &) {
    return 0;
  }
  return 0;
}
