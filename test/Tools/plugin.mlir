// DEFINE: %{opt} = %preload mlir-opt %s --load-dialect-plugin=%build/lib/SymShapePlugin.so \
// DEFINE:   --load-pass-plugin=%build/lib/SymShapePlugin.so
// RUN: %{opt} -p 'builtin.module(symshape-simplify)' | FileCheck %s
// RUN: %{opt} -p 'builtin.module(symshape-to-vulkan)' | FileCheck %s --check-prefix=SPIRV
// RUN: %{opt} -p 'builtin.module(symshape-to-nvvm)' | FileCheck %s --check-prefix=NVVM
// RUN: %{opt} -p 'builtin.module(symshape-to-llvm)' | FileCheck %s --check-prefix=LLVM

// CHECK-NOT: symshape.guard
// CHECK: arith.addf
// SPIRV: spirv.EntryPoint
// NVVM: nvvm.kernel
// LLVM: llvm.func @symshape_version_0
func.func @main(%x: tensor<?x4xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %flat = symshape.view %x[-1] : tensor<?x4xf32> to tensor<?xf32>
  %count = symshape.sym_size %flat, 0 : tensor<?xf32>
  %rest = arith.remsi %count, %c2 : index
  %even = arith.cmpi eq, %rest, %c0 : index
  symshape.guard %even, "an even count"
  %y = arith.addf %flat, %flat : tensor<?xf32>
  return %y : tensor<?xf32>
}
