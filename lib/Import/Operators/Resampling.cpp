//===- Resampling.cpp - Interpolation, and sampling at a grid -------------===//

#include "Point.h"

using namespace mlir;

namespace symshape {
namespace {

enum class Filter : uint8_t { Nearest, NearestExact, Linear, Cubic };

/// The weight of an element at a distance from the sample.
Number weigh(Filter filter, Number distance, double sharpness = -0.75) {
  Number x = abs(distance);
  if (filter == Filter::Linear)
    return maximum(1 - x, 0);
  return where(x < 1, (x * (sharpness + 2) - (sharpness + 3)) * x * x + 1,
               where(x < 2, (((x - 5) * x + 8) * x - 4) * sharpness, 0));
}

/// The positions that a sample reads, counted from the one at or before it.
auto getTaps(Filter filter) {
  return filter == Filter::Linear ? llvm::seq(0, 2) : llvm::seq(-1, 3);
}

Number toPosition(Number real, Number size) {
  return minimum(maximum(real.to(DType::Int64), 0), size - 1);
}

//===----------------------------------------------------------------------===//
// Interpolation
//===----------------------------------------------------------------------===//

/// Resizes one dimension. Positions are computed in floats, as PyTorch does it,
/// since their rounding decides which element is the nearest.
struct Resizer {
  TensorBuilder &builder;
  Tensor self;
  int64_t dim;
  Expr length;
  /// 0 if the sizes give the scale.
  double factor;
  bool alignsCorners;
  Filter filter;

