//===- Passes.td - Lowerings -------------------------------*- tablegen -*-===//

#ifndef SYMSHAPE_CONVERSION_PASSES
#define SYMSHAPE_CONVERSION_PASSES

include "mlir/Pass/PassBase.td"

def ConvertShapeToSymShapePass
    : InterfacePass<"convert-shape-to-symshape", "::mlir::FunctionOpInterface"> {
  let summary = "Turns the shape dialect into guards and size arithmetic";
  let description = [{
    A constraint becomes a `guard`, or an `assert` if it depends on data, and
    `shape.assuming` is inlined. Extents become `index` values, so no vector of
    sizes is left for a device to compute. A `tensor.reshape` becomes a `view`.

    Ranks must be known. A shape that may hold an error is an error here.
  }];
  let dependentDialects = ["::symshape::SymShapeDialect"];
}

def ConvertTosaToSymShapePass
    : Pass<"convert-tosa-to-symshape", "::mlir::func::FuncOp"> {
  let summary = "Lowers TOSA with dynamic shapes to Linalg, views and broadcasts";
  let description = [{
    Upstream's passes lower the arithmetic. This one lowers what they take only
    with constant shapes: `tosa.dim` and the ops on `!tosa.shape`, and the
    reshapes, slices, pads and tiles that use them; average pools of floats; and
    transposed convolutions. A dynamic dimension that may broadcast gets a
    `symshape.broadcast`, which fuses, where upstream would branch and copy.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect",
                           "::mlir::index::IndexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::symshape::SymShapeDialect"];
}

def LegalizeInputPass : Pass<"symshape-legalize-input", "::mlir::func::FuncOp"> {
  let summary = "Rewrites rarer upstream ops, and enforces the limits on types";
  let description = [{
    The `index` dialect becomes `arith`, and `affine.delinearize_index` and
    `linearize_index`, `tensor.insert`, `tensor.bitcast` and `tensor.rank` become
    ops that later passes take. A tensor of rank above 32, or whose static sizes
    reach 2^48 elements, is an error.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect",
                           "::symshape::SymShapeDialect"];
}

def ConvertSymShapeToLinalgPass : Pass<"convert-symshape-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lowers sizes, views, scans and checks to upstream dialects";
  let description = [{
    `sym_size` becomes `tensor.dim`. A `view` becomes `tensor.collapse_shape`
    and `tensor.expand_shape` of only those dimensions that it regroups. A
    `scan`, `scatter` or `segment_reduce` becomes loops, and a `custom_call` the
    call of an external function. `guard` and `assert` become `cf.assert`, and
    `assume` is dropped. Run `symshape-bind-layouts`,
    `symshape-resolve-size-one`, `symshape-expand-data-ops` and
    `symshape-expand-attention` first: the ops that they remove stay here.

    This is the way out to other compilers. symshape's own back ends take these
    ops as they are.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
}

def ConvertKernelsToVectorPass
    : Pass<"convert-kernels-to-vector", "::mlir::ModuleOp"> {
  let summary = "Turns each kernel into vector loops for a CPU";
  let description = [{
    A kernel becomes a function of the address of its arguments and a range of
    tasks, which threads share out. Matmuls are tiled for registers. Every loop
    serves all sizes: a mask covers the tail unless a proof rules one out.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "256",
           "The width of a vector register: 128, 256 or 512">
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def ConvertKernelsToGPUPass : Pass<"convert-kernels-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Turns each kernel into a gpu.func";
  let description = [{
    A kernel becomes a `gpu.module` with one function of the address of its
    arguments. Workgroups loop over tasks, so any grid is valid. Matmuls are
    tiled through workgroup memory, and rows are reduced by subgroups of any
    size. The module's `symshape.index_bits` is 32 where that is proved enough.

    For Vulkan, a kernel that multiplies f16 matrices also gets a module, marked
    `symshape.variant`, for each known size of cooperative matrix.
  }];
  let options = [
    Option<"api", "target", "::symshape::GPUAPI", "::symshape::GPUAPI::Vulkan",
           "Whose tensor cores and copies to use",
           [{::llvm::cl::values(
               clEnumValN(::symshape::GPUAPI::Vulkan, "vulkan", "Cooperative matrices"),
               clEnumValN(::symshape::GPUAPI::CUDA, "cuda", "mma.sync and asynchronous copies"))}]>,
    Option<"detectCutLoops", "detect-cut-loops", "bool", "false",
           "End each kernel with a check that the driver ran all of its loops">
  ];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::nvgpu::NVGPUDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def ConvertGPUToVulkanPass : Pass<"convert-gpu-to-vulkan", "::mlir::ModuleOp"> {
  let summary = "Turns each gpu.module into a SPIR-V module for Vulkan 1.2";
  let description = [{
    Takes the kernels of `convert-kernels-to-gpu`. They use no descriptors: the
    one push constant is the device address of the arguments, and each buffer is
    an address among those. With 64-bit indices, a buffer may exceed the 4 GiB
    that an access chain is sure to reach.
  }];
  let dependentDialects = ["::mlir::spirv::SPIRVDialect",
                           "::mlir::vector::VectorDialect"];
}

def ConvertGPUToNVVMKernelsPass
    : Pass<"convert-gpu-to-nvvm-kernels", "::mlir::ModuleOp"> {
  let summary = "Lowers each gpu.module to the NVVM and LLVM dialects, for CUDA";
  let description = [{
    Takes the kernels of `convert-kernels-to-gpu`. Unlike upstream's
    `convert-gpu-to-nvvm`, it calls nothing in libdevice. Each kernel gets the
    name of its module and a second argument, the address of its number of
    tasks. Blocks past that number return at once, so one grid serves all shapes.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::NVVM::NVVMDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::ub::UBDialect",
                           "::mlir::vector::VectorDialect"];
}

def ConvertHostToLLVMPass : Pass<"convert-host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Turns host functions into calls to the runtime";
  let description = [{
    A host function checks the guards, computes sizes and offsets, and hands
    each run of launches to the runtime through the `HostCall` of
    `Runtime/ABI.h`. Size arithmetic that overflows refuses the call. The
    versions, checks, globals, kernels and launches are described in the
    module's `symshape.manifest`.

    Also lowers `symshape.buffer_at`. Upstream passes lower what remains.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // SYMSHAPE_CONVERSION_PASSES
