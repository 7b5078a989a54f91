//===- Support.h - Expressions from text, for tests -------------*- C++ -*-===//

#ifndef SYMSHAPE_TEST_SYMBOLIC_SUPPORT_H
#define SYMSHAPE_TEST_SYMBOLIC_SUPPORT_H

#include "symshape/Symbolic/Facts.h"
#include "symshape/Symbolic/Parser.h"

#include "llvm/ADT/StringMap.h"

#include <gtest/gtest.h>

namespace symshape {

/// Each name is a new unbounded symbol.
class SymbolicTest : public testing::Test {
protected:
  llvm::Expected<ParsedExpr> tryParse(llvm::StringRef text) {
    return parseExpr(text, context, [&](llvm::StringRef name) {
      Expr &symbol = symbols[name];
      if (!symbol && name != "undefined")
        symbol = context.createSymbol(name);
      return symbol;
    });
  }

  Expr parse(llvm::StringRef text) {
    return llvm::cantFail(tryParse(text)).value;
  }

  Facts assume(llvm::StringRef text) { return Facts().with(parse(text)); }

  ExprContext context;
  llvm::StringMap<Expr> symbols;
};

inline std::ostream &operator<<(std::ostream &os, Expr expr) {
  return os << expr.str();
}

} // namespace symshape

#endif // SYMSHAPE_TEST_SYMBOLIC_SUPPORT_H
