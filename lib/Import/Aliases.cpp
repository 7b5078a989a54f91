//===- Aliases.cpp - Writes through views, as values ----------------------===//

#include "Aliases.h"

#include "symshape/Builder/Algorithms.h"

using namespace mlir;

namespace symshape {

Tensor applyView(const View *view, const Tensor &base) {
  return view ? view->apply(applyView(view->parent.get(), base)) : base;
}

/// The same view of a tensor of positions says where each element belongs.
Tensor writeThroughView(TensorBuilder &builder, const View *view,
                        const Tensor &base, const Tensor &values) {
  llvm::SmallDenseSet<int64_t> shifted;
  bool isSlice = true;
  for (const View *step = view; step; step = step->parent.get()) {
    isSlice &= step->shiftedDim.has_value();
    if (step->shiftedDim.value_or(-1) >= 0)
      shifted.insert(*step->shiftedDim);
  }
  if (isSlice && builder.simplify(values.shape) == builder.simplify(base.shape))
    return values;
  // With no reshape around it, the scatter can update state in place.
  if (isSlice && shifted.size() <= 1) {
    int64_t dim = shifted.empty() ? 0 : *shifted.begin();
    return scatter(builder, CombiningKind::assign, base,
                   applyView(view, builder.iota(base.shape, dim)), values, dim,
                   Collisions::None);
  }
  Tensor flat = builder.flatten(base);
  Tensor positions =
      applyView(view, builder.reshape(builder.iota(flat.shape, 0), base.shape));
  return builder.reshape(scatter(builder, CombiningKind::assign, flat,
                                 builder.flatten(positions),
                                 builder.flatten(values), 0, Collisions::None),
                         base.shape);
}

/// The runs of evenly spaced elements in the example, innermost first, as
/// counts and strides. Two tensors with the same runs are views of each other.
static std::optional<SmallVector<std::pair<int64_t, int64_t>>>
getRuns(const pt2::TensorMeta &meta) {
  auto sizes = pt2::getExample(meta.sizes),
       strides = pt2::getExample(meta.strides);
  if (!sizes || !strides)
    return std::nullopt;
  SmallVector<std::pair<int64_t, int64_t>> runs;
  for (auto [size, stride] :
       llvm::zip(llvm::reverse(*sizes), llvm::reverse(*strides))) {
    if (size == 1)
      continue;
    if (!runs.empty() &&
        BigInt(runs.back().first) * runs.back().second == stride)
      runs.back().first = static_cast<int64_t>(
          llvm::SaturatingMultiply<uint64_t>(runs.back().first, size));
    else
      runs.emplace_back(size, stride);
  }
  return runs;
}

bool isRowMajor(const pt2::TensorMeta &meta) {
  auto runs = getRuns(meta);
  return runs && meta.offset.text == "0" &&
         (runs->empty() || (runs->size() == 1 && runs->front().second == 1));
}

Aliasing findAliasing(const pt2::Node &node, const pt2::TensorMeta &source,
                      const pt2::TensorMeta &result) {
  StringRef name = StringRef(node.target).split('.').second.split('.').first;
  auto isSet = [](const pt2::NamedArgument &input) {
    return input.name == "copy" && input.argument.getIf<bool>() &&
           *input.argument.getIf<bool>();
  };
  if (source.dtype != result.dtype || llvm::any_of(node.inputs, isSet))
    return Aliasing::Never;
  if (!llvm::is_contained(
          {"contiguous", "flatten", "ravel", "reshape", "reshape_as", "to"},
          name))
    return Aliasing::Always;
  auto before = getRuns(source), after = getRuns(result);
  if (before && after && before != after)
    return Aliasing::Never;
  return name == "to" ? Aliasing::Always : Aliasing::WithTheseStrides;
}

std::optional<int64_t> getShiftedDim(const pt2::Node &node, const Call &call) {
  if (node.target == "aten.alias" || node.target == "aten.detach")
    return -1;
  if (node.target != "aten.slice.Tensor" && node.target != "aten.narrow")
    return std::nullopt;
  bool isPrefix = (!call.has("start") || call.getExpr("start").is(0)) &&
                  (!call.has("step") || call.getExpr("step").is(1));
  return isPrefix ? -1 : call.getInt("dim");
}

} // namespace symshape
