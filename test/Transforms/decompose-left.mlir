// RUN: shape-opt %s --symshape-decompose | FileCheck %s

// CHECK-LABEL: func @negative_padding
// CHECK: tensor.pad
func.func @negative_padding(%x: tensor<?xf32>, %value: f32) -> tensor<?xf32> {
  %y = tensor.pad %x low[-1] high[0] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func @softmax_on_buffers
// CHECK: linalg.softmax
func.func @softmax_on_buffers(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.softmax dimension(0) ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
