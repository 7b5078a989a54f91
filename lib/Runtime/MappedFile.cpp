//===- MappedFile.cpp - A file in memory ----------------------------------===//

#include "MappedFile.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

namespace symshape::runtime {

MappedFile::MappedFile(const std::string &path) : path(path) {
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    throw std::system_error(error, path);
  if (size == 0)
    return;
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    throw std::system_error(errno, std::generic_category(), path);
  void *data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  close(descriptor);
  if (data == MAP_FAILED)
    throw std::system_error(error, path);
  bytes = {static_cast<const char *>(data), size};
}

MappedFile::~MappedFile() {
  if (!bytes.empty())
    munmap(const_cast<char *>(bytes.data()), bytes.size());
}

std::string_view MappedFile::slice(uint64_t offset, uint64_t size) const {
  if (size == 0)
    return {};
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw std::runtime_error(path + " is truncated");
  return bytes.substr(offset, size);
}

} // namespace symshape::runtime
