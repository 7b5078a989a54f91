//===- Context.h - The state of one caller ----------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_CONTEXT_H
#define SYMSHAPE_LIB_RUNTIME_CONTEXT_H

#include "Model.h"

#include <stdexcept>

namespace symshape::runtime {

/// The inputs are outside the model's contract.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Buffers only grow, so a call no larger than an earlier one allocates
/// nothing.
class Context : private abi::HostCall {
public:
  Context(const Model &model, unsigned threads);

  void run(const SymShapeTensor *arguments, size_t count,
           SymShapeTensor *results);
  /// Runs the model's initializer, and gives away its results.
  std::vector<Buffer> initialize(abi::HostFunction initializer);

private:
  struct Output {
    std::vector<int64_t> shape;
    /// The spare takes over while the other is an input.
    Buffer buffer, spare;
  };

  template <auto Method, typename... Arguments>
  static auto callback(abi::HostCall *call, Arguments... arguments);
  abi::Address onReserveArena(int64_t bytes);
  abi::Address onAllocateOutput(int64_t number, const int64_t *sizes);
  void onDispatch(int64_t kernel, int64_t tasks, int64_t work,
                  const int64_t *slots, int64_t numSlots);

  abi::Address reserve(Buffer &buffer, size_t size, Visibility visibility);
  void bindInput(size_t number, const SymShapeTensor &tensor);
  void execute(abi::HostFunction function, const std::vector<TensorType> &types,
               const SymShapeTensor *arguments);

  const Model &model;
  const Manifest &manifest;
  const Device &device;
  std::unique_ptr<Queue> queue;
  Buffer arena, statusBuffer;
  std::vector<Buffer> stagedInputs;
  std::vector<int64_t> inputSlots;
  std::vector<Output> outputs;
  const std::vector<TensorType> *outputTypes = nullptr;
  Visibility outputVisibility = Visibility::Shared;
  Schedule schedule;
  /// What a callback could not throw through compiled code.
  std::exception_ptr pendingError;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_CONTEXT_H
