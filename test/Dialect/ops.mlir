// RUN: shape-opt %s | shape-opt | FileCheck %s
// RUN: shape-opt %s --canonicalize | FileCheck %s --check-prefix=FOLD

// CHECK-LABEL: func @shapes
// CHECK: %[[N:.*]] = symshape.sym_size %arg0, 0 : tensor<?x?x32xf32>
// CHECK: symshape.view %arg0[%[[N]], -1, 8] : tensor<?x?x32xf32> to tensor<?x?x8xf32>
// CHECK: symshape.scan addf %{{.*}}, 1 : tensor<?x?x8xf32>
func.func @shapes(%x: tensor<?x?x32xf32>) -> tensor<?x?x8xf32> {
  %n = symshape.sym_size %x, 0 : tensor<?x?x32xf32>
  %y = symshape.view %x[%n, -1, 8] : tensor<?x?x32xf32> to tensor<?x?x8xf32>
  %z = symshape.scan addf %y, 1 : tensor<?x?x8xf32>
  return %z : tensor<?x?x8xf32>
}

// CHECK-LABEL: func @checks
// CHECK: symshape.guard %arg0, "first"
// CHECK: symshape.assume %arg0, "second"
// CHECK: symshape.assert %{{.*}}, "third" protects %arg1 : index
// FOLD-LABEL: func @checks
// FOLD-NEXT: symshape.guard
// FOLD-NEXT: symshape.assume
// FOLD-NEXT: return %arg1
func.func @checks(%ok: i1, %i: index) -> index {
  %true = arith.constant true
  symshape.guard %ok, "first"
  symshape.assume %ok, "second"
  %safe = symshape.assert %true, "third" protects %i : index
  return %safe : index
}

// FOLD-LABEL: func @static
// FOLD: %[[C4:.*]] = arith.constant 4
// FOLD: return %[[C4]], %arg0
func.func @static(%x: tensor<4xf32>) -> (index, tensor<4xf32>) {
  %n = symshape.sym_size %x, 0 : tensor<4xf32>
  %y = symshape.view %x[4] : tensor<4xf32> to tensor<4xf32>
  return %n, %y : index, tensor<4xf32>
}
