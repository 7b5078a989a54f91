//===- SymShapeBase.td - The symshape dialect --------------*- tablegen -*-===//

#ifndef SYMSHAPE_DIALECT_SYMSHAPEBASE_TD
#define SYMSHAPE_DIALECT_SYMSHAPEBASE_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/AttrTypeBase.td"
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
    report, reshapes between any two dynamic shapes, sizes that come from data,
    jagged tensors, and kernel launches.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect"];
  let hasConstantMaterializer = 1;
  let useDefaultTypePrinterParser = 1;
}

def SymShape_Positions : RankedTensorOf<[I64], [HasAnyRankOfPred<[1]>],
                                        "vector">;
def SymShape_Rows : RankedTensorOf<[AnyType], [HasRankGreaterOrEqualPred<1>],
                                   "tensor of rank 1 or more">;

class SymShape_Op<string mnemonic, list<Trait> traits = []>
    : Op<SymShape_Dialect, mnemonic, traits>;

#endif // SYMSHAPE_DIALECT_SYMSHAPEBASE_TD
