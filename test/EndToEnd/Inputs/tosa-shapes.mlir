!matrix = tensor<?x?xf32>
!size = !tosa.shape<1>
!pair = !tosa.shape<2>

func.func @main(%x: !matrix, %y: !matrix) -> (!matrix, !matrix, !matrix, !matrix) {
  %zero = tosa.const_shape {values = dense<0> : tensor<1xindex>} : () -> !size
  %two = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !size
  %four = tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !size
  %rows = tosa.dim %x {axis = 0 : i32} : (!matrix) -> !size
  %more = tosa.dim %y {axis = 0 : i32} : (!matrix) -> !size

  %half = tosa.div_floor_shape %rows, %two : (!size, !size) -> !size
  %start = tosa.concat_shape %half, %zero : (!size, !size) -> !pair
  %rest = tosa.const_shape {values = dense<-1> : tensor<2xindex>} : () -> !pair
  %tail = tosa.slice %x, %start, %rest : (!matrix, !pair, !pair) -> !matrix

  %blocks = tosa.div_ceil_shape %rows, %four : (!size, !size) -> !size
  %whole = tosa.mul_shape %blocks, %four : (!size, !size) -> !size
  %missing = tosa.sub_shape %whole, %rows : (!size, !size) -> !size
  %padding = tosa.const_shape {values = dense<[1, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %seven = "tosa.const"() {values = dense<7.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %padded = tosa.pad %x, %padding, %seven : (!matrix, !tosa.shape<4>, tensor<1xf32>) -> !matrix

  %copies = tosa.concat_shape %more, %missing : (!size, !size) -> !pair
  %tiled = tosa.tile %x, %copies : (!matrix, !pair) -> !matrix
  %joined = tosa.concat %x, %y {axis = 0 : i32} : (!matrix, !matrix) -> !matrix
  return %tail, %padded, %tiled, %joined : !matrix, !matrix, !matrix, !matrix
}
