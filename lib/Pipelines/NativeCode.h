//===- NativeCode.h - From the LLVM dialect to a library --------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_NATIVECODE_H
#define SYMSHAPE_LIB_PIPELINES_NATIVECODE_H

#include "symshape/Pipelines/Compile.h"

#include "llvm/Support/Error.h"

namespace symshape {

/// A family of processors, which the runtime can test for by name.
struct Processor {
  llvm::StringLiteral name;
  unsigned vectorBits;
};

llvm::Expected<Processor> chooseProcessor(const CompileOptions &options);

/// The bytes of a shared library, from a module of only the LLVM dialect.
llvm::Expected<std::string> buildSharedLibrary(mlir::ModuleOp module,
                                               const Processor &processor);

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_NATIVECODE_H
