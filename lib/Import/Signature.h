//===- Signature.h - Inputs, and the conditions on them ---------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_SIGNATURE_H
#define SYMSHAPE_LIB_IMPORT_SIGNATURE_H

#include "OperatorTable.h"
#include "Program.h"

#include "symshape/Import/Import.h"
#include "symshape/Symbolic/Parser.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace symshape {

/// Gives PyTorch's symbols their meaning in terms of the function's arguments.
class Signature {
public:
  Signature(const pt2::Program &program, TensorBuilder &builder)
      : program(program), builder(builder) {}

  /// Adds an argument for each user input, and guards all that the file records
  /// about them.
  mlir::LogicalResult declare(mlir::func::FuncOp function,
                              const ImportOptions &options);
  const llvm::StringMap<Datum> &getInputs() const { return inputs; }

  /// Fails on a symbol that no input determines.
  llvm::Expected<ParsedExpr> parse(llvm::StringRef text);

private:
  void addInput(mlir::func::FuncOp function, const std::string &name,
                llvm::ArrayRef<std::string> spellings);
  void bindSymbols();
  void guardRanges(const ImportOptions &options);
  void guardRecorded();

  const pt2::Program &program;
  TensorBuilder &builder;
  llvm::StringMap<Datum> inputs;
  /// Symbols such as `s0`, and what guards call a size.
  llvm::StringMap<Expr> names;
  llvm::StringMap<ParsedExpr> parsed;
  /// Each dynamic input size, with the expression that is recorded for it.
  llvm::SmallVector<std::pair<Expr, llvm::StringRef>> recordedSizes;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_SIGNATURE_H
