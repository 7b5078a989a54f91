//===- FusionPlan.cpp - Which tensors are stored in memory ----------------===//
//
// Walks a block backwards, carrying the symbolic index at which each kernel
// reads each tensor. An op joins its reader's kernel if that repeats no work.
//
//===----------------------------------------------------------------------===//

#include "symshape/Analysis/FusionPlan.h"

#include "symshape/Analysis/ElementIndexing.h"
#include "symshape/Analysis/OpClasses.h"
#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {
namespace {

/// A kernel may compute an op at this many different indices.
constexpr size_t kMaxIndices = 4;
constexpr unsigned kMaxKernelOps = 128;
/// A kernel with a single row runs on one thread or workgroup.
constexpr int64_t kMaxSingleRow = 16384;

struct Kernel {
  /// One variable for each dimension of the root.
  Shape loops;
  unsigned numOps = 0;
  bool hasContraction = false;
  /// How many leading loops fix the elements of the reductions, if it has any.
  std::optional<unsigned> rowRank;
};

/// A place where a kernel needs an element of a tensor.
struct Use {
  Kernel *kernel;
  /// Absent if it depends on data.
  std::optional<Shape> index;
  /// The loops around the use, outermost first.
  Shape loops;
  bool isConditional = false;
  /// Whether each element is used for exactly one element of the root.
  bool isOneToOne = true;
  bool isInContraction = false;
};

class FusionPlanner {
public:
  FusionPlanner(SizeAnalysis &sizes, const Facts &facts)
      : facts(facts), indexing(sizes, facts), context(sizes.getContext()) {}

  llvm::SetVector<Operation *> run(ArrayRef<Operation *> ops);

private:
  void findEpilogues(ArrayRef<Operation *> ops);
  bool tryFusing(Operation *op, ArrayRef<Use> uses);
  bool tryFusingReduction(Value result, const Use &use);
  bool separatesColumns(Operation *op);
  bool repeatsWork(Value result, const Use &use);
  bool isStridedInContraction(Value view, const Use &use);
  Use startKernel(Operation *root);
  void propagate(Operation *op, const Use &use);

