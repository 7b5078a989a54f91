//===- CUDADevice.cpp - Kernels on an NVIDIA GPU --------------------------===//
//
// Every launch has a grid that just fills the device, and reads its addresses,
// sizes and number of tasks from a parameter block. So one graph serves all
// shapes, and a call at a new shape only rewrites that block.
//
//===----------------------------------------------------------------------===//

#include "CopyKernel.h"
#include "Driver.h"
#include "RecordingQueue.h"
#include "Views.h"

#include <algorithm>
#include <stdexcept>

using std::to_string;

namespace symshape::runtime {
namespace {

using cuda::getDriver;

//===----------------------------------------------------------------------===//
// Choosing a device
//===----------------------------------------------------------------------===//

struct Card {
  explicit Card(int ordinal) : ordinal(ordinal) {
    getDriver().getDevice(&handle, ordinal);
    std::array<char, 256> text{};
    getDriver().getName(text.data(), text.size() - 1, handle);
    name = text.data();
  }

  int get(int attribute) const {
    int value = 0;
    getDriver().getAttribute(&value, attribute, handle);
    return value;
  }

  std::string describeCapability() const {
    return "compute capability " + to_string(get(cuda::kCapabilityMajor)) +
           "." + to_string(get(cuda::kCapabilityMinor));
  }

  int ordinal, handle = 0;
  std::string name;
};

/// In the driver's order, which is fastest first.
std::vector<Card> listCards() {
  int count = 0;
  getDriver().countDevices(&count);
  std::vector<Card> cards;
  cards.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal)
    cards.emplace_back(ordinal);
  return cards;
}

Card chooseCard(std::string_view name) {
  std::string problems;
  for (const Card &card : listCards()) {
    if (card.name.find(name) == std::string::npos &&
        name != "cuda:" + to_string(card.ordinal))
      continue;
    if (card.get(cuda::kCapabilityMajor) >= 8)
      return card;
    problems += "; " + card.name + " has " + card.describeCapability() +
                ", but 8.0 is needed";
  }
  throwNoDevice("CUDA", name, problems);
}

//===----------------------------------------------------------------------===//
// Owning the driver's objects
//===----------------------------------------------------------------------===//

/// Shared with other libraries in the process, such as PyTorch.
class PrimaryContext {
public:
  explicit PrimaryContext(const Card &card) : card(card.handle) {
    getDriver().retainContext(&handle, card.handle);
  }
  PrimaryContext(const PrimaryContext &) = delete;
  ~PrimaryContext() { getDriver().releaseContext.unchecked(card); }

  cuda::Context handle = nullptr;

private:
  int card;
};

/// Lends the context to this thread, and then restores the thread's own. If
/// that fails, so does the next call to the driver.
class Scope {
public:
  explicit Scope(const PrimaryContext &context)
      : isPushed(getDriver().pushContext.unchecked(context.handle) == 0) {}
  Scope(const Scope &) = delete;
  ~Scope() {
    cuda::Context popped = nullptr;
    if (isPushed)
      getDriver().popContext.unchecked(&popped);
  }

private:
  bool isPushed;
};

/// The receiver of a handle, which any thread may then destroy.
template <typename Handle, cuda::EntryPoint<Handle> cuda::Driver::*Destroy>
class Owned {
public:
  explicit Owned(const PrimaryContext &context) : context(context) {}
  Owned(const Owned &) = delete;
  ~Owned() {
    if (!handle)
      return;
    Scope scope(context);
    (getDriver().*Destroy).unchecked(handle);
  }

  Handle handle{};

private:
  const PrimaryContext &context;
};

struct Stream : Owned<cuda::Stream, &cuda::Driver::destroyStream> {
  explicit Stream(const PrimaryContext &context) : Owned(context) {
    Scope scope(context);
    getDriver().createStream(&handle, cuda::kNonBlocking);
  }
};

struct Allocation {
  explicit Allocation(const PrimaryContext &context)
      : context(context), device(context), host(context) {}
  /// A caller's stream may still use an output. `cuMemFree` need not wait.
  ~Allocation() {
    if (!device.handle)
      return;
    Scope scope(context);
    getDriver().synchronizeContext.unchecked();
  }

  const PrimaryContext &context;
  Owned<cuda::Pointer, &cuda::Driver::free> device;
  Owned<void *, &cuda::Driver::freeHost> host;
};

//===----------------------------------------------------------------------===//
// The device
//===----------------------------------------------------------------------===//

struct LoadedKernel {
  LoadedKernel(const PrimaryContext &context, const Card &card,
               const Kernel &kernel);

