//===- LayoutOps.td - Strides, bases and counts ------------*- tablegen -*-===//

#ifndef SYMSHAPE_DIALECT_LAYOUTOPS_TD
#define SYMSHAPE_DIALECT_LAYOUTOPS_TD

include "symshape/Dialect/SymShapeBase.td"

class SymShape_QueryOp<string mnemonic> : SymShape_Op<mnemonic, [
    Pure, DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs Index:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

class SymShape_DimQueryOp<string mnemonic> : SymShape_QueryOp<mnemonic> {
  let arguments = (ins AnyRankedTensor:$source,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$dim);
  let assemblyFormat = "$source `,` $dim attr-dict `:` type($source)";
}

def SymShape_SymNumelOp : SymShape_QueryOp<"sym_numel"> {
  let summary = "The number of elements of a tensor";
}

def SymShape_SymStrideOp : SymShape_DimQueryOp<"sym_stride"> {
  let summary = "The stride of one dimension, in elements";
  let description = [{
    For an argument marked `symshape.strided`, this is the stride that the
    caller passed. Every other tensor is dense and in row-major order.

    ```mlir
    %pitch = symshape.sym_stride %x, 0 : tensor<?x?xf32>
    ```
  }];
  let hasVerifier = 1;
}

def SymShape_SymStorageOffsetOp : SymShape_QueryOp<"sym_storage_offset"> {
  let summary = "The offset of a tensor's first element in its storage";
  let description = [{
    It is 0 except for an argument marked `symshape.strided`.
  }];
}

def SymShape_SymBaseSizeOp : SymShape_DimQueryOp<"sym_base_size"> {
  let summary = "One size of the tensor that an argument is a view of";
  let description = [{
    For an argument marked `symshape.strided`, the size is a symbol of its own,
    read from the base that the caller passed. Any other tensor, and one that
    was passed with no base, is its own base. The size of a dimension that the
    base lacks is -1.

    ```mlir
    %capacity = symshape.sym_base_size %values, 0 : tensor<?x8xf32>
    ```
  }];
}

def SymShape_IsContiguousOp : SymShape_Op<"is_contiguous", [
    Pure, SameVariadicOperandSize,
    DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Whether sizes and strides describe dense row-major memory";
  let description = [{
    As in PyTorch, the stride of a dimension of size 1 does not matter, and an
    empty tensor is contiguous.

    ```mlir
    %dense = symshape.is_contiguous [%rows, %columns] [%pitch, %step]
    ```
  }];
  let arguments = (ins Variadic<Index>:$sizes, Variadic<Index>:$strides);
  let results = (outs I1:$result);
  let assemblyFormat = "` ` `[` $sizes `]` ` ` `[` $strides `]` attr-dict";
  let extraClassDeclaration = [{
    /// The answer for sizes that are all above 1.
    Expr hasDenseStrides(SizeEnvironment &sizes);
  }];
}

#endif // SYMSHAPE_DIALECT_LAYOUTOPS_TD