  const Facts &facts;
  ElementIndexing indexing;
  ExprContext &context;
  std::deque<Kernel> kernels;
  /// Kernels of one shape share loop variables, and so share their proofs.
  DenseMap<std::pair<Expr, unsigned>, Expr> rootLoops;
  DenseMap<Value, SmallVector<Use, 1>> usesOf;
  /// Contractions, and the ops that could run on their results in registers.
  DenseSet<Operation *> epilogues;
};

bool hasChecks(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && !generic.getBody()->getOps<AssertOp>().empty();
}

void FusionPlanner::findEpilogues(ArrayRef<Operation *> ops) {
  auto continuesEpilogue = [&](OpOperand &operand) {
    Operation *producer = operand.get().getDefiningOp();
    return epilogues.contains(producer) &&
           llvm::all_equal(producer->getUsers()) &&
           indexing.isOneToOne(operand);
  };
  for (Operation *op : ops)
    if (matchContraction(op) ||
        llvm::any_of(op->getOpOperands(), continuesEpilogue))
      epilogues.insert(op);
}

/// Whether the op is a view whose last dimension is not its source's. A matmul
/// would have to scatter its results to store that.
bool FusionPlanner::separatesColumns(Operation *op) {
  Value view = op->getResult(0);
  Shape index = indexing.createLoops(indexing.getShape(view));
  if (!getViewedOperand(op) || index.empty())
    return false;
  Expr offset = indexing.getOffset(indexing.skipViews({view, index}));
  Expr stride =
      index.back().isSymbol() ? getStride(offset, index.back()) : Expr();
  return stride && !stride.is(1);
}

bool FusionPlanner::repeatsWork(Value result, const Use &use) {
  // Work that the inner loops do not affect is hoisted out of them.
  Expr evaluations = indexing.getTripCount(
      ArrayRef(use.loops).take_front(getDepth(*use.index, use.loops)));
  return !use.isConditional &&
         !facts.proves(
             le(evaluations, context.getProduct(indexing.getShape(result))));
}

/// Whether the inner loop of a contraction can step through a view's memory
/// without dividing.
bool FusionPlanner::isStridedInContraction(Value view, const Use &use) {
  Expr offset = indexing.getOffset(indexing.skipViews({view, *use.index}));
  return use.loops.empty() || !use.loops.back().isSymbol() ||
         getStride(offset, use.loops.back());
}

bool FusionPlanner::tryFusingReduction(Value result, const Use &use) {
  Kernel &kernel = *use.kernel;
  unsigned rowRank = getDepth(*use.index, kernel.loops);
  // Rows are computed before all else, so the index must always be in range.
  if (use.isConditional || kernel.hasContraction ||
      getDepth(*use.index, use.loops) != rowRank ||
      kernel.rowRank.value_or(rowRank) != rowRank)
    return false;
  if (rowRank == 0 &&
      !facts.proves(le(indexing.getTripCount(kernel.loops), kMaxSingleRow)))
    return false;
  kernel.rowRank = rowRank;
  return true;
}

/// Whether the kernels that use the op can compute it; if so, they now do.
bool FusionPlanner::tryFusing(Operation *op, ArrayRef<Use> uses) {
  // A check must see every element, not only those that a consumer reads.
  if (hasChecks(op) || isAlwaysRoot(op) || op->getNumResults() != 1)
    return false;

  Value result = op->getResult(0);
  const Use &first = uses.front();
  Kernel &kernel = *first.kernel;
  if (epilogues.contains(op) &&
      (uses.size() != 1 || !first.isOneToOne || kernel.hasContraction ||
       kernel.rowRank) &&
      !separatesColumns(op))
    return false;

  if (isFreeToRepeat(op))
    return !getViewedOperand(op) || llvm::all_of(uses, [&](const Use &use) {
      return !use.isInContraction || !use.index ||
             isStridedInContraction(result, use);
    });

  if (uses.size() > kMaxIndices || kernel.numOps > kMaxKernelOps ||
      llvm::any_of(uses, [&](const Use &use) {
        return use.kernel != &kernel || use.isInContraction || !use.index ||
               repeatsWork(result, use);
      }))
    return false;
  if (matchContraction(op))
    kernel.hasContraction = true;
  else if (isReduction(op))
    return uses.size() == 1 && tryFusingReduction(result, first);
  return true;
}

Use FusionPlanner::startKernel(Operation *root) {
  Kernel &kernel = kernels.emplace_back();
  for (auto [dim, size] :
       llvm::enumerate(indexing.getShape(getIteratedTensor(root)))) {
    Expr &loop = rootLoops[{size, dim}];
    if (!loop)
      loop = indexing.createLoop(size);
    kernel.loops.push_back(loop);
  }
  // These take nothing but elementwise work.
  kernel.hasContraction = isAlwaysRoot(root) || matchContraction(root);
  if (isReduction(root) && !kernel.hasContraction)
    kernel.rowRank = getDepth(kernel.loops, kernel.loops);
  return {&kernel, kernel.loops, kernel.loops};
}

/// Records the uses that computing `op` at this use makes of its operands.
void FusionPlanner::propagate(Operation *op, const Use &use) {
  ++use.kernel->numOps;
  auto record = [&](Value tensor, const Use &next) {
    SmallVector<Use, 1> &uses = usesOf[tensor];
    Use *same = llvm::find_if(uses, [&](const Use &other) {
      return other.kernel == next.kernel && other.index == next.index;
    });
    if (same == uses.end())
      return uses.push_back(next);
    same->isConditional &= next.isConditional;
    same->isOneToOne |= next.isOneToOne;
    same->isInContraction |= next.isInContraction;
  };
  if (!use.index) {
    if (OpOperand *source = getViewedOperand(op))
      record(source->get(), use);
    return;
  }

  Shape opLoops;
  SmallVector<ElementIndexing::Read> reads =
      indexing.getReads({op->getResult(0), *use.index}, opLoops);
  Use next = use;
  if (isReduction(op)) {
    next.loops.truncate(getDepth(*use.index, use.loops));
    next.loops.append(getReducedLoops(cast<linalg::GenericOp>(op), opLoops));
    next.isInContraction = matchContraction(op).has_value();
  }

  for (const ElementIndexing::Read &read : reads) {
    next.index = read.index;
    // Ranges seldom overlap, and attention reads each query once. It reads keys
    // and values again for each block of queries.
    if (isa<AttentionOp, SegmentReduceOp>(op)) {
      next.loops = *read.index;
      next.isInContraction =
          isa<AttentionOp>(op) &&
          llvm::is_contained(op->getOperands().slice(1, 2), read.tensor);
    }
    next.isConditional = use.isConditional || read.isConditional;
    next.isOneToOne = use.isOneToOne && read.isOneToOne;
    record(read.tensor, next);
  }
}

llvm::SetVector<Operation *> FusionPlanner::run(ArrayRef<Operation *> ops) {
  findEpilogues(ops);
  DenseSet<Operation *> members(ops.begin(), ops.end());
  auto needsMemory = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    return isScatterDest(use) ||
           (!members.contains(user) && !members.contains(user->getParentOp()));
  };

  SmallVector<Operation *> roots;
  for (Operation *op : llvm::reverse(ops)) {
    SmallVector<Use, 1> uses;
    for (Value result : op->getResults())
      llvm::append_range(uses, usesOf.lookup(result));
    bool isStored = llvm::any_of(op->getUses(), needsMemory);
    if (uses.empty() && !isStored && !hasChecks(op))
      continue;
    if (uses.empty() || isStored || !tryFusing(op, uses)) {
      roots.push_back(op);
      uses = {startKernel(op)};
    }
    for (const Use &use : uses)
      propagate(op, use);
  }
  return {roots.rbegin(), roots.rend()};
}

} // namespace

llvm::SetVector<Operation *>
planFusion(ArrayRef<Operation *> ops, SizeAnalysis &sizes, const Facts &facts) {
  return FusionPlanner(sizes, facts).run(ops);
}

} // namespace symshape
