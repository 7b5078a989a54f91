//===- Pointwise.cpp - Elementwise operators ------------------------------===//

#include "Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {
namespace {

/// The dtype that an operator's operands are converted to.
enum class Compute : uint8_t { Result, Common, Bool };

using Formula = Number (*)(Body &);

/// Each parameter of the schema is an operand of the formula, in order.
void addFormula(OperatorTable &table, StringRef targets, StringRef schema,
                Formula formula, Compute compute = Compute::Result) {
  SmallVector<StringRef> names;
  for (StringRef parameter : llvm::split(schema, ", "))
    names.push_back(parameter.split(' ').second.split('=').first);
  table.add(targets, schema, [=](TensorBuilder &builder, const Call &call) {
    auto operands = llvm::map_to_vector(
        names, [&](StringRef name) { return call.getOperand(name); });
    DType common = getResultType(operands);
    DType dtype = compute == Compute::Bool ? DType::Bool : common;
    if (compute == Compute::Result)
      dtype = getMathType(isFloat(common) && isFloat(call.dtype)
                              ? promote(common, call.dtype)
                              : call.dtype);
    return builder.map(operands, dtype, call.dtype, formula);
  });
}

template <typename Op>
void addMath(OperatorTable &table, StringRef target) {
  addFormula(table, target, "Tensor self",
             [](Body &x) { return x[0].apply<Op>(); });
}

template <typename Op>
void addRounding(OperatorTable &table, StringRef target) {
  addFormula(table, target, "Tensor self", [](Body &x) {
    return isFloat(x[0].dtype) ? x[0].apply<Op>() : x[0];
  });
}

Number scale(Number value, Number factor) {
  // Most calls leave `alpha` at 1.
  Attribute constant;
  bool isOne = matchPattern(factor.value, m_Constant(&constant)) &&
               constant == value.builder->getOneAttr(factor.value.getType());
  return isOne ? value : value * factor;
}

Number sigmoid(Number x) {
  return x.like(1) / (x.like(1) + (-x).apply<math::ExpOp>());
}

Number floorDivide(Number lhs, Number rhs) {
  return isUnsigned(lhs.dtype) ? lhs / rhs
                               : lhs.apply<arith::FloorDivSIOp>(rhs);
}

Number raise(Number base, int64_t exponent) {
  if (exponent < 0)
    return base.like(1) / raise(base, -exponent);
  if (exponent <= 1)
    return exponent == 0 ? base.like(1) : base;
  Number half = raise(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

Datum lowerPow(TensorBuilder &builder, const Call &call) {
  constexpr double kLargestMultiplied = 64;
  Operand operands[] = {call.getOperand("self"), call.getOperand("exponent")};
  double exponent = NAN;
  if (const auto *real = std::get_if<double>(&operands[1]))
    exponent = *real;
  else if (const auto *expr = std::get_if<Expr>(&operands[1]);
           expr && expr->asInt64())
    exponent = static_cast<double>(*expr->asInt64());
  bool isWhole = exponent == std::trunc(exponent) &&
                 std::abs(exponent) <= kLargestMultiplied;
  if (!isFloat(call.dtype) && (!isWhole || exponent < 0))
    return builder.fail()
           << "an integer can be raised only to a small constant";
  return builder.map(operands, getMathType(call.dtype), call.dtype,
                     [&](Body &x) {
                       if (isWhole)
                         return raise(x[0], static_cast<int64_t>(exponent));
                       if (std::abs(exponent) == 0.5)
                         return exponent > 0 ? x[0].apply<math::SqrtOp>()
                                             : x[0].apply<math::RsqrtOp>();
                       return x[0].apply<math::PowFOp>(x[1]);
                     });
}

/// `mode` is PyTorch's `rounding_mode`, or `remainder`.
Datum lowerDivision(TensorBuilder &builder, const Call &call, StringRef mode) {
  if (isFloat(call.dtype) && (mode == "floor" || mode == "remainder"))
    return builder.fail() << "is supported only for integers";
  return builder.map({call.getOperand("self"), call.getOperand("other")},
                     getMathType(call.dtype), call.dtype, [&](Body &x) {
                       if (mode == "floor")
                         return floorDivide(x[0], x[1]);
                       if (mode == "remainder")
                         return x[0] - floorDivide(x[0], x[1]) * x[1];
                       Number quotient = x[0] / x[1];
                       if (mode != "trunc" || !isFloat(call.dtype))
                         return quotient;
                       return where(quotient < quotient.like(0),
                                    quotient.apply<math::CeilOp>(),
                                    quotient.apply<math::FloorOp>());
                     });
}

Datum lowerGelu(TensorBuilder &builder, const Call &call) {
  bool usesTanh = call.getString("approximate") == "tanh";
  return builder.map(
      call.getOperand("self"), getMathType(call.dtype), call.dtype,
      [&](Body &body) {
        Number x = body[0];
        Number gate =
            usesTanh
                ? (x.like(llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi) *
                   (x + x.like(0.044715) * raise(x, 3)))
                      .apply<math::TanhOp>()
                : (x * x.like(llvm::numbers::inv_sqrt2)).apply<math::ErfOp>();
        return x * x.like(0.5) * (x.like(1) + gate);
      });
}

Datum lowerClamp(TensorBuilder &builder, const Call &call) {
  SmallVector<Operand> operands{call.getTensor()};
  for (StringRef bound : {"min", "max"})
    if (call.has(bound))
      operands.push_back(call.getOperand(bound));
  return builder.map(
      operands, getMathType(call.dtype), call.dtype, [&](Body &x) {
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

constexpr StringLiteral kUnary = "Tensor self";
constexpr StringLiteral kBinary = "Operand self, Operand other";

void addArithmetic(OperatorTable &table) {
  constexpr StringLiteral kScaled =
      "Operand self, Operand other, Scalar alpha=true";
  addFormula(table, "add.Tensor add.Scalar", kScaled,
             [](Body &x) { return x[0] + scale(x[1], x[2]); });
  addFormula(table, "sub.Tensor sub.Scalar", kScaled,
             [](Body &x) { return x[0] - scale(x[1], x[2]); });
  addFormula(table, "rsub.Tensor rsub.Scalar", kScaled,
             [](Body &x) { return x[1] - scale(x[0], x[2]); });
  addFormula(table, "mul.Tensor mul.Scalar", kBinary,
             [](Body &x) { return x[0] * x[1]; });
  addFormula(table, "neg", kUnary, [](Body &x) { return -x[0]; });
  addFormula(table, "square", kUnary, [](Body &x) { return x[0] * x[0]; });
  addFormula(table, "reciprocal", kUnary,
             [](Body &x) { return raise(x[0], -1); });
  addFormula(table, "abs", kUnary, [](Body &x) {
    return isFloat(x[0].dtype) ? x[0].apply<math::AbsFOp>()
                               : where(x[0] < x[0].like(0), -x[0], x[0]);
  });
  addFormula(table, "sign", kUnary, [](Body &x) {
    Number zero = x[0].like(0);
    return (x[0] > zero).to(zero.dtype) - (x[0] < zero).to(zero.dtype);
  });
  table.add("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar",
            "Operand self, Operand exponent", lowerPow);

  auto divide = [](StringRef mode) {
    return [=](TensorBuilder &builder, const Call &call) {
      return lowerDivision(
          builder, call,
          call.has("rounding_mode") ? call.getString("rounding_mode") : mode);
    };
  };
  table.add("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode "
            "true_divide.Tensor",
            "Operand self, Operand other, str? rounding_mode", divide(""));
  table.add("floor_divide floor_divide.Scalar", kBinary, divide("floor"));
  table.add("remainder.Tensor remainder.Scalar", kBinary, divide("remainder"));

  addMath<math::CosOp>(table, "cos");
  addMath<math::ErfOp>(table, "erf");
  addMath<math::ExpOp>(table, "exp");
  addMath<math::LogOp>(table, "log");
  addMath<math::RsqrtOp>(table, "rsqrt");
  addMath<math::SinOp>(table, "sin");
  addMath<math::SqrtOp>(table, "sqrt");
  addMath<math::TanhOp>(table, "tanh");
  addRounding<math::CeilOp>(table, "ceil");
  addRounding<math::FloorOp>(table, "floor");
}

void addActivations(OperatorTable &table) {
  addFormula(table, "sigmoid", kUnary, [](Body &x) { return sigmoid(x[0]); });
  addFormula(table, "relu", kUnary,
             [](Body &x) { return maximum(x[0], x[0].like(0)); });
  addFormula(table, "silu", kUnary, [](Body &x) {
    return x[0] / (x[0].like(1) + (-x[0]).apply<math::ExpOp>());
  });
  addFormula(
      table, "leaky_relu", "Tensor self, Scalar negative_slope=0.01",
      [](Body &x) { return where(x[0] > x[0].like(0), x[0], x[0] * x[1]); });
  addFormula(table, "hardtanh",
             "Tensor self, Scalar min_val=-1, Scalar max_val=1",
             [](Body &x) { return minimum(maximum(x[0], x[1]), x[2]); });
  table.add("gelu", "Tensor self, str approximate=\"none\"", lowerGelu);
}

void addComparisons(OperatorTable &table) {
  auto add = [&](StringRef name, Formula formula) {
    addFormula(table, (name + ".Tensor " + name + ".Scalar").str(), kBinary,
               formula, Compute::Common);
  };
  add("eq", [](Body &x) { return x[0] == x[1]; });
  add("ne", [](Body &x) { return x[0] != x[1]; });
  add("lt", [](Body &x) { return x[0] < x[1]; });
  add("le", [](Body &x) { return x[0] <= x[1]; });
  add("gt", [](Body &x) { return x[0] > x[1]; });
  add("ge", [](Body &x) { return x[0] >= x[1]; });
  addFormula(
      table, "isnan", kUnary, [](Body &x) { return isNaN(x[0]); },
      Compute::Common);
}

void addLogic(OperatorTable &table) {
  auto add = [&](StringRef name, Formula formula) {
    addFormula(table, ("logical_" + name).str(), kBinary, formula,
               Compute::Bool);
    addFormula(
        table,
        llvm::formatv("bitwise_{0}.Tensor bitwise_{0}.Scalar __{0}__.Tensor "
                      "__{0}__.Scalar",
                      name)
            .str(),
        kBinary, formula);
  };
  add("and", [](Body &x) { return x[0] & x[1]; });
  add("or", [](Body &x) { return x[0] | x[1]; });
  add("xor", [](Body &x) { return x[0] ^ x[1]; });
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
  addFormula(table, "maximum max.other", kBinary,
             [](Body &x) { return maximum(x[0], x[1]); });
  addFormula(table, "minimum min.other", kBinary,
             [](Body &x) { return minimum(x[0], x[1]); });
  table.add("clamp clamp.Tensor clip clamp_min clamp_max",
            "Tensor self, Operand? min, Operand? max", lowerClamp);
  for (bool isUpper : {false, true})
    table.add(isUpper ? "triu" : "tril", "Tensor self, SymInt diagonal=0",
              [=](TensorBuilder &builder, const Call &call) {
                return lowerTriangle(builder, call, isUpper);
              });
}

} // namespace

void addPointwiseOperators(OperatorTable &table) {
  addArithmetic(table);
  addActivations(table);
  addComparisons(table);
  addLogic(table);
  addSelections(table);
}

} // namespace symshape
