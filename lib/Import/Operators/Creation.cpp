//===- Creation.cpp - Operators that make tensors from scalars ------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

static Tensor buildRange(TensorBuilder &builder, Expr start, Expr end,
                         int64_t step, DType dtype) {
  Expr span = step > 0 ? end - start : start - end;
  builder.require(ge(span, 0), "a range must end in the direction of its step");
  return builder.generate(
      ceilDiv(span, std::abs(step)), dtype, {}, [&](Body &body) {
        return body.get(start) +
               body.getIndex(0) * body.get(builder.constant(step));
      });
}

static Datum lowerArange(TensorBuilder &builder, const Call &call) {
  Operand bounds[] = {call.getOperand("start"), call.getOperand("end"),
                      call.getOperand("step")};
  SmallVector<double> reals;
  for (const Operand &bound : bounds) {
    const auto *expr = std::get_if<Expr>(&bound);
    if (!expr)
      reals.push_back(std::get<double>(bound));
    else if (std::optional<int64_t> value = expr->asInt64())
      reals.push_back(static_cast<double>(*value));
  }
  const auto *step = std::get_if<Expr>(&bounds[2]);
  if (getResultType(bounds) == DType::Int64 && step->asInt64().value_or(0) != 0)
    return buildRange(builder, call.getExpr("start"), call.getExpr("end"),
                      call.getInt("step"), call.dtype);

  double count =
      reals.size() == 3 ? std::ceil((reals[1] - reals[0]) / reals[2]) : NAN;
  if (std::isnan(count) || count < 0 || count >= kSizeLimit)
    return builder.fail() << "needs constant bounds, or integer bounds and a "
                             "constant step";
  DType compute = std::max(getMathType(call.dtype), DType::Float32);
  return builder.generate(builder.constant(static_cast<int64_t>(count)),
                          call.dtype, {}, [&](Body &body) {
                            return body.get(reals[0], compute) +
                                   body.getIndex(0).to(compute) *
                                       body.get(reals[2], compute);
                          });
}

static Datum lowerFull(TensorBuilder &builder, const Call &call,
                       const Operand &value) {
  Shape shape =
      call.has("size") ? call.getExprs("size") : call.getTensor().shape;
  for (Expr size : shape)
    builder.require(ge(size, 0), "a size cannot be negative");
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return builder.expand(builder.convert(*tensor, call.dtype), shape);
  return builder.full(shape, value, call.dtype);
}

/// `target` with a size, and its `new_` and `_like` forms.
static void addFilled(OperatorTable &table, StringRef target, double value) {
  Lowering lower = [=](TensorBuilder &builder, const Call &call) {
    return lowerFull(builder, call, value);
  };
  table.add(target, "SymInt[] size", lower);
  table.add(("new_" + target).str(), "Tensor self, SymInt[] size", lower);
  table.add((target + "_like").str(), "Tensor self", lower);
}

void addCreationOperators(OperatorTable &table) {
  table.add("arange arange.start arange.start_step",
            "Scalar start=0, Scalar end, Scalar step=1", lowerArange);
  addFilled(table, "zeros", 0);
  addFilled(table, "ones", 1);
  addFilled(table, "empty", 0);

  auto fillWith = [](StringRef name) {
    return [=](TensorBuilder &builder, const Call &call) {
      return lowerFull(builder, call, call.getOperand(name));
    };
  };
  table.add("empty.memory_format", "SymInt[] size, Scalar value=0",
            fillWith("value"));
  table.add("full", "SymInt[] size, Scalar fill_value", fillWith("fill_value"));
  table.add("new_full", "Tensor self, SymInt[] size, Scalar fill_value",
            fillWith("fill_value"));
  table.add("full_like", "Tensor self, Scalar fill_value",
            fillWith("fill_value"));
  table.add("fill.Scalar fill.Tensor zero", "Tensor self, Operand value=0",
            fillWith("value"));
  table.add("copy", "Tensor self, Tensor src", fillWith("src"));
  table.add("scalar_tensor", "Scalar s",
            [](TensorBuilder &builder, const Call &call) {
              return builder.full({}, call.getOperand("s"), call.dtype);
            });
}

} // namespace symshape
