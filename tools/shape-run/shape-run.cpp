//===- shape-run.cpp - Runs a compiled model on .npy files ----------------===//

#include "Npy.h"
#include "Status.h"
#include "Timing.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>

using namespace symshape;

namespace {

struct Options {
  std::string model, weights, device;
  std::vector<std::string> inputs, plugins;
  std::string outputDir;
  int32_t threads = 0;
  bool benchmark = false, profile = false, describe = false,
       listDevices = false;
};

void runModel(const SymShapeModel *model, const Options &options) {
  std::vector<Array> arrays;
  std::vector<SymShapeTensor> inputs;
  arrays.reserve(options.inputs.size());
  for (const std::string &path : options.inputs) {
    auto number = static_cast<int64_t>(arrays.size());
    Array &array = arrays.emplace_back(readNpy(path));
    if (number < symshapeGetNumInputs(model) && array.dtype == "float32" &&
        symshapeGetInputType(model, number).dtype ==
            std::string_view("bfloat16"))
      array.narrowToBFloat16();
    inputs.push_back(array.view());
  }

  SymShapeContext *created = nullptr;
  check(symshapeCreateContext(model, options.threads, &created));
  std::unique_ptr<SymShapeContext, decltype(&symshapeFreeContext)> context(
      created, symshapeFreeContext);
  std::vector<SymShapeTensor> outputs(symshapeGetNumOutputs(model));
  auto call = [&] {
    check(symshapeRun(context.get(), inputs.data(),
                      static_cast<int64_t>(inputs.size()), outputs.data()));
  };
  call();
  // Before any repeat, which would change state and written inputs again.
  if (!options.outputDir.empty()) {
    std::map<std::string, SymShapeTensor> files;
    for (size_t number = 0; number < outputs.size(); ++number)
      files["output" + std::to_string(number) + ".npy"] = outputs[number];
    for (size_t number = 0; number < inputs.size(); ++number)
      if (symshapeWritesInput(model, static_cast<int64_t>(number)))
        files["written-input" + std::to_string(number) + ".npy"] =
            inputs[number];
    writeNpyFiles(options.outputDir, files);
  }
  if (options.profile)
    profile(context.get(), call);
  if (!options.benchmark)
    return;
  benchmark("a call", call);
  benchmark("its guards and sizes", [&] {
    check(symshapeInferShapes(context.get(), inputs.data(),
                              static_cast<int64_t>(inputs.size()),
                              outputs.data()));
  });
}

void run(const Options &options) {
  if (options.listDevices) {
    std::cout << symshapeListDevices();
    return;
  }
  if (options.model.empty())
    throw std::runtime_error("name a .symx file to run; see --help");
  if (options.outputDir.empty() && !options.benchmark && !options.profile &&
      !options.describe)
    throw std::runtime_error(
        "give --output-dir, --benchmark, --profile or --describe");

  for (const std::string &plugin : options.plugins)
    check(symshapeLoadPlugin(plugin.c_str()));
  SymShapeLoadOptions load{options.weights.empty() ? nullptr
                                                   : options.weights.c_str(),
                           options.device.c_str(), nullptr, 0, nullptr};
  SymShapeModel *loaded = nullptr;
  check(symshapeLoadModel(options.model.c_str(), &load, &loaded));
  std::unique_ptr<SymShapeModel, decltype(&symshapeFreeModel)> model(
      loaded, symshapeFreeModel);
  if (options.describe)
    std::cout << symshapeDescribeModel(model.get());
  if (options.benchmark || options.profile || !options.outputDir.empty())
    runModel(model.get(), options);
}

} // namespace

int main(int argc, char **argv) try {
  // A limit on file sizes is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Options options;
  CLI::App app("Runs a compiled model. Exits with 3 if it refuses the inputs.");
  app.add_option("model", options.model, "A .symx file");
  app.add_option("--input", options.inputs,
                 "A .npy file; once for each input, in order")
      ->allow_extra_args(false);
  app.add_option("--plugin", options.plugins,
                 "A shared library of custom operators")
      ->allow_extra_args(false);
  app.add_option("--output-dir", options.outputDir,
                 "Where to write output0.npy, ...");
  app.add_option(
      "--weights", options.weights,
      "The safetensors file of a model compiled with --external-weights");
  app.add_option("--device", options.device,
                 "Part of the name of a Vulkan or CUDA device");
  app.add_option("--threads", options.threads,
                 "CPU threads; by default, one for each core");
  app.add_flag("--benchmark", options.benchmark,
               "Repeat the call, and print its time");
  app.add_flag("--profile", options.profile, "Print the time of each kernel");
  app.add_flag("--describe", options.describe,
               "Print the symbols, guards, versions and memory");
  app.add_flag("--list-devices", options.listDevices,
               "Print the devices that can run models");
  app.set_version_flag("--version", "symshape " SYMSHAPE_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? SymShapeSuccess : SymShapeError;
  }
  run(options);
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    throw std::runtime_error("cannot write to standard output");
  return SymShapeSuccess;
} catch (const RuntimeFailure &failure) {
  std::cerr << (failure.status == SymShapeRefused ? "refused: " : "error: ")
            << failure.what() << '\n';
  return failure.status;
} catch (const std::bad_alloc &) {
  std::cerr << "error: out of memory\n";
  return SymShapeError;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return SymShapeError;
}
