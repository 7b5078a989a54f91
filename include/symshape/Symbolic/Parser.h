//===- Parser.h - Reads expression text -------------------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_PARSER_H
#define SYMSHAPE_SYMBOLIC_PARSER_H

#include "symshape/Symbolic/Expr.h"

#include "llvm/Support/Error.h"

namespace symshape {

struct ParsedExpr {
  Expr value;
  /// Holds when Python would evaluate the text without dividing by 0, and the
  /// rounding of floats cannot change the value.
  Expr isDefined;
};

/// Gives the meaning of a name, such as `s0` or `L['x'].size()[1]`, or null.
using NameResolver = llvm::function_ref<Expr(llvm::StringRef)>;

/// Parses an integer or a condition in Python syntax. That covers both the
/// infix text of PyTorch's guards and SymPy's `srepr`, which is nested calls.
llvm::Expected<ParsedExpr> parseExpr(llvm::StringRef text, ExprContext &context,
                                     NameResolver resolve);

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_PARSER_H