  Owned<cuda::Module, &cuda::Driver::unloadModule> module;
  cuda::Function function = nullptr;
  unsigned blocks = 0, threads;
};

LoadedKernel::LoadedKernel(const PrimaryContext &context, const Card &card,
                           const Kernel &kernel)
    : module(context), threads(kernel.workgroup.threads) {
  Scope scope(context);
  std::array<char, 2048> log{};
  int options[] = {cuda::kErrorLog, cuda::kErrorLogBytes};
  void *values[] = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  try {
    getDriver().loadModule(&module.handle, std::string(kernel.ptx).c_str(),
                           std::size(options), options, values);
  } catch (const std::runtime_error &error) {
    throw std::runtime_error("cannot load the kernel " + kernel.name + ": " +
                             error.what() + (log[0] ? "\n" : "") + log.data());
  }
  getDriver().getFunction(&function, module.handle, kernel.name.c_str());
  int resident = 0;
  getDriver().getOccupancy(&resident, function, static_cast<int>(threads), 0);
  blocks = std::max(resident, 1) * card.get(cuda::kMultiprocessorCount);
}

class CUDADevice : public Device {
public:
  CUDADevice(const Manifest &manifest, std::string_view name)
      : card(chooseCard(name)), context(card) {
    for (const Kernel &kernel : manifest.kernels)
      kernels.push_back(std::make_unique<LoadedKernel>(context, card, kernel));
  }

  bool sharesHostMemory() const override { return false; }
  int getCUDAOrdinal() const override { return card.ordinal; }
  Buffer allocate(size_t size, Visibility visibility) const override;
  Buffer upload(std::string_view data, bool) const override;
  std::unique_ptr<Queue> createQueue(unsigned threads) const override;

