//===- PipelineCache.h - Compiled pipelines, kept on disk -------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_VULKAN_PIPELINECACHE_H
#define SYMSHAPE_LIB_RUNTIME_VULKAN_PIPELINECACHE_H

#include "Features.h"

namespace symshape::runtime {

/// One pipeline for each kernel. What the driver compiles is kept in the user's
/// cache folder; a cache that is damaged or cannot be written is done without.
std::vector<raii::Pipeline>
createPipelines(const raii::PhysicalDevice &physical,
                const raii::Device &device, vk::PipelineLayout layout,
                const std::vector<Variant> &kernels);

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_VULKAN_PIPELINECACHE_H
