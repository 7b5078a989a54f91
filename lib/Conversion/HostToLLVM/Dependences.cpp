//===- Dependences.cpp - Which launches may overlap -----------------------===//

#include "Dependences.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace symshape {

namespace {

class OverlapTest {
public:
  explicit OverlapTest(SizeAnalysis &sizes) : sizes(sizes) {}

  bool mayOverlap(Value lhs, Value rhs);

private:
  Expr getStart(memref::ViewOp view) {
    return sizes.getExpr(Value(view.getByteShift()));
  }
  bool endsBefore(memref::ViewOp lower, memref::ViewOp upper);

  SizeAnalysis &sizes;
  DenseMap<Expr, bool> isProved;
};

bool OverlapTest::endsBefore(memref::ViewOp lower, memref::ViewOp upper) {
  Expr bytes = sizes.getElementCount(lower) *
               getStorageBytes(lower.getType().getElementType());
  Expr condition = le(getStart(lower) + bytes, getStart(upper));
  auto [known, isNew] = isProved.try_emplace(condition);
  if (isNew)
    known->second =
        sizes.getFacts(lower.getSource().getDefiningOp()).proves(condition);
  return known->second;
}

bool OverlapTest::mayOverlap(Value lhs, Value rhs) {
  auto first = lhs.getDefiningOp<memref::ViewOp>();
  auto second = rhs.getDefiningOp<memref::ViewOp>();
  return lhs == rhs || (first && second && !endsBefore(first, second) &&
                        !endsBefore(second, first));
}

} // namespace

SmallVector<bool> findWaits(ArrayRef<DispatchOp> launches,
                            SizeAnalysis &sizes) {
  OverlapTest test(sizes);
  SmallVector<bool> waits;
  llvm::SetVector<Value> read, written;
  auto overlaps = [&](ValueRange buffers, ArrayRef<Value> others) {
    return llvm::any_of(buffers, [&](Value buffer) {
      return llvm::any_of(
          others, [&](Value other) { return test.mayOverlap(buffer, other); });
    });
  };
  Operation *previous = nullptr;
  for (DispatchOp launch : launches) {
    // The pool may hand out again a buffer that it has been given back.
    bool conflicts = !previous ||
                     llvm::any_of(llvm::make_range(previous->getIterator(),
                                                   launch->getIterator()),
                                  llvm::IsaPred<memref::DeallocOp>) ||
                     overlaps(launch.getInputs(), written.getArrayRef()) ||
                     overlaps(launch.getOutputs(), written.getArrayRef()) ||
                     overlaps(launch.getOutputs(), read.getArrayRef());
    if (conflicts) {
      read.clear();
      written.clear();
    }
    read.insert_range(launch.getInputs());
    written.insert_range(launch.getOutputs());
    waits.push_back(conflicts);
    previous = launch;
  }
  return waits;
}

} // namespace symshape