  Card card;
  PrimaryContext context;
  std::vector<std::unique_ptr<LoadedKernel>> kernels;
};

/// Kernels reach shared memory over the bus. An upload has a copy on each side.
Buffer CUDADevice::allocate(size_t size, Visibility visibility) const {
  Scope scope(context);
  auto allocation = std::make_shared<Allocation>(context);
  void *&host = allocation->host.handle;
  size_t bytes = std::max<size_t>(size, abi::kAlignment);
  if (visibility != Visibility::DeviceOnly)
    getDriver().allocateHost(&host, bytes, cuda::kMappedToDevice);
  cuda::Pointer address = 0;
  if (visibility == Visibility::Shared) {
    getDriver().getDevicePointer(&address, host, 0);
  } else {
    getDriver().allocate(&address, bytes);
    allocation->device.handle = address;
  }
  return {address, static_cast<char *>(host), size, allocation};
}

Buffer CUDADevice::upload(std::string_view data, bool) const {
  Buffer target = allocate(data.size(), Visibility::DeviceOnly);
  if (data.empty())
    return target;
  // A plain copy may return before it has arrived, as other streams see it.
  Scope scope(context);
  Stream stream(context);
  getDriver().copyToDevice(target.address, data.data(), data.size(),
                           stream.handle);
  getDriver().synchronize(stream.handle);
  return target;
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

class CUDAQueue : public RecordingQueue {
public:
  explicit CUDAQueue(const CUDADevice &device)
      : device(device), ownStream(device.context), stream(ownStream.handle) {}

  void send(const Buffer &buffer, size_t size) override {
    uploads.push_back({buffer.address, buffer.host, size, nullptr});
  }

  void discard() override {
    uploads.clear();
    RecordingQueue::discard();
  }

  void runAndWait(cuda::Executable graph) {
    Scope scope(device.context);
    for (const Buffer &upload : uploads)
      getDriver().copyToDevice(upload.address, upload.host, upload.size,
                               stream);
    getDriver().launchGraph(graph, stream);
    getDriver().synchronize(stream);
  }

  void useStream(std::optional<void *> given) override {
    stream = given ? static_cast<cuda::Stream>(*given) : ownStream.handle;
  }

  void copy(const View &view, abi::Address dense, bool isReading) override;

  const CUDADevice &device;

private:
  std::unique_ptr<Recording> record(const Batch &batch) override;

  Stream ownStream;
  cuda::Stream stream;
  /// Made when a tensor on the device is first copied.
  std::optional<LoadedKernel> copyKernel;
  Buffer copyParameters;
  /// Their addresses and sizes change, so they are not part of a graph.
  std::vector<Buffer> uploads;
};

void CUDAQueue::copy(const View &view, abi::Address dense, bool isReading) {
  std::vector<int64_t> block = cuda::describeCopy(view, dense, isReading);
  if (block.empty())
    return;
  if (!copyKernel)
    copyKernel.emplace(device.context, device.card, cuda::getCopyKernel());
  size_t bytes = block.size() * sizeof(int64_t);
  if (copyParameters.size < bytes)
    copyParameters = device.allocate(bytes, Visibility::DeviceOnly);
  Scope scope(device.context);
  getDriver().copyToDevice(copyParameters.address, block.data(), bytes, stream);
  void *arguments[] = {&copyParameters.address};
  getDriver().launchKernel(copyKernel->function, copyKernel->blocks, 1, 1,
                           copyKernel->threads, 1, 1, 0, stream, arguments,
                           nullptr);
  getDriver().synchronize(stream);
}

class GraphRecording : public Recording {
public:
  GraphRecording(CUDAQueue &queue, const Batch &batch);

  void replay(const Batch &batch) override {
    std::copy(batch.tasks.begin(), batch.tasks.end(),
              std::copy(batch.slots.begin(), batch.slots.end(),
                        reinterpret_cast<int64_t *>(parameters.host)));
    queue.runAndWait(executable.handle);
  }

private:
  cuda::Node addParameterCopy(cuda::Graph graph) const;

  CUDAQueue &queue;
  /// The slots, and then the numbers of tasks.
  Buffer parameters;
  Owned<cuda::Executable, &cuda::Driver::destroyExecutable> executable;
};

cuda::Node GraphRecording::addParameterCopy(cuda::Graph graph) const {
  cuda::CopyNode copy{};
  copy.source.memory = cuda::kHostMemory;
  copy.source.host = parameters.host;
  copy.target.memory = cuda::kDeviceMemory;
  copy.target.device = parameters.address;
  copy.widthBytes = copy.source.pitch = copy.target.pitch = parameters.size;
  copy.height = copy.depth = copy.source.height = copy.target.height = 1;
  cuda::Node node = nullptr;
  getDriver().addCopy(&node, graph, nullptr, 0, &copy,
                      queue.device.context.handle);
  return node;
}

GraphRecording::GraphRecording(CUDAQueue &queue, const Batch &batch)
    : queue(queue),
      parameters(queue.device.allocate(
          (batch.slots.size() + batch.tasks.size()) * sizeof(int64_t),
          Visibility::Upload)),
      executable(queue.device.context) {
  Scope scope(queue.device.context);
  Owned<cuda::Graph, &cuda::Driver::destroyGraph> graph(queue.device.context);
  getDriver().createGraph(&graph.handle, 0);
  // The launches of one level may overlap, and follow all of the last level.
  std::vector<cuda::Node> last, level{addParameterCopy(graph.handle)};
  batch.forEachLaunch([&](const Launch &launch, size_t number, size_t slot) {
    if (launch.waits) {
      last.swap(level);
      level.clear();
    }
    cuda::Pointer slots = parameters.address + slot * sizeof(int64_t),
                  tasks = parameters.address +
                          (batch.slots.size() + number) * sizeof(int64_t);
    void *arguments[] = {&slots, &tasks};
    const LoadedKernel &kernel = *queue.device.kernels.at(launch.kernel);
    cuda::KernelNode node{kernel.function,
                          {kernel.blocks, 1, 1},
                          {kernel.threads, 1, 1},
                          0,
                          arguments,
                          nullptr};
    getDriver().addKernel(&level.emplace_back(), graph.handle, last.data(),
                          last.size(), &node);
  });
  getDriver().instantiate(&executable.handle, graph.handle, 0);
}

std::unique_ptr<Recording> CUDAQueue::record(const Batch &batch) {
  return std::make_unique<GraphRecording>(*this, batch);
}

std::unique_ptr<Queue> CUDADevice::createQueue(unsigned) const {
  return std::make_unique<CUDAQueue>(*this);
}

} // namespace

std::unique_ptr<Device> createCUDADevice(const Manifest &manifest,
                                         std::string_view name) {
  return std::make_unique<CUDADevice>(manifest, name);
}

std::string describeCUDADevices() {
  std::string text;
  for (const Card &card : listCards())
    text += "cuda: " + card.name + ", " + card.describeCapability() + "\n";
  return text;
}

} // namespace symshape::runtime
