// RUN: split-file %s %t
// RUN: shape-opt %t/kernel.mlir --convert-kernels-to-vector --verify-diagnostics
// RUN: shape-opt %t/width.mlir --convert-kernels-to-vector=vector-bits=96 --verify-diagnostics
// RUN: shape-opt %t/gpu.mlir --convert-gpu-to-vulkan --verify-diagnostics
// RUN: shape-opt %t/gpu.mlir --convert-gpu-to-nvvm-kernels --verify-diagnostics
// RUN: shape-opt %t/cuda.mlir --convert-gpu-to-nvvm-kernels --split-input-file --verify-diagnostics
// RUN: shape-opt %t/host.mlir --convert-host-to-llvm --split-input-file --verify-diagnostics

//--- kernel.mlir
// expected-error @below {{must return the tensors that one op makes}}
func.func @kernel(%x: tensor<4xf32>) -> tensor<4xf32> attributes {symshape.kernel} {
  return %x : tensor<4xf32>
}

//--- width.mlir
// expected-error @below {{vector-bits must be 128, 256 or 512}}
module {}

//--- gpu.mlir
// expected-error @below {{was not made by convert-kernels-to-gpu}}
gpu.module @foreign {}

//--- cuda.mlir
gpu.module @kernel attributes {symshape.index_bits = 64 : i32} {
  gpu.func @main(%address: i64) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %buffer = symshape.buffer_at %address : memref<?xf64>
    %thread = gpu.thread_id x
    %x = memref.load %buffer[%thread] : memref<?xf64>
    // expected-error @below {{'math.cbrt' op cannot be computed on CUDA for 'f64'}}
    %root = math.cbrt %x : f64
    memref.store %root, %buffer[%thread] : memref<?xf64>
    gpu.return
  }
}

// -----

gpu.module @kernel attributes {symshape.index_bits = 64 : i32} {
  // expected-error @below {{needs 49168 bytes of shared memory, but CUDA allows 49152}}
  gpu.func @main(%address: i64) workgroup(%tile: memref<12289xf32, #gpu.address_space<workgroup>>) kernel {
    gpu.return
  }
}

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

// -----

func.func @a(%x: memref<4xf32>) attributes {symshape.version = "a"} { return }
// expected-error @below {{the version for b differs from an earlier one in the rank or dtype of the input 'arg0'}}
func.func @b(%x: memref<4xi32>) attributes {symshape.version = "b"} { return }

// -----

func.func @a(%x: index) attributes {symshape.version = "a"} { return }
// expected-error @below {{differs from an earlier one in the number of inputs}}
func.func @b() attributes {symshape.version = "b"} { return }

// -----

func.func @a(%x: index) attributes {symshape.version = "a"} { return }
// expected-error @below {{differs from an earlier one in the number of outputs}}
func.func @b(%x: index) -> index attributes {symshape.version = "b"} { return %x : index }

// -----

// expected-error @below {{result 0 must write to a tensor argument of its own type}}
func.func @main(%x: memref<4xf32>) -> (memref<4xf32> {symshape.writes = 1}) { return %x : memref<4xf32> }

// -----

ml_program.global private @start(dense<0.0> : tensor<4xf32>) : tensor<4xf32>
func.func @main(%x: memref<4xf32> {symshape.state = @start},
                // expected-error @below {{state cannot be strided}}
                %stride: index {symshape.layout = {input = 0, kind = "stride", dim = 0}}) { return }

// -----

// expected-error @below {{state must start as a global of its own type}}
func.func @main(%x: memref<4xf32> {symshape.state = @absent}) { return }
