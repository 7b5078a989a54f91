//===- npy.cpp - Fuzzes the reader of .npy files --------------------------===//

#include "shape-run/Npy.h"

#include <sstream>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::istringstream file(std::string(data, data + size));
  try {
    symshape::readNpy(file, "input");
  } catch (const std::runtime_error &) {
    return 0;
  }
  return 0;
}
