//===- expression.cpp - Fuzzes the parser of expression text --------------===//

#include "symshape/Symbolic/TextProver.h"

/// Each line but the last is a fact.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(reinterpret_cast<const char *>(data), size)
      .split(lines, '\n');
  llvm::StringRef question = lines.pop_back_val();
  symshape::TextProver prover(/*isOpen=*/true);
  for (llvm::StringRef fact : lines)
    consumeError(prover.assume(fact));
  consumeError(prover.simplify(question).takeError());
  consumeError(prover.decide(question).takeError());
  return 0;
}
