//===- Compiler.cpp - The module symshape._compiler -----------------------===//

#include "symshape/CAPI/Compiler.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

/// A path, or a name and the contents.
using Source = std::pair<nb::bytes, std::optional<nb::bytes>>;
/// The values that each option is given.
using Options = std::map<std::string, std::vector<nb::bytes>>;

/// Returns whether it succeeded, and the diagnostics.
static std::pair<bool, nb::bytes> compile(const std::vector<Source> &given,
                                          const nb::bytes &output,
                                          bool deriveGuards,
                                          const Options &values) {
  std::vector<SymShapeSource> sources;
  sources.reserve(given.size());
  for (const auto &[path, data] : given)
    sources.push_back(
        {path.c_str(), data ? data->data() : nullptr, data ? data->size() : 0});
  std::map<std::string, std::vector<const char *>> lists;
  auto getList = [&](const char *name) {
    std::vector<const char *> &list = lists[name];
    for (const nb::bytes &value : values.at(name))
      list.push_back(value.c_str());
    list.push_back(nullptr);
    return list.data();
  };

  std::string diagnostics;
  SymShapeCompileOptions options{};
  options.target = *getList("target");
  options.triple = *getList("triple");
  options.cpu = *getList("cpu");
  options.externalWeights = *getList("external_weights");
  options.sizeOne = *getList("size_one");
  options.deriveGuards = deriveGuards;
  options.name = getList("name");
  options.specialize = getList("specialize");
  options.require = getList("require");
  options.example = getList("example");
  options.jagged = getList("jagged");
  options.userData = &diagnostics;
  options.onDiagnostic = [](const char *text, void *all) {
    *static_cast<std::string *>(all) += text;
  };
  const char *path = output.c_str();
  bool hasSucceeded = [&] {
    nb::gil_scoped_release release;
    return symshapeCompile(sources.data(), sources.size(), &options, path);
  }();
  return {hasSucceeded, nb::bytes(diagnostics.data(), diagnostics.size())};
}

NB_MODULE(_compiler, module) { module.def("compile", compile); }
