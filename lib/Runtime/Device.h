//===- Device.h - Where kernels run -----------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_DEVICE_H
#define SYMSHAPE_LIB_RUNTIME_DEVICE_H

#include "Manifest.h"
#include "NativeLibrary.h"

#include <memory>
#include <stdexcept>

namespace symshape::runtime {

class View;

struct Buffer {
  abi::Address address = 0;
  /// Null if the host cannot reach it.
  char *host = nullptr;
  size_t size = 0;
  std::shared_ptr<void> owner;
};

enum class Visibility : uint8_t {
  DeviceOnly,
  /// The host reads and writes it, and kernels touch it about once.
  Shared,
  /// The host fills it before a call, and kernels may read it many times.
  Upload,
};

/// Belongs to one context.
class Queue {
public:
  virtual ~Queue() = default;

  /// Comes before the first launch that reads an `Upload` buffer, once the
  /// host has filled that many bytes of it.
  virtual void send(const Buffer &buffer, size_t size) {}
  /// May return before the kernels have run, but is done with `values`.
  /// `status` is the address of the first `CheckStatus`.
  virtual void launch(const Sequence &sequence, const int64_t *values,
                      abi::Address status) = 0;
  /// Returns when the host can read the results.
  virtual void wait() {}
  /// Forgets the launches that have not started.
  virtual void discard() {}

  /// Later work goes to a caller's CUDA stream, or else to the queue's own.
  virtual void useStream(std::optional<void *> stream) {}
  /// Copies between a view of device memory and a dense buffer, ahead of the
  /// launches that have not started, and waits for it.
  virtual void copy(const View &view, abi::Address dense, bool isReading) {
    throw std::logic_error("this device takes no tensors of its own");
  }

  int64_t numRecordings = 0;
};

/// Writes the slots of a launch, and returns their end.
inline int64_t *gatherSlots(const Launch &launch, const int64_t *values,
                            abi::Address status, int64_t *slots) {
  *slots++ = static_cast<int64_t>(status +
                                  launch.firstCheck * sizeof(abi::CheckStatus));
  for (uint32_t position : launch.arguments)
    *slots++ = values[position];
  return slots;
}

/// A device with one model's kernels on it. All contexts share it.
class Device {
public:
  virtual ~Device() = default;
  /// Whether kernels can use any host pointer as an address.
  virtual bool sharesHostMemory() const = 0;
  /// -1 unless it is a CUDA device, the only kind that callers may have
  /// tensors on.
  virtual int getCUDAOrdinal() const { return -1; }
  virtual Buffer allocate(size_t size, Visibility visibility) const = 0;
  /// Unless kernels are to write to it, the result may refer to `data`.
  virtual Buffer upload(std::string_view data, bool isWritable) const = 0;
  virtual std::unique_ptr<Queue> createQueue(unsigned threads) const = 0;
};

/// `problems` has a clause for each device that was passed over.
[[noreturn]] inline void throwNoDevice(const std::string &kind,
                                       std::string_view name,
                                       const std::string &problems) {
  throw std::runtime_error(
      "no " + kind + " device" +
      (name.empty() ? "" : " named '" + std::string(name) + "'") +
      " can run this model" + problems);
}

std::unique_ptr<Device> createCPUDevice(const Manifest &manifest,
                                        const NativeLibrary &library);
std::string describeCPU();

/// Takes the best device whose name contains `name`.
std::unique_ptr<Device> createVulkanDevice(const Manifest &manifest,
                                           std::string_view name);
std::string describeVulkanDevices();

/// Takes the first usable device whose name contains `name`. "cuda:1" names
/// one by its ordinal.
std::unique_ptr<Device> createCUDADevice(const Manifest &manifest,
                                         std::string_view name);
std::string describeCUDADevices();

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_DEVICE_H
