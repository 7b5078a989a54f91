// RUN: shape-opt %s --symshape-decompose --symshape-simplify --symshape-fuse -o %t
// RUN: shape-opt %t --convert-kernels-to-vector | FileCheck %s --implicit-check-not=mask
// RUN: shape-opt %t --convert-kernels-to-gpu | FileCheck %s --check-prefix=GPU

// Rule 5 of docs/architecture.md. Only the guards say that the kernel needs no
// mask and no 64-bit index, so it must restate them.
// CHECK: vector.store
// GPU: symshape.index_bits = 32
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %limit = arith.constant 100000 : index
  %n = symshape.sym_size %x, 0 : tensor<?xf32>
  %rest = arith.remui %n, %c16 : index
  %whole = arith.cmpi eq, %rest, %c0 : index
  symshape.guard %whole, "whole vectors"
  %small = arith.cmpi sle, %n, %limit : index
  symshape.guard %small, "small"
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
