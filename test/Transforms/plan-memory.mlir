// RUN: shape-opt %s --symshape-plan-memory --split-input-file --verify-diagnostics | FileCheck %s

func.func private @kernel() attributes {symshape.kernel}

// The third buffer takes the place of the first, and the result has its own.
// CHECK-LABEL: func @main(%arg0: memref<?xf32>) -> memref<?xf32>
// CHECK: %[[ARENA:.*]] = memref.alloc(%{{.*}}) {symshape.arena = "128 * ((arg0.shape[0] + 15) // 16)"} : memref<?xi8>
// CHECK: memref.view %[[ARENA]][%[[FIRST:[a-z0-9_]+]]]
// CHECK: memref.view %[[ARENA]][%{{[0-9]+}}]
// CHECK: memref.view %[[ARENA]][%[[FIRST]]]
// CHECK: %[[RESULT:.*]] = memref.alloc(%{{.*}}) : memref<?xf32>
// CHECK: return %[[RESULT]]
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %n = symshape.sym_size %x, 0 : tensor<?xf32>
  %e = tensor.empty(%n) : tensor<?xf32>
  %a = symshape.dispatch @kernel(%x : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %b = symshape.dispatch @kernel(%a : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %c = symshape.dispatch @kernel(%b : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %d = symshape.dispatch @kernel(%c : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  return %d : tensor<?xf32>
}

// -----

func.func private @kernel() attributes {symshape.kernel}

// Two small buffers share the place of a large one.
// CHECK-LABEL: func @halves
// CHECK: %[[BYTES:.*]] = arith.muli %dim, %c192
// CHECK: memref.alloc(%[[BYTES]]) {symshape.arena = "192 * arg0.shape[0]"}
func.func @halves(%x: tensor<?xf32>) -> tensor<?x16xf32> {
  %n = symshape.sym_size %x, 0 : tensor<?xf32>
  %large = tensor.empty(%n) : tensor<?x32xf32>
  %small = tensor.empty(%n) : tensor<?x16xf32>
  %a = symshape.dispatch @kernel(%x : tensor<?xf32>) outs(%large : tensor<?x32xf32>) -> tensor<?x32xf32>
  %b = symshape.dispatch @kernel(%a : tensor<?x32xf32>) outs(%small : tensor<?x16xf32>) -> tensor<?x16xf32>
  %c = symshape.dispatch @kernel(%b : tensor<?x16xf32>) outs(%small : tensor<?x16xf32>) -> tensor<?x16xf32>
  %d = symshape.dispatch @kernel(%b, %c : tensor<?x16xf32>, tensor<?x16xf32>) outs(%small : tensor<?x16xf32>) -> tensor<?x16xf32>
  %e = symshape.dispatch @kernel(%d : tensor<?x16xf32>) outs(%small : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %e : tensor<?x16xf32>
}

// -----

func.func @unfused(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{has no place in memory; run symshape-fuse first}}
  %y = math.exp %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @below {{takes a buffer, where a tensor is expected}}
func.func @bufferized(%x: memref<4xf32>) -> memref<4xf32> {
  return %x : memref<4xf32>
}
