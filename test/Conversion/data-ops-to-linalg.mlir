// RUN: shape-opt %s --convert-symshape-to-linalg | FileCheck %s --implicit-check-not=symshape.

// CHECK: func private @"lib::f"(tensor<?xf32>) -> tensor<?xf32>
// CHECK-LABEL: func @main
func.func @main(%x: tensor<?xf32>, %at: tensor<?xi64>, %count: tensor<i64>) -> tensor<?xf32> {
  %bound = symshape.sym_numel %x : tensor<?xf32>
  // CHECK: tensor.extract %arg2[]
  %n = symshape.read_size %count at most %bound
  // CHECK: linalg.generic
  // CHECK: arith.minsi
  %a = symshape.broadcast %x[%n] : tensor<?xf32> to tensor<?xf32>
  // CHECK: scf.for
  // CHECK: arith.cmpi ult
  // CHECK: arith.addf
  // CHECK: tensor.insert
  %b = symshape.scatter addf %x into %a[%at], 0 : tensor<?xf32>, tensor<?xi64> into tensor<?xf32>
  // CHECK: linalg.generic
  // CHECK: scf.for
  // CHECK: arith.mulf
  %c = symshape.segment_reduce mulf %b[%at to %at]
      : tensor<?xf32>, tensor<?xi64>, tensor<?xi64> -> tensor<?xf32>
  // CHECK: call @"lib::f"
  %d = symshape.custom_call "lib::f"(%c) names ["x"] sizes [-1] : (tensor<?xf32>) -> tensor<?xf32>
  return %d : tensor<?xf32>
}

// One declaration serves all sizes.
// CHECK-LABEL: func @static_call
// CHECK: %[[ANY:.*]] = tensor.cast %arg0 : tensor<4xf32> to tensor<?xf32>
// CHECK: %[[RESULT:.*]] = call @"lib::f"(%[[ANY]])
// CHECK: tensor.cast %[[RESULT]] : tensor<?xf32> to tensor<2xf32>
func.func @static_call(%x: tensor<4xf32>) -> tensor<2xf32> {
  %y = symshape.custom_call "lib::f"(%x) names ["x"] sizes [2] : (tensor<4xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
