//===- Driver.h - What the runtime uses of CUDA's driver --------*- C++ -*-===//
//
// Declared here, so that building needs no CUDA toolkit. A test compares these
// declarations with NVIDIA's header.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_LIB_RUNTIME_CUDA_DRIVER_H
#define SYMSHAPE_LIB_RUNTIME_CUDA_DRIVER_H

#include <cstddef>
#include <cstdint>

namespace symshape::runtime::cuda {

using Pointer = uint64_t;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Function = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;
using Graph = struct OpaqueGraph *;
using Node = struct OpaqueNode *;
using Executable = struct OpaqueExecutable *;

inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kErrorLog = 5, kErrorLogBytes = 6;
inline constexpr unsigned kMappedToDevice = 2;
inline constexpr unsigned kNonBlocking = 1;
inline constexpr int kHostMemory = 1, kDeviceMemory = 2;

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
struct KernelNode {
  Function function;
  unsigned grid[3], block[3], sharedBytes;
  void **arguments, **extra;
};

/// `CUDA_MEMCPY3D_v2`.
struct CopyNode {
  struct Side {
    size_t x, y, z, level;
    int memory;
    void *host;
    Pointer device;
    void *array, *reserved;
    size_t pitch, height;
  };
  Side source, target;
  size_t widthBytes, height, depth;
};

// Our name, the library's symbol, and the parameters. Each returns 0 or an
// error code.
#define SYMSHAPE_CUDA_FUNCTIONS(F)                                             \
  F(getErrorString, cuGetErrorString, int, const char **)                      \
  F(init, cuInit, unsigned)                                                    \
  F(countDevices, cuDeviceGetCount, int *)                                     \
  F(getDevice, cuDeviceGet, int *, int)                                        \
  F(getName, cuDeviceGetName, char *, int, int)                                \
  F(getAttribute, cuDeviceGetAttribute, int *, int, int)                       \
  F(retainContext, cuDevicePrimaryCtxRetain, cuda::Context *, int)             \
  F(releaseContext, cuDevicePrimaryCtxRelease_v2, int)                         \
  F(pushContext, cuCtxPushCurrent_v2, cuda::Context)                           \
  F(popContext, cuCtxPopCurrent_v2, cuda::Context *)                           \
  F(synchronizeContext, cuCtxSynchronize, )                                    \
  F(loadModule, cuModuleLoadDataEx, cuda::Module *, const void *, unsigned,    \
    int *, void **)                                                            \
  F(unloadModule, cuModuleUnload, cuda::Module)                                \
  F(getFunction, cuModuleGetFunction, cuda::Function *, cuda::Module,          \
    const char *)                                                              \
  F(getOccupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *,          \
    cuda::Function, int, size_t)                                               \
  F(allocate, cuMemAlloc_v2, cuda::Pointer *, size_t)                          \
  F(free, cuMemFree_v2, cuda::Pointer)                                         \
  F(allocateHost, cuMemHostAlloc, void **, size_t, unsigned)                   \
  F(freeHost, cuMemFreeHost, void *)                                           \
  F(getDevicePointer, cuMemHostGetDevicePointer_v2, cuda::Pointer *, void *,   \
    unsigned)                                                                  \
  F(copyToDevice, cuMemcpyHtoDAsync_v2, cuda::Pointer, const void *, size_t,   \
    cuda::Stream)                                                              \
  F(createStream, cuStreamCreate, cuda::Stream *, unsigned)                    \
  F(destroyStream, cuStreamDestroy_v2, cuda::Stream)                           \
  F(synchronize, cuStreamSynchronize, cuda::Stream)                            \
  F(launchKernel, cuLaunchKernel, cuda::Function, unsigned, unsigned,          \
    unsigned, unsigned, unsigned, unsigned, unsigned, cuda::Stream, void **,   \
    void **)                                                                   \
  F(createGraph, cuGraphCreate, cuda::Graph *, unsigned)                       \
  F(destroyGraph, cuGraphDestroy, cuda::Graph)                                 \
  F(addKernel, cuGraphAddKernelNode, cuda::Node *, cuda::Graph,                \
    const cuda::Node *, size_t, const cuda::KernelNode *)                      \
  F(addCopy, cuGraphAddMemcpyNode, cuda::Node *, cuda::Graph,                  \
    const cuda::Node *, size_t, const cuda::CopyNode *, cuda::Context)         \
  F(instantiate, cuGraphInstantiateWithFlags, cuda::Executable *, cuda::Graph, \
    unsigned long long)                                                        \
  F(destroyExecutable, cuGraphExecDestroy, cuda::Executable)                   \
  F(launchGraph, cuGraphLaunch, cuda::Executable, cuda::Stream)

[[noreturn]] void throwError(const char *symbol, int code);

template <typename... Parameters>
struct EntryPoint {
  /// Throws if the driver reports an error. `unchecked` is for destructors.
  void operator()(Parameters... arguments) const {
    if (int code = unchecked(arguments...))
      throwError(symbol, code);
  }

  const char *symbol;
  int (*unchecked)(Parameters...);
};

struct Driver {
#define SYMSHAPE_DECLARE(name, symbol, ...)                                    \
  EntryPoint<__VA_ARGS__> name{#symbol, nullptr};
  SYMSHAPE_CUDA_FUNCTIONS(SYMSHAPE_DECLARE)
#undef SYMSHAPE_DECLARE
};

/// Opens and initializes the driver on first use, or throws.
const Driver &getDriver();

} // namespace symshape::runtime::cuda

#endif // SYMSHAPE_LIB_RUNTIME_CUDA_DRIVER_H
