//===- Compile.cpp - Lowers a module to a stage ---------------------------===//

#include "symshape/Pipelines/Compile.h"

#include "NativeCode.h"
#include "Report.h"

#include "symshape/Conversion/Passes.h"
#include "symshape/Pipelines/Pipelines.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;

namespace symshape {
namespace {

class ProgressReporter : public PassInstrumentation {
public:
  explicit ProgressReporter(function_ref<void(StringRef)> onProgress)
      : onProgress(onProgress) {}

  /// The pass manager calls this under a lock.
  void runBeforePass(Pass *pass, Operation *) override {
    StringRef step = pass->getArgument();
    if (!step.empty() && std::exchange(latest, step) != step)
      onProgress(step);
  }

private:
  function_ref<void(StringRef)> onProgress;
  StringRef latest;
};

} // namespace

LogicalResult lowerTo(ModuleOp module, Stage stage,
                      const CompileOptions &options) {
  llvm::Expected<Processor> processor = chooseProcessor(options);
  if (!processor)
    return report(module, processor.takeError());
  PassManager passes(module.getContext());
  if (options.onProgress)
    passes.addInstrumentation(
        std::make_unique<ProgressReporter>(options.onProgress));
  const SpecializePassOptions &specialize = options.specialize;
  bool specializes = !specialize.required.empty() ||
                     !specialize.examples.empty() ||
                     !specialize.versions.empty() || !specialize.names.empty();
  if (specializes || options.sizeOne != SizeOnePolicy::Exact)
    buildPreparePipeline(passes, options.sizeOne);
  if (specializes) {
    buildDecomposePipeline(passes.nest<func::FuncOp>());
    passes.addPass(createSpecializePass(specialize));
  }

  switch (stage) {
  case Stage::SymShape:
    break;
  case Stage::Linalg:
    passes.addNestedPass<func::FuncOp>(createExpandAttentionPass());
    buildCheckPipeline(passes);
    passes.addPass(createConvertSymShapeToLinalgPass());
    break;
  case Stage::GPU:
    buildGPUPipeline(passes);
    break;
  case Stage::SPIRV:
    buildVulkanPipeline(passes);
    break;
  case Stage::PTX:
    buildNVVMPipeline(passes);
    break;
  case Stage::LLVM:
    if (options.target == Target::Vulkan) {
      buildVulkanPipeline(passes);
      buildHostPipeline(passes);
    } else if (options.target == Target::CUDA) {
      buildNVVMPipeline(passes);
      buildHostPipeline(passes);
    } else {
      CPUPipelineOptions cpu;
      cpu.vectorBits = processor->vectorBits;
      buildCPUPipeline(passes, cpu);
    }
    break;
  }
  return passes.run(module);
}

LogicalResult printPTX(ModuleOp module, raw_ostream &os) {
  for (auto kernel : module.getOps<gpu::GPUModuleOp>()) {
    llvm::Expected<std::string> ptx = buildPTX(kernel);
    if (!ptx)
      return report(module, ptx.takeError());
    os << *ptx;
  }
  return success();
}

} // namespace symshape
