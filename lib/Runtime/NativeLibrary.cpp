//===- NativeLibrary.cpp - A model's machine code -------------------------===//

#include "NativeLibrary.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

namespace symshape::runtime {

static bool isThisProcessor(const std::string &cpu) {
#ifdef __x86_64__
  if (cpu == "x86-64-v4")
    return __builtin_cpu_supports("x86-64-v4");
  if (cpu == "x86-64-v3")
    return __builtin_cpu_supports("x86-64-v3");
  return cpu == "x86-64";
#elif defined(__aarch64__)
  return cpu == "aarch64";
#else
#error "symshape runs on x86-64 and AArch64"
#endif
}

NativeLibrary::NativeLibrary(std::string_view image, const std::string &cpu) {
  if (!isThisProcessor(cpu))
    throw std::runtime_error("the model was compiled for " + cpu +
                             ", which this processor is not; compile it again "
                             "here, or with --triple or --cpu");
  // The code calls into these, and names no library of its own.
  for (const char *helper : {LIBM_SO, LIBGCC_S_SO})
    dlopen(helper, RTLD_NOW | RTLD_GLOBAL);

  descriptor = memfd_create("symshape", MFD_CLOEXEC);
  if (descriptor < 0)
    throw std::system_error(errno, std::generic_category(),
                            "cannot load the model's code");
  std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  bool isWritten = write(descriptor, image.data(), image.size()) ==
                   static_cast<ssize_t>(image.size());
  handle = isWritten ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  if (!handle) {
    close(descriptor);
    throw std::runtime_error(std::string("cannot load the model's code: ") +
                             (isWritten ? dlerror() : "out of memory"));
  }
}

NativeLibrary::~NativeLibrary() {
  dlclose(handle);
  close(descriptor);
}

void *NativeLibrary::getAddress(const std::string &name) const {
  if (void *address = dlsym(handle, name.c_str()))
    return address;
  throw std::runtime_error("the model's code lacks " + name);
}

} // namespace symshape::runtime
