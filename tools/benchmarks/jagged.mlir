!heads = tensor<?x6x64xf32>

func.func @"jagged::attention"(%query: !heads, %key: !heads, %value: !heads,
                               %offsets: tensor<?xi64>) -> !heads {
  %total = symshape.sym_size %query, 0 : !heads
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  %y = symshape.jagged_attention %query over %rows, %key, %value over %rows
      : (!heads, !heads, !heads) -> !heads
  return %y : !heads
}
