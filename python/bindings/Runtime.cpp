//===- Runtime.cpp - The module symshape._runtime -------------------------===//

#include "Operators.h"
#include "Tensors.h"

#include "symshape/Runtime/ABI.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

using namespace symshape;
using namespace symshape::python;

static void check(SymShapeStatus status) {
  if (status == SymShapeSuccess)
    return;
  if (std::exception_ptr error = std::exchange(getOperatorScope().error, {}))
    std::rethrow_exception(error);
  // A path in the message need not be UTF-8.
  const char *text = symshapeGetError();
  auto message =
      nb::cast<std::string>(nb::bytes(text).attr("decode")("utf-8", "replace"));
  if (status == SymShapeRefused)
    throw Refusal(message);
  throw std::runtime_error(message);
}

template <typename Action>
static auto withoutGIL(Action action) {
  nb::gil_scoped_release release;
  return action();
}

namespace {

unsigned numForks = 0;

struct Context {
  Context(const SymShapeModel *model, int32_t threads) {
    check(withoutGIL(
        [&] { return symshapeCreateContext(model, threads, &handle); }));
  }
  Context(const Context &) = delete;
  ~Context() {
    if (!isInherited())
      symshapeFreeContext(handle);
  }

  /// Its threads stayed in the parent process, and so cannot be joined.
  bool isInherited() const { return born != numForks; }

  SymShapeContext *handle = nullptr;
  unsigned born = numForks;
  std::mutex mutex;
};

/// A model with a context for each call in progress. The GIL guards the list.
class Executable {
public:
  Executable(const nb::bytes &path, const std::optional<nb::bytes> &weights,
             const nb::dict &tensors, const std::string &device,
             int32_t threads);

  nb::tuple run(const nb::args &arguments);
  void resetState();
  nb::tuple count();
  nb::object getBytes() const;
  const SymShapeModel *get() const { return model.get(); }

  /// The outputs to give as Python numbers.
  std::vector<size_t> numbers;

private:
  struct Lease {
    SymShapeContext *context;
    std::unique_lock<std::mutex> lock;
  };
  struct Inputs {
    std::unique_ptr<Borrowed[]> borrowed;
    std::vector<SymShapeTensor> tensors;
    /// Of the first input that has one.
    const Exchange *library = nullptr;
    void *stream = nullptr;
    bool isOnDevice = false;
  };

  static Lease waitFor(Context &context);
  Lease lease();
  Inputs borrow(const nb::args &arguments) const;

