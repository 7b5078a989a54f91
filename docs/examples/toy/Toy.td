include "mlir/Interfaces/SideEffectInterfaces.td"
include "symshape/Dialect/SymShapeInterfaces.td"

def Toy_Dialect : Dialect {
  let name = "toy";
}

def Toy_TileOp : Op<Toy_Dialect, "tile", [
    Pure, DeclareOpInterfaceMethods<InferSizesOpInterface>]> {
  let summary = "Cuts a vector into rows of `width`, and pads the last";
  let arguments = (ins 1DTensorOf<[F32]>:$source,
                       ConfinedAttr<I64Attr, [IntPositive]>:$width);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat =
      "$source `by` $width attr-dict `:` type($source) `->` type($result)";
}
