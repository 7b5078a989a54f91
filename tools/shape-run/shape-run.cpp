//===- shape-run.cpp - Runs a compiled model on .npy files ----------------===//

#include "Npy.h"

#include <CLI/CLI.hpp>

#include <chrono>
#include <iostream>

using namespace symshape;

namespace {

struct Options {
  std::string model, weights, device;
  std::vector<std::string> inputs;
  std::string outputDir;
  int32_t threads = 0;
  bool benchmark = false, describe = false, listDevices = false;
};

struct RuntimeFailure : std::runtime_error {
  explicit RuntimeFailure(SymShapeStatus status)
      : std::runtime_error(symshapeGetError()), status(status) {}
  SymShapeStatus status;
};

void check(SymShapeStatus status) {
  if (status != SymShapeSuccess)
    throw RuntimeFailure(status);
}

template <typename Call>
void benchmark(Call call) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kMinCalls = 5;
  std::vector<double> times;
  auto deadline = Clock::now() + std::chrono::seconds(1);
  while (times.size() < kMinCalls || Clock::now() < deadline) {
    auto start = Clock::now();
    call();
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  std::sort(times.begin(), times.end());
  std::cout << "median " << times[times.size() / 2] << " ms, fastest "
            << times.front() << " ms, " << times.size() << " calls\n";
}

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
  if (options.benchmark)
    benchmark(call);
  if (options.outputDir.empty())
    return;
  std::filesystem::path folder = options.outputDir;
  std::filesystem::create_directories(folder);
  for (size_t number = 0; number < outputs.size(); ++number)
    writeNpy(folder / ("output" + std::to_string(number) + ".npy"),
             outputs[number]);
}

void run(const Options &options) {
  if (options.listDevices) {
    std::cout << symshapeListDevices();
    return;
  }
  if (options.model.empty())
    throw std::runtime_error("name a .symx file to run; see --help");
  if (options.outputDir.empty() && !options.benchmark && !options.describe)
    throw std::runtime_error("give --output-dir, --benchmark or --describe");

  SymShapeLoadOptions load{options.weights.empty() ? nullptr
                                                   : options.weights.c_str(),
                           options.device.c_str()};
  SymShapeModel *loaded = nullptr;
  check(symshapeLoadModel(options.model.c_str(), &load, &loaded));
  std::unique_ptr<SymShapeModel, decltype(&symshapeFreeModel)> model(
      loaded, symshapeFreeModel);
  if (options.describe)
    std::cout << symshapeDescribeModel(model.get());
  if (options.benchmark || !options.outputDir.empty())
    runModel(model.get(), options);
}

} // namespace

int main(int argc, char **argv) try {
  Options options;
  CLI::App app("Runs a compiled model. Exits with 3 if it refuses the inputs.");
  app.add_option("model", options.model, "A .symx file");
  app.add_option("--input", options.inputs,
                 "A .npy file; once for each input, in order")
      ->allow_extra_args(false);
  app.add_option("--output-dir", options.outputDir,
                 "Where to write output0.npy, ...");
  app.add_option(
      "--weights", options.weights,
      "The safetensors file of a model compiled with --external-weights");
  app.add_option("--device", options.device,
                 "Part of the name of a Vulkan device");
  app.add_option("--threads", options.threads,
                 "CPU threads; by default, one for each core");
  app.add_flag("--benchmark", options.benchmark,
               "Repeat the call, and print its time");
  app.add_flag("--describe", options.describe,
               "Print the inputs, outputs and guards");
  app.add_flag("--list-devices", options.listDevices,
               "Print the devices that can run models");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? SymShapeSuccess : SymShapeError;
  }
  run(options);
  return SymShapeSuccess;
} catch (const RuntimeFailure &failure) {
  std::cerr << (failure.status == SymShapeRefused ? "refused: " : "error: ")
            << failure.what() << '\n';
  return failure.status;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return SymShapeError;
}
