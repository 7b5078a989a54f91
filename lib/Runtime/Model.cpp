//===- Model.cpp - What all calls of a model share ------------------------===//

#include "Model.h"

#include "Context.h"

#include <algorithm>

#include "ExternalWeights.h"

namespace symshape::runtime {

Model::Model(const std::string &path, const SymShapeLoadOptions &options)
    : file(path), manifest(file), library(manifest.library, manifest.cpu),
      operators(findOperators(manifest.operators, options.onMissingOperator)) {
  for (size_t number = 0; number < manifest.versions.size(); ++number)
    versions.push_back(library.get<abi::HostFunction>(abi::kVersionSymbol +
                                                      std::to_string(number)));
  if (options.weights || options.numTensors > 0) {
    if (std::all_of(manifest.weights.begin(), manifest.weights.end(),
                    [](const Weight &weight) { return weight.data; }))
      throw std::runtime_error(path +
                               " holds its own weights; to supply others, "
                               "compile it with --external-weights");
    if (options.weights)
      resolveWeights(manifest.weights, weightsFile.emplace(options.weights));
    else
      resolveWeights(manifest.weights, options.tensors, options.numTensors);
  }
  std::string_view name = options.device ? options.device : "";
  if (manifest.target == "cpu")
    device = createCPUDevice(manifest, library);
  else if (manifest.target == "vulkan")
    device = createVulkanDevice(manifest, name);
  else if (manifest.target == "cuda")
    device = createCUDADevice(manifest, name);
  else
    throw std::runtime_error(path + " is for the unknown target '" +
                             manifest.target + "'");
  for (const Weight &weight : manifest.weights) {
    if (!weight.data)
      throw std::runtime_error(path + " was compiled without its weights; give "
                                      "their safetensors file");
    addGlobal(device->upload(*weight.data, /*isWritable=*/false));
  }
  if (manifest.initializer.results.empty())
    return;
  for (Buffer &derived : Context(*this, 0).initialize(
           library.get<abi::HostFunction>(abi::kInitializerSymbol)))
    addGlobal(std::move(derived));
  for (size_t number = 0; number < manifest.weights.size(); ++number)
    if (manifest.weights[number].isOnlyDerivedFrom)
      globals[number] = {};
}

void Model::addGlobal(Buffer buffer) {
  addresses.push_back(buffer.address);
  globals.push_back(std::move(buffer));
}

} // namespace symshape::runtime
