//===- SymShapeOps.td - The symshape dialect ---------------*- tablegen -*-===//

#ifndef SYMSHAPE_OPS
#define SYMSHAPE_OPS

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "symshape/Dialect/SymShapeInterfaces.td"

def SymShape_Dialect : Dialect {
  let name = "symshape";
  let cppNamespace = "::symshape";
  let summary = "Symbolic sizes, and the conditions on them";
  let description = [{
    Sizes are SSA `index` values on builtin tensors, and compute is Linalg, so
    upstream passes and other compilers work on this IR. The dialect adds only
    what upstream lacks: conditions that a prover can use and a runtime can
    report, reshapes between any two dynamic shapes, and kernel launches.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let hasConstantMaterializer = 1;
}

class SymShape_Op<string mnemonic, list<Trait> traits = []>
    : Op<SymShape_Dialect, mnemonic, traits>;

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
    The kind is `addf`, `addi`, `mulf` or `muli`. As a Linalg op, a scan would
    take quadratic time.

    ```mlir
    %positions = symshape.scan addi %mask, 1 : tensor<?x?xi64>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyRankedTensor:$source,
                       I64Attr:$dim);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$kind $source `,` $dim attr-dict `:` type($source)";
  let hasVerifier = 1;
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
    its outputs. A buffer is passed as a bare address; the sizes that the kernel
    needs are among the scalars.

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
