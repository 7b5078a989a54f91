// Upstream's pass decides each minimum from our models.
// RUN: shape-opt %s -p 'builtin.module(func.func(affine-simplify-min-max, canonicalize))' \
// RUN:   | FileCheck %s

#least = affine_map<()[a, b] -> (a, b)>
#capped = affine_map<()[a] -> (a, 129)>

// CHECK-LABEL: @view
// CHECK-NOT: affine.min
// CHECK: return %arg1
func.func @view(%x: tensor<?x?xf32>, %rows: index) -> index {
  %y = symshape.view %x[%rows, -1] : tensor<?x?xf32> to tensor<?x?xf32>
  %z = symshape.scan addf %y, 1 : tensor<?x?xf32>
  %n = symshape.sym_size %z, 0 : tensor<?x?xf32>
  %more = affine.apply affine_map<()[a] -> (a + 1)>()[%n]
  %min = affine.min #least()[%rows, %more]
  return %min : index
}

// CHECK-LABEL: @inferred_size
// CHECK-NOT: affine.min
func.func @inferred_size(%x: tensor<?x8xf32>) -> index {
  %y = symshape.view %x[-1, 4] : tensor<?x8xf32> to tensor<?x4xf32>
  %n = symshape.sym_size %x, 0 : tensor<?x8xf32>
  %m = symshape.sym_size %y, 0 : tensor<?x4xf32>
  %min = affine.min affine_map<()[n, m] -> (2 * n + 1, m)>()[%n, %m]
  return %min : index
}

// CHECK-LABEL: @unbacked
// CHECK-NOT: affine.min
func.func @unbacked(%mask: tensor<8x16xi1>) -> index {
  %where = symshape.nonzero %mask : tensor<8x16xi1> -> tensor<?x2xi64>
  %n = symshape.sym_size %where, 0 : tensor<?x2xi64>
  %min = affine.min #capped()[%n]
  return %min : index
}

// Only the value that the guard protects is bounded.
// CHECK-LABEL: @guarded
// CHECK: %[[SAFE:.*]] = symshape.guard
// CHECK: %[[MIN:.*]] = affine.min {{.*}}[%arg0]
// CHECK: return %[[SAFE]], %[[MIN]]
func.func @guarded(%n: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c129 = arith.constant 129 : index
  %above = arith.cmpi sge, %n, %c0 : index
  %below = arith.cmpi sgt, %c129, %n : index
  %fits = arith.andi %above, %below : i1
  %safe = symshape.guard %fits, "too long" protects %n : index
  %first = affine.min #capped()[%safe]
  %second = affine.min #capped()[%n]
  return %first, %second : index, index
}

// A product of two sizes is not affine, and gives no bound.
// CHECK-LABEL: @product
// CHECK: affine.min
func.func @product(%x: tensor<?x?xf32>) -> index {
  %count = symshape.sym_numel %x : tensor<?x?xf32>
  %n = symshape.sym_size %x, 0 : tensor<?x?xf32>
  %min = affine.min affine_map<()[a, b] -> (a + 1, b)>()[%count, %n]
  return %min : index
}
