// Pads a vector to a multiple of 8. One of the two checks can never fail.
func.func @main(%x: tensor<?xf32> {symshape.dim_names = ["n"]}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c512 = arith.constant 512 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %extra = affine.apply affine_map<()[n] -> ((n + 7) floordiv 8 * 8 - n)>()[%n]
  %padded = tensor.pad %x low[0] high[%extra] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<?xf32> to tensor<?xf32>

  %length = tensor.dim %padded, %c0 : tensor<?xf32>
  %rest = arith.remsi %length, %c4 : index
  %whole = arith.cmpi eq, %rest, %c0 : index
  cf.assert %whole, "whole vectors of 4"
  %fits = arith.cmpi sle, %length, %c512 : index
  cf.assert %fits, "at most 512"
  return %padded : tensor<?xf32>
}
