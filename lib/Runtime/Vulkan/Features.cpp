//===- Features.cpp - What a Vulkan device can do -------------------------===//

#include "Features.h"

#include <algorithm>

namespace symshape::runtime {

Instance::Instance() : handle(nullptr) {
  vk::ApplicationInfo application("symshape", 0, "symshape", 0,
                                  VK_API_VERSION_1_3);
  handle = raii::Instance(loader, vk::InstanceCreateInfo({}, &application));
}

std::vector<raii::PhysicalDevice> Instance::getDevices() const {
  std::vector<raii::PhysicalDevice> devices = handle.enumeratePhysicalDevices();
  using Type = vk::PhysicalDeviceType;
  for (Type preferred : {Type::eIntegratedGpu, Type::eDiscreteGpu})
    std::stable_partition(
        devices.begin(), devices.end(), [&](const auto &device) {
          return device.getProperties().deviceType == preferred;
        });
  return devices;
}

std::string getName(const raii::PhysicalDevice &device) {
  return device.getProperties().deviceName.data();
}

/// The name of a limit of the device that the workgroup exceeds, or null.
static const char *findExceededLimit(const raii::PhysicalDevice &device,
                                     Workgroup workgroup) {
  vk::PhysicalDeviceLimits limits = device.getProperties().limits;
  if (workgroup.threads > std::min(limits.maxComputeWorkGroupInvocations,
                                   limits.maxComputeWorkGroupSize[0]))
    return "large enough workgroups (maxComputeWorkGroupInvocations)";
  if (workgroup.sharedBytes > limits.maxComputeSharedMemorySize)
    return "enough workgroup memory (maxComputeSharedMemorySize)";
  return nullptr;
}

/// Turns on the features that the kernels declare. Returns the name of one that
/// the device lacks, or null.
const char *Selection::enableFeatures(const raii::PhysicalDevice &device,
                                      const Manifest &manifest) {
  if (device.getProperties().apiVersion < VK_API_VERSION_1_2)
    return "Vulkan 1.2";
  using Core = vk::PhysicalDeviceFeatures;
  using V11 = vk::PhysicalDeviceVulkan11Features;
  using V12 = vk::PhysicalDeviceVulkan12Features;
  auto offered = device.getFeatures2<vk::PhysicalDeviceFeatures2, V11, V12>();
  auto properties =
      device.getProperties2<vk::PhysicalDeviceProperties2,
                            vk::PhysicalDeviceSubgroupProperties,
                            vk::PhysicalDeviceFloatControlsProperties>();
  auto enableCore = [&](vk::Bool32 Core::*feature) {
    return enabled.get().features.*feature = offered.get().features.*feature;
  };
  auto enable11 = [&](vk::Bool32 V11::*feature) {
    return enabled.get<V11>().*feature = offered.get<V11>().*feature;
  };
  auto enable12 = [&](vk::Bool32 V12::*feature) {
    return enabled.get<V12>().*feature = offered.get<V12>().*feature;
  };
  struct Capability {
    /// As the SPIR-V specification numbers it.
    uint32_t code;
    const char *feature;
    vk::Bool32 isOffered;
  };
  const Capability capabilities[] = {
      {9, "shaderFloat16", enable12(&V12::shaderFloat16)},
      {10, "shaderFloat64", enableCore(&Core::shaderFloat64)},
      {10, "shaderSignedZeroInfNanPreserveFloat64",
       properties.get<vk::PhysicalDeviceFloatControlsProperties>()
           .shaderSignedZeroInfNanPreserveFloat64},
      {11, "shaderInt64", enableCore(&Core::shaderInt64)},
      {22, "shaderInt16", enableCore(&Core::shaderInt16)},
      {39, "shaderInt8", enable12(&V12::shaderInt8)},
      {63, "subgroup arithmetic",
       static_cast<bool>(properties.get<vk::PhysicalDeviceSubgroupProperties>()
                             .supportedOperations &
                         vk::SubgroupFeatureFlagBits::eArithmetic)},
      {4433, "storageBuffer16BitAccess",
       enable11(&V11::storageBuffer16BitAccess)},
      {4448, "storageBuffer8BitAccess",
       enable12(&V12::storageBuffer8BitAccess)},
      {4466, "shaderSignedZeroInfNanPreserveFloat32",
       properties.get<vk::PhysicalDeviceFloatControlsProperties>()
           .shaderSignedZeroInfNanPreserveFloat32}};
  // For reductions of other types than 32-bit ones; Vulkan 1.2 promises it.
  enable12(&V12::shaderSubgroupExtendedTypes);
  if (!enable12(&V12::bufferDeviceAddress))
    return "bufferDeviceAddress";

  // A module starts with five words of header, and then its capabilities.
  constexpr uint32_t kOpCapability = 0x00020011;
  for (const Kernel &kernel : manifest.kernels) {
    if (const char *limit = findExceededLimit(device, kernel.workgroup))
      return limit;
    const auto *words = reinterpret_cast<const uint32_t *>(kernel.spirv.data());
    for (size_t at = 5;
         at + 1 < kernel.spirv.size() / 4 && words[at] == kOpCapability;
         at += 2)
      for (const Capability &capability : capabilities)
        if (capability.code == words[at + 1] && !capability.isOffered)
          return capability.feature;
  }
  return nullptr;
}

namespace {

constexpr const char *kMatrixExtension = "VK_KHR_cooperative_matrix";

/// `VkCooperativeMatrixPropertiesKHR`.
struct MatrixProperties {
  static constexpr int32_t kFloat16 = 0, kFloat32 = 1, kSubgroupScope = 3;

