// RUN: shape-opt %s --symshape-insert-checks --symshape-insert-checks \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @sizes_agree
// CHECK: symshape.guard %{{.*}}, "dimension 0 of operand 1 must match the other operands"
// CHECK-NOT: symshape.guard
// CHECK: return
func.func @sizes_agree(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.add ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  %twice = linalg.add ins(%sum, %y : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %twice : tensor<?xf32>
}

// CHECK-LABEL: func @view
// CHECK: arith.remui
// CHECK: symshape.guard %{{.*}}, "a view must keep the element count"
// CHECK-NEXT: symshape.view
func.func @view(%x: tensor<?xf32>) -> tensor<?x6xf32> {
  %y = symshape.view %x[-1, 6] : tensor<?xf32> to tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// CHECK-LABEL: func @gather
// CHECK: symshape.guard %{{.*}}, "an empty dimension cannot be indexed"
// CHECK: linalg.generic
// CHECK-NOT: symshape.assert
// CHECK: %[[SAFE:.*]] = symshape.assert %{{.*}}, "an index must lie within its dimension" protects
// CHECK-NEXT: tensor.extract %arg0[%[[SAFE]]]
// CHECK-NEXT: arith.constant 0
// CHECK-NEXT: arith.cmpi ne
// CHECK-NEXT: symshape.assert %{{.*}}, "an integer divisor cannot be 0"
// CHECK-NEXT: arith.divsi
#id = affine_map<(i) -> (i)>
func.func @gather(%table: tensor<?xi64>, %ids: tensor<?xi64>) -> tensor<?xi64> {
  %y = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%ids : tensor<?xi64>) {
  ^bb0(%id: i64):
    %i = arith.index_cast %id : i64 to index
    %x = tensor.extract %table[%i] : tensor<?xi64>
    %q = arith.divsi %id, %x : i64
    linalg.yield %q : i64
  } -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// CHECK-LABEL: func @divide_sizes
// CHECK: %[[SAFE:.*]] = symshape.guard %{{.*}}, "an integer divisor cannot be 0" protects %arg1
// CHECK-NEXT: arith.floordivsi %arg0, %[[SAFE]]
func.func @divide_sizes(%a: index, %b: index) -> index {
  %q = arith.floordivsi %a, %b : index
  return %q : index
}

// -----

func.func @never(%x: tensor<4xf32>) -> tensor<?x3xf32> {
  // expected-error @below {{invalid at every shape: a view must keep the element count}}
  %y = symshape.view %x[-1, 3] : tensor<4xf32> to tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
