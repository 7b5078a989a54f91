//===- Formula.cpp - Operators that are one scalar formula ----------------===//

#include "Formula.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {

DType getComputeType(ArrayRef<Operand> operands, DType result) {
  // The result of an in-place operator may be narrower than its operands.
  DType common = getResultType(operands);
  bool isAlike = result != DType::Bool && isFloat(common) == isFloat(result);
  return getMathType(isAlike ? promote(common, result) : result);
}

Tensor applyFormula(TensorBuilder &builder, const Call &call, StringRef schema,
                    Formula formula, DType result, Compute compute) {
  SmallVector<Operand> operands;
  for (StringRef parameter : llvm::split(schema, ", "))
    operands.push_back(
        call.getOperand(parameter.split(' ').second.split('=').first));
  DType dtype = compute == Compute::Result   ? getComputeType(operands, result)
                : compute == Compute::Common ? getResultType(operands)
                                             : DType::Bool;
  return builder.map(operands, dtype, result, formula);
}

void addFormula(OperatorTable &table, StringRef targets, StringRef schema,
                Formula formula, Compute compute) {
  table.add(targets, schema, [=](TensorBuilder &builder, const Call &call) {
    return applyFormula(builder, call, schema, formula, call.dtype, compute);
  });
}

} // namespace symshape
