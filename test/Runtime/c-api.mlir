// RUN: shape-compile %s -o %t.cpu.symx
// RUN: symshape-c-api-test %t.cpu.symx | FileCheck %s
// RUN: shape-compile %s --target=vulkan -o %t.vulkan.symx
// RUN: symshape-c-api-test %t.vulkan.symx | FileCheck %s

// Each output is passed back as the next input, while the buffers grow.
// CHECK: float32[4]: 2 4 1 2
// CHECK-NEXT: float32[8]: 4 8 2 4 2 4 1 2
// CHECK-NEXT: status 3: input 'x' has dtype int32, but the model requires dtype float32
// CHECK-NEXT: float32[4]: 2 4 1 2
// CHECK-NEXT: float32[8]: 4 8 2 4 2 4 1 2
func.func @main(%x: tensor<?xf32> {symshape.name = "x"}) -> tensor<?xf32> {
  %twice = arith.addf %x, %x : tensor<?xf32>
  %y = tensor.concat dim(0) %twice, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
