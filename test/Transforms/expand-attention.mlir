// RUN: shape-opt %s --symshape-expand-attention | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: shape-opt %s --symshape-expand-attention=keep-fusible | FileCheck %s --check-prefixes=CHECK,KEEP

!fixed = tensor<1x2x?x64xf16>
!open = tensor<1x2x?x?xf32>

// CHECK-LABEL: func @static_depth
// ALL-NOT: symshape.attention
// ALL: arith.cmpi sle
// ALL: math.exp
// KEEP-NEXT: symshape.attention causal
func.func @static_depth(%x: !fixed, %scale: f32) -> tensor<1x?x2x64xf16> {
  %y = symshape.attention causal %x, %x, %x scale %scale : f32 : !fixed, !fixed, !fixed -> tensor<1x?x2x64xf16>
  return %y : tensor<1x?x2x64xf16>
}

// CHECK-LABEL: func @dynamic_depth
// CHECK: "the operands of attention must agree in size"
// CHECK-NOT: symshape.attention
// CHECK: math.exp
func.func @dynamic_depth(%q: !open, %k: !open, %bias: !open, %scale: f32) -> tensor<1x?x2x?xf32> {
  %y = symshape.attention %q, %k, %k bias(%bias : !open) scale %scale : f32
      : !open, !open, !open -> tensor<1x?x2x?xf32>
  return %y : tensor<1x?x2x?xf32>
}
