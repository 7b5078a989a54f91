//===- VulkanDevice.cpp - Kernels on a Vulkan 1.2 device ------------------===//
//
// Kernels read their addresses and sizes from a parameter buffer, and launch
// counts come from it too. So a context records its commands once, and a call
// at a new shape only rewrites that buffer.
//
//===----------------------------------------------------------------------===//

#include "PipelineCache.h"
#include "RecordingQueue.h"

#include <mutex>
#include <utility>

namespace symshape::runtime {
namespace {

//===----------------------------------------------------------------------===//
// The device
//===----------------------------------------------------------------------===//

struct Allocation {
  raii::DeviceMemory memory = nullptr;
  raii::Buffer buffer = nullptr;
};

vk::Buffer getHandle(const Buffer &buffer) {
  return *static_cast<const Allocation *>(buffer.owner.get())->buffer;
}

class VulkanDevice : public Device {
public:
  VulkanDevice(const Manifest &manifest, std::string_view name);

  bool sharesHostMemory() const override { return false; }
  Buffer allocate(size_t size, Visibility visibility) const override;
  Buffer upload(std::string_view data, bool) const override;
  std::unique_ptr<Queue> createQueue(unsigned threads) const override;

private:
  friend class Commands;
  friend class VulkanRecording;

  /// Returns the forms of the kernels for the device that it picks.
  std::vector<Variant> open(const Manifest &manifest, std::string_view name);
  raii::DeviceMemory allocateMemory(vk::MemoryRequirements needs,
                                    Visibility visibility) const;
  [[noreturn]] void throwOutOfMemory(size_t size) const {
    throw std::runtime_error("out of memory: " + getName(physical) +
                             " cannot allocate " + std::to_string(size) +
                             " bytes at once");
  }

  Instance instance;
  raii::PhysicalDevice physical = nullptr;
  raii::Device device = nullptr;
  uint32_t family = 0;
  raii::Queue queue = nullptr;
  /// Also guards `chunk`.
  mutable std::mutex queueMutex;
  raii::PipelineLayout layout = nullptr;
  std::vector<raii::Pipeline> pipelines;
  uint32_t maxGroups = 0;
  vk::DeviceSize maxAllocation = 0;
  /// Where the next small weight goes.
  mutable Buffer chunk;
  mutable size_t chunkUsed = 0;
};

/// A command buffer, and the means to run it.
class Commands {
public:
  explicit Commands(const VulkanDevice &owner)
      : owner(owner),
        pool(owner.device, vk::CommandPoolCreateInfo({}, owner.family)),
        buffer(std::move(
            raii::CommandBuffers(owner.device,
                                 {*pool, vk::CommandBufferLevel::ePrimary, 1})
                .front())),
        fence(owner.device, vk::FenceCreateInfo()) {}

  template <typename Recorder>
  void record(Recorder recorder) {
    pool.reset();
    buffer.begin({});
    recorder(buffer);
    // For the host, and for whatever is submitted next.
    vk::MemoryBarrier barrier(vk::AccessFlagBits::eMemoryWrite,
                              vk::AccessFlagBits::eHostRead |
                                  vk::AccessFlagBits::eShaderRead |
                                  vk::AccessFlagBits::eShaderWrite);
    buffer.pipelineBarrier(vk::PipelineStageFlagBits::eAllCommands,
                           vk::PipelineStageFlagBits::eHost |
                               vk::PipelineStageFlagBits::eComputeShader,
                           {}, barrier, {}, {});
    buffer.end();
  }

