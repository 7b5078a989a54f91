//===- CPUDevice.cpp - Kernels on the host's own cores --------------------===//

#include "Device.h"
#include "ThreadPool.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>

namespace symshape::runtime {
namespace {

/// Less work than this takes about as long as handing it to another thread.
constexpr int64_t kMinWorkPerPiece = 8192;
/// More pieces than threads even out cores that are also busy elsewhere.
constexpr int64_t kPiecesPerThread = 4;
constexpr size_t kHugePage = size_t{2} << 20;

unsigned countUsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0
             ? CPU_COUNT(&cores)
             : std::thread::hardware_concurrency();
}

class CPUQueue : public Queue {
public:
  CPUQueue(const std::vector<abi::KernelFunction> &kernels, unsigned threads)
      : kernels(kernels), pool(threads != 0 ? threads : countUsableCores()) {}

  void launch(const Sequence &sequence, const int64_t *values,
              abi::Address status) override {
    int64_t threads = pool.getNumThreads();
    for (const Launch &launch : sequence) {
      int64_t tasks = values[launch.tasks];
      if (tasks == 0)
        continue;
      int64_t pieces =
          std::min({tasks, values[launch.work] / kMinWorkPerPiece,
                    threads == 1 ? 1 : threads * kPiecesPerThread});
      if (pieces > threads)
        pieces -= pieces % threads;
      slots.resize(std::max(slots.size(), launch.arguments.size() + 1));
      gatherSlots(launch, values, status, slots.data());
      pool.run(kernels[launch.kernel], slots.data(), tasks, pieces);
    }
  }

private:
  const std::vector<abi::KernelFunction> &kernels;
  ThreadPool pool;
  std::vector<int64_t> slots;
};

class CPUDevice : public Device {
public:
  CPUDevice(const Manifest &manifest, const NativeLibrary &library) {
    for (const Kernel &kernel : manifest.kernels)
      kernels.push_back(library.get<abi::KernelFunction>(kernel.name));
  }

  bool sharesHostMemory() const override { return true; }

  Buffer allocate(size_t size, Visibility) const override {
    bool isHuge = size >= kHugePage;
    void *data = nullptr;
    if (posix_memalign(&data, isHuge ? kHugePage : abi::kAlignment,
                       std::max<size_t>(size, 1)) != 0)
      throw std::runtime_error("out of memory: cannot allocate " +
                               std::to_string(size) + " bytes");
    if (isHuge)
      madvise(data, size, MADV_HUGEPAGE);
    return {reinterpret_cast<abi::Address>(data), static_cast<char *>(data),
            size, std::shared_ptr<void>(data, std::free)};
  }

  Buffer upload(std::string_view data, bool isWritable) const override {
    auto address = reinterpret_cast<abi::Address>(data.data());
    // Safetensors files need not align their data.
    if (!isWritable && address % alignof(int64_t) == 0)
      return {address, nullptr, data.size(), nullptr};
    Buffer copy = allocate(data.size(), Visibility::Shared);
    data.copy(copy.host, data.size());
    return copy;
  }

  std::unique_ptr<Queue> createQueue(unsigned threads) const override {
    return std::make_unique<CPUQueue>(kernels, threads);
  }

private:
  std::vector<abi::KernelFunction> kernels;
};

} // namespace

std::unique_ptr<Device> createCPUDevice(const Manifest &manifest,
                                        const NativeLibrary &library) {
  return std::make_unique<CPUDevice>(manifest, library);
}

std::string describeCPU() {
  return "cpu: " + std::to_string(countUsableCores()) + " threads\n";
}

} // namespace symshape::runtime
