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
// CHECK: %[[NONZERO:.*]] = symshape.guard %{{.*}}, "an integer divisor cannot be 0" protects %arg1
// CHECK: %[[SAFE:.*]] = symshape.guard %{{.*}}, "a size must fit in 64 bits" protects %[[NONZERO]]
// CHECK-NEXT: arith.floordivsi %arg0, %[[SAFE]]
func.func @divide_sizes(%a: index, %b: index) -> index {
  %q = arith.floordivsi %a, %b : index
  return %q : index
}

// CHECK-LABEL: func @reshape_to_data
// CHECK-NEXT: tensor.reshape
func.func @reshape_to_data(%x: tensor<?xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func @in_a_later_block
// CHECK: ^bb1:
// CHECK: symshape.guard %false
func.func @in_a_later_block(%x: tensor<4xf32>, %flag: i1) {
  cf.cond_br %flag, ^taken, ^done
^taken:
  %y = symshape.view %x[-1, 3] : tensor<4xf32> to tensor<?x3xf32>
  cf.br ^done
^done:
  return
}

// -----

func.func @never(%x: tensor<4xf32>) -> tensor<?x3xf32> {
  // expected-error @below {{invalid at every shape: a view must keep the element count}}
  %y = symshape.view %x[-1, 3] : tensor<4xf32> to tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// -----

func.func @no_such_dimension(%x: tensor<?xf32>) -> index {
  %c1 = arith.constant 1 : index
  // expected-error @below {{invalid at every shape: a dimension must lie within the rank}}
  %n = tensor.dim %x, %c1 : tensor<?xf32>
  return %n : index
}
