//===- Scan.cpp - Running values, and differences -------------------------===//

#include "Operators.h"

#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {
namespace {

/// `reduction` is a name for `findCombiner`.
Tensor scan(TensorBuilder &builder, Tensor source, int64_t dim,
            StringRef reduction) {
  source = builder.convert(
      source, isFloat(source.dtype) ? getMathType(source.dtype) : DType::Int64);
  source.value = ScanOp::create(builder.builder,
                                findCombiner(reduction, source.dtype)->kind,
                                source.value, dim);
  return source;
}

Datum lowerScan(TensorBuilder &builder, const Call &call, StringRef reduction) {
  Tensor source = builder.convert(call.getTensor(), call.dtype);
  return builder.convert(scan(builder, source, call.getInt("dim"), reduction),
                         call.dtype);
}

/// The position is the last so far that had the extreme, or a NaN.
Datum lowerRunningExtreme(TensorBuilder &builder, const Call &call,
                          StringRef reduction) {
  int64_t dim = call.getInt("dim");
  Tensor extremes = scan(builder, call.getTensor(), dim, reduction);
  Tensor records = builder.map(
      {call.getTensor(), extremes}, extremes.dtype, DType::Int64, [&](Body &x) {
        return where((x[0] == x[1]) | isNaN(x[0]), x.getIndex(dim), 0);
      });
  return convertResults(builder, call,
                        {extremes, scan(builder, records, dim, "amax")});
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
      isRunning ? scan(builder, areas, dim, "sum")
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
  builder.requireSizes(count);
  Tensor factors = builder.map(
      {builder.unsqueeze(bases, dim), builder.full(count, 1.0, call.dtype)},
      call.dtype, call.dtype,
      [&](Body &x) { return where(x.getIndex(dim) == 0, x[1], x[0]); });
  return builder.convert(scan(builder, factors, dim, "prod"), call.dtype);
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

void addScanOperators(OperatorTable &table) {
  constexpr StringLiteral kAlong = "Tensor self, Dim dim";
  table.add("cumsum", kAlong, with(lowerScan, "sum"));
  table.add("cumprod", kAlong, with(lowerScan, "prod"));
  table.add("cummax", kAlong, with(lowerRunningExtreme, "amax"));
  table.add("cummin", kAlong, with(lowerRunningExtreme, "amin"));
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
