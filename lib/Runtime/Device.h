//===- Device.h - Where kernels run -----------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_DEVICE_H
#define SYMSHAPE_LIB_RUNTIME_DEVICE_H

#include "Manifest.h"
#include "NativeLibrary.h"

#include <memory>

namespace symshape::runtime {

struct Buffer {
  abi::Address address = 0;
  /// Null if the host cannot reach it.
  char *host = nullptr;
  size_t size = 0;
  std::shared_ptr<void> owner;
};

enum class Visibility : uint8_t { DeviceOnly, Shared };

struct Launch {
  int64_t kernel, tasks, work;
  /// Where its arguments start in `Schedule::slots`.
  size_t firstSlot;
};

/// The launches of one call. Each may read what the earlier ones wrote.
struct Schedule {
  std::vector<Launch> launches;
  std::vector<int64_t> slots;
};

/// Belongs to one context.
class Queue {
public:
  virtual ~Queue() = default;
  /// Returns when the host can read the results.
  virtual void run(const Schedule &schedule) = 0;
};

/// A device with one model's kernels on it. All contexts share it.
class Device {
public:
  virtual ~Device() = default;
  /// Whether kernels can use any host pointer as an address.
  virtual bool sharesHostMemory() const = 0;
  virtual Buffer allocate(size_t size, Visibility visibility) const = 0;
  /// The result may refer to `data`.
  virtual Buffer upload(std::string_view data) const = 0;
  virtual std::unique_ptr<Queue> createQueue(unsigned threads) const = 0;
};

std::unique_ptr<Device> createCPUDevice(const Manifest &manifest,
                                        const NativeLibrary &library);
std::string describeCPU();

/// Takes the best device whose name contains `name`.
std::unique_ptr<Device> createVulkanDevice(const Manifest &manifest,
                                           std::string_view name);
std::string describeVulkanDevices();

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_DEVICE_H
