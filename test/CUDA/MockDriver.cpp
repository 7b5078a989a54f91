//===- MockDriver.cpp - A libcuda.so.1 that runs kernels on the CPU -------===//
//
// It has the functions that the runtime uses, and reports misuse of them on
// standard error. Work on a stream happens only when the stream is waited for,
// and a graph's nodes run in the least natural order that their edges allow.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Driver.h"
#include "Machine.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

namespace cuda = symshape::runtime::cuda;
using namespace mock;

namespace {

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100;
/// The host cannot follow an address with this bit.
constexpr uint64_t kDeviceBit = uint64_t{1} << 55;
constexpr size_t kAlignment = 256, kMaxAllocation = size_t{1} << 34,
                 kMaxPoisoned = size_t{1} << 24;

struct Card {
  const char *name;
  int major, minor;
};
constexpr Card kCards[] = {{"Mock Turing", 7, 5}, {"Mock Ampere", 8, 0}};

using Work = std::function<void()>;

struct Object {
  virtual ~Object() = default;
};
struct Module : Object {
  std::shared_ptr<const Kernel> kernel;
};
struct Stream : Object {
  void finish() {
    for (const Work &work : std::exchange(pending, {}))
      work();
  }

  std::vector<Work> pending;
};
struct Graph : Object {
  struct Node {
    std::vector<size_t> dependencies;
    Work work;
  };
  std::vector<Node> nodes;
};
struct Executable : Object {
  std::vector<Work> steps;
};

struct State {
  std::mutex mutex;
  bool isInitialized = false;
  int references = 0;
  Memory memory;
  Stream defaultStream;
  std::map<const void *, std::unique_ptr<Object>> objects;
} state;
thread_local int contextDepth = 0;

enum class Needs : uint8_t { Initialization, Context };

template <typename Body>
int serve(Needs needs, Body body) {
  std::scoped_lock lock(state.mutex);
  try {
    require(state.isInitialized, "cuInit was not called");
    require(needs != Needs::Context || contextDepth > 0,
            "this thread has no current context");
    body();
    return 0;
  } catch (const std::bad_alloc &) {
    return kOutOfMemory;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "CUDA Validation: %s\n", error.what());
    return kInvalidValue;
  }
}

template <typename T, typename Handle>
T &create(Handle *handle) {
  auto object = std::make_unique<T>();
  T &created = *object;
  *handle = reinterpret_cast<Handle>(&created);
  state.objects[&created] = std::move(object);
  return created;
}

template <typename T>
T &get(const void *handle) {
  auto found = state.objects.find(handle);
  T *object = found == state.objects.end()
                  ? nullptr
                  : dynamic_cast<T *>(found->second.get());
  require(object, "a handle is invalid");
  return *object;
}

Stream &getStream(cuda::Stream handle) {
  return handle ? get<Stream>(handle) : state.defaultStream;
}

template <typename T>
int destroy(const void *handle) {
  return serve(Needs::Context, [&] { state.objects.erase(&get<T>(handle)); });
}

const Card &getCard(int device) {
  require(static_cast<size_t>(device) < std::size(kCards), "no such device");
  return kCards[device];
}

uint64_t allocate(size_t size, uint64_t tag) {
  require(size != 0, "an allocation is empty");
  void *data = nullptr;
  if (size > kMaxAllocation || posix_memalign(&data, kAlignment, size) != 0)
    throw std::bad_alloc();
  std::memset(data, kPoison, std::min(size, kMaxPoisoned));
  uint64_t address = reinterpret_cast<uint64_t>(data) | tag;
  state.memory[address] = {address, size, static_cast<char *>(data)};
  return address;
}

int release(uint64_t address, uint64_t tag) {
  return serve(Needs::Context, [&] {
    require(state.memory.count(address) && (address & kDeviceBit) == tag,
            "an address to free is not that of such an allocation");
    std::free(state.memory[address].data);
    state.memory.erase(address);
  });
}

Work makeCopy(uint64_t target, const void *source, size_t size) {
  require(size != 0, "a copy is empty");
  return [=] {
    const Region &region = state.memory.locate(target, size);
    std::memcpy(region.data + (target - region.address), source, size);
  };
}

Work makeLaunch(const cuda::KernelNode &launch) {
  std::shared_ptr<const Kernel> kernel = get<Module>(launch.function).kernel;
  unsigned blocks = launch.grid[0], threads = launch.block[0];
  require(blocks > 0 && threads > 0 && threads <= kernel->maxThreads &&
              launch.grid[1] * launch.grid[2] == 1 &&
              launch.block[1] * launch.block[2] == 1,
          "the grid or the block is invalid");
  std::vector<uint64_t> arguments(kernel->parameters.size());
  for (size_t number = 0; number < arguments.size(); ++number)
    arguments[number] = *static_cast<uint64_t *>(launch.arguments[number]);
  return [=] {
    try {
      kernel->run(state.memory, blocks, threads, arguments);
    } catch (const std::runtime_error &error) {
      throw std::runtime_error("in " + kernel->name + ", " + error.what());
    }
  };
}

