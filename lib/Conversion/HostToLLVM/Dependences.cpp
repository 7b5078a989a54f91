//===- Dependences.cpp - Which launches may overlap -----------------------===//

#include "Dependences.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace symshape {

/// Views of the arena are the same memory if they have one offset.
static Value getMemory(Value buffer) {
  auto view = buffer.getDefiningOp<memref::ViewOp>();
  return view ? view.getByteShift() : buffer;
}

SmallVector<bool> findWaits(ArrayRef<DispatchOp> launches) {
  SmallVector<bool> waits;
  DenseSet<Value> read, written;
  Operation *previous = nullptr;
  for (DispatchOp launch : launches) {
    auto inputs = llvm::map_range(
        llvm::make_filter_range(
            launch.getInputs(),
            [](Value input) { return isa<MemRefType>(input.getType()); }),
        getMemory);
    auto outputs = llvm::map_range(launch.getOutputs(), getMemory);
    // The pool may hand out again a buffer that it has been given back.
    bool conflicts =
        !previous ||
        llvm::any_of(
            llvm::make_range(previous->getIterator(), launch->getIterator()),
            llvm::IsaPred<memref::DeallocOp>) ||
        llvm::any_of(inputs,
                     [&](Value memory) { return written.contains(memory); }) ||
        llvm::any_of(outputs, [&](Value memory) {
          return written.contains(memory) || read.contains(memory);
        });
    if (conflicts) {
      read.clear();
      written.clear();
    }
    read.insert_range(inputs);
    written.insert_range(outputs);
    waits.push_back(conflicts);
    previous = launch;
  }
  return waits;
}

} // namespace symshape
