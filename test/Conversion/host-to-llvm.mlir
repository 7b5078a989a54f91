// RUN: shape-opt %s --convert-host-to-llvm | FileCheck %s

// CHECK: symshape.manifest = "{{.*}}x.shape[0] * x.shape[1] <= 100{{.*}}it must fit, at model.py:3
// CHECK-LABEL: func @symshape_version_0(%arg0: !llvm.ptr) -> i64
// CHECK: llvm.intr.smul.with.overflow
// CHECK: cf.cond_br
// CHECK: %[[OVERFLOW:.*]] = arith.constant 0 : i64
// CHECK: return %[[OVERFLOW]]
// CHECK: cf.cond_br
// CHECK: %[[REFUSED:.*]] = arith.constant 1 : i64
// CHECK: return %[[REFUSED]]
// CHECK: %[[ACCEPTED:.*]] = arith.constant -1 : i64
// CHECK: return %[[ACCEPTED]]
func.func @main(%x: memref<?x?xf32> {symshape.name = "x"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %rows = memref.dim %x, %c0 : memref<?x?xf32>
  %columns = memref.dim %x, %c1 : memref<?x?xf32>
  %count = arith.muli %rows, %columns overflow<nsw> : index
  %fits = arith.cmpi sle, %count, %c100 : index
  symshape.guard %fits, "it must fit" loc("model.py":3:0)
  return
}
