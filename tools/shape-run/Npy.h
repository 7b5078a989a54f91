//===- Npy.h - NumPy's array files ------------------------------*- C++ -*-===//

#ifndef SYMSHAPE_TOOLS_SHAPERUN_NPY_H
#define SYMSHAPE_TOOLS_SHAPERUN_NPY_H

#include "symshape/Runtime/Runtime.h"

#include <filesystem>
#include <map>
#include <vector>

namespace symshape {

/// In row-major order and the host's byte order.
struct Array {
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<char> data;

  SymShapeTensor view() {
    return {dtype.c_str(), static_cast<int64_t>(shape.size()),
            shape.data(),  data.data(),
            nullptr,       0,
            nullptr,       false};
  }
  /// NumPy has no bfloat16, so it travels as float32.
  void narrowToBFloat16();
};

Array readNpy(const std::filesystem::path &path);
Array readNpy(std::istream &file, const std::string &name);

/// Writes each tensor to the file of its name, or on failure none of them.
void writeNpyFiles(const std::filesystem::path &folder,
                   const std::map<std::string, SymShapeTensor> &tensors);

} // namespace symshape

#endif // SYMSHAPE_TOOLS_SHAPERUN_NPY_H
