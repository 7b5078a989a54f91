//===- KernelsToGPU.cpp - Kernels as gpu.func -----------------------------===//

#include "GPUEmitter.h"
#include "IndexWidth.h"

#include "symshape/Conversion/Passes.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTKERNELSTOGPUPASS
#include "symshape/Conversion/Passes.h.inc"

/// The cooperative matrices of NVIDIA and AMD, and those of lavapipe.
static constexpr GPUTarget kMatrixVariants[] = {{GPUAPI::Vulkan, 16, 32},
                                                {GPUAPI::Vulkan, 8, 8}};

static DictionaryAttr describeVariant(Builder &builder, StringRef general,
                                      GPUTarget target) {
  return builder.getDictionaryAttr(
      {{"of", builder.getStringAttr(general)},
       {"matrix_size", builder.getI64IntegerAttr(target.matrixSize)},
       {"subgroup_size", builder.getI64IntegerAttr(target.subgroupSize)}});
}

namespace {
struct ConvertKernelsToGPUPass
    : impl::ConvertKernelsToGPUPassBase<ConvertKernelsToGPUPass> {
  using Base::Base;

  /// Returns the module, and the number of its tasks.
  std::pair<gpu::GPUModuleOp, Expr> buildVariant(Kernel &kernel,
                                                 OpBuilder builder,
                                                 GPUTarget target,
                                                 const Twine &name) {
    Location loc = kernel.function.getLoc();
    auto module = gpu::GPUModuleOp::create(builder, loc, name.str());
    builder.setInsertionPointToStart(module.getBody());
    auto function = gpu::GPUFuncOp::create(
        builder, loc, "main",
        builder.getFunctionType(builder.getI64Type(), {}));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());

    GPUEmitter emitter(kernel, function, target);
    Expr tasks = emitter.emitKernel();
    if (detectCutLoops)
      emitter.emitCutLoopCheck();
    gpu::ReturnOp::create(emitter.builder());
    module->setAttr(kIndexBitsAttr, builder.getI32IntegerAttr(
                                        chooseIndexBits(emitter, function)));
    return {module, tasks};
  }

  LoweredKernel lower(Kernel &kernel, OpBuilder &builder) {
    StringRef name = kernel.function.getName();
    Expr tasks = buildVariant(kernel, builder, {api}, name).second;
    // Any grid is valid, so variants use that of the general kernel.
    Type type = getProductType(kernel);
    if (api == GPUAPI::Vulkan && type && type.isF16()) {
      for (GPUTarget target : kMatrixVariants) {
        gpu::GPUModuleOp variant =
            buildVariant(kernel, builder, target,
                         name + "_matrix" + Twine(target.matrixSize))
                .first;
        variant->setAttr(kVariantAttr, describeVariant(builder, name, target));
      }
    }
    return {tasks, detectCutLoops ? "this Vulkan driver cuts long loops short; "
                                    "use a newer driver, or smaller inputs"
                                  : ""};
  }

  void runOnOperation() override {
    if (failed(lowerKernels(getOperation(),
                            [&](Kernel &kernel, OpBuilder &builder) {
                              return lower(kernel, builder);
                            })))
      signalPassFailure();
  }
};
} // namespace

} // namespace symshape
