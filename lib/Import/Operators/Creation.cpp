//===- Creation.cpp - Operators that make tensors from scalars ------------===//

#include "Point.h"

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
  const auto *step = call.get("step").getIf<Expr>();
  auto isInteger = [&](StringRef name) {
    const auto *expr = call.get(name).getIf<Expr>();
    return expr && !expr->isCondition();
  };
  if (isInteger("start") && isInteger("end") && step &&
      step->asInt64().value_or(0) != 0)
    return buildRange(builder, call.getExpr("start"), call.getExpr("end"),
                      call.getInt("step"), call.dtype);

  SymFloat start = toSymFloat(builder, call.get("start")),
           end = toSymFloat(builder, call.get("end")),
           stride = toSymFloat(builder, call.get("step"));
  Expr count;
  if (llvm::all_of(std::array{"start", "end", "step"},
                   [&](StringRef name) { return call.isConstant(name); })) {
    double steps = std::ceil((call.getReal("end") - call.getReal("start")) /
                             call.getReal("step"));
    count = builder.constant(
        steps >= 0 && steps < kSizeLimit ? static_cast<int64_t>(steps) : -1);
  } else if (start.fraction && end.fraction && stride.fraction) {
    builder.require(ne(stride.fraction->getNumerator(), 0),
                    "a range's step cannot be 0");
    count = requireSure(
        builder, ((*end.fraction - *start.fraction) / *stride.fraction).ceil());
  } else {
    return builder.fail() << "cannot compute the length of this range";
  }
  builder.require(ge(count, 0),
                  "a range must end in the direction of its step");
  if (builder.hasFailed())
    return {};
  DType compute = isFloat(call.dtype) ? getMathType(call.dtype) : DType::Int64;
  Number first = start.number.to(compute),
         increment = stride.number.to(compute);
  return builder.generate(count, call.dtype, {}, [&](Body &body) {
    return body.getIndex(0).to(compute) * increment + first;
  });
}

/// Each half is measured from its own end, so that both ends are exact.
static Datum lowerLinspace(TensorBuilder &builder, const Call &call) {
  Expr steps = call.getExpr("steps");
  builder.requireSizes(steps);
  DType compute =
      isFloat(call.dtype) ? getMathType(call.dtype) : DType::Float64;
  bool isLinear = !call.has("base");
  return builder.map(
      {call.getOperand("start"), call.getOperand("end"),
       builder.full(steps, steps, compute)},
      compute, call.dtype, [&](Body &x) {
        auto getEnd = [&](size_t side) {
          return isLinear ? x[side].to(call.dtype).to(compute) : x[side];
        };
        Number start = getEnd(0), end = getEnd(1),
               at = x.getIndex(0).to(compute), last = x[2] - 1;
        Number step = (end - start) / maximum(last, 1);
        Number value = where(at < maximum(floor(x[2] * 0.5), 1),
                             start + step * at, end - step * (last - at));
        return isLinear ? value
                        : value.like(call.getReal("base"))
                              .apply<math::PowFOp>(value);
      });
}

/// A window for signals. `profile` gets a position from 0 to 1.
static Datum lowerWindow(TensorBuilder &builder, const Call &call,
                         Number (*profile)(const Call &, Number)) {
  Expr length = call.getExpr("window_length");
  builder.requireSizes(length);
  DType compute = std::max(call.dtype, DType::Float32);
  return builder.generate(length, call.dtype, {}, [&](Body &x) {
    Number position = x.getIndex(0).to(compute) /
                      x.get(length - !call.getBool("periodic"), compute);
    return where(x.get(eq(length, 1), DType::Bool), 1, profile(call, position));
  });
}

static Number sumCosines(const Call &call, Number position) {
  auto wave = [&](double turns) {
    return (position * (2 * llvm::numbers::pi * turns)).apply<math::CosOp>();
  };
  return call.getReal("alpha") - wave(1) * call.getReal("beta") +
         wave(2) * call.getReal("gamma");
}

static void addWindows(OperatorTable &table) {
  constexpr StringLiteral kWindow = "SymInt window_length, bool periodic=true";
  auto add = [&](StringRef targets, double alpha, double beta, double gamma) {
    table.add(
        targets,
        llvm::formatv(
            "{0}, float alpha={1:F2}, float beta={2:F2}, float gamma={3:F2}",
            kWindow, alpha, beta, gamma)
            .str(),
        with(lowerWindow, sumCosines));
  };
  add("hann_window hann_window.periodic", 0.5, 0.5, 0);
  add("hamming_window hamming_window.periodic "
      "hamming_window.periodic_alpha "
      "hamming_window.periodic_alpha_beta",
      0.54, 0.46, 0);
  add("blackman_window blackman_window.periodic", 0.42, 0.5, 0.08);
  table.add("bartlett_window bartlett_window.periodic", kWindow,
            with(lowerWindow, [](const Call &, Number position) {
              return 1 - abs(position * 2 - 1);
            }));
}

static Datum lowerEye(TensorBuilder &builder, const Call &call) {
  Shape shape{call.getExpr("n"), call.getExpr(call.has("m") ? "m" : "n")};
  builder.requireSizes(shape);
  return builder.generate(shape, call.dtype, {}, [](Body &x) {
    return x.getIndex(0) == x.getIndex(1);
  });
}

