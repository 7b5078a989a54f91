//===- ABI.h - Between compiled code and the runtime ------------*- C++ -*-===//
//
// Everything here is stored in .symx files. A change needs a new format
// version, and the runtime must go on reading the old ones.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_RUNTIME_ABI_H
#define SYMSHAPE_RUNTIME_ABI_H

#include <array>
#include <cstdint>
#include <string_view>

namespace symshape::abi {

inline constexpr std::array<char, 8> kMagic = {'S',  'Y',  'M',    'X',
                                               '\r', '\n', '\x1a', '\n'};
inline constexpr uint64_t kFormatVersion = 1;
/// Of each section in a file, and of each buffer.
inline constexpr int64_t kAlignment = 64;

/// Compiled code relies on every size and element count being below this.
inline constexpr int64_t kSizeLimit = int64_t{1} << 48;

struct DType {
  const char *name, *safetensorsName;
  int64_t bytes;
};

inline constexpr DType kDTypes[] = {
    {"bool", "BOOL", 1},   {"uint8", "U8", 1},      {"int8", "I8", 1},
    {"int16", "I16", 2},   {"int32", "I32", 4},     {"int64", "I64", 8},
    {"uint16", "U16", 2},  {"uint32", "U32", 4},    {"uint64", "U64", 8},
    {"float16", "F16", 2}, {"bfloat16", "BF16", 2}, {"float32", "F32", 4},
    {"float64", "F64", 8}};

constexpr const DType *findDType(std::string_view name) {
  for (const DType &dtype : kDTypes)
    if (dtype.name == name)
      return &dtype;
  return nullptr;
}

/// The start of a file. The JSON manifest follows, and then the sections, whose
/// offsets count from the next aligned position.
struct FileHeader {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t manifestBytes;
};

/// An address on the device that runs the kernels.
using Address = uint64_t;

/// Where a kernel reports one of its checks.
struct CheckStatus {
  enum Code : uint8_t { Passed, Failed, FailedWithValue };
  int64_t code;
  int64_t value;
};

/// What a host function is given. After a callback has failed, later launches
/// are dropped, and reads fail too.
struct HostCall {
  /// For each input, its address and its sizes, or the bits of a scalar. Then
  /// one value for each implicit input.
  const int64_t *inputs;
  /// The addresses of the globals, and then room for what the next callback
  /// needs. The manifest refers to values by their position here.
  int64_t *values;
  Address (*reserveArena)(HostCall *call, int64_t bytes);
  Address (*allocateOutput)(HostCall *call, int64_t output,
                            const int64_t *sizes);
  /// A buffer from the pool, with one reference.
  Address (*allocate)(HostCall *call, int64_t bytes, int64_t isHostVisible);
  /// Ignores a buffer that is not from the pool.
  void (*addReferences)(HostCall *call, Address buffer, int64_t count);
  /// Starts one of the manifest's sequences of launches.
  void (*launch)(HostCall *call, int64_t sequence);
  /// Waits for all launches, and gives the buffer's host address, or 0.
  Address (*read)(HostCall *call, Address buffer);
  /// The slots hold the arguments in the form of inputs. The results follow in
  /// the same form, with -1 for an open size, and are filled in. 0 on failure.
  int64_t (*callOperator)(HostCall *call, int64_t number, int64_t *slots);
};

/// Returns one of the constants below, or the number of the check that refuses
/// the inputs. The values of that check's subjects then follow the globals.
using HostFunction = int64_t (*)(HostCall *call);
inline constexpr int64_t kAccepted = -1;
inline constexpr int64_t kInterrupted = -2;
/// Followed by the number of the version.
inline constexpr const char *kVersionSymbol = "symshape_version_";
/// Optional. Its outputs become globals, numbered after the stored ones.
inline constexpr const char *kInitializerSymbol = "symshape_initializer";

/// A CPU kernel. The slots hold the address of the launch's first
/// `CheckStatus`, then its inputs, then its outputs. A GPU kernel gets the
/// address of its slots as a push constant.
using KernelFunction = void (*)(const int64_t *slots, int64_t firstTask,
                                int64_t endTask);

} // namespace symshape::abi

#endif // SYMSHAPE_RUNTIME_ABI_H
