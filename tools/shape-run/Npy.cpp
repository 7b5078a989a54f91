//===- Npy.cpp - NumPy's array files --------------------------------------===//

#include "Npy.h"

#include "symshape/Runtime/ABI.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numeric>
#include <regex>

namespace symshape {

static constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy's own limit.
static constexpr uint32_t kMaxHeaderBytes = 10000;

static std::string getDTypeName(char kind, size_t bytes) {
  if (kind == 'b')
    return "bool";
  std::string family = kind == 'f' ? "float" : kind == 'c' ? "complex" : "int";
  return (kind == 'u' ? "u" : "") + family + std::to_string(bytes * 8);
}

static std::vector<char> toRowMajor(const Array &array, size_t itemBytes) {
  std::vector<char> result(array.data.size());
  for (size_t element = 0; element < result.size() / itemBytes; ++element) {
    size_t source = 0, rest = element;
    for (auto size = array.shape.rbegin(); size != array.shape.rend(); ++size) {
      source = source * *size + rest % *size;
      rest /= *size;
    }
    std::memcpy(&result[element * itemBytes], &array.data[source * itemBytes],
                itemBytes);
  }
  return result;
}

/// Grows with what arrives, since a header may claim any size, and a pipe does
/// not tell its own.
static std::vector<char> readUpTo(std::istream &file, size_t bytes) {
  constexpr size_t kFirstPiece = size_t{1} << 24;
  std::vector<char> data;
  while (file && data.size() < bytes) {
    size_t known = data.size();
    size_t piece = std::min(bytes - known, std::max(known, kFirstPiece));
    data.resize(known + piece);
    file.read(&data[known], static_cast<std::streamsize>(piece));
  }
  return data;
}

Array readNpy(const std::filesystem::path &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::system_error(errno, std::generic_category(), path);
  return readNpy(file, path);
}

Array readNpy(std::istream &file, const std::string &name) {
  auto invalid = [&](const std::string &reason) {
    return std::runtime_error(name + " " + reason);
  };
  std::string header(kMagic.size() + 2, '\0');
  file.read(header.data(), static_cast<std::streamsize>(header.size()));
  uint32_t headerBytes = 0;
  file.read(reinterpret_cast<char *>(&headerBytes),
            header[kMagic.size()] == 1 ? 2 : 4);
  if (header.compare(0, kMagic.size(), kMagic) != 0 ||
      headerBytes > kMaxHeaderBytes)
    throw invalid("is not a .npy file; write it with numpy.save");
  header.resize(headerBytes);
  if (!file.read(header.data(), headerBytes))
    throw invalid("is truncated");

  // Python 2 wrote an L after a size.
  static const std::regex kType(R"('descr': *'([<>|=])([biufc])([1-9]\d?)')"),
      kShape(R"('shape': *\(((\d{1,15}L?, *){0,63}(\d{1,15}L?)?)\))"),
      kFortranOrder("'fortran_order': *True");
  std::smatch type, shape;
  if (!std::regex_search(header, type, kType) ||
      !std::regex_search(header, shape, kShape))
    throw invalid("does not hold an array of numbers");
  size_t itemBytes = std::stoul(type[3]), bytes = itemBytes;
  Array array{getDTypeName(*type[2].first, itemBytes), {}, {}};
  std::istringstream sizes(shape[1]);
  for (int64_t size = 0; sizes >> size; sizes.ignore(2, ',')) {
    array.shape.push_back(size);
    if (__builtin_mul_overflow(bytes, size, &bytes))
      throw invalid("has an impossible shape");
  }
  array.data = readUpTo(file, bytes);
  if (!file)
    throw invalid("is truncated");

  if (type[1] == ">")
    for (size_t offset = 0; offset < bytes; offset += itemBytes)
      std::reverse(&array.data[offset], &array.data[offset] + itemBytes);
  if (std::regex_search(header, kFortranOrder))
    array.data = toRowMajor(array, itemBytes);
  return array;
}

void Array::narrowToBFloat16() {
  size_t count = data.size() / sizeof(float);
  for (size_t element = 0; element < count; ++element) {
    uint32_t bits = 0;
    std::memcpy(&bits, &data[element * sizeof(bits)], sizeof(bits));
    bool isNaN = (bits & 0x7FFFFFFF) > 0x7F800000;
    uint16_t half = isNaN ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    std::memcpy(&data[element * sizeof(half)], &half, sizeof(half));
  }
  data.resize(count * sizeof(uint16_t));
  dtype = "bfloat16";
}

static void writeNpy(std::ostream &file, const SymShapeTensor &tensor) {
  const int64_t *end = tensor.shape + tensor.rank;
  int64_t count =
      std::accumulate(tensor.shape, end, int64_t{1}, std::multiplies());
  const abi::DType &dtype = *abi::findDType(tensor.dtype);
  if (std::string_view(dtype.name) == "bfloat16") {
    const auto *halves = static_cast<const uint16_t *>(tensor.data);
    std::vector<uint32_t> wide(count);
    std::transform(halves, halves + count, wide.begin(),
                   [](uint32_t half) { return half << 16; });
    SymShapeTensor widened = tensor;
    widened.dtype = "float32";
    widened.data = wide.data();
    return writeNpy(file, widened);
  }

  std::string header = "{'descr': '<" + std::string(1, dtype.name[0]) +
                       std::to_string(dtype.bytes) +
                       "', 'fortran_order': False, 'shape': (";
  for (const int64_t *size = tensor.shape; size != end; ++size)
    header += std::to_string(*size) + ", ";
  header += ")}";
  // The data starts on a multiple of 64, after the version and the length.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';

  file << kMagic << '\1' << '\0' << static_cast<char>(header.size() % 256)
       << static_cast<char>(header.size() / 256) << header;
  file.write(static_cast<const char *>(tensor.data), count * dtype.bytes);
}

void writeNpyFiles(const std::filesystem::path &folder,
                   const std::map<std::string, SymShapeTensor> &tensors) {
  auto getDraft = [&](const std::string &name) {
    return folder / (name + '.' + std::to_string(getpid()) + ".tmp");
  };
  std::filesystem::create_directories(folder);
  try {
    for (const auto &[name, tensor] : tensors) {
      std::ofstream file(getDraft(name), std::ios::binary);
      writeNpy(file, tensor);
      file.close();
      if (!file)
        throw std::system_error(errno, std::generic_category(),
                                "cannot write " + (folder / name).string());
    }
    for (const auto &[name, tensor] : tensors)
      std::filesystem::rename(getDraft(name), folder / name);
  } catch (...) {
    std::error_code ignored;
    for (const auto &[name, tensor] : tensors)
      std::filesystem::remove(getDraft(name), ignored);
    throw;
  }
}

} // namespace symshape
