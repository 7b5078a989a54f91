//===- Convolution.cpp - Convolutions, and images as columns --------------===//

#include "Point.h"
#include "Windows.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace symshape {
namespace {

/// With fewer filters to a group, they would not fill a vector.
constexpr int64_t kMinColumns = 8;

SmallVector<AffineExpr> getLoops(TensorBuilder &builder, int64_t first,
                                 int64_t count) {
  return llvm::map_to_vector(
      llvm::seq(first, first + count),
      [&](int64_t loop) { return builder.getLoop(loop); });
}

/// Takes [batch, group, channel, image...] and [group, filter, channel,
/// window...], and gives [batch, group, filter, placements...].
Tensor convolve(TensorBuilder &builder, const Tensor &input,
                const Tensor &weight, ArrayRef<Window> windows) {
  auto numDims = static_cast<int64_t>(windows.size());
  int64_t rank = numDims + 3;
  Shape placements = countPlacements(builder, input.shape, windows);
  if (builder.hasFailed())
    return input;
  // The loops are those of the result, then the channel and the window.
  Access image{padForWindows(builder, input, windows, placements, 0),
               {builder.getLoop(0), builder.getLoop(1), builder.getLoop(rank)}};
  image.index.append(slide(builder, windows, 3, rank + 1));
  Access filters{weight, getLoops(builder, 1, 2)};
  filters.index.append(getLoops(builder, rank, numDims + 1));
  Shape shape{input.shape[0], input.shape[1], weight.shape[1]};
  shape.append(placements);

  // With the filters last, this is a matmul whose rows are all the placements,
  // and whose right operand is packed once, as a weight.
  auto order = llvm::to_vector(llvm::seq(rank));
  if (!builder.proves(lt(shape[2], kMinColumns)))
    std::rotate(order.begin() + 2, order.begin() + 3, order.end());
  Access sums{builder.full(applyPermutation(shape, order), 0.0,
                           getMathType(input.dtype)),
              applyPermutation(getLoops(builder, 0, rank), order)};
  Tensor result =
      buildContraction(builder, rank + numDims + 1, image, filters, sums);
  return builder.permute(result, invertPermutationVector(order));
}

/// Takes [outer..., window..., placements...], and adds up the elements that
/// each position of the image gets.
Tensor overlap(TensorBuilder &builder, const Tensor &columns,
               ArrayRef<Window> windows, ArrayRef<Expr> image) {
  size_t numDims = windows.size(),
         numOuter = columns.shape.size() - 2 * numDims;
  Shape shape(ArrayRef(columns.shape).take_front(numOuter));
  llvm::append_range(shape, image);
  // Without dilation, only every `stride`th element can reach a position.
  auto getStep = [](const Window &window) {
    return window.dilation == 1 ? window.stride : 1;
  };
  Shape candidates = llvm::map_to_vector(windows, [&](const Window &window) {
    return ceilDiv(window.size, getStep(window));
  });
  DType compute = getMathType(columns.dtype);
  return fold(
      builder, builder.full(shape, 0.0, compute), candidates,
      [&](Point &point, ArrayRef<Number> sum) {
        Shape position = point.index;
        Expr lands = builder.context.getBool(true);
        for (auto [dim, window] : llvm::enumerate(windows)) {
          Expr &element = position[numOuter + dim],
               &placement = position[numOuter + numDims + dim];
          Expr padded = element + window.before;
          element = placement * getStep(window) + mod(padded, getStep(window));
          Expr start = padded - element * window.dilation;
          placement = window.dilation == 1
                          ? floorDiv(padded, window.stride) - placement
                          : floorDiv(start, window.stride);
          if (window.dilation != 1)
            lands = logicalAnd(lands, eq(mod(start, window.stride), 0));
        }
        Number isInside,
            value = point.readNearest(columns, position, isInside).to(compute);
        return SmallVector{
            sum[0] + where(isInside & point.get(lands, DType::Bool), value, 0)};
      })[0];
}

/// As `convolve`, but the weight is [group, channel, filter, window...].
Tensor convolveTransposed(TensorBuilder &builder, const Tensor &input,
                          const Tensor &weight, ArrayRef<Window> windows,
                          ArrayRef<Expr> extra) {
  ArrayRef<Expr> placements = ArrayRef(input.shape).drop_front(3);
  Shape image;
  for (auto [window, count, added] :
       llvm::zip_equal(windows, placements, extra)) {
    image.push_back(window.locate(count - 1, window.size - 1) + 1 -
                    window.after + added);
    builder.require(ge(count, 1),
                    "a window cannot slide over an empty dimension");
    builder.require(ge(image.back(), 1), "the padding must leave some output");
  }
  if (builder.hasFailed())
    return input;

  Tensor filters =
      builder.transpose(mergeDims(builder, weight, 2, weight.getRank()), 1, 2);
  Tensor columns = buildMatmul(builder, filters,
                               mergeDims(builder, input, 3, input.getRank()));
  Shape shape{input.shape[0], input.shape[1]};
  llvm::append_range(shape, llvm::drop_begin(weight.shape, 2));
  llvm::append_range(shape, placements);
  return overlap(builder, builder.reshape(columns, shape), windows, image);
}

Datum lowerConvolution(TensorBuilder &builder, const Call &call) {
  // Under autocast, the operands are wider than the result.
  Tensor input = builder.convert(call.getTensor("input"), call.dtype);
  Tensor weight = builder.convert(call.getTensor("weight"), call.dtype);
  bool isBatched = input.getRank() == weight.getRank();
  if (!isBatched)
    input = builder.unsqueeze(input, 0);
  if (weight.getRank() < 3 || input.getRank() != weight.getRank())
    return builder.fail()
           << "the input and the weight do not have matching ranks";
  SmallVector<Window> windows =
      getWindows(builder, call, ArrayRef(weight.shape).drop_front(2));
  if (const auto *padding = call.get("padding").getIf<std::string>();
      padding && *padding == "same") {
    for (Window &window : windows) {
      window.before = floorDiv(window.getSpan() - 1, 2);
      window.after = window.getSpan() - 1 - window.before;
    }
  }

  bool isTransposed = call.getBool("transposed");
  Expr groups = call.getExpr("groups");
  builder.require(ge(groups, 1), "there must be a group");
  weight = regroup(builder, weight, 0, 1, {groups, builder.constant(-1)});
  Expr channels = weight.shape[isTransposed ? 1 : 2];
  builder.require(eq(input.shape[1], groups * channels),
                  "the input must have the weight's channels");
  if (builder.hasFailed())
    return {};
  input = regroup(builder, input, 1, 2, {groups, channels});
  Tensor result =
      isTransposed
          ? convolveTransposed(
                builder, input, weight, windows,
                getPerDim(builder, call, "output_padding", windows.size()))
          : convolve(builder, input, weight, windows);
  result = mergeDims(builder, result, 1, 3);
  if (call.has("bias"))
    result = builder.map(
        {result, alignChannels(builder, call.getTensor("bias"), result)},
        result.dtype, result.dtype, [](Body &x) { return x[0] + x[1]; });
  result = builder.convert(result, call.dtype);
  return isBatched ? result : builder.squeeze(result, 0);
}

Datum lowerImageToColumns(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  if (self.getRank() < 3)
    return builder.fail() << "needs channels and two more dimensions";
  Shape sizes = getPerDim(builder, call, "kernel_size", 2);
  SmallVector<Window> windows = getWindows(builder, call, sizes);
  Shape placements = countPlacements(builder, self.shape, windows);
  if (builder.hasFailed())
    return {};
  int64_t numOuter = self.getRank() - 2;
  Access image{padForWindows(builder, self, windows, placements, 0),
               getLoops(builder, 0, numOuter)};
  image.index.append(slide(builder, windows, numOuter + 2, numOuter));
  Shape shape(ArrayRef(self.shape).drop_back(2)), merged = shape;
  shape.append({sizes[0], sizes[1], placements[0], placements[1]});
  merged.back() = merged.back() * sizes[0] * sizes[1];
  merged.push_back(placements[0] * placements[1]);
  return builder.reshape(builder.copy(shape, image), merged);
}

Datum lowerColumnsToImage(TensorBuilder &builder, const Call &call) {
  Tensor self = call.getTensor();
  int64_t rank = self.getRank();
  if (rank < 2)
    return builder.fail() << "needs at least two dimensions";
  Shape sizes = getPerDim(builder, call, "kernel_size", 2);
  Shape image = getPerDim(builder, call, "output_size", 2);
  SmallVector<Window> windows = getWindows(builder, call, sizes);
  self = regroup(builder, self, rank - 1, rank,
                 countPlacements(builder, image, windows));
  self = regroup(builder, self, rank - 2, rank - 1,
                 {builder.constant(-1), sizes[0], sizes[1]});
  if (builder.hasFailed())
    return {};
  return builder.convert(overlap(builder, self, windows, image), call.dtype);
}

} // namespace

