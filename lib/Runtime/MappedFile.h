//===- MappedFile.h - A file in memory --------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_MAPPEDFILE_H
#define SYMSHAPE_LIB_RUNTIME_MAPPEDFILE_H

#include <cstdint>
#include <string>
#include <string_view>

namespace symshape::runtime {

class MappedFile {
public:
  explicit MappedFile(const std::string &path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  const std::string &getPath() const { return path; }
  std::string_view getBytes() const { return bytes; }
  /// Throws if the file is too short.
  std::string_view slice(uint64_t offset, uint64_t size) const;

  template <typename T>
  T readStart() const {
    T value;
    slice(0, sizeof(T)).copy(reinterpret_cast<char *>(&value), sizeof(T));
    return value;
  }

private:
  std::string path;
  std::string_view bytes;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_MAPPEDFILE_H
