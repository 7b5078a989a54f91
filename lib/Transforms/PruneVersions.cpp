//===- PruneVersions.cpp - Versions that can never be chosen --------------===//

#include "Guards.h"

#include "symshape/Transforms/Passes.h"

#include <map>

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_PRUNEVERSIONSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// States what each version accepts in terms of one set of symbols.
class Domains {
public:
  explicit Domains(ModuleOp module) : sizes(module) {}

  /// Holds of every input that the version accepts.
  Expr getDomain(func::FuncOp version) {
    Expr domain = sizes.getContext().getBool(true);
    for (CheckOpInterface check : getEntryChecks(version, sizes))
      domain = logicalAnd(domain, sizes.getExpr(Value(check.getCondition())));
    DenseMap<Expr, Expr> renamed;
    for (BlockArgument argument : version.getArguments()) {
      Shape parts;
      if (SizeAnalysis::isRanked(argument))
        parts = sizes.getShape(argument);
      else if (SizeAnalysis::hasExpr(argument))
        parts = Shape(sizes.getExpr(argument).getSymbols());
      for (auto [dim, part] : llvm::enumerate(parts)) {
        Expr &symbol = shared[{getArgumentName(argument), dim}];
        if (!symbol)
          symbol =
              part.isSymbol() ? part : sizes.getContext().createSize("size");
        if (part.isSymbol())
          renamed[part] = symbol;
        else
          domain = logicalAnd(domain, eq(symbol, part));
      }
    }
    return domain.substitute(renamed);
  }

  /// Whether no guard can send an input in the domain on to a later version.
  bool keepsDomain(func::FuncOp version) {
    SmallVector<CheckOpInterface> known = getEntryChecks(version, sizes);
    return !version
                .walk([&](GuardOp guard) {
                  return llvm::is_contained(known,
                                            cast<CheckOpInterface>(*guard))
                             ? WalkResult::advance()
                             : WalkResult::interrupt();
                })
                .wasInterrupted();
  }

private:
  SizeAnalysis sizes;
  std::map<std::pair<std::string, size_t>, Expr> shared;
};

/// The ranks and element types of what a caller passes.
Type getInputKinds(func::FuncOp version) {
  SmallVector<Type> kinds;
  for (BlockArgument argument : version.getArguments()) {
    if (getArgumentAttr(argument, kLayoutAttr) ||
        getArgumentAttr(argument, kStateAttr))
      continue;
    auto tensor = dyn_cast<RankedTensorType>(argument.getType());
    kinds.push_back(tensor ? tensor.clone(SmallVector<int64_t>(
                                 tensor.getRank(), ShapedType::kDynamic))
                           : argument.getType());
  }
  return TupleType::get(version.getContext(), kinds);
}

bool isImpossible(ArrayRef<Expr> conditions) {
  return findExample(conditions).outcome == Search::Impossible;
}

struct PruneVersionsPass : impl::PruneVersionsPassBase<PruneVersionsPass> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> versions = getVersions(getOperation());
    llvm::erase_if(versions, [](func::FuncOp function) {
      return !function->hasAttr(kVersionAttr);
    });
    if (versions.empty())
      return;
    Domains domains(getOperation());
    SmallVector<func::FuncOp> dead;
    DenseMap<Type, SmallVector<Expr>> untakenByKinds;
    for (func::FuncOp version : versions) {
      SmallVector<Expr> &untaken = untakenByKinds[getInputKinds(version)];
      Expr domain = domains.getDomain(version);
      untaken.push_back(domain);
      bool isDead = isImpossible(untaken);
      untaken.pop_back();
      if (!isDead) {
        if (domains.keepsDomain(version))
          untaken.push_back(logicalNot(domain));
        continue;
      }
      dead.push_back(version);
      emitWarning(version.getLoc())
          << describeVersion(version) << " can never be chosen: "
          << (isImpossible(domain) ? "its guards contradict each other"
                                   : "earlier versions take all its inputs");
    }
    if (dead.size() == versions.size()) {
      emitError(getOperation().getLoc(), "no version accepts any input");
      return signalPassFailure();
    }
    for (func::FuncOp version : dead)
      version.erase();
  }
};

} // namespace
} // namespace symshape
