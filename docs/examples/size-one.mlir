// x + y with NumPy's broadcasting. In the example, both have one element.
func.func @main(
    %x: tensor<?xf32> {symshape.name = "x", symshape.example = array<i64: 1>},
    %y: tensor<?xf32> {symshape.name = "y", symshape.example = array<i64: 1>}) -> tensor<?xf32> {
  %one = arith.constant 1 : index
  %n = symshape.sym_size %x, 0 : tensor<?xf32>
  %m = symshape.sym_size %y, 0 : tensor<?xf32>
  %stretches = arith.cmpi eq, %n, %one : index
  %size = arith.select %stretches, %m, %n : index
  %left = symshape.broadcast %x[%size] : tensor<?xf32> to tensor<?xf32>
  %right = symshape.broadcast %y[%size] : tensor<?xf32> to tensor<?xf32>
  %sum = arith.addf %left, %right : tensor<?xf32>
  return %sum : tensor<?xf32>
}
