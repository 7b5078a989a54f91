// RUN: shape-opt %s -p 'builtin.module(func.func(convert-shape-to-symshape, cse))' \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=' shape.'

// CHECK-LABEL: @constraints
// CHECK: symshape.guard {{.*}} "the shapes must be broadcastable"
// CHECK: symshape.guard {{.*}} "the shapes must be equal"
// CHECK: symshape.assert {{.*}} "from data"
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK: return %[[SUM]]
func.func @constraints(%x: tensor<?x?xf32>, %y: tensor<?xf32>, %z: tensor<?xf32>,
                       %flag: tensor<i1>) -> tensor<?xf32> {
  %a = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %b = shape.shape_of %y : tensor<?xf32> -> !shape.shape
  %c = shape.shape_of %z : tensor<?xf32> -> tensor<?xindex>
  %stretch = shape.cstr_broadcastable %a, %b : tensor<2xindex>, !shape.shape
  %same = shape.cstr_eq %b, %c : !shape.shape, tensor<?xindex>
  %proved = shape.cstr_eq %c, %c : tensor<?xindex>, tensor<?xindex>
  %set = tensor.extract %flag[] : tensor<i1>
  %required = shape.cstr_require %set, "from data"
  %all = shape.assuming_all %stretch, %same, %proved, %required
  %sum = shape.assuming %all -> tensor<?xf32> {
    %s = arith.addf %y, %z : tensor<?xf32>
    shape.assuming_yield %s : tensor<?xf32>
  }
  return %sum : tensor<?xf32>
}

// -----

// CHECK-LABEL: @sizes
// CHECK: %[[ROWS:.*]] = tensor.dim %arg0
// CHECK: %[[TWICE:.*]] = arith.muli %[[ROWS]], %c2 overflow<nsw>
// CHECK: symshape.guard {{.*}} "the sizes must be equal"
// CHECK: %[[VIEW:.*]] = symshape.view %arg0[%{{.*}}, 3]
// CHECK: %[[EXTENTS:.*]] = tensor.from_elements %[[ROWS]], %c6
// CHECK: return %[[VIEW]], %[[EXTENTS]]
func.func @sizes(%x: tensor<?x6xf32>, %n: index) -> (tensor<?x3xf32>, tensor<2xindex>) {
  %c3 = arith.constant 3 : index
  %zero = shape.const_size 0
  %two = shape.const_size 2
  %shape = shape.shape_of %x : tensor<?x6xf32> -> !shape.shape
  %rows = shape.get_extent %shape, %zero : !shape.shape, !shape.size -> !shape.size
  %twice = shape.mul %rows, %two : !shape.size, !shape.size -> !shape.size
  %index = shape.size_to_index %twice : !shape.size
  %met = shape.meet %index, %n : index, index -> index
  %target = tensor.from_elements %met, %c3 : tensor<2xindex>
  %y = tensor.reshape %x(%target) : (tensor<?x6xf32>, tensor<2xindex>) -> tensor<?x3xf32>
  %extents = shape.to_extent_tensor %shape : !shape.shape -> tensor<2xindex>
  return %y, %extents : tensor<?x3xf32>, tensor<2xindex>
}

// -----

func.func @unranked(%x: tensor<*xf32>) -> tensor<?xindex> {
  // expected-error @+1 {{has sizes that cannot be followed}}
  %shape = shape.shape_of %x : tensor<*xf32> -> tensor<?xindex>
  return %shape : tensor<?xindex>
}

// -----

func.func @escapes(%x: tensor<?xf32>) -> !shape.shape {
  // expected-error @+1 {{is used outside the shape dialect}}
  %shape = shape.shape_of %x : tensor<?xf32> -> !shape.shape
  return %shape : !shape.shape
}
