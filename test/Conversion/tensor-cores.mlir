// RUN: shape-opt %s --symshape-to-vulkan | FileCheck %s --check-prefix=VULKAN
// RUN: shape-opt %s --symshape-decompose --symshape-simplify=overflow-refuses --symshape-fuse \
// RUN:   --convert-kernels-to-gpu=target=cuda | FileCheck %s --check-prefix=CUDA

// VULKAN: spirv.module @matmul_0 PhysicalStorageBuffer64 GLSL450
// VULKAN-NOT: CooperativeMatrix
// VULKAN: spirv.module @matmul_0_matrix16 PhysicalStorageBuffer64 Vulkan {{.*}}matrix_size = 16 {{.*}}subgroup_size = 32
// VULKAN: spirv.ControlBarrier {{.*}}MakeAvailable|MakeVisible
// VULKAN: spirv.KHR.CooperativeMatrixMulAdd {{.*}} -> !spirv.coopmatrix<16x16xf32
// VULKAN: spirv.module @matmul_0_matrix8

// CUDA: nvgpu.device_async_copy
// CUDA: nvgpu.ldmatrix
// CUDA: nvgpu.mma.sync
func.func @main(%x: tensor<?x64xf16>, %w: tensor<64x128xf16>) -> tensor<?x128xf32> {
  %rows = symshape.sym_size %x, 0 : tensor<?x64xf16>
  %zero = arith.constant 0.0 : f32
  %zeros = tensor.splat %zero[%rows] : tensor<?x128xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x64xf16>, tensor<64x128xf16>)
      outs(%zeros : tensor<?x128xf32>) -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
