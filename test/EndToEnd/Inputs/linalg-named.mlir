!image = tensor<?x4x?x?xf32>
!square = tensor<?x?x?xf32>

func.func @main(%x: tensor<?x3x?x?xf32>, %weight: tensor<4x3x3x3xf32>, %bias: tensor<4xf32>)
    -> (!image, tensor<?x?xf32>, tensor<?xf32>, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %batch = tensor.dim %x, %c0 : tensor<?x3x?x?xf32>
  %height = tensor.dim %x, %c2 : tensor<?x3x?x?xf32>
  %width = tensor.dim %x, %c3 : tensor<?x3x?x?xf32>

  %h = index.sub %height, %c2
  %w = affine.apply affine_map<()[n] -> (n - 2)>()[%width]
  %e0 = tensor.empty(%batch, %h, %w) : !image
  %biased = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%e0 : !image) dimensions = [0, 2, 3]
  %features = linalg.conv_2d_nchw_fchw ins(%x, %weight : tensor<?x3x?x?xf32>, tensor<4x3x3x3xf32>)
      outs(%biased : !image) -> !image

  %ph = arith.divui %h, %c2 : index
  %pw = arith.floordivsi %w, %c2 : index
  %e1 = tensor.empty(%batch, %ph, %pw) : !image
  %floor = linalg.fill ins(%lowest : f32) outs(%e1 : !image) -> !image
  %window = tensor.empty() : tensor<2x2xf32>
  %pooled = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>}
      ins(%features, %window : !image, tensor<2x2xf32>) outs(%floor : !image) -> !image

  %tokens = tensor.collapse_shape %pooled [[0], [1], [2, 3]] : !image into tensor<?x4x?xf32>
  %n = tensor.dim %tokens, %c2 : tensor<?x4x?xf32>
  %e2 = tensor.empty(%batch, %n) : tensor<?x?x4xf32>
  %rows = linalg.transpose ins(%tokens : tensor<?x4x?xf32>) outs(%e2 : tensor<?x?x4xf32>)
      permutation = [0, 2, 1]
  %e3 = tensor.empty(%batch, %n, %n) : !square
  %zeros = linalg.fill ins(%zero : f32) outs(%e3 : !square) -> !square
  %raw = linalg.batch_matmul ins(%rows, %tokens : tensor<?x?x4xf32>, tensor<?x4x?xf32>)
      outs(%zeros : !square) -> !square
  %products = linalg.map { math.tanh } ins(%raw : !square) outs(%e3 : !square)
  %start = tensor.splat %zero[%batch, %n] : tensor<?x?xf32>
  %sums = linalg.reduce { arith.addf } ins(%products : !square) outs(%start : tensor<?x?xf32>)
      dimensions = [2]

  %flat = tensor.collapse_shape %products [[0], [1, 2]] : !square into tensor<?x?xf32>
  %running = symshape.scan addf %flat, 1 : tensor<?x?xf32>
  %none = arith.constant 0 : i64
  %least = tensor.splat %lowest[%batch] : tensor<?xf32>
  %nowhere = tensor.splat %none[%batch] : tensor<?xi64>
  %largest, %where = linalg.generic {
      indexing_maps = [affine_map<(b, i) -> (b, i)>, affine_map<(b, i) -> (b)>, affine_map<(b, i) -> (b)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%running : tensor<?x?xf32>) outs(%least, %nowhere : tensor<?xf32>, tensor<?xi64>) {
  ^bb0(%value: f32, %top: f32, %at: i64):
    %i = linalg.index 1 : index
    %here = arith.index_cast %i : index to i64
    %wins = arith.cmpf ogt, %value, %top : f32
    %newTop = arith.select %wins, %value, %top : f32
    %newAt = arith.select %wins, %here, %at : i64
    linalg.yield %newTop, %newAt : f32, i64
  } -> (tensor<?xf32>, tensor<?xi64>)
  return %pooled, %sums, %largest, %where : !image, tensor<?x?xf32>, tensor<?xf32>, tensor<?xi64>
}
