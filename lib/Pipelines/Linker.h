//===- Linker.h - Runs LLD in this process ----------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_LINKER_H
#define SYMSHAPE_LIB_PIPELINES_LINKER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace symshape {

/// The bytes of a shared library, from those of ELF objects.
llvm::Expected<std::string>
linkSharedLibrary(llvm::ArrayRef<std::string> objects);

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_LINKER_H
