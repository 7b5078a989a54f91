// DEFINE: %{fuse} = shape-opt %s --symshape-insert-checks --symshape-decompose \
// DEFINE:   --symshape-simplify --symshape-fuse
// RUN: %{fuse} --convert-kernels-to-vector=vector-bits=256 | FileCheck %s --check-prefix=CPU
// RUN: %{fuse} --convert-kernels-to-gpu | FileCheck %s --check-prefix=GPU

// CPU-LABEL: func @ragged
// CPU: symshape.dispatch @map_0{{.*}} tasks %{{.*}} work %
func.func @ragged(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @whole_vectors(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = arith.negf %x : tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @matmul(%x: tensor<?x64xf32>, %w: tensor<64x64xf32>) -> tensor<?x64xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<?x64xf32>, tensor<64x64xf32>)
      outs(%x : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// CPU-LABEL: func @map_0(%arg0: i64, %arg1: index, %arg2: index)
// CPU: vector.maskedload {{.*}} into vector<8xf32>
// CPU: vector.maskedstore
// CPU-LABEL: func @map_1
// CPU-NOT: mask
// CPU: vector.store
// CPU-LABEL: func @reduce_2
// CPU: vector.reduction <maxnumf>
// CPU: vector.reduction <add>
// CPU-LABEL: func @matmul_3
// CPU-NOT: mask
// CPU: scf.for {{.*}} -> ({{(vector<8xf32>, ){11}vector<8xf32>}})
// CPU-COUNT-12: vector.fma

// GPU-LABEL: gpu.module @map_0 attributes {symshape.index_bits = 64 : i32}
// GPU: scf.for %{{.*}} = %block_id_x to %{{.*}} step %grid_dim_x
// GPU-LABEL: gpu.module @map_1 attributes {symshape.index_bits = 32 : i32}
// GPU-LABEL: gpu.module @reduce_2
// GPU: gpu.subgroup_reduce maxnumf
// GPU: gpu.subgroup_reduce add
// GPU-LABEL: gpu.module @matmul_3
// GPU: workgroup(%{{.*}} : memref<1024xf32, #gpu.address_space<workgroup>>,
// GPU-COUNT-2: vector.load {{.*}} {alignment = 16 : i64} : memref<?xf32>, vector<4xf32>
// GPU: gpu.barrier
// GPU-COUNT-16: math.fma
