//===- Model.h - What all calls of a model share ----------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_MODEL_H
#define SYMSHAPE_LIB_RUNTIME_MODEL_H

#include "Operators.h"

#include "symshape/Runtime/Runtime.h"

namespace symshape::runtime {

class Model {
public:
  Model(const std::string &path, const SymShapeLoadOptions &options);

  const Manifest &getManifest() const { return manifest; }
  std::string_view getBytes() const { return file.getBytes(); }
  const Device &getDevice() const { return *device; }
  abi::HostFunction getVersion(size_t number) const { return versions[number]; }
  const Operator &getOperator(size_t call) const { return operators[call]; }
  const std::vector<abi::Address> &getGlobals() const { return addresses; }

private:
  void addGlobal(Buffer buffer);

  MappedFile file;
  std::optional<MappedFile> weightsFile;
  Manifest manifest;
  NativeLibrary library;
  std::vector<abi::HostFunction> versions;
  std::vector<Operator> operators;
  std::unique_ptr<Device> device;
  std::vector<Buffer> globals;
  std::vector<abi::Address> addresses;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_MODEL_H
