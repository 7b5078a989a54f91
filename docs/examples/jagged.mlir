// The mean of each ragged row, and the values less their row's mean.
func.func @main(%values: tensor<?x4xf32> {symshape.name = "values"},
                %offsets: tensor<?xi64> {symshape.name = "offsets"})
    -> (tensor<?x4xf32>, tensor<?x4xf32>) {
  %total = symshape.sym_size %values, 0 : tensor<?x4xf32>
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  %sums = symshape.jagged_reduce addf %values over %rows : tensor<?x4xf32> -> tensor<?x4xf32>
  %lengths = symshape.ragged_lengths %rows : tensor<?xi64>
  %means = linalg.generic {
      indexing_maps = [affine_map<(r, d) -> (r)>, affine_map<(r, d) -> (r, d)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%lengths : tensor<?xi64>) outs(%sums : tensor<?x4xf32>) {
  ^bb0(%length: i64, %sum: f32):
    %count = arith.sitofp %length : i64 to f32
    %mean = arith.divf %sum, %count : f32
    linalg.yield %mean : f32
  } -> tensor<?x4xf32>
  %spread = symshape.jagged_broadcast %means over %rows : tensor<?x4xf32> -> tensor<?x4xf32>
  %centred = arith.subf %values, %spread : tensor<?x4xf32>
  return %means, %centred : tensor<?x4xf32>, tensor<?x4xf32>
}