  Expr getSize() const { return self.shape[dim]; }
  Shape getShape() const {
    Shape shape = self.shape;
    shape[dim] = length;
    return shape;
  }
  Number getScale(Point &point, DType dtype) const;
  Number read(Point &point, Number at) const;
  /// Where `isSmallImage`, a factor that rounds to a scale of 1 or 2 is
  /// ignored.
  Tensor pickNearest(Expr isSmallImage) const;
  Tensor interpolate() const;
  Tensor antialias() const;
};

Number Resizer::getScale(Point &point, DType dtype) const {
  if (alignsCorners)
    return where(point.get(ge(length, 2), DType::Bool),
                 point.get(getSize() - 1, dtype) / point.get(length - 1, dtype),
                 0);
  return factor > 0 ? point.body.get(1 / factor, dtype)
                    : point.get(getSize(), dtype) / point.get(length, dtype);
}

Number Resizer::read(Point &point, Number at) const {
  auto position =
      point.getAll(ArrayRef(point.index).take_front(self.getRank()));
  position[dim] = toPosition(at, point.get(getSize()));
  return point.body.extract(self, position);
}

Tensor Resizer::pickNearest(Expr isSmallImage) const {
  // These scales are exact, and repetition is a view.
  for (int64_t times : {1, 2, 4, 8})
    if ((factor == 0 || factor == static_cast<double>(times)) &&
        builder.proves(eq(length, getSize() * times)))
      return repeatEach(builder, self, dim, builder.constant(times));
  DType compute = std::max(self.dtype, DType::Float32);
  Expr isWhole = builder.simplify(
      logicalAnd(isSmallImage,
                 logicalOr(eq(length, getSize()), eq(length, getSize() * 2))));
  return tabulate(builder, getShape(), self.dtype, [&](Point &point) {
    Number at = point.get(point.index[dim], compute),
           scale = getScale(point, compute);
    if (factor > 0 && !isWhole.isFalse())
      scale = where(point.get(isWhole, DType::Bool),
                    point.get(getSize(), compute) / point.get(length, compute),
                    scale);
    return read(point, (filter == Filter::Nearest ? at : at + 0.5) * scale);
  });
}

Tensor Resizer::interpolate() const {
  DType compute = getMathType(self.dtype);
  return tabulate(builder, getShape(), compute, [&](Point &point) {
    Number at = point.get(point.index[dim], compute),
           scale = getScale(point, compute);
    Number center = alignsCorners ? at * scale : (at + 0.5) * scale - 0.5;
    if (filter == Filter::Linear)
      center = where(point.get(eq(length, getSize()), DType::Bool), at,
                     maximum(center, 0));
    Number base = floor(center), fraction = center - base, sum = at.like(0);
    for (int tap : getTaps(filter))
      sum = sum +
            read(point, base + tap).to(compute) * weigh(filter, fraction - tap);
    return sum;
  });
}

/// When shrinking, the filter is widened to cover all of the input.
Tensor Resizer::antialias() const {
  DType compute = getMathType(self.dtype);
  int64_t radius = filter == Filter::Linear ? 1 : 2;
  Expr widest = alignsCorners ? floorDiv(getSize() - 1, length - 1)
                              : floorDiv(getSize(), length);
  Tensor zeros = builder.full(getShape(), 0.0, compute);
  SmallVector<Tensor> sums = fold(
      builder, {zeros, zeros}, (widest + 1) * (2 * radius) + 1,
      [&](Point &point, ArrayRef<Number> sum) {
        Number scale = getScale(point, compute), width = maximum(scale, 1);
        Number center = (point.get(point.index[dim], compute) + 0.5) * scale;
        Number at =
            maximum(trunc(center - width * static_cast<double>(radius) + 0.5),
                    0) +
            point.get(point.index.back(), compute);
        Number weight =
            weigh(filter, (at - center + 0.5) / width, /*sharpness=*/-0.5);
        weight = where(at < point.get(getSize(), compute), weight, 0);
        return SmallVector{sum[0] + where(weight != 0,
                                          read(point, at).to(compute) * weight,
                                          0),
                           sum[1] + weight};
      });
  return builder.map({sums[0], sums[1]}, compute, compute,
                     [](Body &x) { return where(x[1] != 0, x[0] / x[1], 0); });
}

Expr scaleSize(TensorBuilder &builder, Expr size, double factor) {
  std::optional<Fraction> fraction = Fraction::get(builder.context, factor);
  if (!fraction) {
    builder.fail() << "cannot scale a size by " << factor;
    return size;
  }
  if (std::optional<int64_t> known = size.asInt64())
    return builder.constant(static_cast<int64_t>(
        std::min(static_cast<double>(*known) * factor, 0x1p62)));
  return requireSure(builder, (Fraction(size) * *fraction).trunc());
}

Datum lowerResize(TensorBuilder &builder, const Call &call, Filter filter,
                  bool antialiases) {
  Tensor result = call.getTensor(call.has("input") ? "input" : "self");
  Shape lengths = call.getExprs("output_size");
  SmallVector<double> factors = call.getReals("scale_factors");
  size_t numDims = std::max(lengths.size(), factors.size());
  if (result.shape.size() != numDims + 2 ||
      (!lengths.empty() && !factors.empty()))
    return builder.fail()
           << "needs a size or a factor for each dimension after the channels";
  if (filter >= Filter::Linear && !isFloat(result.dtype))
    return builder.fail() << "only floats can be interpolated";
  for (auto [size, factor] :
       llvm::zip(llvm::drop_begin(result.shape, 2), factors))
    lengths.push_back(scaleSize(builder, size, factor));
  if (factors.empty()) {
    factors.resize(numDims);
    StringRef names[] = {numDims == 1 ? "scales" : "scales_w", "scales_h",
                         "scales_d"};
    for (auto [factor, name] : llvm::zip(llvm::reverse(factors), names))
      factor = call.getReal(name);
  }

  // Eager PyTorch has another kernel for these, which picks other elements.
  constexpr int64_t kSmallImage = 128;
  Expr isSmallImage = filter == Filter::Nearest && numDims == 2
                          ? le(lengths[0] + lengths[1], kSmallImage)
                          : builder.context.getBool(false);
  for (size_t resized : llvm::reverse(llvm::seq(numDims))) {
    Resizer resizer{builder,
                    result,
                    static_cast<int64_t>(resized) + 2,
                    lengths[resized],
                    factors[resized],
                    call.getBool("align_corners"),
                    filter};
    builder.require(ge(min(resizer.getSize(), resizer.length), 1),
                    "an image cannot be empty");
    if (builder.hasFailed())
      return {};
    result = filter < Filter::Linear ? resizer.pickNearest(isSmallImage)
             : antialiases           ? resizer.antialias()
                                     : resizer.interpolate();
  }
  return builder.convert(result, call.dtype);
}

void addResize(OperatorTable &table, StringRef targets, Filter filter,
               bool antialiases = false) {
  for (StringRef target : llvm::split(targets, ' '))
    table.add((target + " " + target + ".vec").str(),
              "Tensor? self, Tensor? input, SymInt[] output_size, "
              "bool align_corners=false, float[] scale_factors, "
              "float scales=0, float scales_d=0, float scales_h=0, "
              "float scales_w=0",
              [=](TensorBuilder &builder, const Call &call) -> Datum {
                if (call.has("self") == call.has("input"))
                  return builder.fail() << "needs one image";
                return lowerResize(builder, call, filter, antialiases);
              });
}

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

/// PyTorch's `padding_mode`.
enum class Border : uint8_t { Zeros, Clamps, Reflects };

struct GridSampler {
  Point &point;
  const Tensor &image;
  Filter filter;
  Border border;
  bool alignsCorners;
  /// Along each dimension of the image after the channels.
  SmallVector<Number> centers;

