// RUN: shape-opt %s --symshape-legalize-input --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=index. --implicit-check-not=affine.

// CHECK-LABEL: @rarer_ops
// CHECK: %[[RANK:.*]] = arith.constant 1 : index
// CHECK: %[[LAST:.*]] = arith.subi %arg1, %[[RANK]]
// CHECK: arith.cmpi ult, %[[LAST]], %arg1
// CHECK: arith.floordivsi %[[LAST]]
// CHECK: %[[ONE:.*]] = tensor.splat %arg2 : tensor<1xf32>
// CHECK: tensor.insert_slice %[[ONE]] into %arg0[%{{.*}}] [1] [1]
// CHECK: arith.bitcast
func.func @rarer_ops(%x: tensor<?xf32>, %n: index, %value: f32) -> (tensor<?xi32>, i1) {
  %rank = tensor.rank %x : tensor<?xf32>
  %last = index.sub %n, %rank
  %below = index.cmp ult(%last, %n)
  %parts:2 = affine.delinearize_index %last into (4) : index, index
  %y = tensor.insert %value into %x[%parts#0] : tensor<?xf32>
  %bits = tensor.bitcast %y : tensor<?xf32> to tensor<?xi32>
  return %bits, %below : tensor<?xi32>, i1
}

// -----

// expected-error @+1 {{a tensor has rank 33, but the limit is 32}}
func.func @rank(%x: tensor<?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?x?xf32>) {
  return
}

// -----

func.func @count() {
  // expected-error @+1 {{is too large; sizes and counts must be below 2^48}}
  %x = tensor.empty() : tensor<4294967296x4294967296x4xf32>
  return
}
