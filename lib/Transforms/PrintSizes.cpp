//===- PrintSizes.cpp - Shows the analysis as remarks ---------------------===//

#include "symshape/Analysis/SizeAnalysis.h"
#include "symshape/Transforms/Passes.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_PRINTSIZESPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

struct PrintSizesPass : impl::PrintSizesPassBase<PrintSizesPass> {
  void runOnOperation() override {
    getOperation()->walk(
        [&](FunctionOpInterface function) { runOn(function); });
  }

  void runOn(FunctionOpInterface function) {
    SizeAnalysis sizes(function);
    function.getFunctionBody().walk([&](Operation *op) {
      if (op->hasTrait<OpTrait::ConstantLike>())
        return;
      for (Value result : op->getResults()) {
        auto type = dyn_cast<ShapedType>(result.getType());
        if (SizeAnalysis::hasExpr(result))
          emitRemark(op->getLoc(), sizes.getExpr(result).str());
        else if (type && type.hasRank() && !type.hasStaticShape())
          emitRemark(op->getLoc(),
                     llvm::interleaved_array(sizes.getShape(result)).str());
      }
    });
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace symshape
