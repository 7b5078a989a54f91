//===- Status.h - The C API's statuses as exceptions ------------*- C++ -*-===//

#ifndef SYMSHAPE_TOOLS_SHAPE_RUN_STATUS_H
#define SYMSHAPE_TOOLS_SHAPE_RUN_STATUS_H

#include "symshape/Runtime/Runtime.h"

#include <stdexcept>

namespace symshape {

struct RuntimeFailure : std::runtime_error {
  explicit RuntimeFailure(SymShapeStatus status)
      : std::runtime_error(symshapeGetError()), status(status) {}
  SymShapeStatus status;
};

inline void check(SymShapeStatus status) {
  if (status != SymShapeSuccess)
    throw RuntimeFailure(status);
}

} // namespace symshape

#endif // SYMSHAPE_TOOLS_SHAPE_RUN_STATUS_H
