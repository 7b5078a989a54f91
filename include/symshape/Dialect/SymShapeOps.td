//===- SymShapeOps.td - The symshape dialect ---------------*- tablegen -*-===//

#ifndef SYMSHAPE_OPS
#define SYMSHAPE_OPS

include "symshape/Dialect/DataOps.td"
include "symshape/Dialect/JaggedOps.td"
include "symshape/Dialect/LayoutOps.td"

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

def SymShape_SymSizeOp : SymShape_Op<"sym_size", [
    Pure, DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "The size of one dimension of a tensor";
  let description = [{
    Unlike `tensor.dim`, the dimension is an attribute, and the op folds only
    when the type gives the size. It never looks through the producer, so a
    check on it is not folded away by the very shape that it protects.

    ```mlir
    %seq = symshape.sym_size %ids, 1 : tensor<?x?xi64>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$dim);
  let results = (outs Index:$result);
  let assemblyFormat = "$source `,` $dim attr-dict `:` type($source)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def SymShape_ViewOp : SymShape_Op<"view", [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "The same elements, in row-major order, under another shape";
  let description = [{
    Each target size is a value or a constant. At most one is the constant -1,
    which stands for whatever size keeps the element count. A value is never
    read as -1.

    The element count must not change, and with a -1 the other sizes must not
    multiply to 0. `symshape-insert-checks` enforces both.

    ```mlir
    %heads = symshape.view %x[%batch, -1, 8]
        : tensor<?x?x32xf32> to tensor<?x?x8xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `` custom<DynamicIndexList>($sizes, $static_sizes) attr-dict
    `:` type($source) `to` type($result)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$source,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$sizes)>
  ];
  let extraClassDeclaration = [{
    static constexpr int64_t kInferredSize = -1;

    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedSizes();
    /// The position of the -1, if there is one.
    std::optional<unsigned> getInferredDim();
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def SymShape_BroadcastOp : SymShape_Op<"broadcast", [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>,
    AllRanksMatch<["source", "result"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Stretches the dimensions that turn out to have size 1";
  let description = [{
    Each size of the source must be 1 or the target size. Unlike with an
    indexing map, which of the two may be left open until run time.

    ```mlir
    %y = symshape.broadcast %x[%rows, 3] : tensor<?x3xf32> to tensor<?x3xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `` custom<DynamicIndexList>($sizes, $static_sizes) attr-dict
    `:` type($source) `to` type($result)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$source,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$sizes)>
  ];
  let hasVerifier = 1;
}

def SymShape_SqueezeOp : SymShape_Op<"squeeze", [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Drops a dimension if its size is 1";
  let description = [{
    A ranked result says which case the program is for. An unranked one leaves
    that to `symshape-resolve-size-one`, which replaces the op in either case.

    ```mlir
    %y = symshape.squeeze %x, 0 : tensor<?x3xf32> to tensor<*xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$dim);
  let results = (outs AnyTensor:$result);
  let assemblyFormat =
      "$source `,` $dim attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

class SymShape_CheckOp<string mnemonic> : SymShape_Op<mnemonic, [
    CheckOpInterface, MemoryEffects<[MemWrite]>,
    RangedTypesMatchWith<"results have the types of the protected values",
                         "protected_values", "results", "$_self">]> {
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnySignlessIntegerOrIndex>:$protected_values);
  let results = (outs Variadic<AnySignlessIntegerOrIndex>:$results);
  let assemblyFormat = [{
    $condition `,` $message
    (`protects` $protected_values^ `:` type($protected_values))? attr-dict
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$condition, "const ::llvm::Twine &":$message,
                   CArg<"::mlir::ValueRange", "{}">:$protectedValues), [{
      build($_builder, $_state, protectedValues.getTypes(), condition,
            $_builder.getStringAttr(message), protectedValues);
    }]>
  ];
  let hasCanonicalizeMethod = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::canonicalize(
        $cppClass op, ::mlir::PatternRewriter &rewriter) {
      return eraseIfTrue(op, rewriter);
    }
  }];
}

def SymShape_GuardOp : SymShape_CheckOp<"guard"> {
  let summary = "Refuses the inputs unless a condition on sizes holds";
  let description = [{
    A guard says which inputs this version of a function is for. The refusal
    gives the condition, the sizes in it, the message and the op's location.

    ```mlir
    %fits = arith.cmpi sle, %seq, %c128 : index
    symshape.guard %fits, "there are 128 position embeddings"
    ```
  }];
}

def SymShape_AssertOp : SymShape_CheckOp<"assert"> {
  let summary = "Checks a condition where it stands";
  let description = [{
    An assert may depend on data, and may stand in the body of a Linalg op.

    Dominance does not stop a pure op from being hoisted above a check, so an op
    that is safe only after the check takes its operand from `protects`. In a
    kernel a failed assert records the first protected value, yields 0 for each,
    and goes on; the call then fails.

    ```mlir
    %row = symshape.assert %inRange, "bad token" protects %token : index
    %x = tensor.extract %table[%row, %column] : tensor<?x?xf32>
    ```
  }];
}

def SymShape_AssumeOp : SymShape_CheckOp<"assume"> {
  let summary = "States a condition that is trusted, not checked";
  let description = [{
    The behaviour is undefined if the condition is false.

    ```mlir
    symshape.assume %even, "the caller pads to an even length"
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Compute that Linalg cannot express
//===----------------------------------------------------------------------===//

def SymShape_ScanOp : SymShape_Op<"scan", [
    Pure, AllTypesMatch<["source", "result"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Inclusive prefix sums, or products, along one dimension";
  let description = [{
    The kind is `addf`, `addi`, `mulf`, `muli`, `maximumf`, `maxs`, `minimumf`
    or `mins`. As a Linalg op, a scan would take quadratic time.

    ```mlir
    %positions = symshape.scan addi %mask, 1 : tensor<?x?xi64>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyRankedTensor:$source,
                       I64Attr:$dim);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$kind $source `,` $dim attr-dict `:` type($source)";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def SymShape_ScatterOp : SymShape_Op<"scatter", [
    NoMemoryEffect, AllTypesMatch<["dest", "result"]>,
    AllElementTypesMatch<["dest", "updates"]>,
    AllRanksMatch<["dest", "indices", "updates"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Writes or accumulates elements at positions given by data";
  let description = [{
    Each update goes to its own position in `dest`, except that along `dim` it
    goes to its index. An update whose index is out of range is dropped.
    Updates of one element are combined in order, on every target. `unique`
    promises that there are no such updates, so that all can run at once.

    `indices` and `updates` have one shape, which outside `dim` is no larger
    than that of `dest`.

    ```mlir
    %sums = symshape.scatter addf %updates into %zeros[%rows], 0
        : tensor<?x8xf32>, tensor<?x8xi64> into tensor<?x8xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyRankedTensor:$dest,
                       RankedTensorOf<[I64]>:$indices, AnyRankedTensor:$updates,
                       I64Attr:$dim, UnitAttr:$unique);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kind (`unique` $unique^)? $updates `into` $dest `[` $indices `]` `,` $dim
    attr-dict `:` type($updates) `,` type($indices) `into` type($dest)
  }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def SymShape_SegmentReduceOp : SymShape_Op<"segment_reduce", [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>,
    AllRanksMatch<["source", "result"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Reduces ranges of the first dimension";
  let description = [{
    Row `r` of the result combines the source's rows from `starts[r]` up to
    `ends[r]`, as far as they exist. An empty range gives the kind's identity.
    The time follows the lengths of the ranges, not the longest of them.

    ```mlir
    %sums = symshape.segment_reduce addf %values[%starts to %ends]
        : tensor<?x8xf32>, tensor<?xi64>, tensor<?xi64> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, SymShape_Rows:$source,
                       SymShape_Positions:$starts, SymShape_Positions:$ends);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kind $source `[` $starts `to` $ends `]` attr-dict
    `:` type($source) `,` type($starts) `,` type($ends) `->` type($result)
  }];
  let hasVerifier = 1;
}

def SymShape_AttentionOperand : RankedTensorOf<[AnyFloat],
    [HasAnyRankOfPred<[4]>], "tensor of rank 4">;

def SymShape_AttentionOp : SymShape_Op<"attention", [
    NoMemoryEffect, AllElementTypesMatch<["query", "key", "value", "result"]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    Operands have the shape `[batch, heads, length, depth]`, and `bias`, which is
    added to the scaled scores, `[batch, heads, queries, keys]`. Grouped heads
    and masks are views or elementwise ops, which the kernel fuses. The result
    is `[batch, queries, heads, depth]`, as the next layer wants it.

    With `causal`, a query sees the keys up to its own position. One that sees
    no key gives 0. Sums are at least f32.

    ```mlir
    %y = symshape.attention causal %q, %k, %v scale %s : f32
        : tensor<1x8x?x64xf16>, tensor<1x8x?x64xf16>, tensor<1x8x?x64xf16>
        -> tensor<1x?x8x64xf16>
    ```
  }];
  let arguments = (ins SymShape_AttentionOperand:$query,
                       SymShape_AttentionOperand:$key,
                       SymShape_AttentionOperand:$value, AnyFloat:$scale,
                       Optional<SymShape_AttentionOperand>:$bias,
                       UnitAttr:$causal);
  let results = (outs SymShape_AttentionOperand:$result);
  let assemblyFormat = [{
    (`causal` $causal^)? $query `,` $key `,` $value
    (`bias` `(` $bias^ `:` type($bias) `)`)? `scale` $scale `:` type($scale)
    attr-dict `:` type($query) `,` type($key) `,` type($value) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// Whether a kernel can keep a block of queries on chip.
    bool isFusible();
  }];
}

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

def SymShape_DispatchOp : SymShape_Op<"dispatch", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel";
  let description = [{
    The kernel reads scalars and dense row-major buffers, and overwrites all of
    its outputs, except that a scatter updates its output in place. A buffer is
    passed as a bare address; the sizes that the kernel needs are among the
    scalars.

    Lowering the kernel to a target sets `tasks`, the number of independent
    pieces of the launch, and `work`, a rough count of its operations. `checks`
    has a message for each assert in the kernel. It belongs to the launch
    because one kernel serves many places in the source.

    ```mlir
    %y = symshape.dispatch @reduce_0(%n, %x : index, tensor<?x32xf32>)
        outs(%empty : tensor<?x32xf32>) -> tensor<?x32xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$inputs,
                       Variadic<AnyShaped>:$outputs, Optional<Index>:$tasks,
                       Optional<Index>:$work, OptionalAttr<StrArrayAttr>:$checks);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `(` ($inputs^ `:` type($inputs))? `)`
    `outs` `(` $outputs `:` type($outputs) `)`
    (`tasks` $tasks^)? (`work` $work^)? (`checks` $checks^)? attr-dict
    (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

def SymShape_BufferAtOp : SymShape_Op<"buffer_at", [Pure]> {
  let summary = "The buffer at a device address";
  let description = [{
    Lets a GPU kernel reach its buffers without descriptors.

    ```mlir
    %x = symshape.buffer_at %address
        : memref<?xf32, #spirv.storage_class<PhysicalStorageBuffer>>
    ```
  }];
  let arguments = (ins I64:$address);
  let results = (outs MemRefRankOf<[AnyType], [1]>:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

#endif // SYMSHAPE_OPS
