// RUN: shape-opt %s --symshape-decompose --symshape-winograd | FileCheck %s

ml_program.global private @filters(dense<1.0> : tensor<3x3x128x144xf32>) : tensor<3x3x128x144xf32>

// Five rows take three tiles.
// CHECK-LABEL: func @wide
// CHECK: ins(%{{.*}} : tensor<4x4x?x3x2x128xf32>, tensor<4x4x144x128xf32>) outs(%{{.*}} : tensor<4x4x?x3x2x144xf32>)
// CHECK-COUNT-9: tensor.extract {{.*}} : tensor<4x4x?x3x2x144xf32>
// CHECK: tensor.extract %arg1
func.func @wide(%x: tensor<?x7x6x128xf32>, %start: tensor<?x5x4x144xf32>) -> tensor<?x5x4x144xf32> {
  %filters = ml_program.global_load_const @filters : tensor<3x3x128x144xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %filters : tensor<?x7x6x128xf32>, tensor<3x3x128x144xf32>)
      outs(%start : tensor<?x5x4x144xf32>) -> tensor<?x5x4x144xf32>
  return %y : tensor<?x5x4x144xf32>
}

// CHECK-LABEL: func @strided
// CHECK-NOT: tensor<4x4
func.func @strided(%x: tensor<1x7x7x128xf32>, %start: tensor<1x3x3x144xf32>) -> tensor<1x3x3x144xf32> {
  %filters = ml_program.global_load_const @filters : tensor<3x3x128x144xf32>
  %y = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%x, %filters : tensor<1x7x7x128xf32>, tensor<3x3x128x144xf32>)
      outs(%start : tensor<1x3x3x144xf32>) -> tensor<1x3x3x144xf32>
  return %y : tensor<1x3x3x144xf32>
}

// CHECK-LABEL: func @filters_are_an_input
// CHECK-NOT: tensor<4x4
func.func @filters_are_an_input(%x: tensor<1x7x7x128xf32>, %filters: tensor<3x3x128x144xf32>,
                                %start: tensor<1x5x5x144xf32>) -> tensor<1x5x5x144xf32> {
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %filters : tensor<1x7x7x128xf32>, tensor<3x3x128x144xf32>)
      outs(%start : tensor<1x5x5x144xf32>) -> tensor<1x5x5x144xf32>
  return %y : tensor<1x5x5x144xf32>
}
