//===- Pipelines.h - The named pipelines ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_PIPELINES_PIPELINES_H
#define SYMSHAPE_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

#include "symshape/Transforms/Passes.h"

namespace symshape {

struct CPUPipelineOptions : mlir::PassPipelineOptions<CPUPipelineOptions> {
  Option<unsigned> vectorBits{*this, "vector-bits",
                              llvm::cl::desc("The width of a vector register"),
                              llvm::cl::init(256)};
};

/// Ends with the functions that `symshape-specialize` takes. The pipelines
/// below start with this, under the exact policy.
void buildPreparePipeline(mlir::OpPassManager &passes, SizeOnePolicy policy);

/// For a function. Ends with the ops that kernels are made of, and their
/// checks.
void buildDecomposePipeline(mlir::OpPassManager &function);

/// Ends with checked, simplified Linalg in one function for each version.
void buildCheckPipeline(mlir::OpPassManager &passes);
/// Ends with a host function on memrefs, and a `gpu.module` for each kernel.
void buildGPUPipeline(mlir::OpPassManager &passes);
/// Ends with a host function on memrefs, and a `spirv.module` for each kernel.
void buildVulkanPipeline(mlir::OpPassManager &passes);
/// Ends with a host function on memrefs, and each `gpu.module` in the NVVM and
/// LLVM dialects.
void buildNVVMPipeline(mlir::OpPassManager &passes);
/// Ends with the host function and CPU kernels in the LLVM dialect.
void buildCPUPipeline(mlir::OpPassManager &passes,
                      const CPUPipelineOptions &options);
/// The last part of that, which also follows the Vulkan and NVVM pipelines.
void buildHostPipeline(mlir::OpPassManager &passes);

/// Registers the dialects that the pipelines read and make.
void registerDialects(mlir::DialectRegistry &registry);
/// Registers symshape's passes and pipelines by name.
void registerPasses();

} // namespace symshape

#endif // SYMSHAPE_PIPELINES_PIPELINES_H
