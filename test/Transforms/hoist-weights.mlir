// RUN: shape-opt %s --symshape-hoist-weights --split-input-file | FileCheck %s

ml_program.global private @weight(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
func.func private @kernel(tensor<4xf32>) -> tensor<4xf32> attributes {symshape.kernel}

// CHECK: ml_program.global private @derived(#extern)
// CHECK-LABEL: func @main
// CHECK: %[[DERIVED:.*]] = ml_program.global_load_const @derived
// CHECK-NEXT: symshape.dispatch @kernel(%[[DERIVED]] :
// CHECK-NEXT: return
// CHECK-LABEL: func @initialize()
// CHECK-SAME: symshape.initializer = [@derived]
// CHECK: ml_program.global_load_const @weight
// CHECK-COUNT-2: symshape.dispatch
// CHECK-NEXT: return
func.func @main() -> tensor<4xf32> {
  %w = ml_program.global_load_const @weight : tensor<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %a = symshape.dispatch @kernel(%w : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %b = symshape.dispatch @kernel(%a : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %c = symshape.dispatch @kernel(%b : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %c : tensor<4xf32>
}

// -----

ml_program.global private @weight(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
func.func private @kernel(tensor<4xf32>) -> tensor<4xf32> attributes {symshape.kernel}

// CHECK-LABEL: func @in_a_loop
// CHECK: scf.for
// CHECK: %[[DERIVED:.*]] = ml_program.global_load_const @derived
// CHECK-NEXT: symshape.dispatch @kernel(%[[DERIVED]], %arg
// CHECK-NEXT: scf.yield
func.func @in_a_loop(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %w = ml_program.global_load_const @weight : tensor<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %y = scf.for %i = %n to %n step %n iter_args(%state = %x) -> tensor<4xf32> {
    %a = symshape.dispatch @kernel(%w : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
    %b = symshape.dispatch @kernel(%a, %state : tensor<4xf32>, tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %b : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
