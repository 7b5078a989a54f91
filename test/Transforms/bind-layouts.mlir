// RUN: shape-opt %s --symshape-bind-layouts | FileCheck %s

// CHECK: func @main(
// CHECK-SAME: %arg2: index {symshape.layout = {dim = 0 : i64, input = 0 : i64, kind = "stride"}, symshape.name = "x.strides[0]"}
// CHECK-SAME: %arg3: index {symshape.layout = {dim = 1 : i64, input = 0 : i64, kind = "base_size"}, symshape.name = "x.base.shape[1]"})
// CHECK: %[[DENSE:.*]] = symshape.sym_stride %arg1
// CHECK: return %arg2, %arg2, %arg3, %[[DENSE]]
func.func @main(%x: tensor<?xf32> {symshape.name = "x", symshape.strided}, %y: tensor<?xf32>)
    -> (index, index, index, index) {
  %a = symshape.sym_stride %x, 0 : tensor<?xf32>
  %b = symshape.sym_stride %x, 0 : tensor<?xf32>
  %c = symshape.sym_base_size %x, 1 : tensor<?xf32>
  %d = symshape.sym_stride %y, 0 : tensor<?xf32>
  return %a, %b, %c, %d : index, index, index, index
}
