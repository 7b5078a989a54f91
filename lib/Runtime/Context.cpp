//===- Context.cpp - The state of one caller ------------------------------===//

#include "Context.h"

#include <algorithm>
#include <cstring>
#include <utility>

using std::to_string;

namespace symshape::runtime {

//===----------------------------------------------------------------------===//
// Refusals
//===----------------------------------------------------------------------===//

static std::string describeSize(const Input &input, int64_t dim, int64_t size) {
  return "input '" + input.name + "' dimension " + to_string(dim) + " is " +
         to_string(size);
}

/// Returns the size of the data.
static size_t checkType(const Input &input, const SymShapeTensor &tensor) {
  auto refuse = [&](const std::string &found, const std::string &condition) {
    return Refusal(found + ", but the model requires " + condition +
                   " (it takes " + input.type.str() + ")");
  };
  auto rank = static_cast<int64_t>(input.type.shape.size());
  if (tensor.rank != rank)
    throw refuse("input '" + input.name + "' has rank " +
                     to_string(tensor.rank),
                 "rank " + to_string(rank));
  if (std::string_view(tensor.dtype) != input.type.dtype->name)
    throw refuse("input '" + input.name + "' has dtype " + tensor.dtype,
                 "dtype " + std::string(input.type.dtype->name));
  for (int64_t dim = 0; dim < rank; ++dim) {
    int64_t fixed = input.type.shape[dim];
    if (fixed >= 0 && tensor.shape[dim] != fixed)
      throw refuse(describeSize(input, dim, tensor.shape[dim]),
                   input.name + ".shape[" + to_string(dim) +
                       "] == " + to_string(fixed));
  }
  if (std::optional<size_t> bytes = input.type.countBytes(tensor.shape))
    return *bytes;
  throw refuse("input '" + input.name + "' has an impossible shape",
               "sizes and element counts from 0 to 2^48 - 1");
}

static std::string describeFailure(const Check &check, const Manifest &manifest,
                                   const SymShapeTensor *arguments) {
  if (check.subjects.empty())
    return "a check failed: " + check.reason;
  std::string found;
  for (auto [number, dim] : check.subjects) {
    const Input &input = manifest.inputs.at(number);
    found += found.empty() ? "" : " and ";
    if (dim >= 0) {
      found += describeSize(input, dim, arguments[number].shape[dim]);
      continue;
    }
    int64_t value = 0;
    std::memcpy(&value, arguments[number].data, input.type.dtype->bytes);
    int64_t unused = 64 - 8 * input.type.dtype->bytes;
    value =
        static_cast<int64_t>(static_cast<uint64_t>(value) << unused) >> unused;
    found += "input '" + input.name + "' is " + to_string(value);
  }
  return found + ", but the model requires " + check.condition + " (" +
         check.reason + ")";
}

//===----------------------------------------------------------------------===//
// Calls from the host function
//===----------------------------------------------------------------------===//

template <auto Method, typename... Arguments>
auto Context::callback(abi::HostCall *call, Arguments... arguments) {
  auto *context = static_cast<Context *>(call);
  try {
    return (context->*Method)(arguments...);
  } catch (...) {
    context->pendingError = std::current_exception();
    return decltype((context->*Method)(arguments...))();
  }
}

abi::Address Context::reserve(Buffer &buffer, size_t size,
                              Visibility visibility) {
  if (!buffer.owner || buffer.size < size) {
    buffer = {};
    // The margin spares a size that grows with each call most reallocations.
    size_t margin = outputVisibility == Visibility::Shared ? size / 8 : 0;
    buffer = device.allocate(size + margin, visibility);
  }
  return buffer.address;
}

abi::Address Context::onReserveArena(int64_t bytes) {
  return reserve(arena, bytes, Visibility::DeviceOnly);
}

abi::Address Context::onAllocateOutput(int64_t number, const int64_t *sizes) {
  const TensorType &type = (*outputTypes)[number];
  Output &output = outputs[number];
  output.shape.assign(sizes, sizes + type.shape.size());
  std::optional<size_t> bytes = type.countBytes(sizes);
  if (!bytes)
    throw Refusal("output " + to_string(number) +
                  " would have a size of 2^48 or more");
  return reserve(output.buffer, *bytes, outputVisibility);
}

void Context::onDispatch(int64_t kernel, int64_t tasks, int64_t work,
                         const int64_t *slots, int64_t numSlots) {
  schedule.launches.push_back({kernel, tasks, work, schedule.slots.size()});
  schedule.slots.insert(schedule.slots.end(), slots, slots + numSlots);
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

Context::Context(const Model &model, unsigned threads)
    : abi::HostCall(), model(model), manifest(model.getManifest()),
      device(model.getDevice()), queue(device.createQueue(threads)),
      statusBuffer(
          device.allocate(manifest.checks.size() * sizeof(abi::CheckStatus),
                          Visibility::Shared)),
      stagedInputs(manifest.inputs.size()) {
  status = statusBuffer.address;
  reserveArena = callback<&Context::onReserveArena>;
  allocateOutput = callback<&Context::onAllocateOutput>;
  dispatch = callback<&Context::onDispatch>;
}

void Context::bindInput(size_t number, const SymShapeTensor &tensor) {
  size_t bytes = checkType(manifest.inputs[number], tensor);
  int64_t &slot = inputSlots.emplace_back();
  if (manifest.inputs[number].isScalar) {
    std::memcpy(&slot, tensor.data, bytes);
  } else if (device.sharesHostMemory()) {
    slot = reinterpret_cast<int64_t>(tensor.data);
    for (Output &output : outputs)
      if (static_cast<abi::Address>(slot) - output.buffer.address <
          output.buffer.size)
        std::swap(output.buffer, output.spare);
  } else {
    Buffer &staged = stagedInputs[number];
    slot = static_cast<int64_t>(reserve(staged, bytes, Visibility::Shared));
    std::copy_n(static_cast<const char *>(tensor.data), bytes, staged.host);
  }
  inputSlots.insert(inputSlots.end(), tensor.shape, tensor.shape + tensor.rank);
}

void Context::execute(abi::HostFunction function,
                      const std::vector<TensorType> &types,
                      const SymShapeTensor *arguments) {
  inputs = inputSlots.data();
  globals = model.getGlobals();
  outputTypes = &types;
  outputs.resize(types.size());
  schedule.launches.clear();
  schedule.slots.clear();
  int64_t refusal = function(this);
  std::exception_ptr error = std::exchange(pendingError, nullptr);
  if (refusal != abi::kAccepted)
    throw Refusal(
        describeFailure(manifest.checks.at(refusal), manifest, arguments));
  if (error)
    std::rethrow_exception(error);

  auto *reports = reinterpret_cast<abi::CheckStatus *>(statusBuffer.host);
  std::fill_n(reports, manifest.checks.size(), abi::CheckStatus{});
  queue->run(schedule);
  for (size_t check = 0; check < manifest.checks.size(); ++check) {
    auto [code, value] = reports[check];
    if (code != abi::CheckStatus::Passed)
      throw Refusal(
          (code == abi::CheckStatus::Failed
               ? "a check failed: "
               : "a check failed on the value " + to_string(value) + ": ") +
          manifest.checks[check].reason);
  }
}

void Context::run(const SymShapeTensor *arguments, size_t count,
                  SymShapeTensor *results) {
  if (count != manifest.inputs.size())
    throw Refusal("the model takes " + to_string(manifest.inputs.size()) +
                  " inputs, but got " + to_string(count));
  inputSlots.clear();
  for (size_t number = 0; number < count; ++number)
    bindInput(number, arguments[number]);
  execute(model.getEntry(), manifest.outputs, arguments);
  for (size_t number = 0; number < outputs.size(); ++number) {
    const Output &output = outputs[number];
    results[number] = {manifest.outputs[number].dtype->name,
                       static_cast<int64_t>(output.shape.size()),
                       output.shape.data(), output.buffer.host};
  }
}

std::vector<Buffer> Context::initialize(abi::HostFunction initializer) {
  outputVisibility = Visibility::DeviceOnly;
  execute(initializer, manifest.derived, nullptr);
  std::vector<Buffer> results;
  results.reserve(outputs.size());
  for (Output &output : outputs)
    results.push_back(std::move(output.buffer));
  return results;
}

} // namespace symshape::runtime
