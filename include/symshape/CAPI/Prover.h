/*===- Prover.h - Decides conditions on sizes ---------------------*- C -*-===*\
|*                                                                            *|
|* Expressions are text in Python's syntax. A prover belongs to one thread at *|
|* a time. Text that it returns is valid until the next call on it.           *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SYMSHAPE_CAPI_PROVER_H
#define SYMSHAPE_CAPI_PROVER_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum SymShapeAnswer {
  /** It holds nowhere that the facts do. */
  SymShapeFalse,
  /** It holds wherever the facts do. */
  SymShapeTrue,
  /** Neither was proved. */
  SymShapeUnknown,
  /** The text cannot be read. */
  SymShapeInvalid,
} SymShapeAnswer;

typedef struct SymShapeProver SymShapeProver;

SymShapeProver *symshapeCreateProver(void);
void symshapeFreeProver(SymShapeProver *prover);

/** Why a call last gave false, null or `SymShapeInvalid`. */
const char *symshapeGetProverError(const SymShapeProver *prover);

/**
 * The bounds are inclusive, and null is no bound. A name that is used without
 * being declared is a size, from 0 up.
 */
bool symshapeDeclareSymbol(SymShapeProver *prover, const char *name,
                           const int64_t *lower, const int64_t *upper);

bool symshapeAssume(SymShapeProver *prover, const char *condition);
size_t symshapeGetNumFacts(const SymShapeProver *prover);
/** Forgets all but the first `count` facts, as at the end of a scope. */
void symshapeKeepFacts(SymShapeProver *prover, size_t count);

SymShapeAnswer symshapeDecide(SymShapeProver *prover, const char *question);
/** The answer, and then the facts used or a counterexample, in lines. */
const char *symshapeExplain(SymShapeProver *prover, const char *question);
/** An expression with the same value wherever the facts hold. */
const char *symshapeSimplify(SymShapeProver *prover, const char *expression);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* SYMSHAPE_CAPI_PROVER_H */
