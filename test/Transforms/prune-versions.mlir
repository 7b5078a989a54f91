// RUN: shape-opt %s --symshape-prune-versions --verify-diagnostics | FileCheck %s

// A guard on data may pass its inputs on, so this shadows nothing.
// CHECK: func @picky
func.func @picky(%x: tensor<?xi1>) attributes {symshape.version = "picky"} {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %x[%c0] : tensor<?xi1>
  symshape.guard %first, "the first is true"
  return
}

// CHECK: func @short
func.func @short(%x: tensor<?xi1>) attributes {symshape.version = "short"} {
  %c8 = arith.constant 8 : index
  %n = symshape.sym_size %x, 0 : tensor<?xi1>
  %fits = arith.cmpi sle, %n, %c8 : index
  symshape.guard %fits, "it is short"
  return
}

// CHECK-NOT: func @four
// expected-warning @below {{the version for four can never be chosen: earlier versions take all its inputs}}
func.func @four(%x: tensor<4xi1>) attributes {symshape.version = "four"} {
  return
}

// CHECK: func @nine
func.func @nine(%x: tensor<9xi1>) attributes {symshape.version = "nine"} {
  return
}

// No earlier version takes floats.
// CHECK: func @floats
func.func @floats(%x: tensor<4xf32>) attributes {symshape.version = "floats"} {
  return
}
