// RUN: shape-opt %s --symshape-insert-checks --symshape-simplify=overflow-refuses | FileCheck %s

// CHECK-LABEL: func @own_results
// CHECK: %[[SIZE:.*]] = arith.addi %[[SIZE]],
func.func @own_results() -> index {
  %c0 = arith.constant 0 : index
  return %c0 : index
^never:
  %size = arith.addi %size, %c0 : index
  %slice = tensor.extract_slice %slice[0] [%size] [1] : tensor<?xf32> to tensor<?xf32>
  %length = tensor.dim %slice, %c0 : tensor<?xf32>
  return %length : index
}
