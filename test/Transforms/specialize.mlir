// RUN: shape-opt %s --symshape-specialize='require={batch == 2, seq == 7, past == 3}' \
// RUN:   | FileCheck %s --check-prefix=STATIC --implicit-check-not='?' \
// RUN:       --implicit-check-not=symshape.guard --implicit-check-not=symshape.sym_ \
// RUN:       --implicit-check-not=tensor.dim --implicit-check-not=arith.muli
// RUN: shape-opt %s --symshape-specialize='require={batch == 2, seq == 7}' \
// RUN:   | FileCheck %s --check-prefix=PART --implicit-check-not='sym_size %arg0'
// RUN: shape-opt %s --symshape-specialize='examples={x=2x7x4 y=3, x=2x9x4 y=3}' \
// RUN:   | FileCheck %s --check-prefix=EXAMPLES
// RUN: shape-opt %s --symshape-specialize='versions={seq == 1, seq % 64 == 0}' \
// RUN:   | FileCheck %s --check-prefix=VERSIONS

// RUN: not shape-opt %s --symshape-specialize='require={s77 == 1}' 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not shape-opt %s --symshape-specialize='require={seq + 1}' 2>&1 | FileCheck %s --check-prefix=VALUE
// RUN: not shape-opt %s --symshape-specialize='require={seq == 600}' 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: not shape-opt %s --symshape-specialize='examples={z=1}' 2>&1 | FileCheck %s --check-prefix=INPUT
// RUN: not shape-opt %s --symshape-specialize='examples={x=2x7x5}' 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not shape-opt %s --symshape-specialize='names={n=x.shape[3]}' 2>&1 | FileCheck %s --check-prefix=DIM
// NAME: cannot read 's77 == 1': unknown name 's77'{{.*}}; the sizes are batch, x.shape[0], seq,
// VALUE: 'seq + 1' is not a condition
// NONE: the general version can never be chosen: its guards contradict each other
// NONE: no version accepts any input
// INPUT: the example 'z=1' names no input 'z'
// SHAPE: the example 'x=2x7x5' does not fit the type
// DIM: must name a dimension of an input

// With one shape, the signature is the only check, and no size is computed.
// STATIC: func @main(%arg0: tensor<2x7x4xf32> {{.*}}, %arg1: tensor<3xf32> {{.*}}) -> (tensor<7x8xf32>, tensor<3xf32>, index, i1)
// STATIC-DAG: arith.constant 56 : index
// STATIC-DAG: arith.constant true

// PART: func @main(%arg0: tensor<2x7x4xf32> {{.*}}, %arg1: tensor<?xf32> {{.*}}) -> (tensor<7x8xf32>, tensor<?xf32>, index, i1)
// PART-NOT: symshape.guard

// EXAMPLES: func @main(%arg0: tensor<2x?x4xf32> {{.*}}, %arg1: tensor<3xf32>

// A proof of divisibility removes the check on the view.
// VERSIONS: func @main_{{.*}}(%arg0: tensor<?x1x4xf32>{{.*}}symshape.version = "seq == 1"
// VERSIONS: a view must keep the element count
// VERSIONS: func @main_{{.*}}symshape.version = "seq % 64 == 0"
// VERSIONS: the model was specialized to seq % 64 == 0
// VERSIONS-NOT: a view must keep the element count
// VERSIONS: func @main({{.*}}symshape.version = ""
// VERSIONS: a view must keep the element count
func.func @main(%x: tensor<?x?x4xf32> {symshape.name = "x", symshape.dim_names = ["batch", "seq"]},
                %y: tensor<?xf32> {symshape.name = "y", symshape.dim_names = ["past"]})
    -> (tensor<?x8xf32>, tensor<?xf32>, index, i1) {
  %limit = arith.constant 512 : index
  %batch = symshape.sym_size %x, 0 : tensor<?x?x4xf32>
  %seq = symshape.sym_size %x, 1 : tensor<?x?x4xf32>
  %fits = arith.cmpi sle, %seq, %limit : index
  symshape.guard %fits, "there are 512 positions"
  %pairs = symshape.view %x[-1, 8] : tensor<?x?x4xf32> to tensor<?x8xf32>
  %exp = math.exp %pairs : tensor<?x8xf32>
  %sums = symshape.scan addf %exp, 0 : tensor<?x8xf32>
  %z = math.sqrt %y : tensor<?xf32>
  %count = symshape.sym_numel %sums : tensor<?x8xf32>
  %past = symshape.sym_size %y, 0 : tensor<?xf32>
  %step = symshape.sym_stride %z, 0 : tensor<?xf32>
  %dense = symshape.is_contiguous [%past] [%step]
  return %sums, %z, %count, %dense : tensor<?x8xf32>, tensor<?xf32>, index, i1
}
