//===- Prover.cpp - The C API of the prover -------------------------------===//

#include "symshape/CAPI/Prover.h"

#include "symshape/Symbolic/TextProver.h"

#include "llvm/ADT/StringExtras.h"

using namespace symshape;

struct SymShapeProver {
  bool check(llvm::Error failure) {
    if (!failure)
      return true;
    error = toString(std::move(failure));
    return false;
  }

  TextProver prover{/*isOpen=*/true};
  std::string error, result;
};

SymShapeProver *symshapeCreateProver() { return new SymShapeProver; }

void symshapeFreeProver(SymShapeProver *prover) { delete prover; }

const char *symshapeGetProverError(const SymShapeProver *prover) {
  return prover->error.c_str();
}

bool symshapeDeclareSymbol(SymShapeProver *prover, const char *name,
                           const int64_t *lower, const int64_t *upper) {
  auto read = [](const int64_t *bound) {
    return bound ? std::optional(BigInt(*bound)) : std::nullopt;
  };
  return prover->check(prover->prover.declare(name, read(lower), read(upper)));
}

bool symshapeAssume(SymShapeProver *prover, const char *condition) {
  return prover->check(prover->prover.assume(condition));
}

size_t symshapeGetNumFacts(const SymShapeProver *prover) {
  return prover->prover.getNumFacts();
}

void symshapeKeepFacts(SymShapeProver *prover, size_t count) {
  prover->prover.keepFacts(count);
}

SymShapeAnswer symshapeDecide(SymShapeProver *prover, const char *question) {
  Truth truth = Truth::Unknown;
  if (!prover->check(prover->prover.decide(question).moveInto(truth)))
    return SymShapeInvalid;
  return truth == Truth::Unknown ? SymShapeUnknown
         : truth == Truth::True  ? SymShapeTrue
                                 : SymShapeFalse;
}

const char *symshapeExplain(SymShapeProver *prover, const char *question) {
  llvm::SmallVector<std::string> lines;
  if (!prover->check(prover->prover.explain(question).moveInto(lines)))
    return nullptr;
  prover->result = llvm::join(lines, "\n");
  return prover->result.c_str();
}

const char *symshapeSimplify(SymShapeProver *prover, const char *expression) {
  if (!prover->check(
          prover->prover.simplify(expression).moveInto(prover->result)))
    return nullptr;
  return prover->result.c_str();
}
