// RUN: shape-opt %s --symshape-plan-memory --split-input-file --verify-diagnostics | FileCheck %s

func.func private @kernel() attributes {symshape.kernel}

// The third buffer takes the place of the first, and the result has its own.
// CHECK-LABEL: func @main(%arg0: memref<?xf32>) -> memref<?xf32>
// CHECK: %[[ARENA:.*]] = memref.alloc(%{{.*}}) {symshape.arena} : memref<?xi8>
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

func.func @unfused(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{has no place in memory; run symshape-fuse first}}
  %y = math.exp %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
