//===- Reduction.cpp - Operators that combine along dimensions ------------===//

#include "Operators.h"

#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {
namespace {

using Dims = ArrayRef<int64_t>;
using Reducer =
    std::function<Tensor(TensorBuilder &, const Tensor &, Dims, DType)>;

constexpr StringLiteral kSchema = "Tensor self, Dim[] dim, bool keepdim=false";

void addReduction(OperatorTable &table, StringRef targets,
                  const Reducer &reducer) {
  table.add(targets, kSchema, [=](TensorBuilder &builder, const Call &call) {
    SmallVector<int64_t> dims = call.getDims();
    // With a `dtype` argument, the elements are converted first.
    Tensor self = call.has("dtype")
                      ? builder.convert(call.getTensor(), call.dtype)
                      : call.getTensor();
    return finishReduction(
        builder, call, reducer(builder, self, dims, getMathType(call.dtype)),
        dims);
  });
}

Reducer makeReducer(double init, Number (*combine)(Number, Number)) {
  return
      [=](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        return builder.reduce(self, dims, dtype, init,
                              [&](Body &x) { return combine(x[1], x[0]); });
      };
}

void requireElements(TensorBuilder &builder, const Tensor &self, Dims dims) {
  for (int64_t dim : dims)
    builder.require(ge(self.shape[dim], 1),
                    "an empty dimension has no extreme");
}

double getWorst(DType dtype, bool isMax) {
  if (!isMax)
    return INFINITY;
  return dtype == DType::Bool ? 0 : -INFINITY;
}

Reducer makeExtreme(bool isMax) {
  return
      [=](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        requireElements(builder, self, dims);
        return builder.reduce(
            self, dims, dtype, getWorst(dtype, isMax), [&](Body &x) {
              return isMax ? maximum(x[1], x[0]) : minimum(x[1], x[0]);
            });
      };
}

/// The extreme and the first position that has it. NaN beats every number.
Datum::List findExtreme(TensorBuilder &builder, const Call &call, bool isMax) {
  Tensor self = call.getTensor();
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  Shape kept(self.shape.size(), builder.constant(1));
  if (call.has("dim")) {
    kept = self.shape;
    kept[dim] = builder.constant(1);
  } else {
    self = builder.flatten(self);
  }
  // Two plain reductions can be reordered, and so share out among lanes.
  Tensor extreme =
      makeExtreme(isMax)(builder, self, dim, getMathType(self.dtype));
  Tensor places =
      builder.map({self, extreme}, extreme.dtype, DType::Int64, [&](Body &x) {
        return where((x[0] == x[1]) | isNaN(x[0]), x.getIndex(dim),
                     x.get(self.shape[dim] - 1));
      });
  Datum::List results;
  for (const Tensor &result :
       {builder.convert(extreme, self.dtype),
        makeExtreme(/*isMax=*/false)(builder, places, dim, DType::Int64)})
    results.emplace_back(call.getBool("keepdim")
                             ? builder.reshape(result, kept)
                             : builder.squeeze(result, dim));
  return results;
}

/// Unlike the other reductions, these take an empty list to mean no dimension.
Datum lowerTruth(TensorBuilder &builder, const Call &call, bool isAll) {
  SmallVector<int64_t> dims =
      call.has("dim") ? call.getInts("dim") : call.getDims();
  Reducer reducer = makeReducer(isAll, isAll ? operator& : operator|);
  return finishReduction(builder, call,
                         reducer(builder, call.getTensor(), dims, DType::Bool),
                         dims);
}

Datum lowerBothExtremes(TensorBuilder &builder, const Call &call) {
  SmallVector<int64_t> dims = call.getDims();
  Datum::List results;
  for (bool isMax : {false, true})
    results.emplace_back(
        finishReduction(builder, call,
                        makeExtreme(isMax)(builder, call.getTensor(), dims,
                                           getMathType(call.dtype)),
                        dims));
  return results;
}

Tensor sumNumbers(TensorBuilder &builder, const Tensor &self, Dims dims,
                  DType dtype) {
  DType wide = isFloat(self.dtype) ? getMathType(self.dtype) : self.dtype;
  return builder.sum(
      builder.map(Operand(self), wide, wide,
                  [](Body &x) { return where(isNaN(x[0]), 0, x[0]); }),
      dims, dtype);
}

Tensor averageNumbers(TensorBuilder &builder, const Tensor &self, Dims dims,
                      DType dtype) {
  Tensor counts = builder.reduce(self, dims, dtype, 0, [&](Body &x) {
    return x[1] + (~isNaN(x[0])).to(dtype);
  });
  return builder.map({sumNumbers(builder, self, dims, dtype), counts}, dtype,
                     dtype, [](Body &x) { return x[0] / x[1]; });
}

Datum lowerSumToSize(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Shape shape = call.getExprs("size");
  if (shape.size() > self.shape.size())
    return builder.fail() << "cannot sum to more dimensions";
  Shape padded(self.shape.size() - shape.size(), builder.constant(1));
  padded.append(shape);
  SmallVector<int64_t> dims;
  for (int64_t dim : llvm::seq(self.getRank())) {
    if (padded[dim].is(1))
      dims.push_back(dim);
    else
      builder.require(eq(padded[dim], self.shape[dim]),
                      "a size that is not summed must stay");
  }
  return builder.convert(
      builder.reshape(builder.sum(self, dims, getMathType(call.dtype)), shape),
      call.dtype);
}

Datum lowerIsIn(TensorBuilder &builder, const Call &call) {
  auto get = [&](StringRef name, StringRef scalarName) {
    if (call.has(name))
      return call.getTensor(name);
    Operand scalar = call.getOperand(scalarName);
    return builder.full({}, scalar, getResultType(scalar));
  };
  if (call.has("elements") == call.has("element") ||
      call.has("test_elements") == call.has("test_element"))
    return builder.fail() << "needs elements, and others to find them among";
  Tensor elements = get("elements", "element");
  int64_t dim = elements.getRank();
  Operand pairs[] = {builder.unsqueeze(elements, dim),
                     builder.flatten(get("test_elements", "test_element"))};
  Tensor matches = builder.map(pairs, getResultType(pairs), DType::Bool,
                               [](Body &x) { return x[0] == x[1]; });
  Tensor found = builder.squeeze(builder.sum(matches, dim, DType::Bool), dim);
  return builder.map({found, call.getOperand("invert")}, DType::Bool,
                     DType::Bool, [](Body &x) { return x[0] ^ x[1]; });
}

//===----------------------------------------------------------------------===//
// Running values
//===----------------------------------------------------------------------===//

using Kind = arith::AtomicRMWKind;

Tensor scan(TensorBuilder &builder, Tensor source, int64_t dim, Kind forFloats,
            Kind forIntegers) {
  source = builder.convert(
      source, isFloat(source.dtype) ? getMathType(source.dtype) : DType::Int64);
  source.value = ScanOp::create(builder.builder,
                                isFloat(source.dtype) ? forFloats : forIntegers,
                                source.value, dim);
  return source;
}

Datum lowerScan(TensorBuilder &builder, const Call &call, Kind forFloats,
                Kind forIntegers) {
  Tensor source = builder.convert(call.getTensor(), call.dtype);
  return builder.convert(
      scan(builder, source, call.getInt("dim"), forFloats, forIntegers),
      call.dtype);
}

/// The position is the last so far that had the extreme, or a NaN.
Datum lowerRunningExtreme(TensorBuilder &builder, const Call &call,
                          Kind forFloats, Kind forIntegers) {
  int64_t dim = call.getInt("dim");
  Tensor extremes =
      scan(builder, call.getTensor(), dim, forFloats, forIntegers);
  Tensor records = builder.map(
      {call.getTensor(), extremes}, extremes.dtype, DType::Int64, [&](Body &x) {
        return where((x[0] == x[1]) | isNaN(x[0]), x.getIndex(dim), 0);
      });
  return convertResults(
      builder, call,
      {extremes, scan(builder, records, dim, Kind::maximumf, Kind::maxs)});
}

/// Each prefix has a shift of its own, so this takes quadratic time.
Datum lowerLogCumSumExp(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  DType compute = getMathType(call.dtype);
  Tensor prefixes = builder.map(
      {builder.unsqueeze(builder.transpose(self, dim, self.getRank() - 1),
                         self.getRank() - 1),
       builder.full({self.shape[dim], builder.constant(1)}, -INFINITY,
                    compute)},
      compute, compute, [&](Body &x) {
        return where(x.getIndex(self.getRank()) <=
                         x.getIndex(self.getRank() - 1),
                     x[0], x[1]);
      });
  Tensor result = builder.squeeze(
      buildLogSumExp(builder, prefixes, self.getRank(), compute),
      self.getRank());
  return builder.convert(builder.transpose(result, dim, self.getRank() - 1),
                         call.dtype);
}

/// Combines each element with the one before it.
Tensor mapNeighbors(TensorBuilder &builder, const Tensor &self, int64_t dim,
                    DType dtype, TensorBuilder::Formula formula) {
  Expr zero = builder.constant(0), length = max(self.shape[dim] - 1, zero);
  return builder.map(
      {builder.slice(self, dim, self.shape[dim] - length, length),
       builder.slice(self, dim, zero, length)},
      dtype, dtype, formula);
}

Datum lowerTrapezoid(TensorBuilder &builder, const Call &call, bool isRunning) {
  const Tensor &heights = call.getTensor("y");
  int64_t dim = call.getInt("dim"), fromEnd = heights.getRank() - dim;
  DType compute = std::max(call.dtype, DType::Float32);
  Operand widths = call.getOperand("dx");
  if (call.has("x")) {
    Tensor places = call.getTensor("x");
    if (places.getRank() == 1)
      places = regroup(builder, places, 1, 1,
                       Shape(fromEnd - 1, builder.constant(1)));
    while (places.getRank() < heights.getRank())
      places = builder.unsqueeze(places, 0);
    if (places.getRank() != heights.getRank())
      return builder.fail()
             << "has more dimensions of positions than of values";
    widths = mapNeighbors(builder, places, dim, compute,
                          [](Body &x) { return x[0] - x[1]; });
  }
  Tensor areas =
      builder.map({mapNeighbors(builder, heights, dim, compute,
                                [](Body &x) { return x[0] + x[1]; }),
                   widths},
                  compute, compute, [](Body &x) { return x[0] * x[1] * 0.5; });
  return builder.convert(
      isRunning ? scan(builder, areas, dim, Kind::addf, Kind::addi)
                : builder.squeeze(builder.sum(areas, dim, compute), dim),
      call.dtype);
}

/// The powers of each element, from 0 up.
Datum lowerVandermonde(TensorBuilder &builder, const Call &call) {
  const Tensor &bases = call.getTensor("x");
  int64_t dim = bases.getRank();
  Expr count = call.has("N") ? call.getExpr("N")
               : dim == 0    ? builder.constant(1)
                             : bases.shape.back();
  builder.require(ge(count, 0), "a size cannot be negative");
  Tensor factors = builder.map(
      {builder.unsqueeze(bases, dim), builder.full(count, 1.0, call.dtype)},
      call.dtype, call.dtype,
      [&](Body &x) { return where(x.getIndex(dim) == 0, x[1], x[0]); });
  return builder.convert(scan(builder, factors, dim, Kind::mulf, Kind::muli),
                         call.dtype);
}

Datum lowerDiff(TensorBuilder &builder, const Call &call) {
  if (call.getInt("n") == 0)
    return call.getTensor();
  int64_t dim = call.getInt("dim");
  SmallVector<Tensor> parts;
  for (StringRef name : {"prepend", "self", "append"})
    if (call.has(name))
      parts.push_back(call.getTensor(name));
  if (parts.front().getRank() != call.rank)
    return builder.fail() << "joined tensors must have one rank";
  Tensor result = builder.concatenate(parts, dim, call.dtype);
  for (int64_t order = call.getInt("n"); order > 0 && !builder.hasFailed();
       --order)
    result = mapNeighbors(builder, result, dim, call.dtype, [&](Body &x) {
      return call.dtype == DType::Bool ? x[0] ^ x[1] : x[0] - x[1];
    });
  return result;
}

} // namespace