  /// The model reads these in place.
  nb::dict tensors;
  std::unique_ptr<Borrowed[]> borrowedWeights;
  std::unique_ptr<SymShapeModel, void (*)(SymShapeModel *)> model{
      nullptr, symshapeFreeModel};
  std::vector<std::unique_ptr<Context>> contexts;
  std::vector<bool> readsLayout;
  int32_t threads, device;
  bool hasState;
};

Executable::Executable(const nb::bytes &path,
                       const std::optional<nb::bytes> &weights,
                       const nb::dict &given, const std::string &deviceName,
                       int32_t threads)
    : tensors(nb::borrow<nb::dict>(given.attr("copy")())),
      borrowedWeights(new Borrowed[given.size()]), threads(threads) {
  std::vector<SymShapeNamedTensor> named;
  for (auto [name, tensor] : tensors) {
    Borrowed &weight = borrowedWeights[named.size()];
    weight.borrow(tensor);
    named.push_back({nb::cast<nb::str>(name).c_str(), weight.tensor});
  }
  SymShapeLoadOptions options{
      weights ? weights->c_str() : nullptr, deviceName.c_str(), named.data(),
      static_cast<int64_t>(named.size()), registerFromPyTorch};
  const char *file = path.c_str();
  SymShapeModel *loaded = nullptr;
  check(withoutGIL([&] { return symshapeLoadModel(file, &options, &loaded); }));
  model.reset(loaded);
  device = symshapeGetCUDADevice(loaded);
  hasState = symshapeHasState(loaded);
  for (int64_t input = 0; input < symshapeGetNumInputs(loaded); ++input)
    readsLayout.push_back(symshapeReadsLayout(loaded, input));
  contexts.push_back(std::make_unique<Context>(loaded, threads));
}

Executable::Lease Executable::waitFor(Context &context) {
  return {context.handle,
          withoutGIL([&] { return std::unique_lock(context.mutex); })};
}

/// Calls that share state take turns.
Executable::Lease Executable::lease() {
  for (const std::unique_ptr<Context> &context : contexts)
    if (hasState || !context->isInherited())
      if (std::unique_lock lock(context->mutex, std::try_to_lock); lock)
        return {context->handle, std::move(lock)};
  if (hasState)
    return waitFor(*contexts.front());
  auto created = std::make_unique<Context>(get(), threads);
  Context &context = *contexts.emplace_back(std::move(created));
  return {context.handle, std::unique_lock(context.mutex)};
}

Executable::Inputs Executable::borrow(const nb::args &arguments) const {
  size_t count = arguments.size();
  Inputs inputs;
  inputs.borrowed.reset(new Borrowed[count]);
  inputs.tensors.resize(count);
  // These come first, since they decide the stream.
  for (size_t number = 0; number < count; ++number) {
    const Exchange *library = findExchange(arguments[number]);
    if (!library)
      continue;
    inputs.library = inputs.library ? inputs.library : library;
    inputs.borrowed[number].borrow(arguments[number], *library);
    if (device >= 0 && inputs.borrowed[number].device == device &&
        !std::exchange(inputs.isOnDevice, true))
      inputs.stream = getCurrentStream(*library, device);
  }
  for (size_t number = 0; number < count; ++number) {
    Borrowed &input = inputs.borrowed[number];
    bool hasLayout = number < readsLayout.size() && readsLayout[number];
    bool isWritten =
        hasLayout && symshapeWritesInput(get(), static_cast<int64_t>(number));
    if (!input.tensor.dtype)
      input.borrowArray(arguments[number], isWritten, inputs.stream);
    else if (isWritten)
      nb::module_::import_("symshape._arrays")
          .attr("announce_write")(arguments[number]);
    if (hasLayout)
      input.locate(arguments[number]);
    if (device >= 0 && input.device >= 0 && input.device != device)
      throw Refusal("input " + std::to_string(number) +
                    " is on cuda:" + std::to_string(input.device) +
                    ", but the model is on cuda:" + std::to_string(device));
    inputs.isOnDevice |= input.device >= 0;
    inputs.tensors[number] = input.tensor;
  }
  return inputs;
}

nb::tuple Executable::run(const nb::args &arguments) {
  Inputs inputs = borrow(arguments);
  std::vector<SymShapeTensor> outputs(symshapeGetNumOutputs(get()));
  Lease leased = lease();
  getOperatorScope().device = inputs.isOnDevice ? device : -1;
  check(withoutGIL([&] {
    if (inputs.isOnDevice)
      symshapeSetStream(leased.context, inputs.stream);
    return symshapeRun(leased.context, inputs.tensors.data(),
                       static_cast<int64_t>(inputs.tensors.size()),
                       outputs.data());
  }));
  auto results = nb::steal<nb::tuple>(
      PyTuple_New(static_cast<Py_ssize_t>(outputs.size())));
  for (size_t number = 0; number < outputs.size(); ++number) {
    bool isNumber =
        std::find(numbers.begin(), numbers.end(), number) != numbers.end();
    SymShapeMemory *memory = nullptr;
    check(symshapeKeepOutput(leased.context, &outputs[number], isNumber,
                             &memory));
    nb::object result = wrap(outputs[number], memory,
                             isNumber ? nullptr : inputs.library, device);
    if (isNumber)
      result = result.attr("item")();
    PyTuple_SET_ITEM(results.ptr(), number, result.release().ptr());
  }
  return results;
}

void Executable::resetState() {
  Lease leased = lease();
  check(withoutGIL([&] { return symshapeResetState(leased.context); }));
}

nb::tuple Executable::count() {
  SymShapeCounters total{};
  // NOLINTNEXTLINE(modernize-loop-convert): the list may grow during a wait.
  for (size_t number = 0; number < contexts.size(); ++number) {
    auto [waits, allocations, recordings] =
        symshapeGetCounters(waitFor(*contexts[number]).context);
    total = {total.waits + waits, total.allocations + allocations,
             total.recordings + recordings};
  }
  return nb::make_tuple(total.waits, total.allocations, total.recordings);
}

nb::object Executable::getBytes() const {
  int64_t size = 0;
  const char *bytes = symshapeGetModelBytes(get(), &size);
  return nb::ndarray<nb::memview, const uint8_t>(
             bytes, {static_cast<size_t>(size)}, nb::find(this))
      .cast();
}

} // namespace

