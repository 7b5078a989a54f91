// RUN: shape-opt %s --convert-host-to-llvm | tr -d '\\' | sed 's/22waits22:/\nwaits /g' | FileCheck %s

func.func private @kernel() attributes {symshape.kernel}

func.func @main(%x: memref<4xf32>) {
  %n = arith.constant 1 : index
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  // CHECK: waits true
  symshape.dispatch @kernel(%x : memref<4xf32>) outs(%a : memref<4xf32>) tasks %n work %n
  // Both only read the input.
  // CHECK-NEXT: waits false
  symshape.dispatch @kernel(%x : memref<4xf32>) outs(%b : memref<4xf32>) tasks %n work %n
  %c = memref.alloc() : memref<4xf32>
  // CHECK-NEXT: waits true
  symshape.dispatch @kernel(%a : memref<4xf32>) outs(%c : memref<4xf32>) tasks %n work %n
  // This overwrites what the last one reads.
  // CHECK-NEXT: waits true
  symshape.dispatch @kernel(%x : memref<4xf32>) outs(%a : memref<4xf32>) tasks %n work %n
  memref.dealloc %a : memref<4xf32>
  // This may get the memory that the last one writes.
  // CHECK-NEXT: waits true
  %d = memref.alloc() : memref<4xf32>
  symshape.dispatch @kernel(%x : memref<4xf32>) outs(%d : memref<4xf32>) tasks %n work %n
  return
}
