// RUN: shape-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{dimension 2 is out of range for rank 2}}
  %n = symshape.sym_size %x, 2 : tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{can infer only one size}}
  %y = symshape.view %x[-1, -1] : tensor<4x6xf32> to tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{has the negative size -2}}
  %y = symshape.view %x[-2] : tensor<4x6xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{size 0 does not match the result type}}
  %y = symshape.view %x[24] : tensor<4x6xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{changes the element count from 24 to 25}}
  %y = symshape.view %x[5, 5] : tensor<4x6xf32> to tensor<5x5xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{cannot scan 'f32' with addi}}
  %y = symshape.scan addi %x, 0 : tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @below {{refers to the unknown kernel @missing}}
  %y = symshape.dispatch @missing() outs(%x : tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}
