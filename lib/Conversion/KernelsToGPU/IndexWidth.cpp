//===- IndexWidth.cpp - When 32-bit indices are enough --------------------===//
//
// Sums and products may wrap on the way to an offset that fits. What is divided
// or compared must fit as well: `i * 90001 // 70001` is small, but its dividend
// is not.
//
//===----------------------------------------------------------------------===//

#include "IndexWidth.h"

#include "symshape/Analysis/OpClasses.h"

using namespace mlir;

namespace symshape {
namespace {

/// Counts up to this leave room in 32 bits for tile edges and loop steps.
constexpr int64_t kMaxCount = int64_t{1} << 30;
/// A Vulkan driver may compute an offset in bytes in 32 bits.
constexpr int64_t kMaxBytes = int64_t{1} << 32;

class NarrowingTest {
public:
  explicit NarrowingTest(Kernel &kernel) : kernel(kernel) {}

  /// Of the kernel's tensors, scalar indices and reductions.
  bool countsFit();
  /// Of each division, comparison, minimum, maximum and choice in `expr`.
  bool operandsFit(Expr expr);

private:
  bool isWithin(Expr expr, int64_t limit) const {
    return kernel.facts.getRange(kernel.facts.simplify(expr))
        .isWithin(-limit, limit);
  }
  bool fits(Value value);
  bool fits(Operation &op);
  bool termsFit(Expr sum) const;

  Kernel &kernel;
  DenseSet<Expr> visited;
};

bool NarrowingTest::fits(Value value) {
  if (auto type = dyn_cast<TensorType>(value.getType()))
    return isWithin(
        kernel.sizes.getElementCount(value),
        std::min(kMaxCount,
                 kMaxBytes / getStorageBytes(type.getElementType())));
  return !value.getType().isIndex() ||
         isWithin(kernel.sizes.getExpr(value), kMaxCount);
}

bool NarrowingTest::fits(Operation &op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    ElementIndexing &indexing = kernel.indexing;
    Shape loops = indexing.createLoops(indexing.getLoopExtents(generic));
    if (!isWithin(indexing.getTripCount(getReducedLoops(generic, loops)),
                  kMaxCount))
      return false;
  }
  // A constant may be only data, which is 64-bit.
  return isa<arith::ConstantIndexOp>(op) ||
         llvm::all_of(op.getResults(),
                      [&](Value result) { return fits(result); });
}

bool NarrowingTest::countsFit() {
  Block &body = kernel.function.front();
  return llvm::all_of(body.getArguments(),
                      [&](Value argument) { return fits(argument); }) &&
         llvm::all_of(body, [&](Operation &op) { return fits(op); });
}

/// However they are grouped, since a comparison has terms on both sides.
bool NarrowingTest::termsFit(Expr sum) const {
  BigInt total(0);
  for (const Term &term : sum.getTerms()) {
    auto [lower, upper] = kernel.facts.getRange(term.monomial);
    if (!lower || !upper)
      return false;
    total += abs(term.coefficient) * std::max(abs(*lower), abs(*upper));
  }
  return total <= INT32_MAX;
}

bool NarrowingTest::operandsFit(Expr expr) {
  if (!visited.insert(expr).second)
    return true;
  if (expr.isSymbol())
    return !expr.getAbbreviated() || operandsFit(expr.getAbbreviated());
  if (expr.isAtom() || expr.isCondition())
    return llvm::all_of(expr.getOperands(), [&](Expr operand) {
      return (operand.isCondition() || termsFit(operand)) &&
             operandsFit(operand);
    });
  return llvm::all_of(expr.getTerms(), [&](const Term &term) {
    return llvm::all_of(term.monomial.getFactors(),
                        [&](Expr atom) { return operandsFit(atom); });
  });
}

} // namespace

int32_t chooseIndexBits(const LoopEmitter &emitter, Operation *function) {
  WalkResult constants = function->walk([](arith::ConstantIndexOp constant) {
    return constant.value() >= -kMaxCount && constant.value() <= kMaxCount
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  NarrowingTest test(emitter.kernel);
  bool isNarrow = !constants.wasInterrupted() && test.countsFit() &&
                  llvm::all_of(emitter.getBuiltExprs(), [&](Expr expr) {
                    return test.operandsFit(expr);
                  });
  return isNarrow ? 32 : 64;
}

} // namespace symshape
