//===- Rearranging.cpp - Flips, rolls, windows and shuffles ---------------===//

#include "Point.h"

using namespace mlir;

namespace symshape {

Tensor flip(TensorBuilder &builder, const Tensor &self,
            ArrayRef<int64_t> dims) {
  return tabulate(builder, self.shape, self.dtype, [&](Point &point) {
    Shape position = point.index;
    for (int64_t dim : dims)
      position[dim] = self.shape[dim] - 1 - position[dim];
    return point.read(self, position);
  });
}

Tensor roll(TensorBuilder &builder, const Tensor &self, int64_t dim,
            Expr shift) {
  Expr zero = builder.constant(0), size = self.shape[dim];
  // Most shifts are short, and so need no division.
  Expr moved = builder.proves(logicalAnd(ge(shift, 0), le(shift, size))) ? shift
               : builder.proves(logicalAnd(le(shift, 0), le(-shift, size)))
                   ? shift + size
                   : mod(shift, max(size, builder.constant(1)));
  return builder.concatenate({builder.slice(self, dim, size - moved, moved),
                              builder.slice(self, dim, zero, size - moved)},
                             dim, self.dtype);
}

namespace {

Datum lowerFlip(TensorBuilder &builder, const Call &call) {
  return flip(builder, call.getTensor(), call.getInts("dims"));
}

Datum lowerRoll(TensorBuilder &builder, const Call &call) {
  Tensor result = call.getTensor();
  Shape shifts = call.getExprs("shifts");
  SmallVector<int64_t> dims = call.getInts("dims");
  if (shifts.size() != std::max<size_t>(dims.size(), 1))
    return builder.fail() << "needs a shift for each dimension";
  if (dims.empty())
    return builder.reshape(
        roll(builder, builder.flatten(result), 0, shifts.front()),
        result.shape);
  for (auto [dim, shift] : llvm::zip_equal(dims, shifts))
    result = roll(builder, result, dim, shift);
  return result;
}

Datum lowerCenterShift(TensorBuilder &builder, const Call &call,
                       int64_t direction) {
  Tensor result = call.getTensor();
  for (int64_t dim : call.getDims())
    result =
        roll(builder, result, dim, floorDiv(result.shape[dim], 2) * direction);
  return result;
}

Datum lowerRotate(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  SmallVector<int64_t> dims =
      call.has("dims") ? call.getInts("dims") : SmallVector<int64_t>{0, 1};
  if (dims.size() != 2 || self.getRank() < 2)
    return builder.fail() << "needs two dimensions";
  int64_t turns = call.getInt("k") & 3;
  if (turns % 2 == 0)
    return turns == 0 ? self : flip(builder, self, dims);
  return builder.transpose(flip(builder, self, dims[turns == 1]), dims[0],
                           dims[1]);
}

//===----------------------------------------------------------------------===//
// Windows and shuffles
//===----------------------------------------------------------------------===//

Datum lowerUnfold(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dimension"), step = call.getInt("step");
  Expr size = call.getExpr("size");
  if (step < 1)
    return builder.fail() << "the step must be positive";
  builder.require(logicalAnd(ge(size, 0), le(size, self.shape[dim])),
                  "a window cannot be larger than its input");
  Shape shape = self.shape;
  shape[dim] = call.rank == self.getRank()
                   ? builder.constant(1)
                   : floorDiv(shape[dim] - size, step) + 1;
  shape.push_back(size);
  if (builder.hasFailed() || size.is(0))
    return builder.full(shape, 0.0, self.dtype);
  Access source = builder.broadcastTo(self, self.shape);
  source.index[dim] =
      source.index[dim] * step + builder.getLoop(self.getRank());
  return builder.copy(shape, source);
}

Datum lowerPixelShuffle(TensorBuilder &builder, const Call &call,
                        bool enlarges) {
  const Tensor &self = call.getTensor();
  int64_t first = self.getRank() - 3;
  if (first < 0)
    return builder.fail() << "needs channels and two more dimensions";
  Expr factor = call.getExpr(enlarges ? "upscale_factor" : "downscale_factor"),
       rest = builder.constant(-1);
  builder.require(ge(factor, 1), "the factor must be positive");
  Tensor split = enlarges ? regroup(builder, self, first, first + 1,
                                    {rest, factor, factor})
                          : regroup(builder,
                                    regroup(builder, self, first + 2, first + 3,
                                            {rest, factor}),
                                    first + 1, first + 2, {rest, factor});
  auto order = llvm::to_vector(llvm::seq(first + 1));
  for (int64_t dim : enlarges ? std::array{3, 1, 4, 2} : std::array{2, 4, 1, 3})
    order.push_back(first + dim);
  Tensor moved = builder.permute(split, order);
  ArrayRef<Expr> sizes = ArrayRef(moved.shape).drop_front(first);
  return regroup(builder, moved, first, first + 5,
                 enlarges
                     ? Shape{sizes[0], sizes[1] * factor, sizes[3] * factor}
                     : Shape{sizes[0] * factor * factor, sizes[3], sizes[4]});
}

Datum lowerChannelShuffle(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  if (self.getRank() < 2)
    return builder.fail() << "needs a batch and channels";
  Tensor grouped = regroup(builder, self, 1, 2,
                           {call.getExpr("groups"), builder.constant(-1)});
  return builder.reshape(builder.transpose(grouped, 1, 2), self.shape);
}

//===----------------------------------------------------------------------===//
// Strided views
//===----------------------------------------------------------------------===//

/// Each element's offset in the flattened input, for `as_strided`. The importer
/// sees to it that the input is all of its storage, in row-major order.
Tensor getStridedOffsets(TensorBuilder &builder, const Call &call) {
  Shape shape = call.getExprs("size"), strides = call.getExprs("stride");
  if (shape.size() != strides.size()) {
    builder.fail() << "needs a stride for each size";
    return call.getTensor();
  }
  auto locate = [&](ArrayRef<Expr> index) {
    Expr offset = call.getExpr("storage_offset");
    for (auto [position, stride] : llvm::zip_equal(index, strides))
      offset = offset + position * stride;
    return offset;
  };
  for (Expr part : llvm::concat<Expr>(shape, strides))
    builder.require(ge(part, 0), "a size or a stride cannot be negative");
  Expr last =
      locate(llvm::map_to_vector(shape, [](Expr size) { return size - 1; }));
  builder.require(logicalOr(eq(builder.context.getProduct(shape), 0),
                            logicalAnd(ge(call.getExpr("storage_offset"), 0),
                                       lt(last, builder.context.getProduct(
                                                    call.getTensor().shape)))),
                  "a strided view must lie within its tensor");
  return tabulate(builder, shape, DType::Int64,
                  [&](Point &point) { return point.get(locate(point.index)); });
}

Datum lowerAsStrided(TensorBuilder &builder, const Call &call) {
  Tensor offsets = getStridedOffsets(builder, call);
  if (builder.hasFailed())
    return {};
  Tensor flat = builder.flatten(call.getTensor());
  if (!call.has("src"))
    return builder.reshape(pickRows(builder, flat, builder.flatten(offsets)),
                           offsets.shape);
  Tensor updates =
      builder.full(offsets.shape, call.getTensor("src"), flat.dtype);
  return builder.reshape(scatter(builder, CombiningKind::assign, flat,
                                 builder.flatten(offsets),
                                 builder.flatten(updates), 0),
                         call.getTensor().shape);
}

} // namespace

void addRearrangingOperators(OperatorTable &table) {
  table.add("flip", "Tensor self, Dim[] dims", lowerFlip);
  table.add("flipud", "Tensor self, Dim[] dims=0", lowerFlip);
  table.add("fliplr", "Tensor self, Dim[] dims=1", lowerFlip);
  table.add("rot90", "Tensor self, int k=1, Dim[] dims", lowerRotate);
  table.add("roll", "Tensor self, SymInt[] shifts, Dim[] dims", lowerRoll);
  table.add("fft_fftshift", "Tensor self, Dim[] dim",
            with(lowerCenterShift, 1));
  table.add("fft_ifftshift", "Tensor self, Dim[] dim",
            with(lowerCenterShift, -1));
  table.addView("unfold", "Tensor self, Dim dimension, SymInt size, int step",
                lowerUnfold);
  table.addCopiesOf("unfold");
  table.add("pixel_shuffle", "Tensor self, SymInt upscale_factor",
            with(lowerPixelShuffle, /*enlarges=*/true));
  table.add("pixel_unshuffle", "Tensor self, SymInt downscale_factor",
            with(lowerPixelShuffle, /*enlarges=*/false));
  table.add("channel_shuffle native_channel_shuffle",
            "Tensor self, SymInt groups", lowerChannelShuffle);

  table.addView(
      "as_strided",
      "Tensor self, SymInt[] size, SymInt[] stride, SymInt storage_offset=0",
      lowerAsStrided);
  table.addCopiesOf("as_strided");
  table.add("as_strided_scatter",
            "Tensor self, Tensor src, SymInt[] size, SymInt[] stride, "
            "SymInt storage_offset=0",
            lowerAsStrided);
}

} // namespace symshape
