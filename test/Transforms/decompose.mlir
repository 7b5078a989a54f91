// RUN: shape-opt %s --symshape-decompose | FileCheck %s \
// RUN:   --implicit-check-not=linalg.softmax --implicit-check-not=linalg.fill \
// RUN:   --implicit-check-not=tensor.concat --implicit-check-not=tensor.pad

// CHECK-LABEL: func @softmax
// CHECK: arith.maxnumf
// CHECK: math.exp
// CHECK: arith.divf
func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func @pieces
// CHECK: symshape.assert %arg2, "message"
// CHECK: linalg.generic
// CHECK-COUNT-3: tensor.insert_slice
func.func @pieces(%x: tensor<?xf32>, %value: f32, %ok: i1) -> tensor<?xf32> {
  cf.assert %ok, "message"
  %few = tensor.splat %value : tensor<3xf32>
  %joined = tensor.concat dim(0) %x, %few : (tensor<?xf32>, tensor<3xf32>) -> tensor<?xf32>
  %padded = tensor.pad %joined low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %padded : tensor<?xf32>
}
