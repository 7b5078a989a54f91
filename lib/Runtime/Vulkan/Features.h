//===- Features.h - What a Vulkan device can do -----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_VULKAN_FEATURES_H
#define SYMSHAPE_LIB_RUNTIME_VULKAN_FEATURES_H

#include "Manifest.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_raii.hpp>

namespace symshape::runtime {

namespace raii = vk::raii;

struct Instance {
  Instance();

  /// Best first.
  std::vector<raii::PhysicalDevice> getDevices() const;

  raii::Context loader;
  raii::Instance handle;
};

std::string getName(const raii::PhysicalDevice &device);

/// The form of each of a model's kernels for one device, and the features that
/// those need. It points into itself.
class Selection {
public:
  Selection(const Instance &instance, const raii::PhysicalDevice &device,
            const Manifest &manifest);
  Selection(const Selection &) = delete;
  Selection &operator=(const Selection &) = delete;

  vk::DeviceCreateInfo
  getCreateInfo(const vk::DeviceQueueCreateInfo &queues) const {
    return vk::DeviceCreateInfo({}, queues)
        .setPEnabledExtensionNames(extensions)
        .setPNext(&enabled.get());
  }

  /// The name of a feature that the device lacks, or null.
  const char *missing = nullptr;
  /// A subgroup size of 0 is any.
  std::vector<Variant> kernels;

private:
  /// `VkPhysicalDeviceCooperativeMatrixFeaturesKHR`, which older headers lack.
  struct MatrixFeatures {
    int32_t type = 1000506000;
    void *next = nullptr;
    vk::Bool32 cooperativeMatrix = false, robustBufferAccess = false;
  };

  const char *enableFeatures(const raii::PhysicalDevice &device,
                             const Manifest &manifest);
  void chooseVariants(const Instance &instance,
                      const raii::PhysicalDevice &device,
                      const Manifest &manifest);

  vk::StructureChain<vk::PhysicalDeviceFeatures2,
                     vk::PhysicalDeviceVulkan11Features,
                     vk::PhysicalDeviceVulkan12Features>
      enabled;
  vk::PhysicalDeviceVulkan13Features enabled13;
  MatrixFeatures matrices;
  std::vector<const char *> extensions;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_VULKAN_FEATURES_H