static Datum lowerOneHot(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Expr classes = call.getExpr("num_classes");
  builder.require(ge(classes, 1), "the number of classes must be given");
  if (builder.hasFailed())
    return {};
  Tensor checked =
      builder.map(Operand(self), DType::Int64, DType::Int64, [&](Body &x) {
        return x.check((x[0] >= 0) & (x[0] < x.get(classes)),
                       "a class must be from 0 to below the number of classes",
                       x[0]);
      });
  return builder.map(
      {builder.unsqueeze(checked, self.getRank()), builder.iota(classes, 0)},
      DType::Int64, call.dtype, [](Body &x) { return x[0] == x[1]; });
}

Tensor buildTriangleIndices(TensorBuilder &builder, Expr rows, Expr columns,
                            Expr offset, bool isUpper) {
  builder.requireSizes({rows, columns});
  Expr zero = builder.constant(0);
  // How many elements the first `row` rows have on or below a diagonal.
  auto countBelow = [&](Expr row, Expr diagonal) {
    auto sumTo = [&](Expr end) {
      Expr growing = min(max(end, zero), columns);
      return floorDiv(growing * (growing + 1), 2) +
             max(end - columns, zero) * columns;
    };
    return sumTo(row + diagonal) - sumTo(diagonal);
  };
  auto countBefore = [&](Expr row) {
    return isUpper ? row * columns - countBelow(row, offset - 1)
                   : countBelow(row, offset);
  };
  Expr count = builder.simplify(countBefore(rows));
  // An element's row is the last that starts at or before it.
  Tensor zeros = builder.full(count, 0.0, DType::Int64);
  SmallVector<Tensor> found = fold(
      builder, {zeros, zeros}, rows, [&](Point &point, ArrayRef<Number> last) {
        Expr row = point.index[1], skipped = point.index[0] - countBefore(row);
        Number hasStarted = point.get(ge(skipped, 0), DType::Bool);
        return SmallVector{
            where(hasStarted, point.get(row), last[0]),
            where(
                hasStarted,
                point.get(skipped + (isUpper ? max(row + offset, zero) : zero)),
                last[1])};
      });
  return builder.concatenate(
      {builder.unsqueeze(found[0], 0), builder.unsqueeze(found[1], 0)}, 0,
      DType::Int64);
}

static Datum lowerTriangleIndices(TensorBuilder &builder, const Call &call,
                                  bool isUpper) {
  return builder.convert(buildTriangleIndices(builder, call.getExpr("row"),
                                              call.getExpr("col"),
                                              call.getExpr("offset"), isUpper),
                         call.dtype);
}

static Datum lowerFull(TensorBuilder &builder, const Call &call,
                       const Operand &value) {
  Shape shape = call.has("size") || !call.has("self") ? call.getExprs("size")
                                                      : call.getTensor().shape;
  builder.requireSizes(shape);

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
            "SymFloat start=0, SymFloat end, SymFloat step=1", lowerArange);
  table.add("linspace linspace.Tensor_Tensor linspace.Tensor_Scalar "
            "linspace.Scalar_Tensor",
            "Operand start, Operand end, SymInt steps", lowerLinspace);
  table.add("logspace logspace.Tensor_Tensor logspace.Tensor_Scalar "
            "logspace.Scalar_Tensor",
            "Operand start, Operand end, SymInt steps, float base=10",
            lowerLinspace);
  table.add("eye eye.m", "SymInt n, SymInt? m", lowerEye);
  table.add("one_hot", "Tensor self, SymInt num_classes=-1", lowerOneHot);
  for (bool isUpper : {false, true})
    table.add(isUpper ? "triu_indices" : "tril_indices",
              "SymInt row, SymInt col, SymInt offset=0",
              with(lowerTriangleIndices, isUpper));
  addWindows(table);
  addFilled(table, "zeros", 0);
  addFilled(table, "ones", 1);
  addFilled(table, "empty", 0);

  auto fillWith = [](StringRef name) {
    return [=](TensorBuilder &builder, const Call &call) {
      return lowerFull(builder, call, call.getOperand(name));
    };
  };
  table.add("empty.memory_format empty_strided empty_permuted",
            "SymInt[] size, Any stride, Any physical_layout, Scalar value=0",
            fillWith("value"));
  table.add("new_empty_strided",
            "Tensor self, SymInt[] size, Any stride, Scalar value=0",
            fillWith("value"));
  table.add("full", "SymInt[] size, Operand fill_value",
            fillWith("fill_value"));
  table.add("new_full", "Tensor self, SymInt[] size, Operand fill_value",
            fillWith("fill_value"));
  table.add("full_like", "Tensor self, Operand fill_value",
            fillWith("fill_value"));
  table.add("fill.Scalar fill.Tensor zero", "Tensor self, Operand value=0",
            fillWith("value"));
  table.add("copy", "Tensor self, Tensor src", fillWith("src"));
  table.add("scalar_tensor", "Operand s, SymInt[] size", fillWith("s"));
}

} // namespace symshape
