//===- Passes.td - Passes within one level of IR -----------*- tablegen -*-===//

#ifndef SYMSHAPE_TRANSFORMS_PASSES
#define SYMSHAPE_TRANSFORMS_PASSES

include "mlir/Pass/PassBase.td"

def InsertChecksPass : Pass<"symshape-insert-checks"> {
  let summary = "Checks what tensor ops leave undefined";
  let description = [{
    Linalg and the tensor dialect trust that sizes agree, slices fit and indices
    are in range. This pass puts a `symshape.guard` before each op for every
    such condition that it cannot prove. In the body of a Linalg op, indices and
    integer divisors get a `symshape.assert`.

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

def PackOperandsPass : Pass<"symshape-pack-operands", "::mlir::func::FuncOp"> {
  let summary = "Lays out the right operand of each matmul for a CPU";
  let description = [{
    Copies the operand into panels that are one register tile wide, so that the
    inner loop reads memory in order. A weight is always packed, since
    `symshape-hoist-weights` moves the copy to load time. Any other operand is
    packed only if its columns are not adjacent already.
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

    Launches follow the last check, so a refusal changes nothing. Scalar results
    become tensors of rank 0. Run `symshape-insert-checks`, `symshape-decompose`
    and `symshape-simplify{overflow-refuses}` first.
  }];
  let dependentDialects = ["SymShapeDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::ml_program::MLProgramDialect"];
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
    by one. All other buffers are views of an arena whose offsets are
    expressions, so it is sized for the actual call. A buffer takes the slot of
    a dead one, by proof that it fits or else by a symbolic maximum.
  }];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect",
                           "::mlir::memref::MemRefDialect"];
}

#endif // SYMSHAPE_TRANSFORMS_PASSES
