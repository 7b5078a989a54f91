//===- Formula.cpp - Operators that are one scalar formula ----------------===//

#include "Formula.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {

Tensor applyFormula(TensorBuilder &builder, const Call &call, StringRef schema,
                    Formula formula, DType result, Compute compute) {
  SmallVector<Operand> operands;
  for (StringRef parameter : llvm::split(schema, ", "))
    operands.push_back(
        call.getOperand(parameter.split(' ').second.split('=').first));
  DType common = getResultType(operands);
  DType dtype = compute == Compute::Bool ? DType::Bool : common;
  if (compute == Compute::Result)
    dtype = getMathType(
        isFloat(common) && isFloat(result) ? promote(common, result) : result);
  return builder.map(operands, dtype, result, formula);
}

void addFormula(OperatorTable &table, StringRef targets, StringRef schema,
                Formula formula, Compute compute) {
  table.add(targets, schema, [=](TensorBuilder &builder, const Call &call) {
    return applyFormula(builder, call, schema, formula, call.dtype, compute);
  });
}

} // namespace symshape
