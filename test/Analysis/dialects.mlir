// RUN: shape-opt %s --symshape-simplify=print-sizes --verify-diagnostics -o /dev/null

func.func @names(%new: tensor<?x?x64xf32> {symshape.dim_names = ["batch", "seq"]},
                 %cache: tensor<?x?x64xf32> {symshape.dim_names = ["", "past"]}) {
  // expected-remark @below {{[batch, past + seq, 64]}}
  %all = tensor.concat dim(1) %new, %cache : (tensor<?x?x64xf32>, tensor<?x?x64xf32>) -> tensor<?x?x64xf32>
  return
}

func.func @memrefs(%x: memref<?xf32> {symshape.dim_names = ["n"]}) {
  %c0 = index.constant 0
  %c2 = index.constant 2
  // expected-remark @below {{n}}
  %n = memref.dim %x, %c0 : memref<?xf32>
  // expected-remark @below {{n // 2}}
  %half = index.divs %n, %c2
  // expected-remark @below {{[n // 2]}}
  %part = memref.subview %x[0] [%half] [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
  // expected-remark @below {{n // 2}}
  %wide = arith.index_cast %half : index to i64
  // expected-remark-re @below {{u{{[0-9]+}}}}
  %narrow = arith.trunci %wide : i64 to i32
  return
}

func.func private @doubled(%x: tensor<?xf32> {symshape.dim_names = ["k"]}) -> tensor<?xf32> {
  // expected-remark @below {{[2 * k]}}
  %y = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @control_flow(%x: tensor<?xf32> {symshape.dim_names = ["n"]}, %count: index,
                        %flag: i1 {symshape.name = "flag"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-remark @below {{[2 * n]}}
  %y = call @doubled(%x) : (tensor<?xf32>) -> tensor<?xf32>
  // expected-remark @below {{[n if flag >= 1 else (2 * n)]}}
  %z = scf.if %flag -> tensor<?xf32> {
    scf.yield %x : tensor<?xf32>
  } else {
    scf.yield %y : tensor<?xf32>
  }
  // The first keeps its size, and the second grows.
  // expected-remark @below {{[n]}}
  // expected-remark-re @below {{[u{{[0-9]+}}]}}
  %r:2 = scf.for %i = %c0 to %count step %c1 iter_args(%a = %x, %b = %x)
      -> (tensor<?xf32>, tensor<?xf32>) {
    // expected-remark @below {{[n]}}
    %same = arith.negf %a : tensor<?xf32>
    // expected-remark-re @below {{[u{{[0-9]+}} + n]}}
    %longer = tensor.concat dim(0) %b, %a : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %same, %longer : tensor<?xf32>, tensor<?xf32>
  }
  return
}

func.func @shape_dialect(%x: tensor<?x4xf32> {symshape.dim_names = ["n"]}) {
  %c0 = arith.constant 0 : index
  %shape = shape.shape_of %x : tensor<?x4xf32> -> tensor<2xindex>
  %other = shape.const_shape [3, 1, 1] : tensor<3xindex>
  %both = shape.broadcast %shape, %other : tensor<2xindex>, tensor<3xindex> -> tensor<3xindex>
  // expected-remark @below {{4 * n}}
  %count = shape.num_elements %shape : tensor<2xindex> -> index
  // expected-remark @below {{3}}
  %first = shape.get_extent %both, %c0 : tensor<3xindex>, index -> index
  return
}

// The analysis has no rule for this op, which reifies its result's shape.
func.func @reified(%x: tensor<?x4xf32> {symshape.dim_names = ["n"]}) {
  // expected-remark @below {{[n, 4]}}
  %copy = bufferization.alloc_tensor() copy(%x) : tensor<?x4xf32>
  return
}
