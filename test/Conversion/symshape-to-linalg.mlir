// RUN: shape-opt %s --convert-symshape-to-linalg | FileCheck %s --implicit-check-not=symshape.

// Only the dimensions that change are regrouped.
// CHECK-LABEL: func @view
// CHECK: tensor.dim
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %arg0 {{\[}}[0], [1, 2]]
// CHECK: tensor.expand_shape %[[FLAT]] {{\[}}[0], [1, 2]] output_shape [%{{.*}}, 3, 8]
func.func @view(%x: tensor<?x4x6xf32>) -> tensor<?x3x8xf32> {
  %n = symshape.sym_size %x, 0 : tensor<?x4x6xf32>
  %y = symshape.view %x[%n, 3, 8] : tensor<?x4x6xf32> to tensor<?x3x8xf32>
  return %y : tensor<?x3x8xf32>
}

// CHECK-LABEL: func @rank_zero
// CHECK: tensor.collapse_shape %{{.*}} [] : tensor<1xf32> into tensor<f32>
// CHECK: tensor.expand_shape %{{.*}} [] output_shape [1, 1]
func.func @rank_zero(%x: tensor<?xf32>) -> tensor<1x1xf32> {
  %y = symshape.view %x[] : tensor<?xf32> to tensor<f32>
  %z = symshape.view %y[1, 1] : tensor<f32> to tensor<1x1xf32>
  return %z : tensor<1x1xf32>
}

// CHECK-LABEL: func @scan
// CHECK: scf.for
// CHECK: arith.addi %{{.*}} : i64
// CHECK: tensor.insert_slice
func.func @scan(%x: tensor<?x?xi64>) -> tensor<?x?xi64> {
  %y = symshape.scan addi %x, 1 : tensor<?x?xi64>
  return %y : tensor<?x?xi64>
}

// CHECK-LABEL: func @checks
// CHECK-NEXT: cf.assert %arg0, "needed, at model.py:7"
// CHECK-NEXT: return %arg1
func.func @checks(%ok: i1, %i: index) -> index {
  %j = symshape.guard %ok, "needed" protects %i : index loc("model.py":7:0)
  %k = symshape.assume %ok, "trusted" protects %j : index
  return %k : index
}

// An earlier pass should have expanded this.
// CHECK-LABEL: func @attention
// CHECK-NEXT: symshape.attention
!heads = tensor<1x1x?x8xf32>
func.func @attention(%x: !heads, %scale: f32) -> tensor<1x?x1x8xf32> {
  %y = symshape.attention %x, %x, %x scale %scale : f32 : !heads, !heads, !heads -> tensor<1x?x1x8xf32>
  return %y : tensor<1x?x1x8xf32>
}
