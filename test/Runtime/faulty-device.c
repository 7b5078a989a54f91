/*===- faulty-device.c - A Vulkan loader whose device is small and lost ---===*/

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static PFN_vkGetDeviceProcAddr getDeviceFunction;

static PFN_vkGetPhysicalDeviceProperties getProperties;

static void shrink(VkPhysicalDevice device,
                   VkPhysicalDeviceProperties *properties) {
  getProperties(device, properties);
  if (getenv("FEW_THREADS"))
    properties->limits.maxComputeWorkGroupInvocations = 1;
  if (getenv("LITTLE_MEMORY"))
    properties->limits.maxComputeSharedMemorySize = 1024;
}

static PFN_vkGetPhysicalDeviceMemoryProperties getMemory;

static void shrinkHeaps(VkPhysicalDevice device,
                        VkPhysicalDeviceMemoryProperties *memory) {
  getMemory(device, memory);
  if (getenv("SMALL_HEAPS"))
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; ++heap)
      memory->memoryHeaps[heap].size = 1;
}

static VkResult lose(void) { return VK_ERROR_DEVICE_LOST; }

static PFN_vkVoidFunction intercept(VkDevice device, const char *name) {
  if (strcmp(name, "vkGetDeviceProcAddr") == 0)
    return (PFN_vkVoidFunction)intercept;
  return strcmp(name, "vkQueueSubmit") == 0 ? (PFN_vkVoidFunction)lose
                                            : getDeviceFunction(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                         const char *name) {
  PFN_vkGetInstanceProcAddr real =
      dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
  if (strcmp(name, "vkGetPhysicalDeviceProperties") == 0) {
    getProperties = (PFN_vkGetPhysicalDeviceProperties)real(instance, name);
    return (PFN_vkVoidFunction)shrink;
  }
  if (strcmp(name, "vkGetPhysicalDeviceMemoryProperties") == 0) {
    getMemory = (PFN_vkGetPhysicalDeviceMemoryProperties)real(instance, name);
    return (PFN_vkVoidFunction)shrinkHeaps;
  }
  if (strcmp(name, "vkGetDeviceProcAddr") != 0)
    return real(instance, name);
  getDeviceFunction = (PFN_vkGetDeviceProcAddr)real(instance, name);
  return (PFN_vkVoidFunction)intercept;
}
