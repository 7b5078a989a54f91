//===- KernelsToVector.cpp - Kernels as vector loops ----------------------===//

#include "Math/Elementary.h"
#include "VectorEmitter.h"

#include "symshape/Analysis/RegisterTile.h"
#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTKERNELSTOVECTORPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {
/// In a function of its own, an inner loop has all registers to itself. LLVM
/// would otherwise keep the constants of the code around it in some.
void outlineRegions(func::FuncOp kernel) {
  kernel.walk([&](scf::ExecuteRegionOp op) {
    IRRewriter rewriter(op);
    func::FuncOp inner =
        *outlineSingleBlockRegion(rewriter, op.getLoc(), op.getRegion(),
                                  (kernel.getName() + "_product").str());
    inner->setAttr(kKernelAttr, rewriter.getUnitAttr());
    inner->setAttr("passthrough", rewriter.getStrArrayAttr({"noinline"}));
    inner->setAttr("llvm.linkage", rewriter.getAttr<LLVM::LinkageAttr>(
                                       LLVM::Linkage::Internal));
  });
}

struct ConvertKernelsToVectorPass
    : impl::ConvertKernelsToVectorPassBase<ConvertKernelsToVectorPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyVectorBits(getOperation(), vectorBits)))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kKernelAttr))
        function.walk([](linalg::GenericOp op) { expandLibmFunctions(op); });

    auto lower = [&](Kernel &kernel, OpBuilder &builder) {
      Type index = builder.getIndexType();
      auto function = func::FuncOp::create(
          builder, kernel.function.getLoc(), kernel.function.getName(),
          builder.getFunctionType({builder.getI64Type(), index, index}, {}));
      function->setAttr(kKernelAttr, builder.getUnitAttr());
      VectorEmitter emitter(kernel, function.addEntryBlock(), vectorBits);
      Expr tasks = emitter.emitKernel();
      func::ReturnOp::create(emitter.builder());
      outlineRegions(function);
      return LoweredKernel{tasks, ""};
    };
    if (failed(lowerKernels(getOperation(), lower)))
      return signalPassFailure();

    // LLVM would call libm once for each lane.
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained(
          {math::ExpOp::getOperationName(), math::ErfOp::getOperationName(),
           math::ErfcOp::getOperationName(), math::TanhOp::getOperationName()},
          name);
    });
    FrozenRewritePatternSet frozen(std::move(patterns));
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kKernelAttr) &&
          failed(applyPatternsGreedily(function, frozen)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace symshape
