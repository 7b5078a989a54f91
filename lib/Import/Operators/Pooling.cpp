//===- Pooling.cpp - Maxima and averages over windows ---------------------===//

#include "Indices.h"
#include "Point.h"
#include "Windows.h"

using namespace mlir;

namespace symshape {
namespace {

enum class Pool : uint8_t { Average, Maximum, MaximumWithIndices };

/// Where one placement starts and ends along a dimension. Adaptive windows
/// differ in size, so `locate` may pass `end`.
struct Reach {
  Expr position, end;
};
/// Takes the number of a pooled dimension, a placement and an element.
using Locator = function_ref<Reach(size_t, Expr, Expr)>;

/// The element at a point of a fold over windows.
struct Tap {
  Number value, isInside;
  /// Among the pooled dimensions, flattened.
  Expr offset;
};

Tap readTap(Point &point, const Tensor &self, Locator locate) {
  size_t rank = self.shape.size(), numDims = point.index.size() - rank;
  Shape position(ArrayRef(point.index).take_front(rank));
  ExprContext &context = position.front().getContext();
  Expr offset = context.getConstant(0), isInWindow = context.getBool(true);
  for (size_t pooled = 0; pooled < numDims; ++pooled) {
    size_t dim = rank - numDims + pooled;
    Reach reach = locate(pooled, point.index[dim], point.index[rank + pooled]);
    position[dim] = reach.position;
    offset = offset * self.shape[dim] + reach.position;
    isInWindow = logicalAnd(isInWindow, lt(reach.position, reach.end));
  }
  Number isInside, value = point.readNearest(self, position, isInside);
  return {value.to(getMathType(self.dtype)),
          isInside & point.get(isInWindow, DType::Bool), offset};
}

/// The maxima, and the offsets of the first of each, or of the last NaN.
SmallVector<Tensor> findMaxima(TensorBuilder &builder, const Tensor &self,
                               ArrayRef<Expr> shape, ArrayRef<Expr> window,
                               Locator locate) {
  Tensor inits[] = {builder.full(shape, -INFINITY, getMathType(self.dtype)),
                    builder.full(shape, -1.0, DType::Int64)};
  return fold(builder, inits, window, [&](Point &point, ArrayRef<Number> best) {
    Tap tap = readTap(point, self, locate);
    Number wins = tap.isInside &
                  ((tap.value > best[0]) | isNaN(tap.value) | (best[1] < 0));
    return SmallVector{where(wins, tap.value, best[0]),
                       where(wins, point.get(tap.offset), best[1])};
  });
}

Shape replaceLast(ArrayRef<Expr> shape, ArrayRef<Expr> sizes) {
  Shape result(shape.drop_back(sizes.size()));
  llvm::append_range(result, sizes);
  return result;
}

/// Divides each sum by the product of `count(pooled, placement)`.
Tensor average(TensorBuilder &builder, const Tensor &sums, size_t numDims,
               DType dtype, function_ref<Expr(size_t, Expr)> count) {
  return tabulate(
      builder, sums.shape, dtype,
      [&](Point &point) {
        Number divisor = point.body[0].like(1);
        for (auto [pooled, placement] :
             llvm::enumerate(ArrayRef(point.index).take_back(numDims)))
          divisor = divisor * point.get(count(pooled, placement), sums.dtype);
        return point.body[0] / divisor;
      },
      sums);
}

Datum lowerPool(TensorBuilder &builder, const Call &call, size_t numDims,
                Pool pool) {
  const Tensor &self = call.getTensor();
  Shape sizes = getPerDim(builder, call, "kernel_size", numDims);
  SmallVector<Window> windows = getWindows(builder, call, sizes);
  Shape placements =
      countPlacements(builder, self.shape, windows, call.getBool("ceil_mode"));
  if (builder.hasFailed())
    return {};

  int64_t rank = self.getRank(),
          numOuter = rank - static_cast<int64_t>(numDims);
  DType compute = getMathType(self.dtype);
  double neutral = pool == Pool::Average ? 0 : -INFINITY;
  Shape shape = replaceLast(self.shape, placements), extents = shape;
  extents.append(sizes);
  Access result =
      builder.broadcastTo(builder.full(shape, neutral, compute), shape);
  Access image{padForWindows(builder, self, windows, placements, neutral),
               result.index};
  image.index.truncate(numOuter);
  image.index.append(slide(builder, windows, numOuter, rank));
  Access bounds =
      builder.broadcastTo(builder.full(sizes, 0.0, DType::Bool), extents);
  Tensor pooled = builder.accumulate(
      static_cast<int64_t>(extents.size()), {image, bounds}, result,
      [&](Body &x) {
        Number element = x[0].to(compute);
        return SmallVector{pool == Pool::Average ? x[2] + element
                                                 : maximum(x[2], element)};
      })[0];

  if (pool == Pool::Maximum)
    return builder.convert(pooled, call.dtype);
  if (pool == Pool::MaximumWithIndices) {
    // Decomposed programs ask for indices that they never read.
    auto locate = [&](size_t dim, Expr placement, Expr element) {
      Expr position = windows[dim].locate(placement, element);
      return Reach{position, position + 1};
    };
    return convertResults(
        builder, call,
        {pooled, findMaxima(builder, self, shape, sizes, locate)[1]});
  }
  return average(
      builder, pooled, numDims, call.dtype, [&](size_t dim, Expr placement) {
        if (call.has("divisor_override"))
          return dim == 0 ? call.getExpr("divisor_override")
                          : builder.constant(1);
        const Window &window = windows[dim];
        bool countsPadding =
            call.getBool("count_include_pad") || window.before.is(0);
        if (countsPadding && !call.getBool("ceil_mode"))
          return window.size;
        Expr zero = builder.constant(0),
             margin = countsPadding ? window.before : zero;
        Expr start = window.locate(placement, zero);
        return min(start + window.size, self.shape[numOuter + dim] + margin) -
               max(start, -margin);
      });
}

Datum lowerAdaptivePool(TensorBuilder &builder, const Call &call,
                        size_t numDims, Pool pool) {
  const Tensor &self = call.getTensor();
  Shape counts = getPerDim(builder, call, "output_size", numDims);
  ArrayRef<Expr> sizes = ArrayRef(self.shape).take_back(numDims);
  Shape shape = replaceLast(self.shape, counts), window,
        split(ArrayRef(shape).drop_back(numDims));
  SmallVector<int64_t> inner;
  bool dividesEvenly = true;
  for (auto [size, count] : llvm::zip_equal(sizes, counts)) {
    builder.require(ge(size, 1),
                    "a window cannot slide over an empty dimension");
    builder.requireSizes(count);
    bool isEven =
        builder.proves(logicalAnd(ge(count, 1), eq(mod(size, count), 0)));
    dividesEvenly &= isEven;
    window.push_back(
        builder.simplify(floorDiv(size, count) + (isEven ? 0 : 2)));
    split.append({count, window.back()});
    inner.push_back(static_cast<int64_t>(split.size()) - 1);
  }
  if (builder.hasFailed())
    return {};
  DType compute = getMathType(self.dtype);
  if (pool == Pool::Average && dividesEvenly)
    return builder.convert(
        builder.squeeze(
            builder.mean(builder.reshape(self, split), inner, compute), inner),
        call.dtype);

  auto locate = [&](size_t dim, Expr placement, Expr element) {
    return Reach{
        floorDiv(placement * sizes[dim], counts[dim]) + element,
        floorDiv((placement + 1) * sizes[dim] + counts[dim] - 1, counts[dim])};
  };
  if (pool != Pool::Average)
    return convertResults(builder, call,
                          findMaxima(builder, self, shape, window, locate));
  Tensor sums =
      fold(builder, builder.full(shape, 0.0, compute), window,
           [&](Point &point, ArrayRef<Number> sum) {
             Tap tap = readTap(point, self, locate);
             return SmallVector{sum[0] + where(tap.isInside, tap.value, 0)};
           })[0];
  return average(
      builder, sums, numDims, call.dtype, [&](size_t dim, Expr placement) {
        auto [start, end] = locate(dim, placement, builder.constant(0));
        return end - start;
      });
}

/// Puts each element back at its offset in an image of zeros.
Datum lowerUnpool(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Shape image = call.getExprs("output_size");
  if (self.shape.size() <= image.size())
    return builder.fail() << "needs channels and " << image.size()
                          << " more dimensions";
  auto dim = static_cast<int64_t>(self.shape.size() - image.size());
  auto merge = [&](const Tensor &tensor) {
    return mergeDims(builder, tensor, dim, self.getRank());
  };
  builder.requireSizes(image);
  Shape shape = replaceLast(self.shape, image);
  Tensor zeros = merge(builder.full(shape, 0.0, self.dtype));
  Tensor offsets = checkIndices(
      builder, builder.expand(call.getTensor("indices"), self.shape),
      zeros.shape.back());
  if (builder.hasFailed())
    return {};
  return builder.reshape(scatter(builder, CombiningKind::assign, zeros,
                                 merge(offsets), merge(self), dim),
                         shape);
}

/// `{0}` in the targets stands for the number of pooled dimensions.
void addPools(OperatorTable &table, const char *targets, StringRef schema,
              Pool pool, decltype(lowerPool) *lower) {
  for (size_t numDims : {1, 2, 3})
    table.add(llvm::formatv(targets, numDims).str(), schema,
              [=](TensorBuilder &builder, const Call &call) -> Datum {
                if (call.getTensor().shape.size() <= numDims)
                  return builder.fail() << "needs channels and " << numDims
                                        << " more dimensions";
                return lower(builder, call, numDims, pool);
              });
}

} // namespace

void addPoolingOperators(OperatorTable &table) {
  constexpr StringLiteral kMaximum =
      "Tensor self, SymInt[] kernel_size, int[] stride, "
      "int[] padding, int[] dilation, bool ceil_mode=false";
  constexpr StringLiteral kAdaptive = "Tensor self, SymInt[] output_size";
  addPools(table, "max_pool{0}d", kMaximum, Pool::Maximum, lowerPool);
  addPools(table, "max_pool{0}d_with_indices", kMaximum,
           Pool::MaximumWithIndices, lowerPool);
  addPools(table, "avg_pool{0}d",
           "Tensor self, SymInt[] kernel_size, int[] stride, "
           "int[] padding, bool ceil_mode=false, "
           "bool count_include_pad=true, int? divisor_override",
           Pool::Average, lowerPool);
  addPools(table, "adaptive_avg_pool{0}d", kAdaptive, Pool::Average,
           lowerAdaptivePool);
  addPools(table, "adaptive_max_pool{0}d", kAdaptive, Pool::MaximumWithIndices,
           lowerAdaptivePool);
  table.add("max_unpool2d max_unpool3d",
            "Tensor self, Tensor indices, SymInt[] output_size, "
            "Any stride, Any padding",
            lowerUnpool);
  table.addAlias("_adaptive_avg_pool2d", "adaptive_avg_pool2d");
  table.addAlias("_adaptive_avg_pool3d", "adaptive_avg_pool3d");
}

} // namespace symshape
