// RUN: shape-opt %s --symshape-minimize-guards | FileCheck %s

// CHECK-LABEL: func @main
// CHECK-NOT: math.exp
// CHECK-NOT: "implied
// CHECK: symshape.guard %{{.*}}, "strongest"
// CHECK-NOT: "implied
// CHECK: symshape.guard %{{.*}}, "late"
// CHECK: arith.remui
// CHECK: symshape.guard %{{.*}}, "divides"
// CHECK: math.exp
// CHECK: scf.if
// CHECK: symshape.guard %{{.*}}, "may not run"
// CHECK: tensor.extract
// CHECK: symshape.assert %{{.*}}, "from data"
func.func @main(%x: tensor<?x?xf32>, %flag: tensor<i1>, %p: i1) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %n = symshape.sym_size %x, 0 : tensor<?x?xf32>
  %m = symshape.sym_size %x, 1 : tensor<?x?xf32>
  %weak = arith.cmpi ne, %m, %c0 : index
  symshape.guard %weak, "implied by a later one"
  %rest = arith.remui %n, %m : index
  %divides = arith.cmpi eq, %rest, %c0 : index
  symshape.guard %divides, "divides"
  %strong = arith.cmpi sge, %m, %c2 : index
  symshape.guard %strong, "strongest"
  symshape.guard %weak, "implied by an earlier one"
  %y = math.exp %x : tensor<?x?xf32>
  scf.if %p {
    %small = arith.cmpi sle, %m, %c9 : index
    symshape.guard %small, "may not run"
  }
  %holds = tensor.extract %flag[] : tensor<i1>
  symshape.assert %holds, "from data"
  %rows = symshape.sym_size %y, 0 : tensor<?x?xf32>
  %late = arith.cmpi sle, %rows, %c9 : index
  symshape.guard %late, "late"
  return %y : tensor<?x?xf32>
}
