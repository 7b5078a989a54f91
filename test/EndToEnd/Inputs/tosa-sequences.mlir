!tokens = tensor<?x?x8xf32>
!scores = tensor<?x?x?xf32>
!column = tensor<?x?x1xf32>
!one = tensor<1xf32>

func.func @main(%x: !tokens, %rows: tensor<?x?xi32>, %doubles: tensor<i1>)
    -> (!tokens, tensor<?x?xi32>, !tokens, !tokens, !tokens) {
  %zero = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %keys = tosa.transpose %x {perms = array<i32: 0, 2, 1>} : (!tokens) -> tensor<?x8x?xf32>
  %scores = tosa.matmul %x, %keys, %zero, %zero : (!tokens, tensor<?x8x?xf32>, !one, !one) -> !scores
  %top = tosa.reduce_max %scores {axis = 2 : i32} : (!scores) -> !column
  %shifted = tosa.sub %scores, %top : (!scores, !column) -> !scores
  %powers = tosa.exp %shifted : (!scores) -> !scores
  %total = tosa.reduce_sum %powers {axis = 2 : i32} : (!scores) -> !column
  %scale = tosa.reciprocal %total : (!column) -> !column
  %weights = tosa.mul %powers, %scale, %shift : (!scores, !column, tensor<1xi8>) -> !scores
  %attended = tosa.matmul %weights, %x, %zero, %zero : (!scores, !tokens, !one, !one) -> !tokens

  %best = tosa.argmax %scores {axis = 2 : i32} : (!scores) -> tensor<?x?xi32>
  %picked = tosa.gather %x, %rows : (!tokens, tensor<?x?xi32>) -> !tokens

  %limit = "tosa.const"() {values = dense<0.0> : tensor<1x1x1xf32>} : () -> tensor<1x1x1xf32>
  %above = tosa.greater %x, %limit : (!tokens, tensor<1x1x1xf32>) -> tensor<?x?x8xi1>
  %sigmoid = tosa.sigmoid %x : (!tokens) -> !tokens
  %erf = tosa.erf %x : (!tokens) -> !tokens
  %negated = tosa.negate %erf, %zero, %zero : (!tokens, !one, !one) -> !tokens
  %mixed = tosa.select %above, %sigmoid, %negated : (tensor<?x?x8xi1>, !tokens, !tokens) -> !tokens
  %reversed = tosa.reverse %mixed {axis = 1 : i32} : (!tokens) -> !tokens

  %chosen = "tosa.cond_if"(%doubles, %x) ({
  ^bb0(%a: !tokens):
    %twice = tosa.add %a, %a : (!tokens, !tokens) -> !tokens
    tosa.yield %twice : !tokens
  }, {
  ^bb0(%a: !tokens):
    %tanh = tosa.tanh %a : (!tokens) -> !tokens
    tosa.yield %tanh : !tokens
  }) : (tensor<i1>, !tokens) -> !tokens
  return %attended, %best, %picked, %reversed, %chosen
      : !tokens, tensor<?x?xi32>, !tokens, !tokens, !tokens
}
