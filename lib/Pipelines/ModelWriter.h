//===- ModelWriter.h - Writes .symx and safetensors files -------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_PIPELINES_MODELWRITER_H
#define SYMSHAPE_LIB_PIPELINES_MODELWRITER_H

#include "llvm/Support/JSON.h"

namespace symshape {

/// Collects the contents of a model. It copies no data, so what it is given
/// must outlive it.
class ModelWriter {
public:
  explicit ModelWriter(std::function<void()> onWritten)
      : onWritten(std::move(onWritten)) {}

  /// Returns the manifest's reference to the section.
  llvm::json::Value addSection(llvm::StringRef data);
  /// `weight` is the manifest's entry, which must have a name.
  void addExternalWeight(const llvm::json::Object &weight,
                         llvm::StringRef data);

  /// Writes both files or neither. `weightsPath` may be empty.
  llvm::Error writeFiles(llvm::StringRef path, llvm::StringRef weightsPath,
                         llvm::json::Object manifest) const;

private:
  void writeModel(llvm::raw_ostream &os, llvm::json::Object manifest) const;
  void writeExternalWeights(llvm::raw_ostream &os) const;
  void write(llvm::raw_ostream &os, llvm::StringRef data) const;

  std::function<void()> onWritten;
  llvm::SmallVector<llvm::StringRef> sections, externalData;
  uint64_t sectionBytes = 0, externalBytes = 0;
  llvm::json::Object externalHeader;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_PIPELINES_MODELWRITER_H
