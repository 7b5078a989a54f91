//===- Sizes.cpp - Operators on symbolic numbers --------------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

Expr requireSure(TensorBuilder &builder, Fraction::Result result) {
  builder.require(
      result.isSure,
      "at this size, an integer depends on how Python rounds a float; "
      "compute it with integers");
  return builder.simplify(result.value);
}

SymFloat toSymFloat(TensorBuilder &builder, const Datum &number) {
  if (const auto *real = number.getIf<SymFloat>())
    return *real;
  Body host(builder, builder.builder);
  if (const auto *real = number.getIf<double>())
    return {host.get(*real, DType::Float64),
            Fraction::get(builder.context, *real)};
  Expr integer = std::get<Expr>(number.value);
  if (integer.isCondition())
    integer = select(integer, builder.constant(1), builder.constant(0));
  return {host.get(integer, DType::Float64), Fraction(integer)};
}

namespace {

using OnIntegers = Expr (*)(Expr, Expr);
using OnFloats = Datum (*)(TensorBuilder &, const SymFloat &, const SymFloat &);

/// Python's binary operators work on floats unless both operands are integers.
void addBinary(OperatorTable &table, StringRef targets, OnIntegers onIntegers,
               OnFloats onFloats) {
  table.add(targets, "SymFloat a, SymFloat b",
            [=](TensorBuilder &builder, const Call &call) -> Datum {
              const auto *lhs = call.get("a").getIf<Expr>(),
                         *rhs = call.get("b").getIf<Expr>();
              if (onIntegers && lhs && rhs && !lhs->isCondition() &&
                  !rhs->isCondition())
                return onIntegers(*lhs, *rhs);
              SymFloat left = toSymFloat(builder, call.get("a"));
              return onFloats(builder, left,
                              toSymFloat(builder, call.get("b")));
            });
}

template <typename Operation>
Datum combine(TensorBuilder &, const SymFloat &lhs, const SymFloat &rhs) {
  SymFloat result{Operation()(lhs.number, rhs.number), std::nullopt};
  if (lhs.fraction && rhs.fraction)
    result.fraction = Operation()(*lhs.fraction, *rhs.fraction);
  return result;
}

Datum divide(TensorBuilder &builder, const SymFloat &lhs, const SymFloat &rhs) {
  if (rhs.fraction)
    builder.require(ne(rhs.fraction->getNumerator(), 0),
                    "a divisor cannot be 0");
  return combine<std::divides<>>(builder, lhs, rhs);
}

template <Number (*Function)(Number, Number)>
Datum applyOnHost(TensorBuilder &, const SymFloat &lhs, const SymFloat &rhs) {
  return SymFloat{Function(lhs.number, rhs.number), std::nullopt};
}

constexpr StringLiteral kNoFraction =
    "a size or a condition can come from a float only through + - * and /";

template <Expr (*Compare)(Expr, Expr)>
void addComparison(OperatorTable &table, StringRef target) {
  addBinary(
      table, target, Compare,
      [](TensorBuilder &builder, const SymFloat &lhs,
         const SymFloat &rhs) -> Datum {
        if (!lhs.fraction || !rhs.fraction)
          return builder.fail() << kNoFraction;
        return Compare(
            requireSure(builder, (*lhs.fraction - *rhs.fraction).getSign()),
            builder.constant(0));
      });
}

Datum lowerRounding(TensorBuilder &builder, const Call &call,
                    Fraction::Result (Fraction::*round)() const) {
  std::optional<Fraction> fraction =
      toSymFloat(builder, call.get(call.has("a") ? "a" : "x")).fraction;
  if (!fraction)
    return builder.fail() << kNoFraction;
  return requireSure(builder, (*fraction.*round)());
}

void addOnIntegers(OperatorTable &table, StringRef targets, OnIntegers function,
                   StringRef schema) {
  table.add(targets, schema, [=](TensorBuilder &, const Call &call) {
    return function(call.getExpr("a"), call.getExpr("b"));
  });
}

Datum lowerDivision(TensorBuilder &builder, const Call &call,
                    OnIntegers function) {
  builder.require(ne(call.getExpr("b"), 0), "an integer divisor cannot be 0");
  return function(call.getExpr("a"), call.getExpr("b"));
}

Expr raiseSize(TensorBuilder &builder, Expr base, Expr exponent) {
  int64_t count = exponent.asInt64().value_or(-1);
  if (count >= 0 && count < 64)
    return builder.context.getProduct(Shape(count, base));
  builder.fail() << "the exponent of a size must be a constant from 0 to 63";
  return base;
}

Datum lowerPow(TensorBuilder &builder, const Call &call) {
  const auto *base = call.get("a").getIf<Expr>(),
             *exponent = call.get("b").getIf<Expr>();
  if (base && exponent && !base->isCondition() && !exponent->isCondition() &&
      !lt(*exponent, 0).isTrue())
    return raiseSize(builder, *base, *exponent);
  Number real = toSymFloat(builder, call.get("a")).number;
  return SymFloat{
      real.apply<math::PowFOp>(toSymFloat(builder, call.get("b")).number),
      std::nullopt};
}

Datum lowerShift(TensorBuilder &builder, const Call &call, OnIntegers scale) {
  return scale(call.getExpr("a"),
               raiseSize(builder, builder.constant(2), call.getExpr("b")));
}

Datum lowerNegation(TensorBuilder &builder, const Call &call) {
  if (const auto *integer = call.get("a").getIf<Expr>();
      integer && !integer->isCondition())
    return -*integer;
  return combine<std::multiplies<>>(builder, toSymFloat(builder, call.get("a")),
                                    toSymFloat(builder, -1.0));
}

void addPythonOperators(OperatorTable &table) {
  addBinary(table, "_operator.add", operator+, combine<std::plus<>>);
  addBinary(table, "_operator.sub", operator-, combine<std::minus<>>);
  addBinary(table, "_operator.mul", operator*, combine<std::multiplies<>>);
  addBinary(table, "_operator.truediv", nullptr, divide);
  addBinary(table, "torch.sym_max", max, applyOnHost<maximum>);
  addBinary(table, "torch.sym_min", min, applyOnHost<minimum>);
  constexpr StringLiteral kIntegers = "SymInt a, SymInt b";
  table.add("_operator.floordiv", kIntegers,
            with(lowerDivision, OnIntegers(floorDiv)));
  table.add("_operator.mod", kIntegers, with(lowerDivision, OnIntegers(mod)));
  table.add("_operator.lshift", kIntegers,
            with(lowerShift, OnIntegers(operator*)));
  table.add("_operator.rshift", kIntegers,
            with(lowerShift, OnIntegers(floorDiv)));
  table.add("_operator.pow", "SymFloat a, SymFloat b", lowerPow);
  table.add("_operator.neg", "SymFloat a", lowerNegation);
  table.add("_operator.pos", "SymFloat a",
            [](TensorBuilder &, const Call &call) { return call.get("a"); });
  table.add("torch.sym_float", "SymFloat a",
            [](TensorBuilder &builder, const Call &call) {
              return toSymFloat(builder, call.get("a"));
            });
  table.add("torch._sym_sqrt torch.sym_sqrt", "SymFloat a",
            [](TensorBuilder &builder, const Call &call) {
              return SymFloat{sqrt(toSymFloat(builder, call.get("a")).number),
                              std::nullopt};
            });
  table.add("torch.sym_int", "SymFloat a",
            with(lowerRounding, &Fraction::trunc));
  table.add("math.trunc", "SymFloat x", with(lowerRounding, &Fraction::trunc));
  table.add("math.floor", "SymFloat x", with(lowerRounding, &Fraction::floor));
  table.add("math.ceil", "SymFloat x", with(lowerRounding, &Fraction::ceil));

  addComparison<eq>(table, "_operator.eq");
  addComparison<ne>(table, "_operator.ne");
  addComparison<lt>(table, "_operator.lt");
  addComparison<le>(table, "_operator.le");
  addComparison<gt>(table, "_operator.gt");
  addComparison<ge>(table, "_operator.ge");
  addOnIntegers(table, "_operator.and_", logicalAnd, "SymBool a, SymBool b");
  addOnIntegers(table, "_operator.or_", logicalOr, "SymBool a, SymBool b");
  table.add("torch.sym_not", "SymBool a",
            [](TensorBuilder &, const Call &call) {
              return logicalNot(call.getExpr("a"));
            });
  table.add("torch.sym_ite", "SymBool b, SymInt t, SymInt f",
            [](TensorBuilder &, const Call &call) {
              return select(call.getExpr("b"), call.getExpr("t"),
                            call.getExpr("f"));
            });
}

} // namespace

void addSizeOperators(OperatorTable &table) {
  addPythonOperators(table);
  table.add("sym_size.int", "Tensor self, Dim dim",
            [](TensorBuilder &, const Call &call) {
              return call.getTensor().shape[call.getInt("dim")];
            });
  table.add("sym_numel", "Tensor self",
            [](TensorBuilder &builder, const Call &call) {
              return builder.context.getProduct(call.getTensor().shape);
            });

  table.add("_assert_scalar", "SymBool self, str assert_msg",
            [](TensorBuilder &builder, const Call &call) {
              // PyTorch's own wording only repeats the condition, in its names.
              StringRef message = call.getString("assert_msg");
              builder.require(
                  call.getExpr("self"),
                  message.starts_with("Runtime assertion failed for expression")
                      ? "the export asserts this"
                      : message);
              return Datum();
            });
  // Dtypes are static, and each result is checked against its recorded shape.
  table.add("_assert_tensor_metadata", "Tensor a, Any size, Any stride",
            [](TensorBuilder &, const Call &) { return Datum(); });
}

} // namespace symshape
