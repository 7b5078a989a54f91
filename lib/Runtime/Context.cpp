//===- Context.cpp - The state of one caller ------------------------------===//

#include "Context.h"

#include <algorithm>
#include <atomic>

#include <cstring>
#include <utility>

using std::to_string;

namespace symshape::runtime {

/// Where a caller finds an output.
static void *getData(const Buffer &buffer) {
  return buffer.host ? buffer.host : reinterpret_cast<void *>(buffer.address);
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

/// Kernels need a dense tensor, aligned as our own buffers are.
int64_t Context::bindDeviceInput(size_t number, size_t bytes) {
  const Input &input = manifest.inputs[number];
  if (device.getCUDAOrdinal() < 0)
    throw Refusal("input '" + input.name +
                  "' is on a CUDA device, but the model's target is " +
                  manifest.target);
  BoundInput &bound = boundInputs[number];
  bound.address = reinterpret_cast<abi::Address>(bound.view.getStart());
  bound.bytes = bytes;
  if (input.isScalar) {
    int64_t value = 0;
    numMirrorsUsed = 0;
    std::memcpy(&value, readBack(bound.address, bytes), bytes);
    return value;
  }
  if (mode == Mode::Run && (!bound.view.isDense() || bytes == 0 ||
                            bound.address % abi::kAlignment != 0)) {
    bound.address = reserve(bound.gathered, bytes, Visibility::DeviceOnly);
    queue->copy(bound.view, bound.address, /*isReading=*/true);
  }
  return static_cast<int64_t>(bound.address);
}

void Context::bindInput(size_t number, const SymShapeTensor &tensor) {
  const Input &input = manifest.inputs[number];
  size_t bytes = checkType(input, tensor);
  int64_t itemBytes = input.type.dtype->bytes;
  char *start = static_cast<char *>(tensor.data) + tensor.offset * itemBytes;
  BoundInput &bound = boundInputs[number];
  View &view = bound.view;
  bound.stagedBytes = 0;
  bound.isOnDevice = tensor.isOnDevice;
  if (writesInputs || tensor.strides || !device.sharesHostMemory())
    view.assign(tensor, itemBytes);

  int64_t &slot = inputSlots.emplace_back();
  if (tensor.isOnDevice) {
    slot = bindDeviceInput(number, bytes);
  } else if (input.isScalar) {
    std::memcpy(&slot, start, bytes);
  } else if (mode == Mode::Run) {
    if (device.sharesHostMemory() && (!tensor.strides || view.isDense())) {
      slot = reinterpret_cast<int64_t>(start);
    } else {
      slot = static_cast<int64_t>(
          reserve(bound.staged, bytes, Visibility::Upload));
      view.copyTo(bound.staged.host);
      bound.stagedBytes = bytes;
    }
  }
  inputSlots.insert(inputSlots.end(), tensor.shape, tensor.shape + tensor.rank);
}

/// A written input gets its new value when the call ends. Eager PyTorch would
/// see that sooner through memory that is shared.
void Context::checkWrittenInput(size_t number,
                                const SymShapeTensor &tensor) const {
  auto refuse = [&](const std::string &reason) {
    return Refusal("the model writes to input '" +
                   manifest.inputs[number].name + "', which " + reason);
  };
  const View &view = boundInputs[number].view;
  if (view.overlapsItself())
    throw refuse("may hold one element in several places");
  for (size_t other = 0; other < boundInputs.size(); ++other)
    if (other != number && view.overlaps(boundInputs[other].view))
      throw refuse("overlaps input '" + manifest.inputs[other].name +
                   "' in memory");
  if (!tensor.base)
    return;
  const abi::DType *dtype = abi::findDType(tensor.base->dtype);
  View base;
  base.assign(*tensor.base, dtype ? dtype->bytes : 0);
  if (!view.isWithin(base))
    throw refuse("does not lie within its base");
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

void Context::vacateOutputs(const SymShapeTensor *arguments) {
  auto isKept = [](const Buffer &buffer) {
    return buffer.owner.use_count() > 1;
  };
  for (Output &output : outputs) {
    const Buffer &buffer = output.buffer;
    auto liesInBuffer = [&](const SymShapeTensor &tensor) {
      return reinterpret_cast<uintptr_t>(tensor.data) -
                 (tensor.isOnDevice
                      ? buffer.address
                      : reinterpret_cast<uintptr_t>(buffer.host)) <
             buffer.size;
    };
    if (isKept(buffer) ||
        std::any_of(arguments, arguments + boundInputs.size(), liesInBuffer))
      std::swap(output.buffer, output.spare);
    if (isKept(output.buffer))
      output.buffer = {};
  }
  // Another thread may have read a buffer just before it let go of it.
  std::atomic_thread_fence(std::memory_order_acquire);
}

std::shared_ptr<void> Context::keep(SymShapeTensor &tensor, bool toHost) {
  auto output =
      std::find_if(outputs.begin(), outputs.end(), [&](const Output &each) {
        return tensor.data && tensor.data == getData(each.buffer);
      });
  if (output == outputs.end())
    throw std::invalid_argument("that is not an output of the last call");
  if (device.sharesHostMemory() || (tensor.isOnDevice && !toHost)) {
    output->wasKept = true;
    return output->buffer.owner;
  }
  // The host memory that a GPU can reach is scarce.
  numMirrorsUsed = 0;
  const char *data = findOnHost(output->buffer.address);
  std::shared_ptr<char[]> copy(new char[output->bytes]);
  tensor.data = std::memcpy(copy.get(), data, output->bytes);
  tensor.isOnDevice = false;
  return copy;
}

/// Work on the old stream may still read an output that has been released.
/// Freeing it waits for that.
void Context::setStream(void *next) {
  if (std::exchange(stream, next) != next)
    for (Output &output : outputs)
      output.buffer = output.spare = {};
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

Context::Context(const Model &model, unsigned threads)
    : abi::HostCall(), model(model), manifest(model.getManifest()),
      device(model.getDevice()), queue(device.createQueue(threads)),
      pool(device), statusBuffer(device.allocate(manifest.kernelChecks.size() *
                                                     sizeof(abi::CheckStatus),
                                                 Visibility::Shared)),
      boundInputs(manifest.inputs.size()), valueTable(manifest.numValues),
      states(manifest.implicit.size()),
      writesInputs(
          std::any_of(manifest.inputs.begin(), manifest.inputs.end(),
                      [](const Input &input) { return input.isWritten; })) {
  std::memset(statusBuffer.host, 0, statusBuffer.size);
  std::copy(model.getGlobals().begin(), model.getGlobals().end(),
            valueTable.begin());
  values = valueTable.data();
  installCallbacks();
}

void Context::resetState() {
  for (size_t number = 0; number < states.size(); ++number)
    if (const Implicit &implicit = manifest.implicit[number];
        implicit.kind == Implicit::State)
      states[number].current = device.upload(
          *manifest.weights[implicit.source].data, /*isWritable=*/true);
}

SymShapeCounters Context::getCounters() const {
  return {counters.waits, counters.allocations + pool.numAllocations,
          queue->numRecordings};
}

std::string Context::describeFailure(const Check &check) const {
  if (check.subjects.empty())
    return "a check failed: " + check.reason;
  std::string found;
  const int64_t *value = values + model.getGlobals().size();
  for (const std::string &subject : check.subjects)
    found +=
        (found.empty() ? "" : " and ") + subject + " is " + to_string(*value++);
  return found + ", but the model requires " + check.condition + " (" +
         check.reason + ")";
}

const Check *Context::execute(abi::HostFunction function, const Version &next) {
  inputs = inputSlots.data();
  version = &next;
  outputs.resize(std::max(outputs.size(), next.results.size()));
  if (mode != Mode::Run)
    for (size_t number = 0; number < next.results.size(); ++number)
      outputs[number].shape = next.results[number].type.shape;
  for (State &state : states)
    state.isReplaced = false;
  pool.reset();

  int64_t status = function(this);
  if (std::exception_ptr error = std::exchange(pendingError, nullptr))
    std::rethrow_exception(error);
  // A kernel's check may have come first, and be the cause.
  wait();
  return status < 0 ? nullptr : &manifest.checks.at(status);
}

void Context::runSomeVersion() {
  std::string reasons;
  for (const Version &next : manifest.versions) {
    const Check *failed =
        execute(model.getVersion(&next - manifest.versions.data()), next);
    if (!failed)
      return;
    if (!failed->chooses || hasLaunched ||
        (&next == &manifest.versions.back() && next.purpose.empty()))
      throw Refusal(describeFailure(*failed));
  }
  // Messages are slow to make, so they take a second round.
  for (const Version &next : manifest.versions)
    reasons +=
        "\n  for " + (next.purpose.empty() ? "any other input" : next.purpose) +
        ": " +
        describeFailure(
            *execute(model.getVersion(&next - manifest.versions.data()), next));
  throw Refusal("no version takes these inputs" + reasons);
}

void Context::commit() {
  for (State &state : states)
    if (state.isReplaced)
      std::swap(state.current, state.next);
  for (size_t number = 0; number < version->results.size(); ++number) {
    std::optional<size_t> input = version->results[number].writes;
    const Buffer &values = outputs[number].buffer;
    if (input && boundInputs[*input].isOnDevice)
      queue->copy(boundInputs[*input].view, values.address,
                  /*isReading=*/false);
    else if (input)
      boundInputs[*input].view.copyFrom(values.host);
  }
}

void Context::call(Mode wanted, const SymShapeTensor *arguments, size_t count,
                   SymShapeTensor *results) {
  if (count != manifest.inputs.size())
    throw Refusal("the model takes " + to_string(manifest.inputs.size()) +
                  " inputs, but got " + to_string(count));
  mode = wanted;
  hasLaunched = false;
  hasDeviceInputs =
      std::any_of(arguments, arguments + count,
                  [](const SymShapeTensor &each) { return each.isOnDevice; });
  queue->useStream(hasDeviceInputs ? std::optional(stream) : std::nullopt);
  inputSlots.clear();
  for (size_t number = 0; number < count; ++number)
    bindInput(number, arguments[number]);
  for (size_t number = 0; number < count && mode == Mode::Run; ++number)
    if (manifest.inputs[number].isWritten)
      checkWrittenInput(number, arguments[number]);
  if (mode == Mode::Run)
    vacateOutputs(arguments);
  for (size_t number = 0; number < states.size(); ++number) {
    const Implicit &implicit = manifest.implicit[number];
    inputSlots.push_back(
        implicit.kind == Implicit::State
            ? static_cast<int64_t>(states[number].current.address)
            : readLayout(implicit, arguments[implicit.source]));
  }

  try {
    runSomeVersion();
  } catch (const std::exception &error) {
    queue->discard();
    isBusy = false;
    std::memset(statusBuffer.host, 0, statusBuffer.size);
    if (!hasLaunched || !version->updatesInPlace)
      throw;
    std::string message =
        error.what() +
        std::string("; the model's state is half updated, and must be reset");
    if (dynamic_cast<const Refusal *>(&error))
      throw Refusal(message);
    throw std::runtime_error(message);
  }

  if (mode == Mode::Run)
    commit();
  for (size_t number = 0; number < version->results.size(); ++number)
    if (const Result &result = version->results[number];
        !result.writes && !result.state) {
      *results = makeDense(result.type, outputs[number].shape.data(),
                           mode == Mode::Run ? getData(outputs[number].buffer)
                                             : nullptr);
      results++->isOnDevice = hasDeviceInputs;
    }
}

std::vector<Buffer> Context::initialize(abi::HostFunction initializer) {
  if (const Check *failed = execute(initializer, manifest.initializer))
    throw std::runtime_error(failed->reason);
  std::vector<Buffer> results;
  results.reserve(outputs.size());
  for (Output &output : outputs)
    results.push_back(std::move(output.buffer));
  return results;
}

} // namespace symshape::runtime
