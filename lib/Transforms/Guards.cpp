//===- Guards.cpp - Helpers for passes that add guards --------------------===//

#include "Guards.h"

using namespace mlir;

namespace symshape {

void buildGuard(OpBuilder &builder, Location loc, SizeAnalysis &sizes,
                Expr condition, const Twine &reason) {
  Facts none;
  if (!none.simplify(condition).isTrue())
    GuardOp::create(builder, loc,
                    sizes.getBuilder(builder, loc, none).build(condition),
                    reason);
}

bool isSureToRun(Operation *op) {
  return isa<FunctionOpInterface>(op->getParentOp()) &&
         op->getBlock()->isEntryBlock();
}

SmallVector<CheckOpInterface> getEntryChecks(func::FuncOp function,
                                             SizeAnalysis &sizes) {
  return llvm::filter_to_vector(
      function.front().getOps<CheckOpInterface>(), [&](CheckOpInterface check) {
        return !isa<AssumeOp>(*check) &&
               sizes.isBacked(sizes.getExpr(Value(check.getCondition())));
      });
}

} // namespace symshape
