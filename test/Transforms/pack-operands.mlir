// RUN: shape-opt %s --symshape-decompose --symshape-pack-operands=vector-bits=512 \
// RUN:   --mlir-print-local-scope | FileCheck %s
// RUN: not shape-opt %s --symshape-pack-operands=vector-bits=0 2>&1 | FileCheck %s --check-prefix=WIDTH
// WIDTH: vector-bits must be 128, 256 or 512

ml_program.global private @weight(dense<1.0> : tensor<16x100xf32>) : tensor<16x100xf32>

// CHECK-LABEL: func @weight_is_packed
// CHECK: %[[PANELS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<2x16x64xf32>)
// CHECK: (d1 floordiv 64, d2, d1 mod 64)
// CHECK-SAME: ins(%arg0, %[[PANELS]] :
func.func @weight_is_packed(%x: tensor<?x16xf32>, %init: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %w = ml_program.global_load_const @weight : tensor<16x100xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x16xf32>, tensor<16x100xf32>)
      outs(%init : tensor<?x100xf32>) -> tensor<?x100xf32>
  return %y : tensor<?x100xf32>
}

// CHECK-LABEL: func @adjacent_columns_are_not
// CHECK-NEXT: linalg.generic {{.*}} ins(%arg0, %arg0 :
func.func @adjacent_columns_are_not(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.matmul ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
