//===- Manifest.h - The contents of a .symx file ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_MANIFEST_H
#define SYMSHAPE_LIB_RUNTIME_MANIFEST_H

#include "MappedFile.h"

#include "symshape/Runtime/ABI.h"

#include <map>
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
  bool isWritten = false;
};

struct Weight {
  TensorType type;
  std::vector<std::string> names;
  /// Absent until an external weight is resolved.
  std::optional<std::string_view> data;
  /// Whether no call reads it, so that it can leave the device after loading.
  bool isOnlyDerivedFrom;
};

/// An input that the runtime supplies.
struct Implicit {
  enum Kind : uint8_t { Stride, Offset, BaseSize, State };
  Kind kind;
  /// The input that it describes, or the weight that state starts as.
  size_t source;
  int64_t dim;
};

struct Result {
  TensorType type;
  /// The input, or the implicit input, whose new value it is. With neither, it
  /// is an output.
  std::optional<size_t> writes, state;
};

struct Version {
  /// Empty for the general version.
  std::string purpose;
  std::vector<Result> results;
  /// Whether a call that fails midway may leave state half changed.
  bool updatesInPlace = false;
};

struct Check {
  std::string reason, condition;
  /// The symbols in the condition, in words. None if it cannot be told.
  std::vector<std::string> subjects;
  /// Whether the next version may be tried.
  bool chooses = false;
};

struct Launch {
  size_t kernel;
  /// Its range of the kernels' checks.
  size_t firstCheck, endCheck;
  /// Positions in `HostCall::values`.
  uint32_t tasks, work;
  std::vector<uint32_t> arguments;
  /// Whether it must wait for all earlier launches. If not, it waits for the
  /// same ones as the launch before it.
  bool waits;
};

/// The first launch always waits.
using Sequence = std::vector<Launch>;

/// One call of a custom operator.
struct OperatorCall {
  std::string name, source;
  std::vector<Input> arguments;
  std::vector<TensorType> results;
  /// "None" or "[]", by the argument's name.
  std::map<std::string, std::string, std::less<>> absent;
};

/// What a GPU kernel needs for each group of its threads.
struct Workgroup {
  uint32_t threads = 0, sharedBytes = 0;
};

/// A form of a kernel for devices with cooperative matrices of this size.
struct Variant {
  uint32_t matrixSize, subgroupSize;
  std::string_view spirv;
  Workgroup workgroup;
};

struct Kernel {
  std::string name, source;
  std::string_view spirv;
  /// Best first.
  std::vector<Variant> variants;
  std::string_view ptx;
  Workgroup workgroup;
};

/// Refers to the bytes of the file that it was read from.
struct Manifest {
  explicit Manifest(const MappedFile &file);

  std::string describe() const;

  std::string target, cpu, explanation, signature;
  std::string_view library;
  std::vector<Input> inputs;
  std::vector<Implicit> implicit;
  std::vector<Version> versions;
  /// Its results are the globals that follow the weights.
  Version initializer;
  size_t numOutputs = 0, numValues = 0;
  std::vector<Weight> weights;
  std::vector<Check> checks;
  std::vector<std::string> kernelChecks;
  std::vector<Kernel> kernels;
  std::vector<Sequence> sequences;
  std::vector<OperatorCall> operators;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_MANIFEST_H
