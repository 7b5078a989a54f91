// RUN: shape-opt %s --symshape-fuse --symshape-plan-memory | FileCheck %s

!t = tensor<8xf32>
ml_program.global private @cache(dense<0.0> : !t) : !t

// CHECK-LABEL: func @state
// CHECK-NEXT: symshape.dispatch @scatter_{{.*}} outs(%arg0 :
// CHECK-NEXT: return %arg0
func.func @state(%cache: !t {symshape.state = @cache}, %at: tensor<2xi64>, %new: tensor<2xf32>)
    -> (!t {symshape.writes = 0}) {
  %next = symshape.scatter assign %new into %cache[%at], 0 : tensor<2xf32>, tensor<2xi64> into !t
  return %next : !t
}

// CHECK-LABEL: func @input
// CHECK: %[[COPY:.*]] = memref.alloc
// CHECK: symshape.dispatch @map_{{.*}} outs(%[[COPY]] :
// CHECK: symshape.dispatch @scatter_{{.*}} outs(%[[COPY]] :
func.func @input(%x: !t, %at: tensor<2xi64>, %new: tensor<2xf32>) -> !t {
  %next = symshape.scatter assign %new into %x[%at], 0 : tensor<2xf32>, tensor<2xi64> into !t
  return %next : !t
}

// The copy is made once, and each trip updates it.
// CHECK-LABEL: func @loop
// CHECK: symshape.dispatch @map_
// CHECK: scf.for {{.*}} iter_args(%[[CARRIED:.*]] =
// CHECK-NEXT: symshape.dispatch @scatter_{{.*}} outs(%[[CARRIED]] :
// CHECK-NEXT: %[[KEPT:.*]] = bufferization.clone %[[CARRIED]]
// CHECK-NEXT: memref.dealloc %[[CARRIED]]
// CHECK-NEXT: scf.yield %[[KEPT]]
func.func @loop(%x: !t, %at: tensor<2xi64>, %new: tensor<2xf32>, %n: index) -> !t {
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c1 to %n step %c1 iter_args(%y = %x) -> !t {
    %next = symshape.scatter addf %new into %y[%at], 0 : tensor<2xf32>, tensor<2xi64> into !t
    scf.yield %next : !t
  }
  return %last : !t
}
