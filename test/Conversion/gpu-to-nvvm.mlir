// RUN: shape-opt %s --convert-gpu-to-nvvm-kernels | FileCheck %s --implicit-check-not=llvm.call \
// RUN:   --implicit-check-not=unrealized_conversion_cast

// A block returns at once unless its number is below that of the tasks.
// CHECK-LABEL: llvm.func @rows(%{{.*}}: i64, %{{.*}}: i64)
// CHECK-SAME: nvvm.maxntid = array<i32: 64, 1, 1>
// CHECK: %[[USED:.*]] = llvm.intr.smin
// CHECK: %[[NARROW:.*]] = llvm.trunc %[[USED]] : i64 to i32
// CHECK: llvm.icmp "slt" %{{.*}}, %[[NARROW]]
// CHECK: llvm.cond_br
// CHECK: llvm.load %{{.*}} : !llvm.ptr<1> -> f32
// CHECK: llvm.intr.exp2
// CHECK-COUNT-5: nvvm.shfl.sync bfly
// CHECK: llvm.getelementptr {{.*}}[%[[NARROW]]] : (!llvm.ptr<1>, i32)
gpu.module @rows attributes {symshape.index_bits = 32 : i32} {
  gpu.func @main(%address: i64) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %buffer = symshape.buffer_at %address : memref<?xf32>
    %warp = gpu.subgroup_id : index
    %x = memref.load %buffer[%warp] : memref<?xf32>
    %e = math.exp %x : f32
    %l = math.log %e : f32
    %t = math.tanh %l : f32
    %sum = gpu.subgroup_reduce add %t : (f32) -> f32
    %blocks = gpu.grid_dim x
    memref.store %sum, %buffer[%blocks] : memref<?xf32>
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @tensor_cores
// CHECK: llvm.mlir.global {{.*}} {addr_space = 3 : i32, alignment = 16 : i64}
// CHECK: cp.async.{{.*}}shared.global
// CHECK: nvvm.cp.async.wait.group 0
// CHECK-COUNT-2: nvvm.ldmatrix
// CHECK: nvvm.mma.sync {{.*}} multiplicandAPtxType = #nvvm.mma_type<bf16>
// CHECK: nvvm.mma.sync {{.*}} (vector<2xf16>, vector<2xf16>, f32)
!shared = memref<256xi16, #gpu.address_space<workgroup>>
gpu.module @tensor_cores attributes {symshape.index_bits = 32 : i32} {
  gpu.func @main(%address: i64) workgroup(%tile: !shared) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %halves = symshape.buffer_at %address : memref<?xi16>
    %floats = symshape.buffer_at %address : memref<?xf32>
    %thread = gpu.thread_id x
    %c8 = arith.constant 8 : index
    %at = arith.muli %thread, %c8 : index
    %count = arith.andi %thread, %c8 : index
    %copy = nvgpu.device_async_copy %halves[%at], %tile[%at], 8, %count {bypassL1} : memref<?xi16> to !shared
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group
    gpu.barrier
    %a = nvgpu.ldmatrix %tile[%at] {numTiles = 4 : i32, transpose = false} : !shared -> vector<4x2xi16>
    %b = nvgpu.ldmatrix %tile[%at] {numTiles = 2 : i32, transpose = true} : !shared -> vector<2x2xi16>
    %a0 = arith.bitcast %a : vector<4x2xi16> to vector<4x2xbf16>
    %b0 = arith.bitcast %b : vector<2x2xi16> to vector<2x2xbf16>
    %zero = arith.constant dense<0.0> : vector<2x2xf32>
    %c = nvgpu.mma.sync(%a0, %b0, %zero) {mmaShape = [16, 8, 16]}
        : (vector<4x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %a1 = vector.bitcast %a : vector<4x2xi16> to vector<4x2xf16>
    %b1 = vector.bitcast %b : vector<2x2xi16> to vector<2x2xf16>
    %d = nvgpu.mma.sync(%a1, %b1, %c) {mmaShape = [16, 8, 16]}
        : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %flat = vector.shape_cast %d : vector<2x2xf32> to vector<4xf32>
    vector.store %flat, %floats[%at] {alignment = 16} : memref<?xf32>, vector<4xf32>
    gpu.return
  }
}