void addConvolutionOperators(OperatorTable &table) {
  table.add("convolution _convolution conv1d conv2d conv3d",
            "Tensor input, Tensor weight, Tensor? bias, int[] stride=1, "
            "SymInt[] padding=0, int[] dilation=1, bool transposed=false, "
            "SymInt[] output_padding=0, SymInt groups=1, Any benchmark, "
            "Any deterministic, Any cudnn_enabled, Any allow_tf32",
            lowerConvolution);
  table.add("conv1d.padding conv2d.padding conv3d.padding",
            "Tensor input, Tensor weight, Tensor? bias, int[] stride=1, "
            "str padding=\"valid\", int[] dilation=1, "
            "bool transposed=false, SymInt[] output_padding=0, "
            "SymInt groups=1",
            lowerConvolution);
  table.add("conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
            "Tensor input, Tensor weight, Tensor? bias, int[] stride=1, "
            "SymInt[] padding=0, int[] dilation=1, bool transposed=true, "
            "SymInt[] output_padding=0, SymInt groups=1",
            lowerConvolution);
  table.add("im2col",
            "Tensor self, SymInt[] kernel_size, int[] dilation, "
            "SymInt[] padding, int[] stride",
            lowerImageToColumns);
  table.add("col2im",
            "Tensor self, SymInt[] output_size, SymInt[] kernel_size, "
            "int[] dilation, SymInt[] padding, int[] stride",
            lowerColumnsToImage);
}

} // namespace symshape
