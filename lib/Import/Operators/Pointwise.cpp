//===- Pointwise.cpp - Elementwise operators ------------------------------===//

#include "Formula.h"

using namespace mlir;

namespace symshape {
namespace {

Number scale(Number value, Number factor) {
  // Most calls leave `alpha` at 1.
  Attribute constant;
  bool isOne = matchPattern(factor.value, m_Constant(&constant)) &&
               constant == value.builder->getOneAttr(factor.value.getType());
  return isOne ? value : value * factor;
}

/// What is left after dividing toward zero.
Number fmod(Number lhs, Number rhs) {
  return isFloat(lhs.dtype) ? lhs.apply<arith::RemFOp>(rhs)
                            : lhs - lhs / rhs * rhs;
}

/// Python's `%`.
Number remainder(Number lhs, Number rhs) {
  Number rest = fmod(lhs, rhs);
  return where((rest != 0) & ((rest < 0) ^ (rhs < 0)), rest + rhs, rest);
}

/// Python's `//`. The floor of a rounded quotient can be too large: 1 // 0.1
/// is 9.
Number floorDivide(Number lhs, Number rhs) {
  if (!isFloat(lhs.dtype))
    return isUnsigned(lhs.dtype) ? lhs / rhs
                                 : lhs.apply<arith::FloorDivSIOp>(rhs);
  Number rest = fmod(lhs, rhs), quotient = roundEven((lhs - rest) / rhs);
  quotient =
      where((rest != 0) & ((rest < 0) ^ (rhs < 0)), quotient - 1, quotient);
  return where(rhs == 0, lhs / rhs,
               where(quotient == 0, copySign(quotient, lhs / rhs), quotient));
}

/// Unlike other arithmetic on halves, a remainder first rounds a scalar to a
/// half: `1 % 0.1` is then 0.0002, and not 0.1.
template <Number (*Function)(Number, Number)>
void addRemainder(OperatorTable &table, StringRef targets) {
  addFormula(
      table, targets, kBinary,
      [](Body &x) {
        DType wide = getMathType(x[0].dtype);
        return Function(x[0].to(wide), x[1].to(wide));
      },
      Compute::Common);
}

/// Wraps around. A negative exponent gives 0, unless the base is 1 or -1.
Number raiseInteger(Number base, Number exponent) {
  Number vanishes = (exponent < 0) & (abs(base) != 1), power = base.like(1);
  unsigned numBits = base.value.getType().getIntOrFloatBitWidth();
  for (unsigned bit = 0; bit < numBits; ++bit) {
    power = where(exponent & exponent.like(1), power * base, power);
    base = base * base;
    exponent = exponent.apply<arith::ShRUIOp>(exponent.like(1));
  }
  return where(vanishes, 0, power);
}

Datum lowerPow(TensorBuilder &builder, const Call &call) {
  Operand operands[] = {call.getOperand("self"), call.getOperand("exponent")};
  const auto *integer = std::get_if<Expr>(&operands[1]);
  int64_t count = integer ? integer->asInt64().value_or(-1) : -1;
  return builder.map(
      operands, getComputeType(operands, call.dtype), call.dtype, [&](Body &x) {
        if (!isFloat(call.dtype))
          return count >= 0 ? raise(x[0], count) : raiseInteger(x[0], x[1]);
        return call.isConstant("exponent") ? pow(x[0], call.getReal("exponent"))
                                           : x[0].apply<math::PowFOp>(x[1]);
      });
}

Datum lowerDivision(TensorBuilder &builder, const Call &call) {
  StringRef mode = call.getString("rounding_mode");
  // Between tensors, PyTorch rounds a half-precision quotient before it
  // truncates.
  bool roundsFirst = call.get("other").getIf<Tensor>() &&
                     !call.getTensor("other").shape.empty();
  Operand operands[] = {call.getOperand("self"), call.getOperand("other")};
  return builder.map(
      operands, getComputeType(operands, call.dtype), call.dtype, [&](Body &x) {
        if (mode == "floor")
          return floorDivide(x[0], x[1]);
        Number quotient = x[0] / x[1];
        return mode == "trunc"
                   ? trunc(roundsFirst
                               ? quotient.to(call.dtype).to(quotient.dtype)
                               : quotient)
                   : quotient;
      });
}

/// A count that is negative, or at least the width, shifts every bit out.
template <bool IsLeft>
Number shift(Number value, Number count) {
  double last = value.value.getType().getIntOrFloatBitWidth() - 1;
  Number fits = (count >= 0) & (count <= last);
  count = where(fits, count, last);
  if (!IsLeft && !isUnsigned(value.dtype))
    return value.apply<arith::ShRSIOp>(count);
  return where(fits,
               IsLeft ? value.apply<arith::ShLIOp>(count)
                      : value.apply<arith::ShRUIOp>(count),
               0);
}

Datum lowerClamp(TensorBuilder &builder, const Call &call) {
  SmallVector<Operand> operands{call.getTensor()};
  for (StringRef bound : {"min", "max"})
    if (call.has(bound))
      operands.push_back(call.getOperand(bound));
  return builder.map(
      operands, getComputeType(operands, call.dtype), call.dtype, [&](Body &x) {
        Number raised = call.has("min") ? maximum(x[0], x[1]) : x[0];
        return call.has("max") ? minimum(raised, x.arguments.back()) : raised;
      });
}

Datum lowerTriangle(TensorBuilder &builder, const Call &call, bool isUpper) {
  const Tensor &self = call.getTensor();
  if (self.getRank() < 2)
    return builder.fail() << "needs at least two dimensions";
  return builder.map(Operand(self), self.dtype, self.dtype, [&](Body &x) {
    Number offset =
        x.getIndex(self.getRank() - 1) - x.getIndex(self.getRank() - 2);
    Number diagonal = x.get(call.getExpr("diagonal"));
    return where(isUpper ? offset >= diagonal : offset <= diagonal, x[0],
                 x[0].like(0));
  });
}

void addArithmetic(OperatorTable &table) {
  constexpr StringLiteral kScaled =
      "Operand self, Operand other, Operand alpha=true";
  addFormula(table, "add.Tensor add.Scalar", kScaled,
             [](Body &x) { return x[0] + scale(x[1], x[2]); });
  addFormula(table, "sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar",
             kScaled, [](Body &x) { return x[0] - scale(x[1], x[2]); });
  addFormula(table, "rsub.Tensor rsub.Scalar", kScaled,
             [](Body &x) { return x[1] - scale(x[0], x[2]); });
  addBinary<operator*>(table,
                       "mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar");
  constexpr StringLiteral kAdded =
      "Tensor self, Tensor tensor1, Tensor tensor2, Operand value=1";
  addFormula(table, "addcmul", kAdded,
             [](Body &x) { return x[0] + scale(x[1], x[3]) * x[2]; });
  addFormula(table, "addcdiv", kAdded,
             [](Body &x) { return x[0] + scale(x[1], x[3]) / x[2]; });
  addFormula(table, "lerp.Scalar lerp.Tensor",
             "Tensor self, Tensor end, Operand weight", [](Body &x) {
               Number span = x[1] - x[0];
               return where(abs(x[2]) < 0.5, x[0] + span * x[2],
                            x[1] - span * (1 - x[2]));
             });
  addUnary<operator- >(table, "neg negative");
  addUnary<abs>(table, "abs absolute");
  addFormula(table, "sign sgn", kUnary, [](Body &x) {
    return (x[0] > 0).to(x[0].dtype) - (x[0] < 0).to(x[0].dtype);
  });
  addFormula(table, "heaviside", "Tensor self, Tensor values", [](Body &x) {
    return where(x[0] == 0, x[1], (x[0] > 0).to(x[0].dtype));
  });
  addFormula(table, "square", kUnary, [](Body &x) { return x[0] * x[0]; });
  addFormula(table, "reciprocal", kUnary, [](Body &x) { return 1 / x[0]; });
  table.add("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar "
            "float_power.Tensor_Scalar float_power.Tensor_Tensor "
            "float_power.Scalar",
            "Operand self, Operand exponent", lowerPow);

  table.add("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode "
            "divide.Tensor divide.Scalar divide.Tensor_mode "
            "divide.Scalar_mode true_divide.Tensor true_divide.Scalar",
            "Operand self, Operand other, str rounding_mode=\"\"",
            lowerDivision);
  addBinary<floorDivide>(table, "floor_divide floor_divide.Scalar");
  addRemainder<remainder>(
      table, "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor");
  addRemainder<fmod>(table, "fmod.Tensor fmod.Scalar");
}

void addComparisons(OperatorTable &table) {
  auto add = [&](StringRef name, StringRef longName, Formula formula) {
    addFormula(table,
               llvm::formatv("{0}.Tensor {0}.Scalar {1}.Tensor {1}.Scalar",
                             name, longName)
                   .str(),
               kBinary, formula, Compute::Common);
  };
  add("eq", "eq", [](Body &x) { return x[0] == x[1]; });
  add("ne", "not_equal", [](Body &x) { return x[0] != x[1]; });
  add("lt", "less", [](Body &x) { return x[0] < x[1]; });
  add("le", "less_equal", [](Body &x) { return x[0] <= x[1]; });
  add("gt", "greater", [](Body &x) { return x[0] > x[1]; });
  add("ge", "greater_equal", [](Body &x) { return x[0] >= x[1]; });
}

void addLogic(OperatorTable &table) {
  auto add = [&](StringRef name, Formula formula) {
    addFormula(table, ("logical_" + name).str(), kBinary, formula,
               Compute::Bool);
    addFormula(
        table,
        llvm::formatv("bitwise_{0}.Tensor bitwise_{0}.Scalar "
                      "bitwise_{0}.Scalar_Tensor __{0}__.Tensor __{0}__.Scalar",
                      name)
            .str(),
        kBinary, formula);
  };
  add("and", [](Body &x) { return x[0] & x[1]; });
  add("or", [](Body &x) { return x[0] | x[1]; });
  add("xor", [](Body &x) { return x[0] ^ x[1]; });
  addBinary<shift<true>>(
      table, "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
             "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor "
             "__lshift__.Scalar");
  addBinary<shift<false>>(
      table, "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
             "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor "
             "__rshift__.Scalar");
  addFormula(table, "bitwise_not", kUnary, [](Body &x) { return ~x[0]; });
  addFormula(
      table, "logical_not", kUnary, [](Body &x) { return ~x[0]; },
      Compute::Bool);
}

void addSelections(OperatorTable &table) {
  addFormula(table,
             "where.self where.ScalarSelf where.ScalarOther where.Scalar",
             "Tensor condition, Operand self, Operand other",
             [](Body &x) { return where(x[0], x[1], x[2]); });
  addFormula(table, "masked_fill.Scalar masked_fill.Tensor",
             "Tensor self, Tensor mask, Operand value",
             [](Body &x) { return where(x[1], x[2], x[0]); });
  addBinary<maximum>(table, "maximum max.other");
  addBinary<minimum>(table, "minimum min.other");
  addFormula(table, "fmax", kBinary, [](Body &x) {
    return where(isNaN(x[1]) | (x[0] > x[1]), x[0], x[1]);
  });
  addFormula(table, "fmin", kBinary, [](Body &x) {
    return where(isNaN(x[1]) | (x[0] < x[1]), x[0], x[1]);
  });
  table.add("clamp clamp.Tensor clip clip.Tensor clamp_min "
            "clamp_min.Tensor clamp_max clamp_max.Tensor",
            "Tensor self, Operand? min, Operand? max", lowerClamp);
  for (bool isUpper : {false, true})
    table.add(isUpper ? "triu" : "tril", "Tensor self, SymInt diagonal=0",
              with(lowerTriangle, isUpper));
}

} // namespace

void addPointwiseOperators(OperatorTable &table) {
  addArithmetic(table);
  addComparisons(table);
  addLogic(table);
  addSelections(table);
}

} // namespace symshape
