//===- JaggedOps.td - Ragged rows without padding ----------*- tablegen -*-===//

#ifndef SYMSHAPE_DIALECT_JAGGEDOPS_TD
#define SYMSHAPE_DIALECT_JAGGEDOPS_TD

include "symshape/Dialect/SymShapeBase.td"

def SymShape_RaggedType : TypeDef<SymShape_Dialect, "Ragged"> {
  let mnemonic = "ragged";
  let summary = "A ragged dimension";
  let description = [{
    A jagged tensor is an ordinary tensor of values, whose first dimension holds
    all rows end to end, and a value of this type, which says where each row
    lies. Elementwise ops, linear layers and norms work on the values as they
    are. Equal SSA values are the same ragged dimension.
  }];
}

def SymShape_RaggedOp : SymShape_Op<"ragged", [
    MemoryEffects<[MemWrite]>, AllTypesMatch<["offsets", "checked"]>]> {
  let summary = "Checks offsets, and makes a ragged dimension of them";
  let description = [{
    Row `r` starts at `offsets[r]`. It ends at `offsets[r + 1]`, or with
    `lengths` after that many values, which must be no later. The offsets must
    be in order and lie from 0 to `total`, the number of values.

    `checked` is the offsets again. What is read from it is known to be in order
    and in range, which removes bounds checks. Ops that give a result for each
    value give 0 for a value outside every row.

    ```mlir
    %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
    ```
  }];
  let arguments = (ins SymShape_Positions:$offsets, Index:$total,
                       Optional<SymShape_Positions>:$lengths);
  let results = (outs SymShape_RaggedType:$ragged, SymShape_Positions:$checked);
  let assemblyFormat = [{
    $offsets (`lengths` `(` $lengths^ `:` type($lengths) `)`)? `within` $total
    attr-dict `:` type($offsets)
  }];
}

def SymShape_RaggedJoinOp : SymShape_Op<"ragged_join", [
    MemoryEffects<[MemWrite]>]> {
  let summary = "Checks that two ragged dimensions agree";
  let description = [{
    Use it before combining two jagged tensors element by element. It costs
    nothing if both come from the same offsets and lengths. Otherwise their rows
    are compared at run time.

    ```mlir
    %rows = symshape.ragged_join %left, %right
    ```
  }];
  let arguments = (ins SymShape_RaggedType:$lhs, SymShape_RaggedType:$rhs);
  let results = (outs SymShape_RaggedType:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict";
}

def SymShape_RaggedLengthsOp : SymShape_Op<"ragged_lengths", [Pure]> {
  let summary = "The length of each row";
  let arguments = (ins SymShape_RaggedType:$ragged);
  let results = (outs SymShape_Positions:$result);
  let assemblyFormat = "$ragged attr-dict `:` type($result)";
}

class SymShape_JaggedOp<string mnemonic> : SymShape_Op<mnemonic, [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>]> {
  let arguments = (ins SymShape_Rows:$source, SymShape_RaggedType:$ragged);
  let results = (outs SymShape_Rows:$result);
  let assemblyFormat =
      "$source `over` $ragged attr-dict `:` type($source) `->` type($result)";
}

def SymShape_JaggedReduceOp : SymShape_JaggedOp<"jagged_reduce"> {
  let summary = "Reduces each row of a jagged tensor";
  let description = [{
    An empty row gives the kind's identity.

    ```mlir
    %sums = symshape.jagged_reduce addf %values over %rows
        : tensor<?x8xf32> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, SymShape_Rows:$source,
                       SymShape_RaggedType:$ragged);
  let assemblyFormat = [{
    $kind $source `over` $ragged attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def SymShape_JaggedBroadcastOp : SymShape_JaggedOp<"jagged_broadcast"> {
  let summary = "Repeats one entry for each row over that row's values";
}

def SymShape_JaggedSoftmaxOp : SymShape_JaggedOp<"jagged_softmax"> {
  let summary = "The softmax over the ragged dimension";
  let arguments = (ins RankedTensorOf<[AnyFloat],
                           [HasRankGreaterOrEqualPred<1>]>:$source,
                       SymShape_RaggedType:$ragged);
}

def SymShape_JaggedToPaddedOp : SymShape_JaggedOp<"jagged_to_padded"> {
  let summary = "Pads the rows to one length";
  let description = [{
    The result has the shape `[rows, width, ...]`. A longer row is cut. Without
    `width`, it is the length of the longest row, an unbacked symbol.

    ```mlir
    %padded = symshape.jagged_to_padded %values over %rows with %zero : f32
        : tensor<?x8xf32> -> tensor<?x?x8xf32>
    ```
  }];
  let arguments = (ins SymShape_Rows:$source, SymShape_RaggedType:$ragged,
                       AnyType:$padding, Optional<Index>:$width);
  let assemblyFormat = [{
    $source `over` $ragged (`width` $width^)? `with` $padding `:` type($padding)
    attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def SymShape_JaggedFromPaddedOp : SymShape_JaggedOp<"jagged_from_padded"> {
  let summary = "The values of padded rows";
  let description = [{
    The source has the shape `[rows, width, ...]`, and every row must fit in
    `width`.
  }];
  let hasVerifier = 1;
}

def SymShape_Heads : RankedTensorOf<[AnyFloat], [HasAnyRankOfPred<[3]>],
                                    "tensor of rank 3">;

def SymShape_JaggedAttentionOp : SymShape_Op<"jagged_attention", [
    NoMemoryEffect,
    AllElementTypesMatch<["query", "key", "value", "result"]>]> {
  let summary = "Scaled dot-product attention within each row";
  let description = [{
    Operands have the shape `[values, heads, depth]`. The queries of a row
    attend to the keys of the same row; with `causal`, to those at the same
    position or before. A query with no key gives 0. Scores are scaled by one
    over the root of the depth.

    ```mlir
    %y = symshape.jagged_attention %q over %rows, %k, %v over %rows
        : (tensor<?x4x8xf32>, tensor<?x4x8xf32>, tensor<?x4x8xf32>)
        -> tensor<?x4x8xf32>
    ```
  }];
  let arguments = (ins SymShape_Heads:$query, SymShape_RaggedType:$queries,
                       SymShape_Heads:$key, SymShape_Heads:$value,
                       SymShape_RaggedType:$keys, UnitAttr:$causal);
  let results = (outs SymShape_Heads:$result);
  let assemblyFormat = [{
    (`causal` $causal^)? $query `over` $queries `,` $key `,` $value `over` $keys
    attr-dict `:` `(` type($query) `,` type($key) `,` type($value) `)`
    `->` type($result)
  }];
}

#endif // SYMSHAPE_DIALECT_JAGGEDOPS_TD
