//===- Operators.cpp - Custom operators -----------------------------------===//

#include "Operators.h"

#include "Views.h"

#include <algorithm>
#include <dlfcn.h>
#include <filesystem>
#include <map>
#include <mutex>

using namespace symshape::runtime;

static std::string describe(const OperatorCall &call) {
  return "the operator " + call.name +
         (call.source.empty() ? "" : " (" + call.source + ")");
}

void *SymShapeCall::allocate(int64_t result, const char *dtype, int64_t rank,
                             const int64_t *shape) try {
  auto fail = [&](const std::string &reason) {
    return std::runtime_error(describe(declaration) + " allocates result " +
                              std::to_string(result) + reason);
  };
  if (static_cast<size_t>(result) >= declaration.results.size())
    throw fail(", which it does not declare");
  int64_t *slot = slots;
  for (int64_t earlier = 0; earlier < result; ++earlier)
    slot += 1 + declaration.results[earlier].shape.size();
  if (*slot != 0)
    throw fail(" twice");
  const TensorType &type = declaration.results[result];
  int64_t *declared = slot + 1, *end = declared + type.shape.size();
  if (std::string_view(dtype) != type.dtype->name || rank != end - declared ||
      !std::equal(declared, end, shape,
                  [](int64_t wanted, int64_t size) {
                    return wanted < 0 || wanted == size;
                  }) ||
      !type.countBytes(shape)) {
    std::string sizes;
    for (int64_t dim = 0; dim < rank; ++dim)
      sizes += (dim == 0 ? "" : ", ") + std::to_string(shape[dim]);
    throw fail(" as " + std::string(dtype) + "[" + sizes + "], but declares " +
               TensorType{type.dtype, {declared, end}}.str());
  }
  const Buffer &buffer =
      pool.allocate(*type.countBytes(shape), Visibility::Shared);
  *slot = static_cast<int64_t>(buffer.address);
  std::copy_n(shape, rank, declared);
  return buffer.host;
} catch (...) {
  error = std::current_exception();
  return nullptr;
}

namespace symshape::runtime {

static std::mutex registryMutex;

static std::map<std::string, Operator> &getRegistry() {
  static std::map<std::string, Operator> registry;
  return registry;
}

void registerOperator(const std::string &name, Operator implementation) {
  std::scoped_lock lock(registryMutex);
  getRegistry()[name] = implementation;
}

void loadPlugin(const std::string &path) {
  // A bare name would be looked for on the library path. A plugin stays loaded.
  void *library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, "symshapeRegisterOperators") : nullptr;
  if (!entry)
    throw std::runtime_error(std::string("cannot load the plugin: ") +
                             dlerror());
  reinterpret_cast<void (*)()>(entry)();
}

static bool isRegistered(const std::string &name) {
  std::scoped_lock lock(registryMutex);
  return getRegistry().count(name) != 0;
}

std::vector<Operator> findOperators(const std::vector<OperatorCall> &calls,
                                    void (*onMissing)(const char *name)) {
  for (const OperatorCall &call : calls)
    if (onMissing && !isRegistered(call.name))
      onMissing(call.name.c_str());
  std::scoped_lock lock(registryMutex);
  std::vector<Operator> found;
  std::map<std::string, std::string> missing;
  for (const OperatorCall &call : calls) {
    if (auto entry = getRegistry().find(call.name);
        entry != getRegistry().end())
      found.push_back(entry->second);
    else
      missing.try_emplace(call.name, describe(call));
  }
  std::string names;
  for (const auto &[name, description] : missing)
    names += (names.empty() ? "" : " or ") + description;
  if (!names.empty())
    throw std::runtime_error("no implementation is registered for " + names +
                             "; load a plugin that has one");
  return found;
}

void callOperator(const Operator &implementation,
                  const OperatorCall &declaration, int64_t *slots, Pool &pool,
                  const std::function<char *(abi::Address)> &findOnHost,
                  std::vector<SymShapeArgument> &arguments) {
  arguments.clear();
  for (const Input &argument : declaration.arguments) {
    auto rank = static_cast<int64_t>(argument.type.shape.size());
    void *data =
        argument.isScalar ? static_cast<void *>(slots) : findOnHost(*slots);
    arguments.push_back(
        {argument.name.c_str(), makeDense(argument.type, slots + 1, data)});
    slots += 1 + rank;
  }
  SymShapeCall call{declaration, pool, slots, nullptr};
  const char *refusal = implementation.function(
      &call, arguments.data(), static_cast<int64_t>(arguments.size()),
      implementation.userData);
  if (call.error)
    std::rethrow_exception(call.error);
  if (refusal)
    throw Refusal(describe(declaration) + " refuses its arguments: " + refusal);
  for (const TensorType &result : declaration.results) {
    if (*slots == 0)
      throw std::runtime_error(describe(declaration) +
                               " did not allocate all its results");
    slots += 1 + result.shape.size();
  }
}

} // namespace symshape::runtime
