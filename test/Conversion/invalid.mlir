// RUN: split-file %s %t
// RUN: shape-opt %t/kernel.mlir --convert-kernels-to-vector --verify-diagnostics
// RUN: shape-opt %t/gpu.mlir --convert-gpu-to-vulkan --verify-diagnostics
// RUN: shape-opt %t/host.mlir --convert-host-to-llvm --split-input-file --verify-diagnostics

//--- kernel.mlir
// expected-error @below {{must return the tensors that one op makes}}
func.func @kernel(%x: tensor<4xf32>) -> tensor<4xf32> attributes {symshape.kernel} {
  return %x : tensor<4xf32>
}

//--- gpu.mlir
// expected-error @below {{was not made by convert-kernels-to-gpu}}
gpu.module @foreign {}

//--- host.mlir
// expected-error @below {{a model must have one public function, not 0}}
module {}

// -----

func.func private @kernel() attributes {symshape.kernel}
func.func @main(%x: memref<4xf32>) {
  // expected-error @below {{needs its kernel lowered and its memory planned}}
  symshape.dispatch @kernel() outs(%x : memref<4xf32>)
  return
}

// -----

func.func @main(%x: memref<f32>) {
  // expected-error @below {{cannot run on the host}}
  %y = memref.rank %x : memref<f32>
  return
}

// -----

ml_program.global private @absent(#ml_program.extern<tensor<4xf32>>) : tensor<4xf32>
func.func @main() {
  // expected-error @below {{loads a global that has no value}}
  %w = ml_program.global_load_const @absent : tensor<4xf32>
  return
}
