// RUN: shape-opt %s --split-input-file --symshape-resolve-size-one \
// RUN:   | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: shape-opt %s --split-input-file --symshape-resolve-size-one=policy=oblivious \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OBLIVIOUS
// RUN: shape-opt %s --split-input-file --symshape-resolve-size-one=policy=specialize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SPECIALIZE

// CHECK-LABEL: func @broadcast
// EXACT-NOT: symshape.guard
// OBLIVIOUS: %[[SAME:.*]] = arith.cmpi eq, %arg1, %dim
// OBLIVIOUS: symshape.guard %[[SAME]], "the size-oblivious
// SPECIALIZE: %[[ONE:.*]] = arith.cmpi eq, %dim, %c1
// SPECIALIZE: symshape.guard %[[ONE]], "sizes 0 and 1 are specialized
// CHECK: symshape.broadcast
func.func @broadcast(%x: tensor<?xf32> {symshape.example = array<i64: 1>}, %n: index) -> tensor<?xf32> {
  %y = symshape.broadcast %x[%n] : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// EXACT: func @squeeze_{{.*}} -> tensor<3xf32> attributes {symshape.version = "arg0.shape[0] == 1"}
// EXACT: func @squeeze({{.*}} -> tensor<?x3xf32>
// OBLIVIOUS: func @squeeze({{.*}} -> tensor<?x3xf32>
// OBLIVIOUS: "squeeze keeps this dimension"
// SPECIALIZE: func @squeeze({{.*}} -> tensor<3xf32>
// SPECIALIZE: "squeeze drops this dimension"
func.func @squeeze(%x: tensor<?x3xf32> {symshape.example = array<i64: 1, 3>}) -> tensor<*xf32> {
  %y = symshape.squeeze %x, 0 : tensor<?x3xf32> to tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// CHECK-LABEL: func @contiguous
// EXACT: %[[DENSE:.*]] = symshape.is_contiguous
// OBLIVIOUS: "the size-oblivious
// OBLIVIOUS: %[[DENSE:.*]] = arith.cmpi eq, %arg1, %c1
// SPECIALIZE: arith.cmpi sge, %arg0, %c2
// SPECIALIZE: %[[DENSE:.*]] = arith.cmpi eq, %arg1, %c1
// CHECK: return %[[DENSE]]
func.func @contiguous(%size: index {symshape.example = array<i64: 5>}, %stride: index) -> i1 {
  %dense = symshape.is_contiguous [%size] [%stride]
  return %dense : i1
}
