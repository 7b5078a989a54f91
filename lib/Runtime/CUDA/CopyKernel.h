//===- CopyKernel.h - Copies views of device memory -------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_CUDA_COPYKERNEL_H
#define SYMSHAPE_LIB_RUNTIME_CUDA_COPYKERNEL_H

#include "Views.h"

namespace symshape::runtime::cuda {

/// Its one argument is the address of a block from `describeCopy`.
Kernel getCopyKernel();

/// Empty if there is nothing to copy.
std::vector<int64_t> describeCopy(const View &view, abi::Address dense,
                                  bool isReading);

} // namespace symshape::runtime::cuda

#endif // SYMSHAPE_LIB_RUNTIME_CUDA_COPYKERNEL_H
