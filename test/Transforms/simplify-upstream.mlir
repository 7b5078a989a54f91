// RUN: shape-opt %s --symshape-simplify --verify-diagnostics | FileCheck %s
// RUN: shape-opt %s --symshape-simplify=print-statistics -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNTS

// COUNTS: checks removed: 3, {{.*}} no-ops removed: 3, reshapes regrouped: 1, shapes made static: 1

// CHECK-LABEL: func @tile_edge
// CHECK: scf.for
// CHECK-NOT: affine.min
// CHECK-NOT: cf.assert
// CHECK: tensor.extract_slice %{{.*}} [16] [1] : tensor<?xf32> to tensor<16xf32>
// CHECK: linalg.exp ins(%{{.*}} : tensor<16xf32>) outs(%{{.*}} : tensor<16xf32>)
func.func @tile_edge(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %rest = arith.remui %n, %c16 : index
  %divides = arith.cmpi eq, %rest, %c0 : index
  cf.assert %divides, "whole tiles"
  %y = scf.for %i = %c0 to %n step %c16 iter_args(%all = %x) -> tensor<?xf32> {
    %size = affine.min affine_map<(i)[n] -> (16, n - i)>(%i)[%n]
    %inside = arith.cmpi ult, %i, %n : index
    cf.assert %inside, "in range"
    %tile = tensor.extract_slice %all[%i] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    %done = linalg.exp ins(%tile : tensor<?xf32>) outs(%tile : tensor<?xf32>) -> tensor<?xf32>
    %next = tensor.insert_slice %done into %all[%i] [%size] [1] : tensor<?xf32> into tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func @no_ops
// CHECK: cf.assert
// CHECK-NEXT: return %arg0
func.func @no_ops(%x: tensor<?x1xf32>, %amount: index, %value: f32) -> tensor<?x1xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x1xf32>
  %none = arith.cmpi eq, %amount, %c0 : index
  cf.assert %none, "no padding"
  %padded = tensor.pad %x low[0, 0] high[%amount, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<?x1xf32> to tensor<?x1xf32>
  %whole = tensor.extract_slice %padded[%amount, 0] [%n, 1] [1, 1] : tensor<?x1xf32> to tensor<?x1xf32>
  %spread = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%whole : tensor<?x1xf32>) outs(%x : tensor<?x1xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<?x1xf32>
  return %spread : tensor<?x1xf32>
}

// CHECK-LABEL: func @reshape
// CHECK-NEXT: tensor.collapse_shape %arg0 {{\[}}[0, 1], [2]]
// CHECK-NEXT: return
func.func @reshape(%x: tensor<?x4x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?x4x8xf32>
  %rows = arith.muli %n, %c4 : index
  %shape = tensor.from_elements %rows, %c8 : tensor<2xindex>
  %y = tensor.reshape %x(%shape) : (tensor<?x4x8xf32>, tensor<2xindex>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: func @cheapest_form
// CHECK: %[[N:.*]] = tensor.dim
// CHECK-NOT: arith.divui
// CHECK: %[[C3:.*]] = arith.constant 3
// CHECK: %[[THRICE:.*]] = arith.muli %[[N]], %[[C3]]
// CHECK: return %[[THRICE]]
func.func @cheapest_form(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c12 = arith.constant 12 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %many = arith.muli %n, %c12 : index
  %fewer = arith.divui %many, %c4 : index
  return %fewer : index
}

// CHECK-LABEL: func @branches
// CHECK: scf.if
// CHECK-NEXT: else
// CHECK-NEXT: cf.assert %{{.*}}, "not known here"
func.func @branches(%a: index, %b: index, %c: index) {
  %less = arith.cmpi slt, %a, %b : index
  %differ = arith.cmpi ne, %a, %b : index
  scf.if %less {
    cf.assert %differ, "known here"
  } else {
    cf.assert %differ, "not known here"
  }
  return
}

// CHECK-LABEL: func @constraints
// CHECK: shape.cstr_eq
// CHECK: shape.assuming
// CHECK-NEXT: shape.const_witness true
func.func @constraints(%x: tensor<?xf32>, %y: tensor<?xf32>) -> !shape.witness {
  %left = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %right = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
  %equal = shape.cstr_eq %left, %right : tensor<1xindex>, tensor<1xindex>
  %result = shape.assuming %equal -> !shape.witness {
    %fits = shape.cstr_broadcastable %left, %right : tensor<1xindex>, tensor<1xindex>
    shape.assuming_yield %fits : !shape.witness
  }
  return %result : !shape.witness
}

func.func @always_fails(%x: tensor<?xf32>, %flag: i1) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %negative = arith.cmpi slt, %n, %c0 : index
  scf.if %flag {
    cf.assert %negative, "may never run"
  }
  // expected-warning @below {{this check fails on every input that reaches it}}
  cf.assert %negative, "sure to run"
  return
}