  void runAndWait() {
    {
      std::scoped_lock lock(owner.queueMutex);
      owner.queue.submit(vk::SubmitInfo().setCommandBuffers(*buffer), *fence);
    }
    while (owner.device.waitForFences(*fence, true, UINT64_MAX) ==
           vk::Result::eTimeout) {
    }
    owner.device.resetFences(*fence);
  }

private:
  const VulkanDevice &owner;
  raii::CommandPool pool;
  raii::CommandBuffer buffer;
  raii::Fence fence;
};

std::vector<Variant> VulkanDevice::open(const Manifest &manifest,
                                        std::string_view name) {
  std::string problems;
  for (raii::PhysicalDevice &candidate : instance.getDevices()) {
    if (getName(candidate).find(name) == std::string::npos)
      continue;
    Selection selection(instance, candidate, manifest);
    const char *missing = selection.missing;
    std::vector<vk::QueueFamilyProperties> families =
        candidate.getQueueFamilyProperties();
    auto compute =
        std::find_if(families.begin(), families.end(), [](const auto &each) {
          return each.queueFlags & vk::QueueFlagBits::eCompute;
        });
    if (missing || compute == families.end()) {
      problems += "; " + getName(candidate) + " lacks " +
                  (missing ? missing : "compute");
      continue;
    }
    family = compute - families.begin();
    float priority = 1;
    vk::DeviceQueueCreateInfo queues({}, family, 1, &priority);
    device = raii::Device(candidate, selection.getCreateInfo(queues));
    physical = std::move(candidate);
    return selection.kernels;
  }
  throwNoDevice("Vulkan", name, problems);
}

VulkanDevice::VulkanDevice(const Manifest &manifest, std::string_view name) {
  std::vector<Variant> kernels = open(manifest, name);
  queue = device.getQueue(family, 0);
  auto properties =
      physical.getProperties2<vk::PhysicalDeviceProperties2,
                              vk::PhysicalDeviceMaintenance3Properties>();
  // A kernel's step must fit in its 32-bit indices.
  maxGroups =
      std::min(properties.get().properties.limits.maxComputeWorkGroupCount[0],
               uint32_t{1} << 20);
  maxAllocation = properties.get<vk::PhysicalDeviceMaintenance3Properties>()
                      .maxMemoryAllocationSize;
  if (properties.get().properties.apiVersion >= VK_API_VERSION_1_3)
    maxAllocation =
        std::min(maxAllocation,
                 physical
                     .getProperties2<vk::PhysicalDeviceProperties2,
                                     vk::PhysicalDeviceMaintenance4Properties>()
                     .get<vk::PhysicalDeviceMaintenance4Properties>()
                     .maxBufferSize);

  vk::PushConstantRange address(vk::ShaderStageFlagBits::eCompute, 0,
                                sizeof(abi::Address));
  layout = device.createPipelineLayout(
      vk::PipelineLayoutCreateInfo({}, {}, address));
  pipelines = createPipelines(physical, device, *layout, kernels);
}

raii::DeviceMemory VulkanDevice::allocateMemory(vk::MemoryRequirements needs,
                                                Visibility visibility) const {
  using Flag = vk::MemoryPropertyFlagBits;
  vk::MemoryPropertyFlags needed;
  if (visibility != Visibility::DeviceOnly)
    needed = Flag::eHostVisible | Flag::eHostCoherent;
  vk::MemoryPropertyFlags wanted =
      needed | (visibility == Visibility::Shared ? Flag::eHostCached
                                                 : Flag::eDeviceLocal);
  // Using these takes features that are not enabled.
  vk::MemoryPropertyFlags barred = Flag::eProtected | Flag::eDeviceCoherentAMD;
  vk::PhysicalDeviceMemoryProperties memory = physical.getMemoryProperties();
  vk::MemoryAllocateFlagsInfo addressed(
      vk::MemoryAllocateFlagBits::eDeviceAddress);
  for (vk::MemoryPropertyFlags flags : {wanted, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      // The part of a device's memory that the host can reach may be small.
      auto [offered, heap] = memory.memoryTypes[type];
      if (!(needs.memoryTypeBits >> type & 1) ||
          (offered & (flags | barred)) != flags ||
          needs.size > memory.memoryHeaps[heap].size)
        continue;
      try {
        return device.allocateMemory({needs.size, type, &addressed});
      } catch (const vk::OutOfDeviceMemoryError &) {
        continue;
      }
    }
  }
  throwOutOfMemory(needs.size);
}

Buffer VulkanDevice::allocate(size_t size, Visibility visibility) const {
  if (size > maxAllocation)
    throwOutOfMemory(size);
  using Usage = vk::BufferUsageFlagBits;
  auto allocation = std::make_shared<Allocation>();
  allocation->buffer = device.createBuffer(
      {{},
       std::max<size_t>(size, abi::kAlignment),
       Usage::eStorageBuffer | Usage::eShaderDeviceAddress |
           Usage::eIndirectBuffer | Usage::eTransferSrc | Usage::eTransferDst});
  allocation->memory =
      allocateMemory(allocation->buffer.getMemoryRequirements(), visibility);
  allocation->buffer.bindMemory(*allocation->memory, 0);
  void *host = visibility != Visibility::DeviceOnly
                   ? allocation->memory.mapMemory(0, VK_WHOLE_SIZE)
                   : nullptr;
  return {device.getBufferAddress({*allocation->buffer}),
          static_cast<char *>(host), size, allocation};
}

Buffer VulkanDevice::upload(std::string_view data, bool isWritable) const {
  // Small weights share allocations, of which a device may allow only 4096.
  constexpr size_t kChunk = 4 << 20;
  size_t offset = 0;
  Buffer target;
  if (isWritable || data.size() > kChunk / 4) {
    target = allocate(data.size(), Visibility::DeviceOnly);
  } else {
    std::scoped_lock lock(queueMutex);
    if (!chunk.owner || chunkUsed + data.size() > kChunk) {
      chunk = allocate(kChunk, Visibility::DeviceOnly);
      chunkUsed = 0;
    }
    offset = std::exchange(chunkUsed,
                           chunkUsed + (data.size() / abi::kAlignment + 1) *
                                           abi::kAlignment);
    target = {chunk.address + offset, nullptr, data.size(), chunk.owner};
  }
  if (data.empty())
    return target;
  Buffer staging = allocate(data.size(), Visibility::Shared);
  data.copy(staging.host, data.size());
  Commands commands(*this);
  commands.record([&](raii::CommandBuffer &buffer) {
    buffer.copyBuffer(getHandle(staging), getHandle(target),
                      vk::BufferCopy(0, offset, data.size()));
  });
  commands.runAndWait();
  return target;
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

/// The parameter block holds all slots, and then all launch counts.
class VulkanRecording : public Recording {
public:
  VulkanRecording(const VulkanDevice &device, const Batch &batch);

  void replay(const Batch &batch) override {
    auto *groups = reinterpret_cast<vk::DispatchIndirectCommand *>(
        std::copy(batch.slots.begin(), batch.slots.end(),
                  reinterpret_cast<int64_t *>(parameters.host)));
    for (int64_t tasks : batch.tasks)
      *groups++ = vk::DispatchIndirectCommand{
          static_cast<uint32_t>(std::min(tasks, maxGroups)), 1, 1};
    commands.runAndWait();
  }

private:
  int64_t maxGroups;
  Buffer parameters;
  Commands commands;
};

VulkanRecording::VulkanRecording(const VulkanDevice &device, const Batch &batch)
    : maxGroups(device.maxGroups), commands(device) {
  auto getGroupsOffset = [&](size_t launch) {
    return batch.slots.size() * sizeof(int64_t) +
           launch * sizeof(vk::DispatchIndirectCommand);
  };
  parameters =
      device.allocate(getGroupsOffset(batch.tasks.size()), Visibility::Upload);
  commands.record([&](raii::CommandBuffer &buffer) {
    auto compute = vk::PipelineStageFlagBits::eComputeShader;
    vk::MemoryBarrier barrier(vk::AccessFlagBits::eShaderWrite,
                              vk::AccessFlagBits::eShaderRead |
                                  vk::AccessFlagBits::eShaderWrite);
    batch.forEachLaunch([&](const Launch &launch, size_t number,
                            size_t firstSlot) {
      if (launch.waits && number != 0)
        buffer.pipelineBarrier(compute, compute, {}, barrier, {}, {});
      buffer.bindPipeline(vk::PipelineBindPoint::eCompute,
                          *device.pipelines[launch.kernel]);
      buffer.pushConstants<abi::Address>(
          *device.layout, vk::ShaderStageFlagBits::eCompute, 0,
          parameters.address + firstSlot * sizeof(int64_t));
      buffer.dispatchIndirect(getHandle(parameters), getGroupsOffset(number));
    });
  });
}

class VulkanQueue : public RecordingQueue {
public:
  explicit VulkanQueue(const VulkanDevice &device) : device(device) {}

private:
  std::unique_ptr<Recording> record(const Batch &batch) override {
    return std::make_unique<VulkanRecording>(device, batch);
  }

  const VulkanDevice &device;
};

std::unique_ptr<Queue> VulkanDevice::createQueue(unsigned) const {
  return std::make_unique<VulkanQueue>(*this);
}

} // namespace

std::unique_ptr<Device> createVulkanDevice(const Manifest &manifest,
                                           std::string_view name) try {
  return std::make_unique<VulkanDevice>(manifest, name);
} catch (const vk::IncompatibleDriverError &) {
  throw std::runtime_error("no Vulkan driver is installed; Mesa's lavapipe "
                           "(mesa-vulkan-drivers) runs without a GPU");
}

std::string describeVulkanDevices() {
  Instance instance;
  std::string text;
  for (const raii::PhysicalDevice &device : instance.getDevices())
    text += "vulkan: " + getName(device) + ", " +
            vk::to_string(device.getProperties().deviceType) + "\n";
  return text;
}

} // namespace symshape::runtime
