//===- Windows.cpp - Windows that slide over the last dimensions ----------===//

#include "Windows.h"

using namespace mlir;

namespace symshape {

/// Keeps the products of strides, dilations and sizes within 64 bits.
static constexpr int64_t kMaxStep = int64_t{1} << 31;

Shape getPerDim(TensorBuilder &builder, const Call &call, StringRef name,
                size_t count) {
  Shape values = call.getExprs(name);
  if (values.size() != 1 && values.size() != count)
    builder.fail() << "'" << name << "' must have " << count << " values";
  Expr first = values.empty() ? builder.constant(1) : values.front();
  values.resize(count, first);
  return values;
}

SmallVector<Window> getWindows(TensorBuilder &builder, const Call &call,
                               ArrayRef<Expr> sizes) {
  auto get = [&](StringRef name, ArrayRef<Expr> omitted) {
    bool isGiven = call.has(name) && !call.get(name).getIf<std::string>() &&
                   !call.getList(name).empty();
    return isGiven ? getPerDim(builder, call, name, sizes.size())
                   : Shape(omitted);
  };
  auto toStep = [&](Expr step) -> int64_t {
    int64_t value = step.asInt64().value_or(0);
    if (value >= 1 && value < kMaxStep)
      return value;
    builder.fail() << "a stride or a dilation must be a positive constant";
    return 1;
  };
  SmallVector<Window> windows;
  for (auto [size, stride, dilation, padding] : llvm::zip_equal(
           sizes, get("stride", sizes),
           get("dilation", Shape(sizes.size(), builder.constant(1))),
           get("padding", Shape(sizes.size(), builder.constant(0))))) {
    builder.require(ge(size, 1), "a window cannot be empty");
    builder.require(ge(padding, 0), "padding cannot be negative");
    windows.push_back(
        {size, toStep(stride), toStep(dilation), padding, padding});
  }
  return windows;
}

Shape countPlacements(TensorBuilder &builder, ArrayRef<Expr> shape,
                      ArrayRef<Window> windows, bool roundsUp) {
  Shape placements;
  for (auto [size, window] :
       llvm::zip_equal(shape.take_back(windows.size()), windows)) {
    Expr slack = size + window.before + window.after - window.getSpan() +
                 (roundsUp ? window.stride - 1 : 0);
    builder.require(ge(size, 1),
                    "a window cannot slide over an empty dimension");
    builder.require(ge(slack, 0),
                    "a window cannot be larger than its padded input");
    Expr last = floorDiv(slack, window.stride);
    // No placement starts past the input.
    if (roundsUp)
      last = min(last, floorDiv(size + window.before - 1, window.stride));
    placements.push_back(builder.simplify(last + 1));
  }
  return placements;
}

Tensor padForWindows(TensorBuilder &builder, Tensor input,
                     ArrayRef<Window> windows, ArrayRef<Expr> placements,
                     double value) {
  auto dim = static_cast<int64_t>(input.shape.size() - windows.size());
  for (auto [window, count] : llvm::zip_equal(windows, placements)) {
    // Constant amounts make simpler kernels than exact ones.
    Expr reach = window.locate(count - 1, window.size - 1) + 1;
    bool fits = builder.proves(le(reach, input.shape[dim] + window.after));
    input = padDim(builder, input, dim++, window.before,
                   window.after + (fits ? 0 : window.stride - 1), value);
  }
  return input;
}

SmallVector<AffineExpr> slide(TensorBuilder &builder, ArrayRef<Window> windows,
                              int64_t placementLoop, int64_t elementLoop) {
  return llvm::map_to_vector(windows, [&](const Window &window) {
    return builder.getLoop(placementLoop++) * window.stride +
           builder.getLoop(elementLoop++) * window.dilation;
  });
}

} // namespace symshape
