//===- IndexWidth.h - When 32-bit indices are enough ------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_INDEXWIDTH_H
#define SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_INDEXWIDTH_H

#include "Kernel/LoopEmitter.h"

namespace symshape {

/// 32 if that is proved enough for all that `emitter` has built in `function`,
/// and otherwise 64.
int32_t chooseIndexBits(const LoopEmitter &emitter, mlir::Operation *function);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNELSTOGPU_INDEXWIDTH_H