Tensor finishReduction(TensorBuilder &builder, const Call &call,
                       const Tensor &result, Dims dims) {
  Tensor converted = builder.convert(result, call.dtype);
  return call.has("keepdim") && call.getBool("keepdim")
             ? converted
             : builder.squeeze(converted, dims);
}

Tensor buildLogSumExp(TensorBuilder &builder, const Tensor &input, Dims dims,
                      DType dtype) {
  DType compute = getMathType(dtype);
  Tensor shift = builder.map(
      Operand(makeReducer(-INFINITY, maximum)(builder, input, dims, compute)),
      compute, compute,
      [](Body &x) { return where(isInfinite(x[0]), 0, x[0]); });
  Tensor terms = builder.map({input, shift}, compute, compute,
                             [](Body &x) { return exp(x[0] - x[1]); });
  return builder.map({builder.sum(terms, dims, compute), shift}, compute,
                     compute, [](Body &x) { return log(x[0]) + x[1]; });
}

void addReductionOperators(OperatorTable &table) {
  addReduction(table, "sum sum.dim_IntList", &TensorBuilder::sum);
  addReduction(table, "mean mean.dim", &TensorBuilder::mean);
  addReduction(table, "prod prod.dim_int", makeReducer(1, operator*));
  addReduction(table, "nansum", sumNumbers);
  addReduction(table, "nanmean", averageNumbers);
  addReduction(table, "logsumexp special_logsumexp", buildLogSumExp);
  addReduction(
      table, "count_nonzero count_nonzero.dim_IntList",
      [](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        return builder.sum(builder.convert(self, DType::Bool), dims, dtype);
      });
  table.add("sum_to_size", "Tensor self, SymInt[] size", lowerSumToSize);
  table.add("any any.dim any.dims", kSchema, with(lowerTruth, /*isAll=*/false));
  table.add("all all.dim all.dims", kSchema, with(lowerTruth, /*isAll=*/true));
  table.add("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor",
            "Tensor? elements, Scalar? element, Tensor? test_elements, Scalar? "
            "test_element, "
            "Any assume_unique, bool invert=false",
            lowerIsIn);
  table.add("aminmax", kSchema, lowerBothExtremes);
  for (bool isMax : {false, true}) {
    constexpr StringLiteral kOneDim =
        "Tensor self, Dim? dim, bool keepdim=false";
    addReduction(table, isMax ? "max amax" : "min amin", makeExtreme(isMax));
    table.add(isMax ? "max.dim" : "min.dim", kOneDim,
              [=](TensorBuilder &builder, const Call &call) {
                return findExtreme(builder, call, isMax);
              });
    table.add(isMax ? "argmax" : "argmin", kOneDim,
              [=](TensorBuilder &builder, const Call &call) {
                return findExtreme(builder, call, isMax).back();
              });
  }

  constexpr StringLiteral kAlong = "Tensor self, Dim dim";
  table.add("cumsum", kAlong, with(lowerScan, Kind::addf, Kind::addi));
  table.add("cumprod", kAlong, with(lowerScan, Kind::mulf, Kind::muli));
  table.add("cummax", kAlong,
            with(lowerRunningExtreme, Kind::maximumf, Kind::maxs));
  table.add("cummin", kAlong,
            with(lowerRunningExtreme, Kind::minimumf, Kind::mins));
  table.add("logcumsumexp _logcumsumexp", kAlong, lowerLogCumSumExp);
  table.add("linalg_vander", "Tensor x, SymInt? N", lowerVandermonde);
  constexpr StringLiteral kTrapezoid =
      "Tensor y, Tensor? x, Scalar dx=1, Dim dim=-1";
  table.add("trapezoid.x trapezoid.dx trapz.x trapz.dx", kTrapezoid,
            with(lowerTrapezoid, /*isRunning=*/false));
  table.add("cumulative_trapezoid.x cumulative_trapezoid.dx", kTrapezoid,
            with(lowerTrapezoid, /*isRunning=*/true));
  table.add("diff",
            "Tensor self, int n=1, Dim dim=-1, Tensor? prepend, Tensor? append",
            lowerDiff);
}

} // namespace symshape
