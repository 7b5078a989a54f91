// softmax(q k^T) v, for any numbers of queries and keys and any head size.
func.func @main(%q: tensor<?x?xf32> {symshape.name = "q"},
                %k: tensor<?x?xf32> {symshape.name = "k"},
                %v: tensor<?x?xf32> {symshape.name = "v"}) -> tensor<?x?xf32> {
  %queries = symshape.sym_size %q, 0 : tensor<?x?xf32>
  %keys = symshape.sym_size %k, 0 : tensor<?x?xf32>
  %width = symshape.sym_size %v, 1 : tensor<?x?xf32>

  %zeros = func.call @zeros(%queries, %keys) : (index, index) -> tensor<?x?xf32>
  %scores = linalg.matmul
      indexing_maps = [affine_map<(i, j, d) -> (i, d)>,
                       affine_map<(i, j, d) -> (j, d)>,
                       affine_map<(i, j, d) -> (i, j)>]
      ins(%q, %k : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  %weights = linalg.softmax dimension(1)
      ins(%scores : tensor<?x?xf32>) outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>

  %init = func.call @zeros(%queries, %width) : (index, index) -> tensor<?x?xf32>
  %result = linalg.matmul ins(%weights, %v : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%init : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %result : tensor<?x?xf32>
}

func.func private @zeros(%rows: index, %columns: index) -> tensor<?x?xf32> {
  %zero = arith.constant 0.0 : f32
  %zeros = tensor.splat %zero[%rows, %columns] : tensor<?x?xf32>
  return %zeros : tensor<?x?xf32>
}
