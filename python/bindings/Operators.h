//===- Operators.h - Custom operators written in Python ---------*- C++ -*-===//

#ifndef SYMSHAPE_PYTHON_BINDINGS_OPERATORS_H
#define SYMSHAPE_PYTHON_BINDINGS_OPERATORS_H

#include <cstdint>
#include <exception>

namespace symshape::python {

/// Registers PyTorch's implementation, if it has one. Needs no GIL.
void registerFromPyTorch(const char *name);

/// What this thread's operators share with the call or load around them.
struct OperatorScope {
  /// The CUDA device of the call's inputs, or -1.
  int32_t device = -1;
  /// What Python raised, which cannot pass through the runtime.
  std::exception_ptr error;
};
OperatorScope &getOperatorScope();

} // namespace symshape::python

#endif // SYMSHAPE_PYTHON_BINDINGS_OPERATORS_H
