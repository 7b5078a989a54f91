//===- shape-run.cpp - Runs a compiled model on .npy files ----------------===//

#include "Npy.h"

#include <CLI/CLI.hpp>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <iomanip>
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
void benchmark(const char *subject, Call call) {
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;
  constexpr size_t kMinSamples = 5;
  auto time = [&](int64_t calls) {
    auto start = Clock::now();
    for (int64_t left = calls; left > 0; --left)
      call();
    return Microseconds(Clock::now() - start).count();
  };
  // Reading the clock takes as long as a short call.
  int64_t batch = 1;
  while (time(batch) < 100)
    batch *= 2;
  std::vector<double> times;
  auto deadline = Clock::now() + std::chrono::seconds(1);
  while (times.size() < kMinSamples || Clock::now() < deadline)
    times.push_back(time(batch) / static_cast<double>(batch));
  std::sort(times.begin(), times.end());
  std::cout << std::fixed << std::setprecision(3) << subject << ": median "
            << times[times.size() / 2] << " us, fastest " << times.front()
            << " us, " << times.size() * batch << " calls\n";
}

/// Each launch counts with its fastest time, so that noise drops out.
template <typename Call>
void profile(SymShapeContext *context, Call call) {
  struct Timing {
    std::string kernel, source;
    double seconds;
  };
  std::vector<Timing> launches, fastest;
  auto record = [](const char *kernel, const char *source, double seconds,
                   void *list) {
    static_cast<std::vector<Timing> *>(list)->push_back(
        {kernel, source, seconds});
  };
  check(symshapeObserveLaunches(context, record, &launches));
  for (int round = 0; round < 10; ++round) {
    launches.clear();
    call();
    for (size_t number = 0; number < std::min(launches.size(), fastest.size());
         ++number)
      if (launches[number].kernel == fastest[number].kernel)
        launches[number].seconds =
            std::min(launches[number].seconds, fastest[number].seconds);
    fastest = launches;
  }
  check(symshapeObserveLaunches(context, nullptr, nullptr));

  std::map<std::string, std::pair<int, Timing>> totals;
  double whole = 0;
  for (const Timing &launch : fastest) {
    auto &[count, total] = totals[launch.kernel];
    total = {launch.kernel, launch.source, total.seconds + launch.seconds};
    ++count;
    whole += launch.seconds;
  }
  std::multimap<double, std::pair<int, Timing>, std::greater<>> slowestFirst;
  for (const auto &[name, entry] : totals)
    slowestFirst.emplace(entry.second.seconds, entry);
  std::printf("%12.1f us in %zu launches\n", whole * 1e6, fastest.size());
  for (const auto &[seconds, entry] : slowestFirst)
    std::printf("%12.1f us %5.1f%% %4d x %-18s %s\n", seconds * 1e6,
                100 * seconds / whole, entry.first, entry.second.kernel.c_str(),
                entry.second.source.c_str());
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
