!image = tensor<?x?x?x4xf32>
!one = tensor<1xf32>

func.func @main(%x: tensor<?x?x?x3xf32>, %weight: tensor<4x3x3x3xf32>,
                %depthwise: tensor<3x3x4x1xf32>, %bias: tensor<4xf32>)
    -> (!image, !image, !image, !image) {
  %zero = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  %features = tosa.conv2d %x, %weight, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<?x?x?x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, !one, !one) -> !image
  %y = tosa.clamp %features {min_val = 0.0 : f32, max_val = 6.0 : f32} : (!image) -> !image
  %filtered = tosa.depthwise_conv2d %y, %depthwise, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>, dilation = array<i64: 1, 1>}
      : (!image, tensor<3x3x4x1xf32>, tensor<4xf32>, !one, !one) -> !image
  %largest = tosa.max_pool2d %y
      {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (!image) -> !image
  %mean = tosa.avg_pool2d %y, %zero, %zero
      {acc_type = f32, kernel = array<i64: 3, 3>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (!image, !one, !one) -> !image
  %enlarged = tosa.transpose_conv2d %x, %weight, %bias, %zero, %zero
      {acc_type = f32, out_pad = array<i64: -1, -1, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<?x?x?x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, !one, !one) -> !image
  return %filtered, %largest, %mean, %enlarged : !image, !image, !image, !image
}
