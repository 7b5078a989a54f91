//===- DataOps.td - Sizes that come from data --------------*- tablegen -*-===//

#ifndef SYMSHAPE_DIALECT_DATAOPS_TD
#define SYMSHAPE_DIALECT_DATAOPS_TD

include "symshape/Dialect/SymShapeBase.td"

def SymShape_Count : Type<0DTensorOf<[I64]>.predicate, "tensor<i64>",
                          "::mlir::RankedTensorType">,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI64Type())">;

def SymShape_ReadSizeOp : SymShape_Op<"read_size", [
    NoMemoryEffect, DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "A size that a kernel has computed, with a bound";
  let description = [{
    The result is an unbacked symbol. That it lies from 0 to `bound` is trusted.
    The bound lets a GPU allocate for the worst case and go on, where a plain
    `tensor.extract` makes the host wait for the device.

    ```mlir
    %kept = symshape.read_size %count at most %rows
    ```
  }];
  let arguments = (ins SymShape_Count:$source, Index:$bound);
  let results = (outs Index:$result);
  let assemblyFormat = "$source `at` `most` $bound attr-dict";
}

def SymShape_NonzeroOp : SymShape_Op<"nonzero", [
    Pure, DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "The indices of the true elements, in row-major order";
  let description = [{
    The number of rows is an unbacked symbol, at most the number of elements.

    ```mlir
    %where = symshape.nonzero %mask : tensor<?x?xi1> -> tensor<?x2xi64>
    ```
  }];
  let arguments = (ins RankedTensorOf<[I1]>:$mask);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$mask attr-dict `:` type($mask) `->` type($result)";
  let hasVerifier = 1;
}

def SymShape_CustomCallOp : SymShape_Op<"custom_call", [
    AttrSizedOperandSegments, MemoryEffects<[MemWrite]>,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Calls an operator that the compiler does not know";
  let description = [{
    `sizes` declares every dimension of every result in turn: as a value, as a
    constant, or as -1 for one that the operator decides, which is an unbacked
    symbol. The declaration is checked at run time.

    If the module has a function named `target`, that is the implementation.
    Otherwise one must be registered with the runtime, and gets each argument
    with its entry in `names`. `absent` maps the name of an argument that has no
    operand to `"None"` or `"[]"`; any other has its default.

    ```mlir
    %rows = symshape.custom_call "zoo::rows_above"(%x, %limit)
        names ["x", "threshold"] sizes [-1, %columns]
        : (tensor<?x?xf32>, f64) -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins StrAttr:$target, Variadic<AnyType>:$inputs,
                       StrArrayAttr:$names, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes,
                       OptionalAttr<DictionaryAttr>:$absent);
  let results = (outs Variadic<AnyShaped>:$results);
  let assemblyFormat = [{
    $target `(` $inputs `)` `names` $names
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes) attr-dict
    `:` functional-type($inputs, $results)
  }];
  let extraClassDeclaration = [{
    static constexpr int64_t kOpenSize = -1;

    /// Null where the operator decides.
    ::llvm::SmallVector<::mlir::OpFoldResult> getDeclaredSizes(unsigned result);
  }];
  let hasVerifier = 1;
}

#endif // SYMSHAPE_DIALECT_DATAOPS_TD
