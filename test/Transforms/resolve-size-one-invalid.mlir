// RUN: shape-opt %s --split-input-file --verify-diagnostics --symshape-resolve-size-one

func.func @unbacked(%mask: tensor<?xi1>) -> tensor<*xi64> {
  %found = symshape.nonzero %mask : tensor<?xi1> -> tensor<?x1xi64>
  // expected-error @below {{has a rank that the inputs' sizes do not decide}}
  %y = symshape.squeeze %found, 0 : tensor<?x1xi64> to tensor<*xi64>
  return %y : tensor<*xi64>
}

// -----

!t = tensor<?x?x?x?x?x?x?xf32>
func.func @many(%x: !t) {
  %0 = symshape.squeeze %x, 0 : !t to tensor<*xf32>
  %1 = symshape.squeeze %x, 1 : !t to tensor<*xf32>
  %2 = symshape.squeeze %x, 2 : !t to tensor<*xf32>
  // expected-error @below {{needs more than 64 versions}}
  %3 = symshape.squeeze %x, 3 : !t to tensor<*xf32>
  %4 = symshape.squeeze %x, 4 : !t to tensor<*xf32>
  %5 = symshape.squeeze %x, 5 : !t to tensor<*xf32>
  %6 = symshape.squeeze %x, 6 : !t to tensor<*xf32>
  return
}
