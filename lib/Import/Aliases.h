//===- Aliases.h - Writes through views, as values --------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_ALIASES_H
#define SYMSHAPE_LIB_IMPORT_ALIASES_H

#include "OperatorTable.h"
#include "Program.h"

namespace symshape {

/// Memory that several names may view.
struct Storage {
  /// Its present contents.
  Tensor tensor;
  /// Counts the writes.
  unsigned version = 0;
  /// The input or the weight that it belongs to, if any.
  std::string input, weight;
  /// Whether a view of it would be a copy under other strides.
  bool dependsOnStrides = false;
};

/// One step from a storage's tensor to a view of it.
struct View {
  std::shared_ptr<const View> parent;
  /// Takes the view of another tensor of the same shape.
  std::function<Tensor(const Tensor &)> apply;
  /// For a slice, the dimension along which positions move; -1 if none does.
  std::optional<int64_t> shiftedDim;
  /// Whether this step or an earlier one may take an element twice.
  bool mayOverlap = false;
};

/// The view of `base`; `base` itself if `view` is null.
Tensor applyView(const View *view, const Tensor &base);

/// `base`, with the elements in the view replaced.
Tensor writeThroughView(TensorBuilder &builder, const View *view,
                        const Tensor &base, const Tensor &values);

/// Whether the example is dense, in order, and at the start of its storage.
bool isRowMajor(const pt2::TensorMeta &meta);

enum class Aliasing : uint8_t { Never, Always, WithTheseStrides };

/// Whether an operator that may give a view of `source` did so.
Aliasing findAliasing(const pt2::Node &node, const pt2::TensorMeta &source,
                      const pt2::TensorMeta &result);

/// For `View::shiftedDim`. The call must have been bound.
std::optional<int64_t> getShiftedDim(const pt2::Node &node, const Call &call);

/// For `View::mayOverlap`. The call must have been bound.
bool mayOverlap(const TensorBuilder &builder, const pt2::Node &node,
                const Call &call);

/// Whether PyTorch copies the first operand with its strides, and then writes
/// to a part of the copy.
bool writesToStridedCopy(const pt2::Node &node);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_ALIASES_H
