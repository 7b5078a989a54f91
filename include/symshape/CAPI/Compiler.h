/*===- Compiler.h - Compiles models -------------------------------*- C -*-===*\
|*                                                                            *|
|* What `shape-compile` does, in this process. Threads may compile at once.   *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SYMSHAPE_CAPI_COMPILER_H
#define SYMSHAPE_CAPI_COMPILER_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A `.pt2` file, or MLIR as text or bytecode. */
typedef struct SymShapeSource {
  /** The file to read; or, with `data`, its name in messages. */
  const char *path;
  const void *data;
  size_t size;
} SymShapeSource;

/**
 * Each member is the option of `shape-compile` with that name, and all zeros
 * gives the defaults. A list ends with null.
 */
typedef struct SymShapeCompileOptions {
  const char *target, *triple, *cpu, *externalWeights, *sizeOne;
  bool deriveGuards;
  const char *const *name;
  const char *const *specialize;
  const char *const *require;
  const char *const *example;
  const char *const *jagged;

  /** Gets each error and warning. By default they go to standard error. */
  void (*onDiagnostic)(const char *text, void *userData);
  /** Gets the name of each step as it starts, from one thread at a time. */
  void (*onProgress)(const char *step, void *userData);
  void *userData;
} SymShapeCompileOptions;

/**
 * Writes a `.symx` file. On failure there is a diagnostic, and `output` is left
 * as it was. `options` may be null.
 */
bool symshapeCompile(const SymShapeSource *sources, size_t numSources,
                     const SymShapeCompileOptions *options, const char *output);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* SYMSHAPE_CAPI_COMPILER_H */
