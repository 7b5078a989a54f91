//===- Weights.h - Stored tensors as globals --------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_WEIGHTS_H
#define SYMSHAPE_LIB_IMPORT_WEIGHTS_H

#include "Program.h"
#include "symshape/Builder/TensorBuilder.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

namespace symshape {

/// Nothing for the codes of complex, wide unsigned and 8-bit float types.
std::optional<DType> decodeDType(int64_t code);

/// Nothing, after an error, unless the layout and the dtype are supported.
std::optional<DType> readDType(TensorBuilder &builder,
                               const pt2::TensorMeta &meta);

/// The globals of a module by their names in the model, for versions to share.
using NamedGlobals = llvm::StringMap<mlir::ml_program::GlobalOp>;

class Weights {
public:
  Weights(const Archive &archive, const pt2::Program &program,
          TensorBuilder &builder, NamedGlobals &globals)
      : archive(archive), program(program), builder(builder), globals(globals) {
  }

  /// Reads a parameter, buffer or constant. Tied weights share one global.
  std::optional<Tensor> load(const std::string &name);
  /// Whether another weight views any of the same memory.
  bool isShared(const std::string &name) const;

private:
  mlir::ml_program::GlobalOp addGlobal(const std::string &name,
                                       mlir::RankedTensorType type,
                                       mlir::AsmResourceBlob data);

  const Archive &archive;
  const pt2::Program &program;
  TensorBuilder &builder;
  NamedGlobals &globals;
  /// By payload and by what is viewed of it.
  llvm::StringMap<Tensor> loaded;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_WEIGHTS_H
