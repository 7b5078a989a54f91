// RUN: shape-opt %s --symshape-fuse --split-input-file --verify-diagnostics

func.func private @external()

func.func @all_are_reported(%x: tensor<?xf32>, %shape: tensor<1xindex>, %i: index,
                            %wide: tensor<4xi128>) {
  // expected-error @below {{cannot be compiled into a kernel}}
  %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<1xindex>) -> tensor<?xf32>
  // expected-error @below {{reads the size of an intermediate tensor}}
  %n = symshape.sym_size %y, 0 : tensor<?xf32>
  // expected-error @below {{must name a constant dimension}}
  %m = tensor.dim %x, %i : tensor<?xf32>
  // expected-error @below {{is not supported between kernels}}
  call @external() : () -> ()
  // expected-error @below {{which kernels do not support}}
  %v = symshape.view %wide[2, 2] : tensor<4xi128> to tensor<2x2xi128>
  return
}

// -----

func.func private @external()

#id = affine_map<(i, j) -> (i, j)>
func.func @bodies(%x: tensor<4x4xf32>, %y: tensor<7xf32>) {
  %a = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]}
      outs(%x : tensor<4x4xf32>) {
  ^bb0(%e: f32):
    // expected-error @below {{is not supported in the body of a kernel}}
    func.call @external() : () -> ()
    linalg.yield %e : f32
  } -> tensor<4x4xf32>
  // expected-error @below {{must index each result by its parallel loops}}
  %b = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i + j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%y : tensor<7xf32>) {
  ^bb0(%e: f32, %out: f32):
    linalg.yield %e : f32
  } -> tensor<7xf32>
  return
}

// -----

// expected-error @below {{must have a body of one block}}
func.func @branches() {
  cf.br ^next
^next:
  return
}

// -----

func.func @reduces_along_the_result(%x: tensor<3x4xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{must index each result by its parallel loops}}
  %sums = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>],
                          iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x4xf32>) outs(%y : tensor<4xf32>) {
  ^bb0(%e: f32, %out: f32):
    %sum = arith.addf %e, %out : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return
}
