// RUN: shape-opt %s --symshape-simplify=print-sizes --verify-diagnostics -o /dev/null

func.func @through_views(%x: tensor<?x?x32xf32> {symshape.name = "x"}) {
  %c0 = arith.constant 0 : index
  // expected-remark @below {{x.shape[0]}}
  %batch = symshape.sym_size %x, 0 : tensor<?x?x32xf32>
  // expected-remark @below {{x.shape[0] >= 1}}
  %some = arith.cmpi sgt, %batch, %c0 : index
  symshape.guard %some, "not empty"
  // expected-remark @below {{[x.shape[0], 4 * x.shape[1], 8]}}
  %y = symshape.view %x[%batch, -1, 8] : tensor<?x?x32xf32> to tensor<?x?x8xf32>
  // expected-remark @below {{[4 * x.shape[0] * x.shape[1], 8]}}
  %z = tensor.collapse_shape %y [[0, 1], [2]] : tensor<?x?x8xf32> into tensor<?x8xf32>
  // expected-remark @below {{[8 * x.shape[0] * x.shape[1], 8]}}
  %w = tensor.concat dim(0) %z, %z : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  return
}

// A sum that may wrap is not the mathematical sum.
func.func @wrapping(%a: index, %b: index) {
  // expected-remark @below {{u0}}
  %wraps = arith.addi %a, %b : index
  // expected-remark @below {{arg1 + arg0}}
  %exact = arith.addi %a, %b overflow<nsw> : index
  return
}

// A size may be static in only one of the op and its type.
func.func @expansions(%x: tensor<?xf32>, %rows: index, %columns: index) {
  // expected-remark @below {{[4, arg2]}}
  %a = tensor.expand_shape %x [[0, 1]] output_shape [4, %columns] : tensor<?xf32> into tensor<?x?xf32>
  // expected-remark @below {{[4, arg2]}}
  %b = tensor.expand_shape %x [[0, 1]] output_shape [%rows, %columns] : tensor<?xf32> into tensor<4x?xf32>
  return
}
