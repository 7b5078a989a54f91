//===- Driver.cpp - What the runtime uses of CUDA's driver ----------------===//

#include "Driver.h"

#include <dlfcn.h>
#include <stdexcept>
#include <string>

namespace symshape::runtime::cuda {

static std::string describe(const Driver &driver, int code) {
  const char *text = nullptr;
  driver.getErrorString.unchecked(code, &text);
  return text ? text : "error " + std::to_string(code);
}

void throwError(const char *symbol, int code) {
  throw std::runtime_error(describe(getDriver(), code) + " (CUDA's " + symbol +
                           ")");
}

template <typename... Parameters>
static void resolve(void *library, EntryPoint<Parameters...> &entry) {
  entry.unchecked =
      reinterpret_cast<int (*)(Parameters...)>(dlsym(library, entry.symbol));
  if (!entry.unchecked)
    throw std::runtime_error(
        std::string("the CUDA driver is too old: it lacks ") + entry.symbol);
}

static Driver openDriver() {
  // It has threads of its own, and so stays loaded.
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    throw std::runtime_error(std::string("no CUDA driver is installed: ") +
                             dlerror());
  Driver driver;
#define SYMSHAPE_RESOLVE(name, ...) resolve(library, driver.name);
  SYMSHAPE_CUDA_FUNCTIONS(SYMSHAPE_RESOLVE)
#undef SYMSHAPE_RESOLVE
  if (int code = driver.init.unchecked(0))
    throw std::runtime_error("the CUDA driver cannot start: " +
                             describe(driver, code));
  return driver;
}

const Driver &getDriver() {
  static const Driver driver = openDriver();
  return driver;
}

} // namespace symshape::runtime::cuda
