// RUN: shape-opt %s --symshape-simplify | FileCheck %s

// CHECK-LABEL: func @implied_check
// CHECK: symshape.guard %{{.*}}, "at least 8"
// CHECK-NOT: symshape.guard
// CHECK: return
func.func @implied_check(%n: index) {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %strong = arith.cmpi sge, %n, %c8 : index
  symshape.guard %strong, "at least 8"
  %weak = arith.cmpi sge, %n, %c2 : index
  symshape.guard %weak, "at least 2"
  return
}

// A check is never removed by a later one, or by an op that needs it.
// CHECK-LABEL: func @order
// CHECK: symshape.guard %{{.*}}, "at least 2"
// CHECK: symshape.guard %{{.*}}, "exactly 8"
func.func @order(%x: tensor<?xf32>) -> tensor<8xf32> {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %y = tensor.cast %x : tensor<?xf32> to tensor<8xf32>
  %n = symshape.sym_size %x, 0 : tensor<?xf32>
  %weak = arith.cmpi sge, %n, %c2 : index
  symshape.guard %weak, "at least 2"
  %strong = arith.cmpi eq, %n, %c8 : index
  symshape.guard %strong, "exactly 8"
  return %y : tensor<8xf32>
}

// CHECK-LABEL: func @size_of_view
// CHECK-NOT: symshape.view
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: %[[C4:.*]] = arith.constant 4
// CHECK: %[[ROWS:.*]] = arith.muli %[[N]], %[[C4]]
// CHECK: return %[[ROWS]]
func.func @size_of_view(%x: tensor<?x32xf32>) -> index {
  %y = symshape.view %x[-1, 8] : tensor<?x32xf32> to tensor<?x8xf32>
  %rows = symshape.sym_size %y, 0 : tensor<?x8xf32>
  return %rows : index
}

// CHECK-LABEL: func @stays_protected
// CHECK: %[[SAFE:.*]] = symshape.assert
// CHECK: %[[SUM:.*]] = arith.addi %[[SAFE]]
// CHECK: return %[[SUM]]
func.func @stays_protected(%ok: i1, %i: index) -> index {
  %c0 = arith.constant 0 : index
  %safe = symshape.assert %ok, "in range" protects %i : index
  %same = arith.addi %safe, %c0 : index
  return %same : index
}

// No rule covers the last op, so it must not be rebuilt out of itself.
// CHECK-LABEL: func @opaque_condition
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %{{.*}} : i1
// CHECK: return %[[SAME]]
func.func @opaque_condition(%a: index, %b: index, %flag: i1) -> i1 {
  %c3 = arith.constant 3 : index
  %third = arith.floordivsi %a, %c3 : index
  %less = arith.cmpi slt, %third, %b : index
  %same = arith.cmpi eq, %less, %flag : i1
  return %same : i1
}

// Written out, the comparison would do arithmetic on values that may be extreme.
// CHECK-LABEL: func @rebuilding_could_overflow
// CHECK: %[[NEXT:.*]] = arith.select
// CHECK: affine.apply #{{.*}}(%[[NEXT]])
func.func @rebuilding_could_overflow(%a: index, %b: index) -> index {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %less = arith.cmpi ult, %a, %b : index
  %picked = arith.select %less, %c2, %c4 : index
  %next = affine.apply affine_map<(i) -> (i + 12)>(%picked)
  return %next : index
}

// The odd elements come from the destination.
// CHECK-LABEL: func @partial_copy
// CHECK: %[[MIXED:.*]] = linalg.generic
// CHECK: return %[[MIXED]]
#even = affine_map<(i) -> (2 * i)>
func.func @partial_copy(%x: tensor<8xf32>, %loop: tensor<4xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %mixed = linalg.generic {indexing_maps = [#even, affine_map<(i) -> (i)>, #even], iterator_types = ["parallel"]}
      ins(%x, %loop : tensor<8xf32>, tensor<4xf32>) outs(%y : tensor<8xf32>) {
  ^bb0(%in: f32, %unused: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<8xf32>
  return %mixed : tensor<8xf32>
}
