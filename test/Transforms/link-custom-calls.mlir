// RUN: shape-opt %s --symshape-link-custom-calls --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: func private @"lib::same"
func.func @"lib::same"(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  return %x : tensor<?x?xf32>
}

// CHECK-LABEL: func @main
// CHECK: %[[Y:.*]] = call @"lib::same"
// CHECK: %[[SIZE:.*]] = tensor.dim %[[Y]], %c1
// CHECK: arith.cmpi eq, %[[SIZE]], %c4
// CHECK: symshape.assert
// CHECK: symshape.custom_call "lib::other"
func.func @main(%x: tensor<?x4xf32>) {
  %y = symshape.custom_call "lib::same"(%x) names ["x"] sizes [-1, 4] : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %z = symshape.custom_call "lib::other"(%y) names ["x"] sizes [] : (tensor<?x4xf32>) -> tensor<f32>
  return
}

// -----

func.func @"lib::none"() {
  return
}

func.func @main(%x: f32) {
  // expected-error @below {{lib::none is called as '(f32) -> ()', but implemented as '() -> ()'}}
  symshape.custom_call "lib::none"(%x) names ["x"] sizes [] : (f32) -> ()
  return
}