  /// Whether it multiplies square f16 matrices into f32 ones.
  bool is(uint32_t size) const {
    return rows == size && columns == size && depth == size &&
           left == kFloat16 && right == kFloat16 && sum == kFloat32 &&
           result == kFloat32 && !saturates && scope == kSubgroupScope;
  }

  int32_t type = 1000506001;
  void *next = nullptr;
  uint32_t rows = 0, columns = 0, depth = 0;
  int32_t left = 0, right = 0, sum = 0, result = 0;
  vk::Bool32 saturates = false;
  int32_t scope = 0;
};

std::vector<MatrixProperties> listMatrices(const Instance &instance,
                                           const raii::PhysicalDevice &device) {
  std::vector<vk::ExtensionProperties> offered =
      device.enumerateDeviceExtensionProperties();
  auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t *,
                                            MatrixProperties *)>(
      instance.handle.getProcAddr(
          "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (!list || device.getProperties().apiVersion < VK_API_VERSION_1_3 ||
      std::none_of(
          offered.begin(), offered.end(),
          [](const auto &each) {
            return std::string_view(each.extensionName.data()) ==
                   kMatrixExtension;
          }))
    return {};
  uint32_t count = 0;
  list(*device, &count, nullptr);
  std::vector<MatrixProperties> matrices(count);
  list(*device, &count, matrices.data());
  return matrices;
}

} // namespace

void Selection::chooseVariants(const Instance &instance,
                               const raii::PhysicalDevice &device,
                               const Manifest &manifest) {
  for (const Kernel &kernel : manifest.kernels)
    kernels.push_back({0, 0, kernel.spirv, kernel.workgroup});
  if (std::all_of(manifest.kernels.begin(), manifest.kernels.end(),
                  [](const Kernel &kernel) { return kernel.variants.empty(); }))
    return;
  std::vector<MatrixProperties> offered = listMatrices(instance, device);
  if (offered.empty())
    return;
  // Vulkan 1.3 promises the other features, and the extension its own.
  auto limits = device
                    .getProperties2<vk::PhysicalDeviceProperties2,
                                    vk::PhysicalDeviceVulkan13Properties>()
                    .get<vk::PhysicalDeviceVulkan13Properties>();
  auto runs = [&](const Variant &variant) {
    return !findExceededLimit(device, variant.workgroup) &&
           (limits.requiredSubgroupSizeStages &
            vk::ShaderStageFlagBits::eCompute) &&
           variant.subgroupSize >= limits.minSubgroupSize &&
           variant.subgroupSize <= limits.maxSubgroupSize &&
           variant.subgroupSize *
                   uint64_t{limits.maxComputeWorkgroupSubgroups} >=
               variant.workgroup.threads &&
           std::any_of(offered.begin(), offered.end(),
                       [&](const MatrixProperties &each) {
                         return each.is(variant.matrixSize);
                       });
  };
  for (size_t number = 0; number < kernels.size(); ++number) {
    const std::vector<Variant> &variants = manifest.kernels[number].variants;
    if (auto best = std::find_if(variants.begin(), variants.end(), runs);
        best != variants.end())
      kernels[number] = *best;
  }
  extensions.push_back(kMatrixExtension);
  matrices.cooperativeMatrix = true;
  enabled13.setSubgroupSizeControl(true).setComputeFullSubgroups(true).setPNext(
      &matrices);
  enabled.get<vk::PhysicalDeviceVulkan12Features>()
      .setVulkanMemoryModel(true)
      .setPNext(&enabled13);
}

Selection::Selection(const Instance &instance,
                     const raii::PhysicalDevice &device,
                     const Manifest &manifest) {
  missing = enableFeatures(device, manifest);
  if (!missing)
    chooseVariants(instance, device, manifest);
}

} // namespace symshape::runtime
