// RUN: shape-opt %s --symshape-keep-sizes-on-device | FileCheck %s

func.func private @kernel(%n: index) attributes {symshape.kernel} {
  return
}

// The first launch gets the bound, and the tensor that holds the size. The
// second makes a result, whose shape the host must know.
// CHECK-LABEL: func @linear
// CHECK: %[[WORST:.*]] = tensor.empty(%arg1)
// CHECK: symshape.dispatch @[[LOADING:kernel_.*]](%arg1, %arg0 : index, tensor<i64>) outs(%[[WORST]]
// CHECK: %[[SIZE:.*]] = symshape.read_size
// CHECK: symshape.dispatch @kernel(%[[SIZE]],
func.func @linear(%count: tensor<i64>, %bound: index) -> tensor<?xf32> {
  %n = symshape.read_size %count at most %bound
  %empty = tensor.empty(%n) : tensor<?xf32>
  %a = symshape.dispatch @kernel(%n : index) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %b = symshape.dispatch @kernel(%n, %a : index, tensor<?xf32>) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  return %b : tensor<?xf32>
}

// CHECK-LABEL: func @quadratic
// CHECK: %[[SIZE:.*]] = symshape.read_size
// CHECK: tensor.empty(%[[SIZE]], %[[SIZE]])
func.func @quadratic(%count: tensor<i64>, %bound: index) -> tensor<f32> {
  %n = symshape.read_size %count at most %bound
  %empty = tensor.empty(%n, %n) : tensor<?x?xf32>
  %a = symshape.dispatch @kernel(%n : index) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %one = tensor.empty() : tensor<f32>
  %b = symshape.dispatch @kernel(%a : tensor<?x?xf32>) outs(%one : tensor<f32>) -> tensor<f32>
  return %b : tensor<f32>
}

// CHECK: func private @[[LOADING]](%arg0: index, %arg1: tensor<i64> {symshape.holds = 0 : i64})
