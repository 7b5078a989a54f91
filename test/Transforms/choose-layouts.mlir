// RUN: shape-opt %s --symshape-decompose --symshape-choose-layouts | FileCheck %s

// CHECK-LABEL: func @main
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-NEXT: -> tensor<1x6x6x16xf32>
// CHECK: tensor.insert_slice {{.*}}[0, 1, 1, 0] [1, 6, 6, 16] {{.*}} into tensor<1x8x8x16xf32>
func.func @main(%x: tensor<1x8x8x3xf32>, %filters: tensor<3x3x3x16xf32>, %start: tensor<1x6x6x16xf32>,
                %border: tensor<1x16x8x8xf32>) -> tensor<1x16x8x8xf32> {
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %filters : tensor<1x8x8x3xf32>, tensor<3x3x3x16xf32>)
      outs(%start : tensor<1x6x6x16xf32>) -> tensor<1x6x6x16xf32>
  %empty = tensor.empty() : tensor<1x16x6x6xf32>
  %first = linalg.transpose ins(%y : tensor<1x6x6x16xf32>) outs(%empty : tensor<1x16x6x6xf32>)
      permutation = [0, 3, 1, 2]
  %exp = math.exp %first : tensor<1x16x6x6xf32>
  %padded = tensor.insert_slice %exp into %border[0, 0, 1, 1] [1, 16, 6, 6] [1, 1, 1, 1]
      : tensor<1x16x6x6xf32> into tensor<1x16x8x8xf32>
  return %padded : tensor<1x16x8x8xf32>
}