/// A node's handle is its position, counted from 1.
void addNode(cuda::Node *node, cuda::Graph handle,
             const cuda::Node *dependencies, size_t count, Work work) {
  std::vector<Graph::Node> &nodes = get<Graph>(handle).nodes;
  std::vector<size_t> positions;
  for (size_t number = 0; number < count; ++number) {
    positions.push_back(reinterpret_cast<size_t>(dependencies[number]) - 1);
    require(positions.back() < nodes.size(), "a dependency is invalid");
  }
  nodes.push_back({positions, std::move(work)});
  *node = reinterpret_cast<cuda::Node>(nodes.size());
}

} // namespace

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

#define SYMSHAPE_DECLARE(name, symbol, ...)                                    \
  __attribute__((visibility("default"))) int symbol(__VA_ARGS__);
SYMSHAPE_CUDA_FUNCTIONS(SYMSHAPE_DECLARE)

int cuGetErrorString(int code, const char **text) {
  *text = code == kOutOfMemory ? "out of memory"
          : code == kNoDevice  ? "no CUDA-capable device is detected"
                               : "invalid argument";
  return 0;
}

int cuInit(unsigned flags) {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible && !*visible)
    return kNoDevice;
  std::scoped_lock lock(state.mutex);
  state.isInitialized = true;
  return flags == 0 ? 0 : kInvalidValue;
}

int cuDeviceGetCount(int *count) {
  return serve(Needs::Initialization, [&] { *count = std::size(kCards); });
}

int cuDeviceGet(int *device, int ordinal) {
  return serve(Needs::Initialization, [&] { getCard(*device = ordinal); });
}

int cuDeviceGetName(char *name, int length, int device) {
  return serve(Needs::Initialization, [&] {
    std::snprintf(name, length, "%s", getCard(device).name);
  });
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return serve(Needs::Initialization, [&] {
    *value = std::map<int, int>{{cuda::kMultiprocessorCount, 3},
                                {cuda::kCapabilityMajor, getCard(device).major},
                                {cuda::kCapabilityMinor, getCard(device).minor}}
                 .at(attribute);
  });
}

