//===- Tensors.h - Python's tensors as the runtime's ------------*- C++ -*-===//

#ifndef SYMSHAPE_PYTHON_BINDINGS_TENSORS_H
#define SYMSHAPE_PYTHON_BINDINGS_TENSORS_H

#include "symshape/Runtime/Runtime.h"

#include <nanobind/ndarray.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace symshape::python {

namespace nb = nanobind;

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The table of C functions by which a library, such as PyTorch, trades DLPack
/// tensors without running Python code.
struct Exchange;

/// Null if the object's library has none.
const Exchange *findExchange(nb::handle object);
void *getCurrentStream(const Exchange &library, int32_t device);

/// Describes a Python value where it lies. That must outlive this.
class Borrowed {
public:
  Borrowed() = default;
  Borrowed(const Borrowed &) = delete;

  void borrow(nb::handle object, const Exchange &library);
  /// For any other value. A CUDA array is made ready for `stream`.
  void borrowArray(nb::handle object, bool isWritten, void *stream);
  void borrow(nb::handle object);
  /// Adds the offset and the base of a view.
  void locate(nb::handle object);

  SymShapeTensor tensor{};
  /// The ordinal, if the tensor is on a CUDA device.
  int32_t device = -1;

private:
  void describe(const nb::dlpack::dltensor &view);
  bool tryArray(nb::handle object, bool isWritten);

  nb::ndarray<nb::ro> array;
  nb::object copy;
  int64_t integer = 0;
  std::unique_ptr<Borrowed> base;
};

/// A tensor of that library, or else a NumPy or DLPack array, that owns
/// `memory`. With no memory, it is a DLPack array that owns nothing.
nb::object wrap(const SymShapeTensor &tensor, SymShapeMemory *memory,
                const Exchange *library, int32_t device);

/// The bytes of the elements of a tensor with a dtype of the runtime's.
size_t countBytes(const SymShapeTensor &tensor);

} // namespace symshape::python

#endif // SYMSHAPE_PYTHON_BINDINGS_TENSORS_H
