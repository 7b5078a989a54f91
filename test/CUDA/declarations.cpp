//===- declarations.cpp - Our view of the driver against NVIDIA's header --===//

#include "CUDA/Driver.h"

#include <cuda.h>
#include <type_traits>

namespace ours = symshape::runtime::cuda;

template <typename A, typename B>
constexpr bool kIsAlike =
    sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>;

template <typename... Theirs, typename... Ours>
constexpr bool areAlike(CUresult (*)(Theirs...), int (*)(Ours...)) {
  return (kIsAlike<Theirs, Ours> && ...);
}

#define SYMSHAPE_COMPARE(name, symbol, ...)                                    \
  static_assert(areAlike(&symbol, static_cast<int (*)(__VA_ARGS__)>(nullptr)));
namespace symshape::runtime {
SYMSHAPE_CUDA_FUNCTIONS(SYMSHAPE_COMPARE)
} // namespace symshape::runtime

static_assert(
    ours::kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT &&
    ours::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
    ours::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR &&
    ours::kErrorLog == CU_JIT_ERROR_LOG_BUFFER &&
    ours::kErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES &&
    ours::kMappedToDevice == CU_MEMHOSTALLOC_DEVICEMAP &&
    ours::kNonBlocking == CU_STREAM_NON_BLOCKING &&
    ours::kHostMemory == CU_MEMORYTYPE_HOST &&
    ours::kDeviceMemory == CU_MEMORYTYPE_DEVICE);

#define SYMSHAPE_KERNEL_FIELD(field, theirs)                                   \
  static_assert(offsetof(ours::KernelNode, field) ==                           \
                offsetof(CUDA_KERNEL_NODE_PARAMS_v1, theirs))
static_assert(kIsAlike<ours::KernelNode, CUDA_KERNEL_NODE_PARAMS_v1>);
SYMSHAPE_KERNEL_FIELD(grid, gridDimX);
SYMSHAPE_KERNEL_FIELD(block, blockDimX);
SYMSHAPE_KERNEL_FIELD(sharedBytes, sharedMemBytes);
SYMSHAPE_KERNEL_FIELD(arguments, kernelParams);

#define SYMSHAPE_COPY_FIELD(field, theirs)                                     \
  static_assert(offsetof(ours::CopyNode, field) ==                             \
                offsetof(CUDA_MEMCPY3D_v2, theirs))
static_assert(kIsAlike<ours::CopyNode, CUDA_MEMCPY3D_v2>);
SYMSHAPE_COPY_FIELD(source.memory, srcMemoryType);
SYMSHAPE_COPY_FIELD(source.host, srcHost);
SYMSHAPE_COPY_FIELD(source.pitch, srcPitch);
SYMSHAPE_COPY_FIELD(source.height, srcHeight);
SYMSHAPE_COPY_FIELD(target.memory, dstMemoryType);
SYMSHAPE_COPY_FIELD(target.device, dstDevice);
SYMSHAPE_COPY_FIELD(widthBytes, WidthInBytes);
SYMSHAPE_COPY_FIELD(height, Height);
SYMSHAPE_COPY_FIELD(depth, Depth);
