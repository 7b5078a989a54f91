//===- RegisterTile.h - The part of a matmul in registers -------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_REGISTERTILE_H
#define SYMSHAPE_ANALYSIS_REGISTERTILE_H

#include "symshape/Analysis/OpClasses.h"

namespace symshape {

/// The accumulators that a CPU's inner loop keeps: `rows` by `vectors`.
struct RegisterTile {
  int64_t rows, vectors, lanes;

  int64_t getWidth() const { return vectors * lanes; }
};

/// Checks the `vector-bits` option of a pass that runs on `root`.
mlir::LogicalResult verifyVectorBits(mlir::Operation *root,
                                     unsigned vectorBits);

/// Depends only on types, so that packing and code generation agree.
RegisterTile chooseRegisterTile(const Contraction &contraction,
                                unsigned vectorBits);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_REGISTERTILE_H
