//===- Formula.h - Operators that are one scalar formula -------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_FORMULA_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_FORMULA_H

#include "Operators.h"

namespace symshape {

/// The dtype that an operator's operands are converted to.
enum class Compute : uint8_t { Result, Common, Bool };

using Formula = Number (*)(Body &);

constexpr llvm::StringLiteral kUnary = "Tensor self";
constexpr llvm::StringLiteral kBinary = "Operand self, Operand other";

/// The dtype for `Compute::Result`.
DType getComputeType(llvm::ArrayRef<Operand> operands, DType result);

/// Each parameter of the schema is an operand of the formula, in order.
Tensor applyFormula(TensorBuilder &builder, const Call &call,
                    llvm::StringRef schema, Formula formula, DType result,
                    Compute compute = Compute::Result);
void addFormula(OperatorTable &table, llvm::StringRef targets,
                llvm::StringRef schema, Formula formula,
                Compute compute = Compute::Result);

template <Number (*Function)(Number)>
void addUnary(OperatorTable &table, llvm::StringRef targets,
              Compute compute = Compute::Result) {
  addFormula(
      table, targets, kUnary, [](Body &x) { return Function(x[0]); }, compute);
}

template <Number (*Function)(Number, Number)>
void addBinary(OperatorTable &table, llvm::StringRef targets,
               Compute compute = Compute::Result) {
  addFormula(
      table, targets, kBinary, [](Body &x) { return Function(x[0], x[1]); },
      compute);
}

/// `log(1 + exp(x))`, without overflow.
inline Number softplus(Number x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
/// `x * log(y)`, but 0 where x is 0.
inline Number xlogy(Number x, Number y) {
  return where((x == 0) & ~isNaN(y), 0, x * log(y));
}

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_FORMULA_H
