//===- Math.cpp - Elementwise functions of real numbers -------------------===//

#include "Formula.h"

using namespace mlir;

namespace symshape {
namespace {

using llvm::numbers::ln2;
using llvm::numbers::pi;

template <typename Op>
Number apply(Number x) {
  return x.apply<Op>();
}

template <typename Op>
Number roundWith(Number x) {
  return isFloat(x.dtype) ? x.apply<Op>() : x;
}

Number logAddExp(Number lhs, Number rhs) {
  // Equal infinities have no difference.
  return maximum(lhs, rhs) + log1p(exp(where(lhs == rhs, 0, -abs(lhs - rhs))));
}

Number hypot(Number lhs, Number rhs) {
  Number large = maximum(abs(lhs), abs(rhs)),
         ratio = minimum(abs(lhs), abs(rhs)) / large;
  return where(isInfinite(lhs) | isInfinite(rhs), INFINITY,
               where(large == 0, 0, large * sqrt(ratio * ratio + 1)));
}

Datum lowerRound(TensorBuilder &builder, const Call &call) {
  double decimals = call.getReal("decimals"),
         unit = std::pow(10, std::abs(decimals));
  return builder.map(call.getOperand("self"), getMathType(call.dtype),
                     call.dtype, [&](Body &x) {
                       if (!isFloat(call.dtype) || decimals == 0)
                         return roundWith<math::RoundEvenOp>(x[0]);
                       return decimals > 0 ? roundEven(x[0] * unit) / unit
                                           : roundEven(x[0] / unit) * unit;
                     });
}

Datum lowerNanToNum(TensorBuilder &builder, const Call &call) {
  if (!isFloat(call.dtype))
    return call.getTensor();
  auto get = [&](StringRef name, double omitted) {
    return call.has(name) ? call.getReal(name) : omitted;
  };
  double largest = getLargest(call.dtype);
  return builder.map(
      call.getOperand("self"), getMathType(call.dtype), call.dtype,
      [&](Body &x) {
        return where(
            isNaN(x[0]), get("nan", 0),
            where(x[0] == INFINITY, get("posinf", largest),
                  where(x[0] == -INFINITY, get("neginf", -largest), x[0])));
      });
}

Datum lowerIsClose(TensorBuilder &builder, const Call &call) {
  Operand operands[] = {call.getTensor(), call.getTensor("other")};
  DType compute = std::max(getResultType(operands), DType::Float32);
  return builder.map(operands, compute, DType::Bool, [&](Body &x) {
    Number error = abs(x[0] - x[1]);
    Number isClose =
        (x[0] == x[1]) |
        (~isInfinite(error) &
         (error <= abs(x[1]) * call.getReal("rtol") + call.getReal("atol")));
    return call.getBool("equal_nan") ? isClose | (isNaN(x[0]) & isNaN(x[1]))
                                     : isClose;
  });
}

void addExponentials(OperatorTable &table) {
  addUnary<exp>(table, "exp");
  addUnary<apply<math::Exp2Op>>(table, "exp2 special_exp2");
  addUnary<expm1>(table, "expm1 special_expm1");
  addUnary<log>(table, "log");
  addUnary<apply<math::Log2Op>>(table, "log2");
  addUnary<apply<math::Log10Op>>(table, "log10");
  addUnary<log1p>(table, "log1p special_log1p");
  addUnary<sqrt>(table, "sqrt");
  addUnary<rsqrt>(table, "rsqrt");
  addBinary<logAddExp>(table, "logaddexp");
  addFormula(table, "logaddexp2", kBinary,
             [](Body &x) { return logAddExp(x[0] * ln2, x[1] * ln2) / ln2; });
  addFormula(table, "ldexp.Tensor", kBinary,
             [](Body &x) { return x[0] * x[1].apply<math::Exp2Op>(); });
  addBinary<xlogy>(
      table, "xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy");
  addFormula(table, "special_xlog1py", kBinary, [](Body &x) {
    return where((x[0] == 0) & ~isNaN(x[1]), 0, x[0] * log1p(x[1]));
  });
  addFormula(table, "special_entr", kUnary, [](Body &x) {
    return where(x[0] < 0, -INFINITY, -xlogy(x[0], x[0]));
  });
  addFormula(
      table, "logit special_logit", "Tensor self, Scalar eps=-1", [](Body &x) {
        Number p = where(x[1] < 0, x[0],
                         where(x[0] < x[1], x[1], minimum(x[0], 1 - x[1])));
        return log(p / (1 - p));
      });
  addUnary<apply<math::ErfOp>>(table, "erf special_erf");
  addUnary<apply<math::ErfcOp>>(table, "erfc special_erfc");
  addFormula(table, "special_ndtr", kUnary, [](Body &x) {
    return (x[0] * -llvm::numbers::inv_sqrt2).apply<math::ErfcOp>() * 0.5;
  });
}

void addTrigonometry(OperatorTable &table) {
  addUnary<apply<math::SinOp>>(table, "sin");
  addUnary<apply<math::CosOp>>(table, "cos");
  addUnary<apply<math::TanOp>>(table, "tan");
  addUnary<apply<math::AsinOp>>(table, "asin arcsin");
  addUnary<apply<math::AcosOp>>(table, "acos arccos");
  addUnary<apply<math::AtanOp>>(table, "atan arctan");
  addUnary<apply<math::SinhOp>>(table, "sinh");
  addUnary<apply<math::CoshOp>>(table, "cosh");
  addUnary<tanh>(table, "tanh");
  addUnary<apply<math::AsinhOp>>(table, "asinh arcsinh");
  addUnary<apply<math::AcoshOp>>(table, "acosh arccosh");
  addUnary<apply<math::AtanhOp>>(table, "atanh arctanh");
  addFormula(table, "atan2 arctan2", kBinary,
             [](Body &x) { return x[0].apply<math::Atan2Op>(x[1]); });
  addBinary<hypot>(table, "hypot");
  addFormula(table, "sinc special_sinc", kUnary, [](Body &x) {
    Number angle = x[0] * pi;
    return where(angle == 0, 1, angle.apply<math::SinOp>() / angle);
  });
  addFormula(table, "deg2rad", kUnary,
             [](Body &x) { return x[0] * (pi / 180); });
  addFormula(table, "rad2deg", kUnary,
             [](Body &x) { return x[0] * (180 / pi); });
}

void addRounding(OperatorTable &table) {
  addUnary<roundWith<math::CeilOp>>(table, "ceil");
  addUnary<roundWith<math::FloorOp>>(table, "floor");
  addUnary<trunc>(table, "trunc fix");
  table.add("round round.decimals special_round", "Tensor self, int decimals=0",
            lowerRound);
  addFormula(table, "frac", kUnary, [](Body &x) { return x[0] - trunc(x[0]); });
  addBinary<copySign>(table, "copysign.Tensor copysign.Scalar");
}

void addClassification(OperatorTable &table) {
  addUnary<isNaN>(table, "isnan", Compute::Common);
  addUnary<isInfinite>(table, "isinf", Compute::Common);
  addUnary<hasSignBit>(table, "signbit", Compute::Common);
  auto add = [&](StringRef target, Formula formula) {
    addFormula(table, target, kUnary, formula, Compute::Common);
  };
  add("isfinite", [](Body &x) { return ~(isNaN(x[0]) | isInfinite(x[0])); });
  add("isposinf", [](Body &x) { return isInfinite(x[0]) & (x[0] > 0); });
  add("isneginf", [](Body &x) { return isInfinite(x[0]) & (x[0] < 0); });
  add("isreal", [](Body &x) { return x.get(1.0, DType::Bool); });
  table.add("isclose",
            "Tensor self, Tensor other, float rtol=1e-5, float atol=1e-8, "
            "bool equal_nan=false",
            lowerIsClose);
  table.add("nan_to_num",
            "Tensor self, float? nan, float? posinf, float? neginf",
            lowerNanToNum);
}

} // namespace

void addMathOperators(OperatorTable &table) {
  addExponentials(table);
  addTrigonometry(table);
  addRounding(table);
  addClassification(table);
}

} // namespace symshape
