//===- Callbacks.cpp - What a host function asks of its context -----------===//

#include "Context.h"

#include <algorithm>
#include <chrono>
#include <utility>

using std::to_string;

namespace symshape::runtime {

/// A small result that a caller keeps must not tie up a much larger buffer.
static constexpr size_t kMaxKeptRatio = 4, kMaxKeptSlack = size_t{1} << 20;

template <auto Method, typename... Arguments>
auto Context::callback(abi::HostCall *call, Arguments... arguments) {
  auto *context = static_cast<Context *>(call);
  using Result = decltype((context->*Method)(arguments...));
  try {
    return context->pendingError ? Result() : (context->*Method)(arguments...);
  } catch (...) {
    context->pendingError = std::current_exception();
    return Result();
  }
}

void Context::installCallbacks() {
  reserveArena = callback<&Context::onReserveArena>;
  allocateOutput = callback<&Context::onAllocateOutput>;
  allocate = callback<&Context::onAllocate>;
  addReferences = callback<&Context::onAddReferences>;
  launch = callback<&Context::onLaunch>;
  read = callback<&Context::onRead>;
  callOperator = callback<&Context::onCallOperator>;
}

abi::Address Context::reserve(Buffer &buffer, size_t size,
                              Visibility visibility) {
  if (mode == Mode::Run && (!buffer.owner || buffer.size < size)) {
    buffer = {};
    // The margin spares a size that grows with each call most reallocations.
    size_t margin = version == &manifest.initializer ? 0 : size / 8;
    buffer = device.allocate(size + margin, visibility);
    ++counters.allocations;
  }
  return buffer.address;
}

abi::Address Context::onReserveArena(int64_t bytes) {
  return reserve(arena, bytes, Visibility::DeviceOnly);
}

abi::Address Context::onAllocateOutput(int64_t number, const int64_t *sizes) {
  const Result &result = version->results[number];
  Output &output = outputs[number];
  output.shape.assign(sizes, sizes + result.type.shape.size());
  std::optional<size_t> bytes = result.type.countBytes(sizes);
  if (!bytes)
    throw Refusal("output " + to_string(number) +
                  " would have a size of 2^48 or more");
  if (result.writes &&
      output.shape != boundInputs[*result.writes].view.getShape())
    throw Refusal("the new value of input '" +
                  manifest.inputs[*result.writes].name +
                  "' must have its shape");
  if (!result.state) {
    bool staysOnDevice = version == &manifest.initializer ||
                         (result.writes ? boundInputs[*result.writes].isOnDevice
                                        : hasDeviceInputs);
    bool isOversized =
        output.wasKept &&
        output.buffer.size > *bytes * kMaxKeptRatio + kMaxKeptSlack;
    if (mode == Mode::Run &&
        (isOversized || staysOnDevice == (output.buffer.host != nullptr)))
      output.buffer = {};
    output.bytes = *bytes;
    return reserve(output.buffer, *bytes,
                   staysOnDevice ? Visibility::DeviceOnly : Visibility::Shared);
  }
  if (output.shape !=
      manifest.weights[manifest.implicit[*result.state].source].type.shape)
    throw Refusal("state must keep its shape");
  states[*result.state].isReplaced = true;
  return reserve(states[*result.state].next, *bytes, Visibility::DeviceOnly);
}

abi::Address Context::onAllocate(int64_t bytes, int64_t isHostVisible) {
  if (mode != Mode::Run)
    return 0;
  return pool
      .allocate(bytes,
                isHostVisible ? Visibility::Shared : Visibility::DeviceOnly)
      .address;
}

void Context::onAddReferences(abi::Address address, int64_t count) {
  pool.addReferences(address, count);
}

void Context::onLaunch(int64_t number) {
  if (mode != Mode::Run)
    return;
  const Sequence &sequence = manifest.sequences[number];
  if (!hasLaunched)
    for (const BoundInput &input : boundInputs)
      if (input.stagedBytes != 0)
        queue->send(input.staged, input.stagedBytes);
  hasLaunched = isBusy = true;
  firstOpenCheck = std::min(firstOpenCheck, sequence.front().firstCheck);
  endOpenCheck = std::max(endOpenCheck, sequence.back().endCheck);
  if (observer)
    return launchObserved(number);
  queue->launch(sequence, values, statusBuffer.address);
}

void Context::observe(SymShapeObserver function, void *userData) {
  observer = function;
  observerData = userData;
  for (size_t number = singles.size(); number < manifest.sequences.size();
       ++number) {
    singles.emplace_back();
    for (const Launch &launch : manifest.sequences[number])
      singles.back().push_back({launch});
  }
}

void Context::launchObserved(int64_t number) {
  using Clock = std::chrono::steady_clock;
  for (const Sequence &single : singles[number]) {
    auto start = Clock::now();
    queue->launch(single, values, statusBuffer.address);
    queue->wait();
    std::chrono::duration<double> time = Clock::now() - start;
    const Kernel &kernel = manifest.kernels[single.front().kernel];
    observer(kernel.name.c_str(), kernel.source.c_str(), time.count(),
             observerData);
  }
}

void Context::wait() {
  if (!std::exchange(isBusy, false))
    return;
  ++counters.waits;
  queue->wait();
  auto *reports = reinterpret_cast<abi::CheckStatus *>(statusBuffer.host);
  for (size_t check = firstOpenCheck; check < endOpenCheck; ++check) {
    auto [code, value] = reports[check];
    if (code != abi::CheckStatus::Passed)
      throw Refusal(
          (code == abi::CheckStatus::Failed
               ? "a check failed: "
               : "a check failed on the value " + to_string(value) + ": ") +
          manifest.kernelChecks[check]);
  }
  firstOpenCheck = SIZE_MAX;
  endOpenCheck = 0;
}

char *Context::readBack(abi::Address address, size_t bytes) {
  mirrors.resize(std::max(mirrors.size(), numMirrorsUsed + 1));
  Buffer &mirror = mirrors[numMirrorsUsed++];
  if (!mirror.owner || mirror.size < bytes)
    mirror = device.allocate(bytes, Visibility::Shared);
  auto size = static_cast<int64_t>(bytes);
  View view;
  view.assign(makeDense({abi::findDType("uint8"), {size}}, &size,
                        reinterpret_cast<void *>(address)),
              1);
  queue->copy(view, mirror.address, /*isReading=*/true);
  return mirror.host;
}

char *Context::findOnHost(abi::Address address) {
  if (device.sharesHostMemory())
    return reinterpret_cast<char *>(address);
  if (const Buffer *buffer = pool.find(address))
    return buffer->host;
  // Views of one tensor may start at one address.
  std::optional<size_t> bytes;
  for (const BoundInput &input : boundInputs)
    if (input.isOnDevice && input.address == address)
      bytes = std::max(bytes.value_or(0), input.bytes);
    else if (!input.isOnDevice && input.staged.address == address)
      return input.staged.host;
  if (bytes)
    return readBack(address, *bytes);
  for (const Output &output : outputs)
    if (output.buffer.address == address)
      return output.buffer.host ? output.buffer.host
                                : readBack(address, output.bytes);
  throw std::logic_error("the host cannot reach a buffer that it must read");
}

abi::Address Context::onRead(abi::Address address) {
  if (mode != Mode::Run)
    return 0;
  wait();
  numMirrorsUsed = 0;
  return reinterpret_cast<abi::Address>(findOnHost(address));
}

int64_t Context::onCallOperator(int64_t number, int64_t *slots) {
  if (mode != Mode::Run)
    return 0;
  wait();
  numMirrorsUsed = 0;
  runtime::callOperator(
      model.getOperator(number), manifest.operators[number], slots, pool,
      [this](abi::Address address) { return findOnHost(address); },
      operatorArguments);
  return 1;
}

} // namespace symshape::runtime
