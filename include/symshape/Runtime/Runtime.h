/*===- Runtime.h - Loads and runs compiled models -----------------*- C -*-===*\
|*                                                                            *|
|* A model is immutable, and any number of threads may share it. A context    *|
|* holds the memory of one call at a time, so each thread needs its own.      *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SYMSHAPE_RUNTIME_RUNTIME_H
#define SYMSHAPE_RUNTIME_RUNTIME_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/** The values are the exit statuses of `shape-run`. */
typedef enum SymShapeStatus {
  SymShapeSuccess = 0,
  SymShapeError = 1,
  /** The inputs are outside the model's contract. The context stays usable. */
  SymShapeRefused = 3,
} SymShapeStatus;

/** Dense, in row-major order. An integer argument is an int64 of rank 0. */
typedef struct SymShapeTensor {
  /** NumPy's name, such as "float32", "int64" or "bool"; or "bfloat16". */
  const char *dtype;
  int64_t rank;
  const int64_t *shape;
  const void *data;
} SymShapeTensor;

/** All zeros gives the defaults. */
typedef struct SymShapeLoadOptions {
  /** The safetensors file of a model that was compiled without its weights. */
  const char *weights;
  /** Part of the name of a Vulkan device. By default, a discrete GPU first. */
  const char *device;
} SymShapeLoadOptions;

typedef struct SymShapeModel SymShapeModel;
typedef struct SymShapeContext SymShapeContext;

/** Why this thread's last failing call failed. */
const char *symshapeGetError(void);

/** One line for each device; valid until this thread calls this again. */
const char *symshapeListDevices(void);

/** The file holds native code: trust it as you would a shared library. */
SymShapeStatus symshapeLoadModel(const char *path,
                                 const SymShapeLoadOptions *options,
                                 SymShapeModel **model);
/** Its contexts keep what they need. */
void symshapeFreeModel(SymShapeModel *model);

/** The inputs, outputs and guards, as text for people. */
const char *symshapeDescribeModel(const SymShapeModel *model);
int64_t symshapeGetNumInputs(const SymShapeModel *model);
int64_t symshapeGetNumOutputs(const SymShapeModel *model);
/** The tensor has no data, and its dynamic sizes are -1. */
SymShapeTensor symshapeGetInputType(const SymShapeModel *model, int64_t input);

/** With 0 threads, a CPU model uses every core that the process may run on. */
SymShapeStatus symshapeCreateContext(const SymShapeModel *model,
                                     int32_t threads,
                                     SymShapeContext **context);
void symshapeFreeContext(SymShapeContext *context);

/**
 * Fills `outputs`, which must have room for each output. They belong to the
 * context and last until its next call, to which they may be passed as inputs.
 */
SymShapeStatus symshapeRun(SymShapeContext *context,
                           const SymShapeTensor *inputs, int64_t numInputs,
                           SymShapeTensor *outputs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* SYMSHAPE_RUNTIME_RUNTIME_H */
