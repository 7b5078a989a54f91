// The first check always holds. The second fails unless 16 divides the length.
func.func @main(%x: tensor<?xf32>) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %tiles = toy.tile %x by 16 : tensor<?xf32> -> tensor<?x16xf32>
  %length = tensor.dim %x, %c0 : tensor<?xf32>
  %rows = tensor.dim %tiles, %c0 : tensor<?x16xf32>
  %room = arith.muli %rows, %c16 : index
  %fits = arith.cmpi sle, %length, %room : index
  cf.assert %fits, "the tiles hold every element"
  %full = arith.cmpi eq, %length, %room : index
  cf.assert %full, "there is no padding"
  return %tiles : tensor<?x16xf32>
}
