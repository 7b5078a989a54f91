// Splits the heads of x + bias, for any batch and length. Either may broadcast.
func.func @main(%x: tensor<?x?x8xf32> {symshape.name = "x"},
                %bias: tensor<?x?x8xf32> {symshape.name = "bias"}) -> tensor<?x2x?x4xf32> {
  %sum = tosa.add %x, %bias : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  %batch = tosa.dim %sum {axis = 0 : i32} : (tensor<?x?x8xf32>) -> !tosa.shape<1>
  %length = tosa.dim %sum {axis = 1 : i32} : (tensor<?x?x8xf32>) -> !tosa.shape<1>
  %heads = tosa.const_shape {values = dense<[2, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %shape = tosa.concat_shape %batch, %length, %heads
      : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<2>) -> !tosa.shape<4>
  %split = tosa.reshape %sum, %shape : (tensor<?x?x8xf32>, !tosa.shape<4>) -> tensor<?x?x2x4xf32>
  %result = tosa.transpose %split {perms = array<i32: 0, 2, 1, 3>}
      : (tensor<?x?x2x4xf32>) -> tensor<?x2x?x4xf32>
  return %result : tensor<?x2x?x4xf32>
}
