//===- Context.h - The state of one caller ----------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_CONTEXT_H
#define SYMSHAPE_LIB_RUNTIME_CONTEXT_H

#include "Model.h"
#include "Views.h"

namespace symshape::runtime {

/// Buffers only grow, so a call no larger than an earlier one allocates
/// nothing.
class Context : private abi::HostCall {
public:
  Context(const Model &model, unsigned threads);

  enum class Mode : uint8_t { Run, InferShapes };
  void call(Mode wanted, const SymShapeTensor *arguments, size_t count,
            SymShapeTensor *results);
  void setStream(void *next);
  /// Shares the memory of an output, or moves it to a copy.
  std::shared_ptr<void> keep(SymShapeTensor &tensor, bool toHost);
  void resetState();
  void observe(SymShapeObserver function, void *userData);
  SymShapeCounters getCounters() const;

  /// Runs the model's initializer, and gives away its results.
  std::vector<Buffer> initialize(abi::HostFunction initializer);

private:
  struct BoundInput {
    /// Set if the model writes to any input, or cannot use this one as it is.
    View view;
    Buffer staged;
    size_t stagedBytes = 0;
    bool isOnDevice = false;
    /// Of an input on the device: where kernels find it, and its dense copy.
    abi::Address address = 0;
    size_t bytes = 0;
    Buffer gathered;
  };
  struct Output {
    std::vector<int64_t> shape;
    /// The spare takes over while the other is an input, or is kept.
    Buffer buffer, spare;
    size_t bytes = 0;
    bool wasKept = false;
  };
  struct State {
    Buffer current, next;
    bool isReplaced = false;
  };

  void installCallbacks();
  /// Keeps an exception from unwinding through compiled code.
  template <auto Method, typename... Arguments>
  static auto callback(abi::HostCall *call, Arguments... arguments);
  abi::Address onReserveArena(int64_t bytes);
  abi::Address onAllocateOutput(int64_t number, const int64_t *sizes);
  abi::Address onAllocate(int64_t bytes, int64_t isHostVisible);
  void onAddReferences(abi::Address address, int64_t count);
  void onLaunch(int64_t number);
  abi::Address onRead(abi::Address address);
  int64_t onCallOperator(int64_t number, int64_t *slots);

  abi::Address reserve(Buffer &buffer, size_t size, Visibility visibility);
  char *findOnHost(abi::Address address);
  char *readBack(abi::Address address, size_t bytes);
  void wait();
  void launchObserved(int64_t number);

  void bindInput(size_t number, const SymShapeTensor &tensor);
  int64_t bindDeviceInput(size_t number, size_t bytes);
  void vacateOutputs(const SymShapeTensor *arguments);
  void checkWrittenInput(size_t number, const SymShapeTensor &tensor) const;
  /// The check that refuses the inputs; null if none does.
  const Check *execute(abi::HostFunction function, const Version &next);
  std::string describeFailure(const Check &check) const;
  void runSomeVersion();
  void commit();

  const Model &model;
  const Manifest &manifest;
  const Device &device;
  std::unique_ptr<Queue> queue;
  Pool pool;
  Buffer arena, statusBuffer;
  std::vector<BoundInput> boundInputs;
  std::vector<int64_t> inputSlots, valueTable;
  std::vector<Output> outputs;
  /// One for each implicit input, used or not.
  std::vector<State> states;
  std::vector<SymShapeArgument> operatorArguments;
  bool writesInputs;
  void *stream = nullptr;
  /// Host copies of device memory, which last for one read or operator.
  std::vector<Buffer> mirrors;
  size_t numMirrorsUsed = 0;
  SymShapeCounters counters{};
  SymShapeObserver observer = nullptr;
  void *observerData = nullptr;
  /// Each launch of each sequence as a sequence of its own, to be timed.
  std::vector<std::vector<Sequence>> singles;

  // Of the current call.
  Mode mode = Mode::Run;
  const Version *version = nullptr;
  bool hasLaunched = false;
  bool hasDeviceInputs = false;
  /// The kernels' checks that may have been set since the last wait.
  size_t firstOpenCheck = SIZE_MAX, endOpenCheck = 0;
  bool isBusy = false;
  /// What a callback could not throw through compiled code.
  std::exception_ptr pendingError;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_CONTEXT_H
