// RUN: shape-opt %s --linalg-generalize-named-ops --symshape-merge-projections | FileCheck %s

ml_program.global private @a(dense<1.0> : tensor<8x8xf32>) : tensor<8x8xf32>
ml_program.global private @b(dense<2.0> : tensor<8x8xf32>) : tensor<8x8xf32>

// The third product is not only viewed, and so keeps its own epilogue.
// CHECK-LABEL: func @main
// CHECK: %[[WEIGHTS:.*]] = tensor.insert_slice {{.*}}[8, 0] [8, 8]
// CHECK: %[[BOTH:.*]] = linalg.generic {{.*}} ins(%arg0, %[[WEIGHTS]] : tensor<3x8xf32>, tensor<16x8xf32>)
// CHECK: tensor.extract_slice %[[BOTH]][0, 0] [3, 8]
// CHECK: tensor.extract_slice %[[BOTH]][0, 8] [3, 8]
// CHECK: linalg.generic {{.*}} ins(%arg0, %{{.*}} : tensor<3x8xf32>, tensor<8x8xf32>)
#same = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<3x8xf32>) -> (tensor<24xf32>, tensor<24xf32>, tensor<3x8xf32>) {
  %empty = tensor.empty() : tensor<3x8xf32>
  %zeros = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<3x8xf32>) {
  ^bb0(%out: f32):
    %zero = arith.constant 0.0 : f32
    linalg.yield %zero : f32
  } -> tensor<3x8xf32>
  %square = tensor.empty() : tensor<8x8xf32>
  %a = ml_program.global_load_const @a : tensor<8x8xf32>
  %b = ml_program.global_load_const @b : tensor<8x8xf32>
  %at = linalg.transpose ins(%a : tensor<8x8xf32>) outs(%square : tensor<8x8xf32>) permutation = [1, 0]
  %bt = linalg.transpose ins(%b : tensor<8x8xf32>) outs(%square : tensor<8x8xf32>) permutation = [1, 0]
  %q = linalg.matmul ins(%x, %at : tensor<3x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<3x8xf32>) -> tensor<3x8xf32>
  %k = linalg.matmul ins(%x, %bt : tensor<3x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<3x8xf32>) -> tensor<3x8xf32>
  %v = linalg.matmul ins(%x, %bt : tensor<3x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<3x8xf32>) -> tensor<3x8xf32>
  %flatq = symshape.view %q[24] : tensor<3x8xf32> to tensor<24xf32>
  %flatk = symshape.view %k[24] : tensor<3x8xf32> to tensor<24xf32>
  %exp = math.exp %v : tensor<3x8xf32>
  return %flatq, %flatk, %exp : tensor<24xf32>, tensor<24xf32>, tensor<3x8xf32>
}
