// RUN: shape-opt %s --convert-tosa-to-symshape --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tosa. --implicit-check-not=scf.if

// CHECK-LABEL: @broadcast
// CHECK: %[[SIZE:.*]] = arith.select
// CHECK: %[[X:.*]] = symshape.broadcast %arg0[%[[SIZE]], 4]
// CHECK: %[[Y:.*]] = symshape.broadcast %arg1[%[[SIZE]], 1]
// CHECK: linalg.generic {{.*}} ins(%[[X]], %[[Y]]
func.func @broadcast(%x: tensor<?x4xf32>, %y: tensor<?x1xf32>) -> tensor<?x4xf32> {
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %z = tosa.mul %x, %y, %shift : (tensor<?x4xf32>, tensor<?x1xf32>, tensor<1xi8>) -> tensor<?x4xf32>
  return %z : tensor<?x4xf32>
}

// -----

// CHECK-LABEL: @shape_values
// CHECK: %[[BATCH:.*]] = symshape.sym_size %arg0, 0
// CHECK: symshape.view %arg0[%[[BATCH]], -1, 4]
func.func @shape_values(%x: tensor<?x?x8xf32>) -> tensor<?x?x4xf32> {
  %batch = tosa.dim %x {axis = 0 : i32} : (tensor<?x?x8xf32>) -> !tosa.shape<1>
  %rest = tosa.const_shape {values = dense<[-1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %shape = tosa.concat_shape %batch, %rest : (!tosa.shape<1>, !tosa.shape<2>) -> !tosa.shape<3>
  %y = tosa.reshape %x, %shape : (tensor<?x?x8xf32>, !tosa.shape<3>) -> tensor<?x?x4xf32>
  return %y : tensor<?x?x4xf32>
}

// -----

func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{needs operands and results of known rank}}
  %y = tosa.exp %x : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

func.func @logarithm(%x: tensor<?xf32>) -> tensor<?xf32> {
  %n = tosa.dim %x {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
  // expected-error @+1 {{is not supported}}
  %bits = tosa.log2_ceil_shape %n : (!tosa.shape<1>) -> !tosa.shape<1>
  %y = tosa.tile %x, %bits : (tensor<?xf32>, !tosa.shape<1>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