int cuDevicePrimaryCtxRetain(cuda::Context *context, int device) {
  return serve(Needs::Initialization, [&] {
    require(getCard(device).major >= 8, "the device cannot run sm_80 code");
    ++state.references;
    *context = reinterpret_cast<cuda::Context>(&state);
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return serve(Needs::Initialization, [&] {
    require(state.references > 0, "the context is released too often");
    require(--state.references > 0 ||
                (state.objects.empty() && state.memory.empty()),
            "memory or objects outlive the context");
  });
}

int cuCtxPushCurrent_v2(cuda::Context context) {
  return serve(Needs::Initialization, [&] {
    require(state.references > 0 &&
                context == reinterpret_cast<cuda::Context>(&state),
            "the context is invalid");
    ++contextDepth;
  });
}

int cuCtxPopCurrent_v2(cuda::Context *context) {
  return serve(Needs::Context, [&] {
    *context = reinterpret_cast<cuda::Context>(&state);
    --contextDepth;
  });
}

int cuModuleLoadDataEx(cuda::Module *module, const void *image,
                       unsigned numOptions, int *options, void **values) {
  return serve(Needs::Context, [&] {
    require(numOptions == 2 && options[0] == cuda::kErrorLog &&
                options[1] == cuda::kErrorLogBytes,
            "the options are not those of an error log");
    try {
      auto kernel = std::make_shared<Kernel>(static_cast<const char *>(image));
      create<Module>(module).kernel = kernel;
    } catch (const std::exception &error) {
      std::snprintf(static_cast<char *>(values[0]),
                    reinterpret_cast<size_t>(values[1]), "%s", error.what());
      throw;
    }
  });
}

int cuModuleUnload(cuda::Module module) { return destroy<Module>(module); }

int cuModuleGetFunction(cuda::Function *function, cuda::Module module,
                        const char *name) {
  return serve(Needs::Context, [&] {
    require(get<Module>(module).kernel->name == name, "no such function");
    *function = reinterpret_cast<cuda::Function>(module);
  });
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                cuda::Function function,
                                                int threads, size_t) {
  return serve(Needs::Context, [&] {
    get<Module>(function);
    *blocks = threads > 128 ? 1 : 2;
  });
}

int cuMemAlloc_v2(cuda::Pointer *pointer, size_t size) {
  return serve(Needs::Context, [&] { *pointer = allocate(size, kDeviceBit); });
}

int cuMemFree_v2(cuda::Pointer pointer) { return release(pointer, kDeviceBit); }

int cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  return serve(Needs::Context, [&] {
    require(flags == cuda::kMappedToDevice, "the flags are unknown");
    *pointer = reinterpret_cast<void *>(allocate(size, 0));
  });
}

int cuMemFreeHost(void *pointer) {
  return release(reinterpret_cast<uint64_t>(pointer), 0);
}

int cuMemHostGetDevicePointer_v2(cuda::Pointer *pointer, void *host, unsigned) {
  return serve(Needs::Context, [&] {
    state.memory.locate(*pointer = reinterpret_cast<uint64_t>(host), 1);
  });
}

int cuMemcpyHtoDAsync_v2(cuda::Pointer target, const void *source, size_t size,
                         cuda::Stream stream) {
  return serve(Needs::Context, [&] {
    getStream(stream).pending.push_back(makeCopy(target, source, size));
  });
}

int cuStreamCreate(cuda::Stream *stream, unsigned) {
  return serve(Needs::Context, [&] { create<Stream>(stream); });
}

int cuStreamDestroy_v2(cuda::Stream stream) { return destroy<Stream>(stream); }

int cuStreamSynchronize(cuda::Stream stream) {
  return serve(Needs::Context, [&] { getStream(stream).finish(); });
}

int cuCtxSynchronize() {
  return serve(Needs::Context, [&] {
    state.defaultStream.finish();
    for (auto &[handle, object] : state.objects)
      if (auto *stream = dynamic_cast<Stream *>(object.get()))
        stream->finish();
  });
}

int cuLaunchKernel(cuda::Function function, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, cuda::Stream stream,
                   void **arguments, void **extra) {
  return serve(Needs::Context, [&] {
    getStream(stream).pending.push_back(makeLaunch({function,
                                                    {gridX, gridY, gridZ},
                                                    {blockX, blockY, blockZ},
                                                    sharedBytes,
                                                    arguments,
                                                    extra}));
  });
}

int cuGraphCreate(cuda::Graph *graph, unsigned) {
  return serve(Needs::Context, [&] { create<Graph>(graph); });
}

int cuGraphDestroy(cuda::Graph graph) { return destroy<Graph>(graph); }

int cuGraphAddKernelNode(cuda::Node *node, cuda::Graph graph,
                         const cuda::Node *dependencies, size_t count,
                         const cuda::KernelNode *launch) {
  return serve(Needs::Context, [&] {
    addNode(node, graph, dependencies, count, makeLaunch(*launch));
  });
}

int cuGraphAddMemcpyNode(cuda::Node *node, cuda::Graph graph,
                         const cuda::Node *dependencies, size_t count,
                         const cuda::CopyNode *copy, cuda::Context) {
  return serve(Needs::Context, [&] {
    require(copy->source.memory == cuda::kHostMemory &&
                copy->target.memory == cuda::kDeviceMemory &&
                copy->height == 1 && copy->depth == 1,
            "the copy is not of one row to the device");
    // A graph can only read memory that is pinned.
    state.memory.locate(reinterpret_cast<uint64_t>(copy->source.host),
                        copy->widthBytes);
    addNode(node, graph, dependencies, count,
            makeCopy(copy->target.device, copy->source.host, copy->widthBytes));
  });
}

int cuGraphInstantiateWithFlags(cuda::Executable *executable, cuda::Graph graph,
                                unsigned long long) {
  return serve(Needs::Context, [&] {
    const std::vector<Graph::Node> &nodes = get<Graph>(graph).nodes;
    std::vector<Work> &steps = create<Executable>(executable).steps;
    std::vector<bool> isPlaced(nodes.size());
    std::function<void(size_t)> place = [&](size_t number) {
      if (isPlaced[number])
        return;
      isPlaced[number] = true;
      std::for_each(nodes[number].dependencies.rbegin(),
                    nodes[number].dependencies.rend(), place);
      steps.push_back(nodes[number].work);
    };
    for (size_t number = nodes.size(); number-- > 0;)
      place(number);
  });
}

int cuGraphExecDestroy(cuda::Executable executable) {
  return destroy<Executable>(executable);
}

int cuGraphLaunch(cuda::Executable executable, cuda::Stream stream) {
  return serve(Needs::Context, [&] {
    getStream(stream).pending.emplace_back([=] {
      for (const Work &step : get<Executable>(executable).steps)
        step();
    });
  });
}

// NOLINTEND(readability-identifier-naming)

} // extern "C"
