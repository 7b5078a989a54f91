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

// -----

func.func @stride(%x: tensor<?xf32>) {
  // expected-error @below {{dimension 1 is out of range for rank 1}}
  %n = symshape.sym_stride %x, 1 : tensor<?xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<?xf32>) {
  // expected-error @below {{has sizes that do not match the result type}}
  %y = symshape.broadcast %x[3] : tensor<?xf32> to tensor<4xf32>
  return
}

// -----

func.func @squeeze(%x: tensor<?x3xf32>) {
  // expected-error @below {{must keep the other dimensions}}
  %y = symshape.squeeze %x, 0 : tensor<?x3xf32> to tensor<4xf32>
  return
}

// -----

func.func @scatter(%x: tensor<?xf32>, %at: tensor<?xi64>) {
  // expected-error @below {{cannot combine 'f32' with addi}}
  %y = symshape.scatter addi %x into %x[%at], 0 : tensor<?xf32>, tensor<?xi64> into tensor<?xf32>
  return
}

// -----

func.func @nonzero(%mask: tensor<?xi1>) {
  // expected-error @below {{must give a dynamic number of rows, with a column for each dimension}}
  %y = symshape.nonzero %mask : tensor<?xi1> -> tensor<?x2xi64>
  return
}

// -----

func.func @names(%x: f32) {
  // expected-error @below {{needs one name for each argument}}
  symshape.custom_call "f"(%x) names [] sizes [] : (f32) -> ()
  return
}

// -----

func.func @ranks() {
  // expected-error @below {{must give ranked results}}
  %y = symshape.custom_call "f"() names [] sizes [] : () -> tensor<*xf32>
  return
}

// -----

func.func @declaration() {
  // expected-error @below {{has sizes that do not match the result types}}
  %y = symshape.custom_call "f"() names [] sizes [3] : () -> tensor<?xf32>
  return
}

// -----

func.func @padding(%x: tensor<?xf32>, %rows: !symshape.ragged, %fill: i32) {
  // expected-error @below {{must pad with the type of its elements}}
  %y = symshape.jagged_to_padded %x over %rows with %fill : i32 : tensor<?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @padded(%x: tensor<?xf32>, %rows: !symshape.ragged) {
  // expected-error @below {{needs a dimension of rows and one of positions}}
  %y = symshape.jagged_from_padded %x over %rows : tensor<?xf32> -> tensor<?xf32>
  return
}
