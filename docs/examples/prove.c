/*===- prove.c - Asks the prover, from C ----------------------------------===*/

#include "symshape/CAPI/Prover.h"

#include <stdio.h>

int main(void) {
  SymShapeProver *prover = symshapeCreateProver();
  symshapeAssume(prover, "seq % 8 == 0");
  if (symshapeDecide(prover, "seq // 4 * 4 == seq") == SymShapeTrue)
    puts("no mask is needed");
  puts(symshapeSimplify(prover, "max(seq, seq // 2) + seq % 8"));
  puts(symshapeExplain(prover, "seq % 16 == 0"));
  symshapeFreeProver(prover);
  return 0;
}
