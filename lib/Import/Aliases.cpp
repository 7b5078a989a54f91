//===- Aliases.cpp - Writes through views, as values ----------------------===//

#include "Aliases.h"

#include "symshape/Builder/Algorithms.h"
#include "symshape/Symbolic/Parser.h"

#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/StringExtras.h"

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

namespace {
/// The numbers of the traced example. Sizes from data have none, so where one
/// is involved, each symbol gets a number of its own.
class Example {
public:
  explicit Example(ArrayRef<const pt2::TensorMeta *> metas)
      : hasHints(llvm::all_of(metas, [](const pt2::TensorMeta *meta) {
          return pt2::getExample(meta->sizes) && pt2::getExample(meta->strides);
        })) {}

  std::optional<SmallVector<int64_t>> get(ArrayRef<pt2::Size> sizes);

private:
  bool hasHints;
  llvm::StringMap<int64_t> standIns;
};
} // namespace

std::optional<SmallVector<int64_t>> Example::get(ArrayRef<pt2::Size> sizes) {
  if (hasHints)
    return pt2::getExample(sizes);
  // It has many divisors, so that views that split a size stay exact.
  constexpr int64_t kUnit = 720;
  ExprContext context;
  auto resolve = [&](StringRef name) {
    return context.getConstant(
        standIns.try_emplace(name, kUnit * (standIns.size() + 1))
            .first->second);
  };
  SmallVector<int64_t> numbers;
  for (const pt2::Size &size : sizes) {
    std::optional<ParsedExpr> parsed =
        expectedToOptional(parseExpr(size.text, context, resolve));
    if (!parsed || !parsed->value.asInt64())
      return std::nullopt;
    numbers.push_back(*parsed->value.asInt64());
  }
  return numbers;
}

/// The runs of evenly spaced elements in the example, innermost first, as
/// counts and strides. Two tensors with the same runs are views of each other.
static std::optional<SmallVector<std::pair<int64_t, int64_t>>>
getRuns(const pt2::TensorMeta &meta, Example &example) {
  auto sizes = example.get(meta.sizes), strides = example.get(meta.strides);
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
  Example example(&meta);
  auto runs = getRuns(meta, example);
  return runs && meta.offset.text == "0" &&
         (runs->empty() || (runs->size() == 1 && runs->front().second == 1));
}

/// Whether an `einsum` of one operand keeps a dimension for each of its labels.
static bool sumsNothing(const pt2::Node &node, const pt2::TensorMeta &source,
                        const pt2::TensorMeta &result) {
  const auto *equation = node.inputs.front().argument.getIf<std::string>();
  llvm::SmallSet<char, 8> labels;
  size_t numRepeated = 0;
  for (char label : equation ? StringRef(*equation).split("->").first : "")
    numRepeated += llvm::isAlpha(label) && !labels.insert(label).second;
  return result.sizes.size() + numRepeated == source.sizes.size();
}

Aliasing findAliasing(const pt2::Node &node, const pt2::TensorMeta &source,
                      const pt2::TensorMeta &result) {
  StringRef name = StringRef(node.target).split('.').second.split('.').first;
  auto isSet = [](const pt2::NamedArgument &input) {
    return input.name == "copy" && input.argument.getIf<bool>() &&
           *input.argument.getIf<bool>();
  };
  if (source.dtype != result.dtype || source.device != result.device ||
      llvm::any_of(node.inputs, isSet) ||
      (name == "einsum" && !sumsNothing(node, source, result)))
    return Aliasing::Never;
  if (!llvm::is_contained(
          {"contiguous", "flatten", "ravel", "reshape", "reshape_as", "to"},
          name))
    return Aliasing::Always;
  Example example({&source, &result});
  auto before = getRuns(source, example), after = getRuns(result, example);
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

bool mayOverlap(const TensorBuilder &builder, const pt2::Node &node,
                const Call &call) {
  if (node.target == "aten.unfold")
    return !builder.proves(le(call.getExpr("size"), call.getInt("step")));
  if (node.target != "aten.as_strided")
    return false;
  // Of any two dimensions, one must step over the whole of the other.
  Shape sizes = call.getExprs("size"), strides = call.getExprs("stride");
  auto spans = [&](size_t outer, size_t inner) {
    return builder.proves(ge(strides[outer], strides[inner] * sizes[inner]));
  };
  for (size_t i = 0; i < sizes.size(); ++i)
    for (size_t j = 0; j < i; ++j)
      if (!spans(i, j) && !spans(j, i))
        return true;
  return false;
}

bool writesToStridedCopy(const pt2::Node &node) {
  return llvm::is_contained(
      {"aten.diagonal_scatter", "aten.select_scatter", "aten.slice_scatter"},
      node.target);
}

} // namespace symshape
