// RUN: shape-opt %s --split-input-file --symshape-to-gpu | FileCheck %s
// RUN: shape-opt %s --split-input-file --symshape-to-vulkan | FileCheck %s --check-prefix=VULKAN

// Exactly 4 GiB, which an access chain reaches.
// CHECK: symshape.index_bits = 32
// VULKAN: spirv.module
// VULKAN: %[[BUFFER:.*]] = spirv.ConvertUToPtr {{.*}}rtarray<f32
// VULKAN: spirv.mlir.loop
// VULKAN: spirv.AccessChain %[[BUFFER]]
// VULKAN: SignedZeroInfNanPreserve", 32
// VULKAN-NOT: SignedZeroInfNanPreserve", 64
func.func @main(%x: tensor<1073741824xf32>) -> tensor<1073741824xf32> {
  %y = arith.negf %x : tensor<1073741824xf32>
  return %y : tensor<1073741824xf32>
}

// -----

// As many elements, but 8 GiB. Each access has an address of its own.
// CHECK: symshape.index_bits = 64
// VULKAN: spirv.module
// VULKAN: spirv.mlir.loop
// VULKAN: %[[OFFSET:.*]] = spirv.IMul %{{.*}}, %cst8_i64
// VULKAN: %[[ADDRESS:.*]] = spirv.IAdd %{{.*}}, %[[OFFSET]]
// VULKAN: %[[ELEMENT:.*]] = spirv.ConvertUToPtr %[[ADDRESS]]
// VULKAN: spirv.AccessChain %[[ELEMENT]][%cst0_i64{{[_0-9]*}}, %cst0_i64
// VULKAN: SignedZeroInfNanPreserve", 64
func.func @main(%x: tensor<1073741824xf64>) -> tensor<1073741824xf64> {
  %y = arith.negf %x : tensor<1073741824xf64>
  return %y : tensor<1073741824xf64>
}

// -----

// Every position is small, but not every dividend.
// CHECK: symshape.index_bits = 64
func.func @main(%x: tensor<70001xf32>) -> tensor<90001xf32> {
  %empty = tensor.empty() : tensor<90001xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i * 70001 floordiv 90001)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<70001xf32>) outs(%empty : tensor<90001xf32>) {
  ^bb0(%element: f32, %unused: f32):
    linalg.yield %element : f32
  } -> tensor<90001xf32>
  return %y : tensor<90001xf32>
}
