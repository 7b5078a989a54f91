//===- BufferAt.h - Addresses as memref descriptors -------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_LLVMCOMMON_BUFFERAT_H
#define SYMSHAPE_LIB_CONVERSION_LLVMCOMMON_BUFFERAT_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace symshape {

/// Replaces each `symshape.buffer_at` with a cast of a descriptor.
void lowerBuffersAt(mlir::Operation *root,
                    const mlir::LLVMTypeConverter &converter);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_LLVMCOMMON_BUFFERAT_H
