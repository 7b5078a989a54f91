//===- SymShapeInterfaces.td - Op interfaces ---------------*- tablegen -*-===//

#ifndef SYMSHAPE_INTERFACES
#define SYMSHAPE_INTERFACES

include "mlir/IR/OpBase.td"

def CheckOpInterface : OpInterface<"CheckOpInterface"> {
  let cppNamespace = "::symshape";
  let description = [{
    An op whose condition holds in the code after it. Its results are its
    protected operands, passed through.
  }];
  let methods = [
    InterfaceMethod<"The `i1` that must be true.",
                    "::mlir::TypedValue<::mlir::IntegerType>", "getCondition">,
    InterfaceMethod<"Why the condition is needed.",
                    "::llvm::StringRef", "getMessage">,
    InterfaceMethod<"The values that are safe to use only after the check.",
                    "::mlir::OperandRange", "getProtectedValues">,
  ];
}

def InferSizesOpInterface : OpInterface<"InferSizesOpInterface"> {
  let cppNamespace = "::symshape";
  let description = [{
    Teaches the size analysis an op's integer results and result shapes. An op
    that implements `ReifyRankedShapedTypeOpInterface` needs this only for its
    integer results.
  }];
  let methods = [
    InterfaceMethod<"Sets what is known of the results, from the operands.",
                    "void", "inferSizes", (ins "::symshape::SizeEnvironment &":$sizes)>,
  ];
}

#endif // SYMSHAPE_INTERFACES
