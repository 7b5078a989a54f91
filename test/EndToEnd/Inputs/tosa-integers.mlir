!byte = tensor<1xi8>
!word = tensor<1xi32>

func.func @main(%x: tensor<?x?x4xi8>, %table: tensor<256xi8>) -> (tensor<?x?x?xi32>, tensor<?x?x?xi8>) {
  %five = "tosa.const"() {values = dense<5> : !byte} : () -> !byte
  %keys = tosa.transpose %x {perms = array<i32: 0, 2, 1>} : (tensor<?x?x4xi8>) -> tensor<?x4x?xi8>
  %sums = tosa.matmul %x, %keys, %five, %five
      : (tensor<?x?x4xi8>, tensor<?x4x?xi8>, !byte, !byte) -> tensor<?x?x?xi32>
  %multiplier = "tosa.const"() {values = dense<1073741824> : !word} : () -> !word
  %shift = "tosa.const"() {values = dense<38> : !byte} : () -> !byte
  %zero = "tosa.const"() {values = dense<0> : !word} : () -> !word
  %three = "tosa.const"() {values = dense<3> : !byte} : () -> !byte
  %scaled = tosa.rescale %sums, %multiplier, %shift, %zero, %three
      {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false,
       input_unsigned = false, output_unsigned = false}
      : (tensor<?x?x?xi32>, !word, !byte, !word, !byte) -> tensor<?x?x?xi8>
  %y = tosa.table %scaled, %table : (tensor<?x?x?xi8>, tensor<256xi8>) -> tensor<?x?x?xi8>
  return %sums, %y : tensor<?x?x?xi32>, tensor<?x?x?xi8>
}
