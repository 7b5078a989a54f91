//===- PipelineCache.cpp - Compiled pipelines, kept on disk ---------------===//

#include "PipelineCache.h"

#include <filesystem>
#include <fstream>
#include <sstream>
#include <unistd.h>

namespace fs = std::filesystem;

namespace symshape::runtime {

static size_t hash(std::string_view bytes) {
  return std::hash<std::string_view>()(bytes);
}

/// Empty if the user has no cache folder.
static fs::path findCacheFolder() {
  for (auto [variable, suffix] : {std::pair("SYMSHAPE_CACHE", "pipelines"),
                                  {"XDG_CACHE_HOME", "symshape/pipelines"},
                                  {"HOME", ".cache/symshape/pipelines"}})
    if (const char *value = std::getenv(variable); value && *value)
      return fs::path(value) / suffix;
  return {};
}

static fs::path findCache(const raii::PhysicalDevice &physical,
                          const std::vector<Variant> &kernels) {
  fs::path folder = findCacheFolder();
  if (folder.empty())
    return {};
  auto driver = physical.getProperties().pipelineCacheUUID;
  std::string key(driver.begin(), driver.end());
  for (const Variant &kernel : kernels)
    key += std::to_string(hash(kernel.spirv)) + " ";
  return folder / std::to_string(hash(key));
}

/// A file is the hash of the data, and then the data. Drivers trust what they
/// get.
static std::string read(const fs::path &path) {
  std::ifstream file(path, std::ios::binary);
  size_t expected = 0;
  std::ostringstream data;
  if (file.read(reinterpret_cast<char *>(&expected), sizeof(expected)))
    data << file.rdbuf();
  return hash(data.str()) == expected ? data.str() : "";
}

static void write(const fs::path &path, std::string_view data) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  fs::path partial = path.string() + "." + std::to_string(gettid());
  size_t expected = hash(data);
  std::ofstream(partial, std::ios::binary)
          .write(reinterpret_cast<const char *>(&expected), sizeof(expected))
      << data;
  fs::rename(partial, path, ignored);
}

std::vector<raii::Pipeline>
createPipelines(const raii::PhysicalDevice &physical,
                const raii::Device &device, vk::PipelineLayout layout,
                const std::vector<Variant> &kernels) {
  fs::path path = findCache(physical, kernels);
  std::string known = read(path);
  raii::PipelineCache cache =
      device.createPipelineCache({{}, known.size(), known.data()});
  std::vector<raii::Pipeline> pipelines;
  for (const Variant &kernel : kernels) {
    raii::ShaderModule shader = device.createShaderModule(
        {{},
         kernel.spirv.size(),
         reinterpret_cast<const uint32_t *>(kernel.spirv.data())});
    vk::PipelineShaderStageCreateInfo stage(
        {}, vk::ShaderStageFlagBits::eCompute, *shader, "main");
    vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups(
        kernel.subgroupSize);
    if (kernel.subgroupSize != 0)
      stage
          .setFlags(
              vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups)
          .setPNext(&subgroups);
    pipelines.push_back(
        device.createComputePipeline(cache, {{}, stage, layout}));
  }
  if (known.empty() && !path.empty()) {
    std::vector<uint8_t> data = cache.getData();
    write(path, {reinterpret_cast<const char *>(data.data()), data.size()});
  }
  return pipelines;
}

} // namespace symshape::runtime
