//===- NativeCode.h - From the LLVM dialect to a library --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_NATIVECODE_H
#define SYMSHAPE_LIB_PIPELINES_NATIVECODE_H

#include "Processor.h"

namespace symshape {

/// The bytes of a shared library, from a module of only the LLVM dialect.
llvm::Expected<std::string> buildSharedLibrary(mlir::ModuleOp module,
                                               const Processor &processor);

/// PTX for compute capability 8.0 and later, from a `gpu.module` of only the
/// NVVM and LLVM dialects.
llvm::Expected<std::string> buildPTX(mlir::Operation *module);

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_NATIVECODE_H
