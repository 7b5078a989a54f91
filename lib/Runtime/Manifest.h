//===- Manifest.h - The contents of a .symx file ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_MANIFEST_H
#define SYMSHAPE_LIB_RUNTIME_MANIFEST_H

#include "MappedFile.h"

#include "symshape/Runtime/ABI.h"

#include <optional>
#include <vector>

namespace symshape::runtime {

struct TensorType {
  const abi::DType *dtype = nullptr;
  /// A dynamic size is -1.
  std::vector<int64_t> shape;

  /// The bytes of a tensor with these actual sizes; nothing past the size
  /// limit.
  std::optional<size_t> countBytes(const int64_t *sizes) const;
  std::string str() const;
};

struct Input {
  std::string name;
  TensorType type;
  /// Whether the host function takes it by value.
  bool isScalar = false;
};

struct Weight {
  TensorType type;
  std::vector<std::string> names;
  /// Absent if it is in a safetensors file.
  std::optional<std::string_view> data;
};

struct Check {
  /// An input's dimension, or with a `dim` of -1 its value.
  struct Subject {
    size_t input;
    int64_t dim;
  };

  std::string reason;
  /// Empty unless it depends on the subjects alone.
  std::string condition;
  std::vector<Subject> subjects;
};

struct Kernel {
  std::string name;
  std::string_view spirv;
};

/// Refers to the bytes of the file that it was read from.
struct Manifest {
  explicit Manifest(const MappedFile &file);

  /// Finds the data of the weights that the model file lacks.
  void resolveWeights(const MappedFile &safetensors);
  std::string describe() const;

  std::string target, cpu;
  std::string_view library;
  std::vector<Input> inputs;
  /// `derived` are the results of the initializer.
  std::vector<TensorType> outputs, derived;
  std::vector<Weight> weights;
  std::vector<Check> checks;
  std::vector<Kernel> kernels;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_MANIFEST_H
