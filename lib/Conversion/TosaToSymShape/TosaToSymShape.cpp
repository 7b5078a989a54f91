//===- TosaToSymShape.cpp - Lowers TOSA with dynamic shapes ---------------===//

#include "TosaShapes.h"
#include "TosaWindows.h"

#include "symshape/Conversion/Passes.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTTOSATOSYMSHAPEPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

bool hasTosaOps(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa_and_present<tosa::TosaDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

struct ConvertTosaToSymShapePass
    : impl::ConvertTosaToSymShapePassBase<ConvertTosaToSymShapePass> {
  LogicalResult run(std::unique_ptr<Pass> pass) {
    OpPassManager passes(func::FuncOp::getOperationName());
    passes.addPass(std::move(pass));
    return runPipeline(passes, getOperation());
  }

  /// Upstream branches on whether each dynamic size is 1, to copy the operand
  /// if so. After explicit broadcasts, that copy changes nothing.
  LogicalResult lowerElementwise() {
    makeTosaBroadcastsExplicit(getOperation());
    DenseSet<Operation *> branches;
    getOperation().walk([&](scf::IfOp branch) { branches.insert(branch); });
    if (failed(run(tosa::createTosaToLinalg())))
      return failure();
    getOperation().walk([&](scf::IfOp branch) {
      if (branches.contains(branch) || branch.getNumResults() != 1 ||
          !isa<TensorType>(branch.getType(0)))
        return;
      branch.replaceAllUsesWith(branch.elseYield().getResults());
      branch.erase();
    });
    return success();
  }

  void runOnOperation() override {
    if (!hasTosaOps(getOperation()))
      return markAllAnalysesPreserved();
    if (failed(lowerTosaShapes(getOperation())))
      return signalPassFailure();
    RewritePatternSet windows(&getContext());
    populateTosaWindowPatterns(windows);
    walkAndApplyPatterns(getOperation(), std::move(windows));

    TosaToArithPassOptions scaling;
    scaling.includeApplyRescale = true;
    // Upstream's lowerings make reshapes of their own.
    if (failed(run(createTosaToSCFPass())) ||
        failed(run(tosa::createTosaToLinalgNamed())) ||
        failed(lowerElementwise()) || failed(lowerTosaShapes(getOperation())) ||
        failed(run(createTosaToArithPass(scaling))))
      signalPassFailure();
  }
};

} // namespace
} // namespace symshape
