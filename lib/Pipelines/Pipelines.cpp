//===- Pipelines.cpp - The named pipelines --------------------------------===//
//
// Nothing canonicalizes tensor ops: that could fold away a check.
//
//===----------------------------------------------------------------------===//

#include "symshape/Pipelines/Pipelines.h"

#include "symshape/Conversion/Passes.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace symshape {

void buildPreparePipeline(OpPassManager &passes, SizeOnePolicy policy) {
  passes.addPass(createLinkCustomCallsPass());
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  passes.addPass(createSymbolDCEPass());
  passes.addNestedPass<func::FuncOp>(createConvertTosaToSymShapePass());
  passes.addNestedPass<func::FuncOp>(createConvertShapeToSymShapePass());
  passes.addNestedPass<func::FuncOp>(createLegalizeInputPass());
  passes.addPass(createBindLayoutsPass());
  passes.addPass(createResolveSizeOnePass({policy}));
  passes.addNestedPass<func::FuncOp>(createExpandDataOpsPass());
}

void buildDecomposePipeline(OpPassManager &function) {
  function.addPass(createInsertChecksPass());
  function.addPass(createDecomposePass());
  // For the bodies that decomposition has made.
  function.addPass(createInsertChecksPass());
}

void buildCheckPipeline(OpPassManager &passes) {
  buildPreparePipeline(passes, SizeOnePolicy::Exact);
  OpPassManager &function = passes.nest<func::FuncOp>();
  buildDecomposePipeline(function);
  function.addPass(createMinimizeGuardsPass());
  SimplifyPassOptions simplify;
  simplify.overflowRefuses = true;
  function.addPass(createSimplifyPass(simplify));
  function.addPass(createCSEPass());
  passes.addPass(createPruneVersionsPass());
}

static void buildFusion(OpPassManager &passes) {
  passes.addPass(createFusePass());
  // For the limits that fusion guards.
  passes.addNestedPass<func::FuncOp>(createMinimizeGuardsPass());
  passes.addPass(createHoistWeightsPass());
}

static void buildMemoryPlan(OpPassManager &passes) {
  passes.addPass(createPlanMemoryPass());
  passes.addPass(createCSEPass());
}

static void buildGPUKernels(OpPassManager &passes,
                            const ConvertKernelsToGPUPassOptions &options) {
  passes.addNestedPass<func::FuncOp>(
      createExpandAttentionPass({/*keepFusible=*/true}));
  buildCheckPipeline(passes);
  passes.addNestedPass<func::FuncOp>(createMergeProjectionsPass());
  buildFusion(passes);
  passes.addPass(createKeepSizesOnDevicePass());
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createConvertKernelsToGPUPass(options));
  OpPassManager &kernel = passes.nest<gpu::GPUModuleOp>();
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createLoopInvariantCodeMotionPass());
  buildMemoryPlan(passes);
}

void buildGPUPipeline(OpPassManager &passes) {
  buildGPUKernels(passes, {GPUAPI::Vulkan, /*detectCutLoops=*/true});
}

void buildVulkanPipeline(OpPassManager &passes) {
  buildGPUPipeline(passes);
  passes.addPass(createConvertGPUToVulkanPass());
}

void buildNVVMPipeline(OpPassManager &passes) {
  buildGPUKernels(passes, {GPUAPI::CUDA, /*detectCutLoops=*/false});
  passes.addPass(createConvertGPUToNVVMKernelsPass());
}

void buildCPUPipeline(OpPassManager &passes,
                      const CPUPipelineOptions &options) {
  passes.addNestedPass<func::FuncOp>(
      createExpandAttentionPass({/*keepFusible=*/true}));
  buildCheckPipeline(passes);
  passes.addNestedPass<func::FuncOp>(createChooseLayoutsPass());
  passes.addNestedPass<func::FuncOp>(createWinogradPass());
  passes.addNestedPass<func::FuncOp>(
      createPackOperandsPass({options.vectorBits}));
  buildFusion(passes);
  passes.addPass(createConvertKernelsToVectorPass({options.vectorBits}));
  buildMemoryPlan(passes);
  buildHostPipeline(passes);
}

void buildHostPipeline(OpPassManager &passes) {
  passes.addPass(createConvertHostToLLVMPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  ConvertVectorToLLVMPassOptions vectorOptions;
  vectorOptions.reassociateFPReductions = true;
  // On the module, this would also merge the two sides of a SPIR-V selection.
  passes.addNestedPass<func::FuncOp>(
      createConvertVectorToLLVMPass(vectorOptions));
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registry.insert<SymShapeDialect>();
}

void registerPasses() {
  registerConversionPasses();
  registerTransformsPasses();
  PassPipelineRegistration<>("symshape-to-gpu",
                             "Compiles Linalg on tensors to gpu.func kernels",
                             buildGPUPipeline);
  PassPipelineRegistration<>("symshape-to-vulkan",
                             "Compiles Linalg on tensors to SPIR-V for Vulkan",
                             buildVulkanPipeline);
  PassPipelineRegistration<>("symshape-to-nvvm",
                             "Compiles Linalg on tensors to NVVM for CUDA",
                             buildNVVMPipeline);
  PassPipelineRegistration<CPUPipelineOptions>(
      "symshape-to-llvm",
      "Compiles Linalg on tensors to the LLVM dialect, for a CPU",
      buildCPUPipeline);
}

} // namespace symshape
