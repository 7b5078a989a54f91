// RUN: shape-opt %s --symshape-insert-checks --symshape-decompose --symshape-simplify \
// RUN:   --symshape-fuse --split-input-file | FileCheck %s

// Elementwise work joins the matmul, through a view.
// CHECK-LABEL: func @epilogue
// CHECK: symshape.dispatch @matmul_0
// CHECK-NEXT: return
// CHECK: func private @matmul_0
// CHECK: symshape.assume
// CHECK: tensor.expand_shape
// CHECK: math.tanh
func.func @epilogue(%x: tensor<?x32xf32>, %w: tensor<32x32xf32>) -> tensor<?x8xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<?x32xf32>, tensor<32x32xf32>)
      outs(%x : tensor<?x32xf32>) -> tensor<?x32xf32>
  %heads = symshape.view %y[-1, 8] : tensor<?x32xf32> to tensor<?x8xf32>
  %z = math.tanh %heads : tensor<?x8xf32>
  return %z : tensor<?x8xf32>
}

// -----

// A softmax is one kernel, and two of them share it.
// CHECK-LABEL: func @shared
// CHECK: symshape.dispatch @reduce_0(%{{.*}}, %arg0 :
// CHECK: symshape.dispatch @reduce_0(%{{.*}}, %arg1 :
// CHECK-NEXT: return
// CHECK-COUNT-1: func private
// CHECK-NOT: func private
func.func @shared(%x: tensor<?x64xf32>, %y: tensor<?x64xf32>) -> (tensor<?x64xf32>, tensor<?x64xf32>) {
  %a = linalg.softmax dimension(1) ins(%x : tensor<?x64xf32>) outs(%x : tensor<?x64xf32>) -> tensor<?x64xf32>
  %b = linalg.softmax dimension(1) ins(%y : tensor<?x64xf32>) outs(%y : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %a, %b : tensor<?x64xf32>, tensor<?x64xf32>
}

// -----

// A matmul would compute each element of its operand many times.
// CHECK-LABEL: func @operand_is_stored
// CHECK: symshape.dispatch @map_0
// CHECK: symshape.dispatch @matmul_1
func.func @operand_is_stored(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %e = math.exp %x : tensor<8x8xf32>
  %y = linalg.matmul ins(%e, %x : tensor<8x8xf32>, tensor<8x8xf32>)
      outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

// -----

// CHECK-LABEL: func @results
// CHECK-SAME: -> (tensor<4xf32>, tensor<index>)
// CHECK-COUNT-2: symshape.dispatch
func.func @results(%x: tensor<4xf32>, %n: index) -> (tensor<4xf32>, index) {
  return %x, %n : tensor<4xf32>, index
}
