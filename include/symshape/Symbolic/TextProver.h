//===- TextProver.h - Questions about sizes, as text ------------*- C++ -*-===//

#ifndef SYMSHAPE_SYMBOLIC_TEXTPROVER_H
#define SYMSHAPE_SYMBOLIC_TEXTPROVER_H

#include "symshape/Symbolic/Prover.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace symshape {

/// "true", "false" or "unknown".
llvm::StringRef getName(Truth truth);

/// Named symbols, facts and questions, in the syntax of `parseExpr`.
class TextProver {
public:
  /// With `isOpen`, a name that was not declared is a size, from 0 up.
  explicit TextProver(bool isOpen) : isOpen(isOpen) {}

  /// The bounds are inclusive.
  llvm::Error declare(llvm::StringRef name, const std::optional<BigInt> &lower,
                      const std::optional<BigInt> &upper);
  llvm::Error assume(llvm::StringRef condition);
  size_t getNumFacts() const { return facts.size(); }
  /// Forgets all but the first `count` facts.
  void keepFacts(size_t count);

  llvm::Expected<Truth> decide(llvm::StringRef question);
  /// The answer, and then the reasons, one on each line.
  llvm::Expected<llvm::SmallVector<std::string>>
  explain(llvm::StringRef question);
  /// An expression with the same value wherever the facts hold.
  llvm::Expected<std::string> simplify(llvm::StringRef expression);

private:
  llvm::Expected<Expr> parse(llvm::StringRef text);
  llvm::Expected<Expr> parseCondition(llvm::StringRef text);
  std::string describe(const Assignment &point) const;

  bool isOpen;
  ExprContext context;
  llvm::StringMap<Expr> symbols;
  llvm::SmallVector<Expr, 16> facts;
  llvm::SmallVector<std::string> factTexts;
};

} // namespace symshape

#endif // SYMSHAPE_SYMBOLIC_TEXTPROVER_H
