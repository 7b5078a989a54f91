//===- Timing.h - Prints how long a call takes ------------------*- C++ -*-===//

#ifndef SYMSHAPE_TOOLS_SHAPE_RUN_TIMING_H
#define SYMSHAPE_TOOLS_SHAPE_RUN_TIMING_H

#include "symshape/Runtime/Runtime.h"

#include <functional>

namespace symshape {

/// Repeats the call for a second.
void benchmark(const char *subject, const std::function<void()> &call);

/// Prints the kernels of a call on the context, slowest first. Each launch
/// counts with its fastest time, so that noise drops out.
void profile(SymShapeContext *context, const std::function<void()> &call);

} // namespace symshape

#endif // SYMSHAPE_TOOLS_SHAPE_RUN_TIMING_H
