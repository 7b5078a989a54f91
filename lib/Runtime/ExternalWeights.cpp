//===- ExternalWeights.cpp - Weights that a model file lacks --------------===//

#include "ExternalWeights.h"

#include "Views.h"

#include <nlohmann/json.hpp>

using nlohmann::json;

namespace symshape::runtime {

void resolveWeights(std::vector<Weight> &weights,
                    const MappedFile &safetensors) try {
  auto headerBytes = safetensors.readStart<uint64_t>();
  json header =
      json::parse(safetensors.slice(sizeof(headerBytes), headerBytes));
  for (Weight &weight : weights) {
    if (weight.data)
      continue;
    // Tied weights are saved under any one of their names.
    auto name = std::find_if(
        weight.names.begin(), weight.names.end(),
        [&](const std::string &key) { return header.contains(key); });
    if (name == weight.names.end())
      throw std::runtime_error(safetensors.getPath() + " lacks the weight '" +
                               weight.names.at(0) + "'");
    const json &entry = header[*name];
    auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (entry.at("dtype").get<std::string>() !=
            weight.type.dtype->safetensorsName ||
        entry.at("shape") != json(weight.type.shape) ||
        end - begin != weight.type.countBytes(weight.type.shape.data()))
      throw std::runtime_error(
          "the weight '" + *name + "' in " + safetensors.getPath() + " is " +
          entry["dtype"].get<std::string>() + entry.at("shape").dump() +
          ", but the model requires " + weight.type.str());
    weight.data = safetensors.slice(sizeof(headerBytes) + headerBytes + begin,
                                    end - begin);
  }
} catch (const json::exception &error) {
  throw std::runtime_error(safetensors.getPath() +
                           " is not a safetensors file: " + error.what());
}

void resolveWeights(std::vector<Weight> &weights,
                    const SymShapeNamedTensor *tensors, size_t count) {
  for (Weight &weight : weights) {
    if (weight.data)
      continue;
    const SymShapeNamedTensor *found = std::find_first_of(
        tensors, tensors + count, weight.names.begin(), weight.names.end(),
        [](const SymShapeNamedTensor &tensor, const std::string &name) {
          return tensor.name == name;
        });
    if (found == tensors + count)
      throw std::runtime_error("the weight '" + weight.names.at(0) +
                               "' was not given");
    size_t bytes = checkType({found->name, weight.type}, found->value);
    View view;
    view.assign(found->value, weight.type.dtype->bytes);
    if (found->value.isOnDevice || !view.isDense())
      throw std::runtime_error("the weight '" + std::string(found->name) +
                               "' must be contiguous and in host memory");
    weight.data.emplace(view.getStart(), bytes);
  }
}

} // namespace symshape::runtime
