//===- Processor.h - The processors that code is made for -------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_PROCESSOR_H
#define SYMSHAPE_LIB_PIPELINES_PROCESSOR_H

#include "symshape/Pipelines/Compile.h"

#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

namespace symshape {

/// A family of processors, which the runtime can test for by name.
struct Processor {
  llvm::Triple::ArchType architecture;
  llvm::StringLiteral name, llvmName;
  unsigned vectorBits;
};

llvm::Expected<Processor> chooseProcessor(const CompileOptions &options);

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_PROCESSOR_H