  Number confine(Number at, Number size) const;
  /// Sums over the taps of the dimensions that `position` does not have yet.
  Number sample(SmallVector<Number> position, Number isInside) const;
};

Number GridSampler::confine(Number at, Number size) const {
  if (border == Border::Reflects) {
    double low = alignsCorners ? 0 : -0.5;
    Number span = alignsCorners ? size - 1 : size, distance = abs(at - low);
    Number extra = distance - floor(distance / (span * 2)) * (span * 2);
    at = where(span == 0, 0, minimum(extra, span * 2 - extra) + low);
  }
  return border == Border::Zeros ? at : minimum(maximum(at, 0), size - 1);
}

Number GridSampler::sample(SmallVector<Number> position,
                           Number isInside) const {
  DType compute = centers.front().dtype;
  if (position.size() == image.shape.size())
    return where(isInside, point.body.extract(image, position).to(compute), 0);
  Number size = point.get(image.shape[position.size()]),
         limit = size.to(compute);
  Number center = centers[position.size() - 2];
  auto read = [&](Number at) {
    SmallVector<Number> longer = position;
    longer.push_back(toPosition(at, size));
    return sample(longer, isInside & (at >= 0) & (at < limit));
  };
  // A cubic filter confines each tap instead.
  if (filter != Filter::Cubic)
    center = confine(center, limit);
  if (filter == Filter::Nearest)
    return read(roundEven(center));
  Number base = floor(center), sum = center.like(0);
  for (int tap : getTaps(filter)) {
    Number at =
        filter == Filter::Cubic ? confine(base + tap, limit) : base + tap;
    sum = sum + read(at) * weigh(filter, center - base - tap);
  }
  return sum;
}

Datum lowerGridSample(TensorBuilder &builder, const Call &call) {
  const Tensor &image = call.getTensor("input"), &grid = call.getTensor("grid");
  int64_t mode = call.getInt("interpolation_mode"),
          border = call.getInt("padding_mode");
  int64_t rank = image.getRank();
  if (rank < 4 || rank > 5 || grid.getRank() != rank || !isFloat(call.dtype))
    return builder.fail()
           << "needs a float image and a grid, both of rank 4 or 5";
  if (mode < 0 || mode > 2 || border < 0 || border > 2)
    return builder.fail() << "the mode is not one of PyTorch's";
  builder.require(logicalAnd(eq(grid.shape.front(), image.shape.front()),
                             eq(grid.shape.back(), rank - 2)),
                  "the grid must have the image's batch, and a coordinate for "
                  "each dimension");
  Shape shape{image.shape[0], image.shape[1]};
  llvm::append_range(shape, ArrayRef(grid.shape).drop_front().drop_back());
  // The coordinates come innermost first.
  SmallVector<Tensor> coordinates;
  for (int64_t axis : llvm::reverse(llvm::seq(rank - 2)))
    coordinates.push_back(builder.unsqueeze(
        selectOne(builder, grid, rank - 1, builder.constant(axis)), 1));
  if (builder.hasFailed())
    return {};

  DType compute = getMathType(call.dtype);
  constexpr Filter kFilters[] = {Filter::Linear, Filter::Nearest,
                                 Filter::Cubic};
  return tabulate(
      builder, shape, call.dtype,
      [&](Point &point) {
        GridSampler sampler{point,
                            image,
                            kFilters[mode],
                            Border(border),
                            call.getBool("align_corners"),
                            {}};
        for (int64_t axis : llvm::seq(rank - 2)) {
          Number at = point.body[axis].to(compute) + 1,
                 size = point.get(image.shape[axis + 2], compute);
          sampler.centers.push_back(sampler.alignsCorners
                                        ? at * ((size - 1) * 0.5)
                                        : at * (size * 0.5) - 0.5);
        }
        return sampler.sample(
            {point.get(point.index[0]), point.get(point.index[1])},
            point.body.get(1.0, DType::Bool));
      },
      coordinates);
}

Datum lowerAffineGrid(TensorBuilder &builder, const Call &call) {
  const Tensor &theta = call.getTensor("theta");
  Shape sizes = call.getExprs("size");
  if (theta.getRank() != 3 || sizes.size() < 4)
    return builder.fail()
           << "needs a batch of matrices, and the size of an image";
  auto numDims = static_cast<int64_t>(sizes.size()) - 2;
  Shape shape{theta.shape[0]};
  llvm::append_range(shape, llvm::drop_begin(sizes, 2));
  shape.push_back(theta.shape[1]);
  builder.require(eq(theta.shape[2], numDims + 1),
                  "the matrices must fit the image's rank");
  DType compute = getMathType(call.dtype);
  return tabulate(builder, shape, call.dtype, [&](Point &point) {
    auto getEntry = [&](int64_t column) {
      return point
          .read(theta, {point.index.front(), point.index.back(),
                        builder.constant(column)})
          .to(compute);
    };
    Number sum = getEntry(numDims);
    for (int64_t axis : llvm::seq(numDims)) {
      Expr size = shape[numDims - axis];
      Expr span = call.getBool("align_corners")
                      ? max(size - 1, builder.constant(1))
                      : size;
      sum = sum +
            getEntry(axis) *
                point.get(point.index[numDims - axis] * 2 + 1 - size, compute) /
                point.get(span, compute);
    }
    return sum;
  });
}

} // namespace

void addResamplingOperators(OperatorTable &table) {
  addResize(table, "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
            Filter::Nearest);
  addResize(table,
            "_upsample_nearest_exact1d _upsample_nearest_exact2d "
            "_upsample_nearest_exact3d",
            Filter::NearestExact);
  addResize(table, "upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
            Filter::Linear);
  addResize(table, "upsample_bicubic2d", Filter::Cubic);
  addResize(table, "_upsample_bilinear2d_aa", Filter::Linear,
            /*antialiases=*/true);
  addResize(table, "_upsample_bicubic2d_aa", Filter::Cubic,
            /*antialiases=*/true);
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d",
            "Tensor input, Tensor grid, int interpolation_mode, "
            "int padding_mode, bool align_corners",
            lowerGridSample);
  table.add("affine_grid_generator",
            "Tensor theta, SymInt[] size, bool align_corners", lowerAffineGrid);
}

} // namespace symshape
