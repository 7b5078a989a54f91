//===- ArenaLayout.h - Offsets for buffers of symbolic size -----*- C++ -*-===//

#ifndef SYMSHAPE_LIB_TRANSFORMS_ARENALAYOUT_H
#define SYMSHAPE_LIB_TRANSFORMS_ARENALAYOUT_H

#include "symshape/Symbolic/Facts.h"

namespace symshape {

/// A buffer that is in use from one step up to and including another.
struct Lifetime {
  Expr bytes;
  size_t first, last;
};

struct ArenaLayout {
  llvm::SmallVector<Expr> offsets;
  Expr bytes;
  /// The most that is in use at one step, which no layout can beat.
  Expr liveBytes;
};

/// Buffers whose lifetimes meet do not overlap, at any sizes. They must be in
/// the order of their first steps, and there must be at least one.
ArenaLayout layOutArena(llvm::ArrayRef<Lifetime> buffers, const Facts &facts);

} // namespace symshape

#endif // SYMSHAPE_LIB_TRANSFORMS_ARENALAYOUT_H
