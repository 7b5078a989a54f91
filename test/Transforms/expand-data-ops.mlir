// RUN: shape-opt %s --split-input-file --verify-diagnostics --symshape-expand-data-ops \
// RUN:   --symshape-insert-checks --symshape-simplify | FileCheck %s

// CHECK-LABEL: func @nonzero
// CHECK: symshape.scan addi
// CHECK: symshape.read_size %{{.*}} at most
// CHECK: symshape.scatter assign unique
func.func @nonzero(%mask: tensor<?xi1>) -> tensor<?x1xi64> {
  %found = symshape.nonzero %mask : tensor<?xi1> -> tensor<?x1xi64>
  return %found : tensor<?x1xi64>
}

// -----

// The two asserts on the offsets are the only checks on data.
// CHECK-LABEL: func @checked_once
// CHECK-COUNT-2: symshape.assert
// CHECK-NOT: symshape.assert
// CHECK: symshape.segment_reduce maxnumf
// CHECK-NOT: symshape.assert
// CHECK: return
func.func @checked_once(%x: tensor<?xf32>, %offsets: tensor<3xi64>) -> (tensor<?xf32>, tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %total = symshape.sym_size %x, 0 : tensor<?xf32>
  %rows, %checked = symshape.ragged %offsets within %total : tensor<3xi64>
  %y = symshape.jagged_softmax %x over %rows : tensor<?xf32> -> tensor<?xf32>
  %first = tensor.extract %checked[%c1] : tensor<3xi64>
  %last = tensor.extract %checked[%c2] : tensor<3xi64>
  %start = arith.index_cast %first : i64 to index
  %end = arith.index_cast %last : i64 to index
  %length = arith.subi %end, %start : index
  %row = tensor.extract_slice %x[%start] [%length] [1] : tensor<?xf32> to tensor<?xf32>
  return %y, %row : tensor<?xf32>, tensor<?xf32>
}

// -----

func.func @argument(%rows: !symshape.ragged) {
  // expected-error @below {{needs a ragged dimension that this function makes}}
  %lengths = symshape.ragged_lengths %rows : tensor<?xi64>
  return
}

// -----

func.func @result(%offsets: tensor<?xi64>, %total: index) -> !symshape.ragged {
  // expected-error @below {{makes a ragged dimension that leaves its region or function}}
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  return %rows : !symshape.ragged
}

// -----

func.func @types(%offsets: tensor<?xi64>, %total: index, %x: tensor<?xf32>) {
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  // expected-error @below {{gives 'tensor<?xf32>', not 'tensor<?x?xf32>'}}
  %y = symshape.jagged_broadcast %x over %rows : tensor<?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @elements(%offsets: tensor<?xi64>, %total: index, %x: tensor<?xi128>) {
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  // expected-error @below {{elements of the type 'i128' are not supported}}
  %y = symshape.jagged_broadcast %x over %rows : tensor<?xi128> -> tensor<?xi128>
  return
}

// -----

func.func @custom_call(%offsets: tensor<?xi64>, %total: index) {
  // expected-error @below {{makes a ragged dimension that leaves its region or function}}
  %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
  symshape.custom_call "f"(%rows) names ["rows"] sizes [] : (!symshape.ragged) -> ()
  return
}
