//===- Views.h - Tensors as callers lay them out ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_VIEWS_H
#define SYMSHAPE_LIB_RUNTIME_VIEWS_H

#include "Manifest.h"

#include "symshape/Runtime/Runtime.h"

#include <stdexcept>

namespace symshape::runtime {

/// The inputs are outside the model's contract.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Refuses a tensor of another rank, dtype or static size. Returns the size of
/// its elements.
size_t checkType(const Input &input, const SymShapeTensor &tensor);

inline SymShapeTensor makeDense(const TensorType &type, const int64_t *shape,
                                void *data) {
  return {type.dtype->name,
          static_cast<int64_t>(type.shape.size()),
          shape,
          data,
          nullptr,
          0,
          nullptr,
          false};
}

/// What an implicit input asks of a tensor's layout.
int64_t readLayout(const Implicit &implicit, const SymShapeTensor &tensor);

/// The memory of a tensor whose type has been checked. It keeps no pointer to
/// the tensor's shape or strides.
class View {
public:
  void assign(const SymShapeTensor &tensor, int64_t itemBytes);

  char *getStart() const { return start; }
  const std::vector<int64_t> &getShape() const { return shape; }
  const std::vector<int64_t> &getStrides() const { return strides; }
  int64_t getItemBytes() const { return itemBytes; }
  bool isEmpty() const;
  bool isDense() const;
  /// Whether the ranges of addresses meet.
  bool overlaps(const View &other) const;
  bool isWithin(const View &other) const;
  /// Whether two of its own elements may have one address.
  bool overlapsItself() const;

  void copyTo(char *dense) const { copy(dense, /*isReading=*/true); }
  void copyFrom(char *dense) const { copy(dense, /*isReading=*/false); }

private:
  std::pair<char *, char *> getBounds() const;
  void copy(char *dense, bool isReading) const;
  char *copy(size_t dim, char *position, char *dense, bool isReading) const;

  char *start = nullptr;
  int64_t itemBytes = 0;
  /// Strides are in bytes.
  std::vector<int64_t> shape, strides;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_VIEWS_H
