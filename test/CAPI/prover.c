/*===- prover.c - Drives the prover from C --------------------------------===*/

#include "symshape/CAPI/Prover.h"

#include <stdio.h>

static void ask(SymShapeProver *prover, const char *question) {
  static const char *const names[] = {"false", "true", "unknown", "invalid"};
  printf("%s: %s\n", question, names[symshapeDecide(prover, question)]);
}

int main(void) {
  SymShapeProver *prover = symshapeCreateProver();
  const int64_t most = 64;
  symshapeDeclareSymbol(prover, "shift", NULL, &most);
  ask(prover, "shift <= 64");
  ask(prover, "shift >= 0");
  ask(prover, "seq < 0");

  size_t outside = symshapeGetNumFacts(prover);
  symshapeAssume(prover, "seq % 8 == 0");
  puts(symshapeExplain(prover, "seq % 2 == 0"));
  puts(symshapeSimplify(prover, "seq % 8 + max(shift, 67)"));
  symshapeKeepFacts(prover, outside);
  ask(prover, "seq % 2 == 0");

  ask(prover, "seq +");
  if (!symshapeAssume(prover, "seq >") && !symshapeExplain(prover, "(") &&
      !symshapeSimplify(prover, ")"))
    puts(symshapeGetProverError(prover));
  if (!symshapeDeclareSymbol(prover, "seq", NULL, NULL))
    puts(symshapeGetProverError(prover));
  printf("%zu facts\n", symshapeGetNumFacts(prover));
  symshapeFreeProver(prover);
  return 0;
}