/// A write through `.data` leaves the version as it was, so some of the bytes
/// count too.
static uint64_t takeFingerprint(const nb::tuple &tensors) {
  static PyObject *versionName = PyUnicode_InternFromString("_version");
  static PyObject *isInference = PyUnicode_InternFromString("is_inference");
  uint64_t hash = 0;
  auto mix = [&](uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  };
  for (nb::handle object : tensors) {
    Borrowed borrowed;
    borrowed.borrow(object);
    const SymShapeTensor &tensor = borrowed.tensor;
    mix(reinterpret_cast<uintptr_t>(tensor.data));
    if (!object.attr(isInference)().is(Py_True))
      mix(nb::cast<uint64_t>(object.attr(versionName)));
    if (tensor.isOnDevice || countBytes(tensor) == 0)
      continue;
    int64_t itemBytes = abi::findDType(tensor.dtype)->bytes, last = 0;
    for (int64_t dim = 0; dim < tensor.rank; ++dim)
      last += (tensor.shape[dim] - 1) * tensor.strides[dim];
    int64_t bytes = (last + 1) * itemBytes,
            width = std::min<int64_t>(bytes, sizeof(uint64_t));
    for (int64_t start : {int64_t{0}, (bytes - width) / 2, bytes - width}) {
      uint64_t sample = 0;
      std::memcpy(&sample, static_cast<char *>(tensor.data) + start, width);
      mix(sample);
    }
  }
  return hash;
}

NB_MODULE(_runtime, module) {
  // PyTorch's caches hold models until the process ends.
  nb::set_leak_warnings(false);
  pthread_atfork(nullptr, nullptr, [] { ++numForks; });
  nb::exception<Refusal> refused(module, "RefusedError", PyExc_ValueError);
  refused.attr("__module__") = "symshape";
  refused.attr("__doc__") =
      "The inputs are outside the model's contract. The model stays usable.";

  nb::class_<Executable>(module, "Executable")
      .def(nb::init<const nb::bytes &, const std::optional<nb::bytes> &,
                    const nb::dict &, const std::string &, int32_t>(),
           nb::arg("path"), nb::arg("weights").none(), nb::arg("tensors"),
           nb::arg("device"), nb::arg("threads"))
      .def("run", &Executable::run)
      .def("reset_state", &Executable::resetState)
      .def("count", &Executable::count)
      .def("get_bytes", &Executable::getBytes)
      .def_rw("numbers", &Executable::numbers)
      .def_prop_ro("description",
                   [](const Executable &self) {
                     return symshapeDescribeModel(self.get());
                   })
      .def_prop_ro("signature",
                   [](const Executable &self) {
                     return symshapeGetSignature(self.get());
                   })
      .def_prop_ro("has_state", [](const Executable &self) {
        return symshapeHasState(self.get());
      });
  module.def("load_plugin", [](const nb::bytes &path) {
    check(symshapeLoadPlugin(path.c_str()));
  });
  module.def("take_fingerprint", takeFingerprint);
}
