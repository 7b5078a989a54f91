//===- NativeLibrary.h - A model's machine code -----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_NATIVELIBRARY_H
#define SYMSHAPE_LIB_RUNTIME_NATIVELIBRARY_H

#include <string>
#include <string_view>

namespace symshape::runtime {

class NativeLibrary {
public:
  /// Loads a shared library from memory, if this processor is a `cpu`.
  NativeLibrary(std::string_view image, const std::string &cpu);
  NativeLibrary(const NativeLibrary &) = delete;
  NativeLibrary &operator=(const NativeLibrary &) = delete;
  ~NativeLibrary();

  template <typename Function>
  Function get(const std::string &name) const {
    return reinterpret_cast<Function>(getAddress(name));
  }

private:
  void *getAddress(const std::string &name) const;

  /// Stays open, since the loader knows a library by its path.
  int descriptor = -1;
  void *handle = nullptr;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_NATIVELIBRARY_H
