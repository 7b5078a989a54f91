//===- Passes.td - Passes within one level of IR -----------*- tablegen -*-===//

#ifndef SYMSHAPE_TRANSFORMS_PASSES
#define SYMSHAPE_TRANSFORMS_PASSES

include "mlir/Pass/PassBase.td"

def LinkCustomCallsPass
    : Pass<"symshape-link-custom-calls", "::mlir::ModuleOp"> {
  let summary = "Calls the functions that implement custom operators";
  let description = [{
    A `symshape.custom_call` whose target names a function of the module becomes
    a `func.call`, followed by asserts that the results have their declared
    sizes. The function becomes private.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def BindLayoutsPass : Pass<"symshape-bind-layouts", "::mlir::ModuleOp"> {
  let summary = "Turns the strides and bases of views into arguments";
  let description = [{
    Each stride, offset or base size that a public function asks of an argument
    marked `symshape.strided` becomes an `index` argument, which the runtime
    fills in. So it is a backed symbol, named like `x.strides[0]`, `x.offset` or
    `x.base.shape[0]`, and what is never asked for is in no guard.
  }];
}

def ResolveSizeOnePass : Pass<"symshape-resolve-size-one", "::mlir::ModuleOp"> {
  let summary = "Decides how ops treat a dynamic size of 0 or 1";
  let description = [{
    Applies to `symshape.broadcast`, `squeeze` and `is_contiguous`.

    | Policy | What it does |
    |---|---|
    | `exact` | Keeps every case. A broadcast gets a stride of 0, and a squeeze a version for each rank. |
    | `oblivious` | Takes the path for large sizes, and guards that this gives the exact result. |
    | `specialize` | Guards that a size is what it was in the example if that is 0 or 1, and otherwise that it is at least 2. A size with no example is treated obliviously. |
  }];
  let options = [
    Option<"policy", "policy", "::symshape::SizeOnePolicy",
           "::symshape::SizeOnePolicy::Exact", "The policy",
           "::symshape::listSizeOnePolicies()">
  ];
  let dependentDialects = ["SymShapeDialect", "::mlir::tensor::TensorDialect"];
}

def ExpandDataOpsPass : Pass<"symshape-expand-data-ops", "::mlir::func::FuncOp"> {
  let summary = "Rewrites nonzero and jagged ops as scans, scatters and Linalg";
  let description = [{
    Offsets are checked in one kernel. No later op checks a position that comes
    from them, and what the program itself reads from them is assumed to be in
    order and in range.
  }];
  let dependentDialects = ["SymShapeDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
}

def ExpandAttentionPass
    : Pass<"symshape-expand-attention", "::mlir::func::FuncOp"> {
  let summary = "Rewrites attention as two matmuls and a softmax";
  let options = [
    Option<"keepFusible", "keep-fusible", "bool", "false",
           "Keep those that one kernel can do: a static depth of up to 128, and no f64">
  ];
  let dependentDialects = ["SymShapeDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
}

def MergeProjectionsPass
    : Pass<"symshape-merge-projections", "::mlir::func::FuncOp"> {
  let summary = "Multiplies one input by several weights at once";
  let description = [{
    Matmuls of one left operand with constant weights, whose results are only
    viewed, as queries, keys and values are, become one matmul and slices of it.
    A bias or a conversion that follows each of them is merged too.
    `symshape-hoist-weights` joins the weights at load time.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect"];
}

def SpecializePass : Pass<"symshape-specialize", "::mlir::ModuleOp"> {
  let summary = "Specializes public functions to conditions on their sizes";
  let description = [{
    A condition is Python syntax over the names in `symshape.dim_names`, and
    names such as `x.shape[1]`. It becomes a guard. Sizes, strides, element
    counts and contiguity that it fixes become constants, and types become as
    static as they can, in the signature too.

    ```
    --symshape-specialize='require={batch == 1} versions={seq == 1, seq % 64 == 0}'
    ```
  }];
  let options = [
    ListOption<"required", "require", "std::string",
               "Conditions that all inputs must meet">,
    ListOption<"examples", "examples", "std::string",
               "Shapes such as 'x=2x7 n=5'; sizes that all of them share are required">,
    ListOption<"versions", "versions", "std::string",
               "Conditions that each get a version, before the general one">,
    ListOption<"names", "names", "std::string",
               "Names for dimensions, such as 'seq=x.shape[1]'">
  ];
  let dependentDialects = ["SymShapeDialect", "::mlir::affine::AffineDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect"];
}

def MinimizeGuardsPass : Pass<"symshape-minimize-guards", "::mlir::func::FuncOp"> {
  let summary = "Checks conditions on the inputs once, at the entry";
  let description = [{
    Checks that are sure to run and depend only on the arguments' sizes move to
    the entry. One that the others imply is dropped. Those that divide by a size
    come last, and no division can trap.
  }];
  let dependentDialects = ["::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect"];
}

def PruneVersionsPass : Pass<"symshape-prune-versions", "::mlir::ModuleOp"> {
  let summary = "Reports and removes versions that can never be chosen";
  let description = [{
    That is a version whose guards contradict each other, or whose inputs are all
    taken by earlier versions. It is an error if no version is left.
  }];
}

def InsertChecksPass : Pass<"symshape-insert-checks"> {
  let summary = "Checks what tensor ops leave undefined";
  let description = [{
    Linalg and the tensor dialect trust that sizes agree, slices fit and indices
    are in range. This pass puts a `symshape.guard` before each op for every
    such condition that it cannot prove. In the body of a Linalg op, indices and
    integer divisors get a `symshape.assert`. An `scf.for` must count up, and not
    overflow. A `tensor.reshape` to sizes from data is checked only once
    `convert-shape-to-symshape` has made it a view.

    Run it before canonicalization, which folds away the sizes to be compared.
    A condition that can never hold is an error.
  }];
  let dependentDialects = ["SymShapeDialect", "::mlir::affine::AffineDialect",
                           "::mlir::tensor::TensorDialect"];
}

def SimplifyPass : Pass<"symshape-simplify"> {
  let summary = "Removes size arithmetic, checks and copies that proofs make redundant";
  let description = [{
    Works on any function, in upstream dialects or others. It

    - folds integers and comparisons that are proved constant, and reuses an
      earlier value that is equal;
    - rewrites size arithmetic to a cheaper form, and computes the sizes of
      intermediate tensors from those of the arguments, where that cannot overflow;
    - removes checks and `shape` constraints that follow from earlier ones, and
      warns of a check that is sure to run and sure to fail;
    - removes pads, slices, reshapes and broadcasts that change nothing;
    - turns reshapes into `tensor.collapse_shape` and `tensor.expand_shape`;
    - makes proved-constant dimensions static. Signatures keep their types.

    An op is rewritten only if it is proved valid, so that the rest can still be
    checked. Run on a module, the pass also sees through calls.
  }];
  let options = [
    Option<"overflowRefuses", "overflow-refuses", "bool", "false",
           "Rewrite all sizes and affine ops, since the target checks nsw arithmetic">,
    Option<"printSizes", "print-sizes", "bool", "false",
           "First report each integer's expression and each dynamic shape as a remark">,
    Option<"printStatistics", "print-statistics", "bool", "false",
           "Report the statistics as a remark; release builds of MLIR keep none">
  ];
  let dependentDialects = ["::mlir::affine::AffineDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect"];
  let statistics = [
    Statistic<"numChecksRemoved", "checks-removed", "Checks that were proved">,
    Statistic<"numValuesReplaced", "values-replaced", "Integers that were replaced">,
    Statistic<"numNoOpsRemoved", "no-ops-removed", "Tensor ops that changed nothing">,
    Statistic<"numReshapesRegrouped", "reshapes-regrouped",
              "Reshapes that became collapses and expansions">,
    Statistic<"numShapesMadeStatic", "shapes-made-static",
              "Ops whose result type became more static">
  ];
}

def DecomposePass : Pass<"symshape-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrites tensor ops into the few that kernels are made of";
  let description = [{
    Named Linalg ops, `linalg.softmax`, elementwise ops on tensors, and
    `tensor.concat`, `pad`, `splat`, `generate` and `from_elements` become
    `linalg.generic` and `tensor.insert_slice`. `cf.assert` becomes
    `symshape.assert`.
  }];
  let dependentDialects = ["SymShapeDialect", "::mlir::affine::AffineDialect",
                           "::mlir::linalg::LinalgDialect"];
}

def ChooseLayoutsPass : Pass<"symshape-choose-layouts", "::mlir::func::FuncOp"> {
  let summary = "Keeps the columns of a matmul adjacent in the ops after it";
  let description = [{
    An op that reads such a result through a permutation computes its own result
    with that dimension last, and a view restores the order. So the tensors
    between convolutions have their channels last, and no kernel scatters.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect"];
}

def WinogradPass : Pass<"symshape-winograd", "::mlir::func::FuncOp"> {
  let summary = "Computes 3x3 convolutions with 4/9 of the products";
  let description = [{
    Applies Winograd's F(2x2, 3x3) to an f32 convolution of stride 1 whose
    filters are weights, and whose image has at least 128 channels, stored last.
    Upstream's pass for this needs static shapes. The transformed filters take
    16/9 of the memory. A result that would be infinite may be NaN instead.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect"];
}

def PackOperandsPass : Pass<"symshape-pack-operands", "::mlir::func::FuncOp"> {
  let summary = "Lays out the right operand of each matmul for a CPU";
  let description = [{
    Copies the operand into panels that are one register tile wide, so that the
    inner loop reads memory in order. A weight is always packed, since
    `symshape-hoist-weights` moves the copy to load time. Any other operand is
    packed only if its columns are not adjacent already. So are the filters of a
    depthwise convolution.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "256",
           "The width of a vector register">
  ];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def FusePass : Pass<"symshape-fuse", "::mlir::ModuleOp"> {
  let summary = "Groups tensor ops into kernels, and launches them";
  let description = [{
    Elementwise work and views join the matmul or the reductions next to them
    wherever that repeats no work. Each group becomes a private function that
    restates the facts about its sizes, and a `symshape.dispatch`. Groups that
    differ only in their buffers share one function.

    Launches wait for the next op that reads data on the host, or for control
    flow, so they follow all checks before that. Scalar results become tensors
    of rank 0. Run `symshape-insert-checks`, `symshape-decompose`
    and `symshape-simplify{overflow-refuses}` first.
  }];
  let dependentDialects = ["SymShapeDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::ml_program::MLProgramDialect"];
}

def KeepSizesOnDevicePass
    : Pass<"symshape-keep-sizes-on-device", "::mlir::ModuleOp"> {
  let summary = "Launches kernels without waiting for the sizes they need";
  let description = [{
    A kernel that needs the result of a `symshape.read_size` loads it itself, and
    its outputs are allocated for the bound. The read moves down to where the
    host needs the value: for a check, a result's shape, control flow, or a
    buffer whose size multiplies two such sizes. Run `symshape-fuse` first.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def HoistWeightsPass : Pass<"symshape-hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Moves launches that depend only on weights to load time";
  let description = [{
    Their results become globals, which a function with the attribute
    `symshape.initializer` computes. A launch that holds checks is left alone.
  }];
  let dependentDialects = ["::mlir::ml_program::MLProgramDialect"];
}

def PlanMemoryPass : Pass<"symshape-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Gives each tensor between kernels a place in one arena";
  let description = [{
    Turns the tensors of host functions into memrefs. Results are allocated one
    by one. Buffers that are made before the host first reads data are views
    of an arena whose offsets are expressions, so it is sized for the actual
    call. Each lies on top of some that it meets in time, at the maximum of
    their ends, less those that a proof puts lower. The arena's attribute gives
    the most bytes in use at once. Later buffers come from a pool, in which
    `bufferization.clone` adds a reference and `memref.dealloc` drops one.
  }];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect",
                           "::mlir::memref::MemRefDialect"];
}

#endif // SYMSHAPE_TRANSFORMS_PASSES
