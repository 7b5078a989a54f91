//===- Signature.h - Inputs, and the conditions on them ---------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_SIGNATURE_H
#define SYMSHAPE_LIB_IMPORT_SIGNATURE_H

#include "OperatorTable.h"
#include "Program.h"

#include "symshape/Import/Import.h"
#include "symshape/Symbolic/Parser.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "llvm/ADT/StringSet.h"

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

  /// Enforces the recorded guards on the bases of these inputs, and marks the
  /// inputs whose layout is asked for.
  void finish(mlir::func::FuncOp function,
              const llvm::StringSet<> &exposedInputs);

  /// Nothing unless the text is an integer whose symbols all have a meaning.
  std::optional<ParsedExpr> parseInteger(llvm::StringRef text);
  /// If `text` is linear in one symbol with no meaning, gives it the one that
  /// makes `text` equal `actual`. With `onlyBare`, `text` must be that symbol.
  void solve(llvm::StringRef text, Expr actual, bool onlyBare = false);

  /// An input's strides, and then its offset, as the caller passes them.
  llvm::ArrayRef<Expr> getLayout(llvm::StringRef input) const {
    return layouts.at(input);
  }
  /// Guards that an input lies in memory as it did when it was traced.
  void requireTracedLayout(llvm::StringRef input);

private:
  /// Fails on a symbol that has no meaning yet.
  llvm::Expected<ParsedExpr> parse(llvm::StringRef text);
  void addInput(mlir::func::FuncOp function, const std::string &name,
                llvm::ArrayRef<std::string> spellings);
  void bindSymbols();
  void guardRanges(const ImportOptions &options);
  /// Whether it gave any size a new symbol, of which nothing is known yet.
  bool factorSizes();
  void guardRecorded(const std::string &text);
  void declareJagged(llvm::StringRef text);

  const pt2::Program &program;
  TensorBuilder &builder;
  llvm::StringMap<Datum> inputs;
  /// Symbols such as `s0`, and what guards call a size.
  llvm::StringMap<Expr> names;
  llvm::StringMap<ParsedExpr> parsed;
  llvm::StringMap<Shape> layouts;
  /// The input that each symbol for a base's size belongs to.
  llvm::DenseMap<Expr, std::string> baseOwners;
  std::vector<std::string> baseGuards;
  /// Each dynamic input size, with the expression that is recorded for it.
  llvm::SmallVector<std::pair<Expr, llvm::StringRef>> recordedSizes;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_SIGNATURE_H
