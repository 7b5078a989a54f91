/*===- Runtime.h - Loads and runs compiled models -----------------*- C -*-===*\
|*                                                                            *|
|* A model is immutable, and any number of threads may share it. A context    *|
|* holds the memory of one call at a time, so each thread needs its own.      *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SYMSHAPE_RUNTIME_RUNTIME_H
#define SYMSHAPE_RUNTIME_RUNTIME_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stdbool.h>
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

/**
 * An integer argument is an int64 of rank 0. With no strides or offset, the
 * tensor is dense and in row-major order, as outputs always are.
 */
typedef struct SymShapeTensor {
  /** NumPy's name, such as "float32", "int64" or "bool"; or "bfloat16". */
  const char *dtype;
  int64_t rank;
  const int64_t *shape;
  /** Written to only if `symshapeWritesInput` says so. */
  void *data;
  /** In elements. They may be 0 or negative. */
  const int64_t *strides;
  /** How many elements after `data` the first one lies. */
  int64_t offset;
  /** The tensor that this is a view of. Only a model's guards look at it. */
  const struct SymShapeTensor *base;
  /** Whether `data` is an address on the model's CUDA device. */
  bool isOnDevice;
} SymShapeTensor;

typedef struct SymShapeNamedTensor {
  const char *name;
  SymShapeTensor value;
} SymShapeNamedTensor;

/** All zeros gives the defaults. */
typedef struct SymShapeLoadOptions {
  /** The safetensors file of a model that was compiled without its weights. */
  const char *weights;
  /** Part of the name of a GPU, or like "cuda:1". By default, the best one. */
  const char *device;
  /** In place of `weights`: dense host tensors, which outlive the model. */
  const SymShapeNamedTensor *tensors;
  int64_t numTensors;
  /** Called for a custom operator that is not registered, to register it. */
  void (*onMissingOperator)(const char *name);
} SymShapeLoadOptions;

typedef struct SymShapeModel SymShapeModel;
typedef struct SymShapeContext SymShapeContext;
typedef struct SymShapeMemory SymShapeMemory;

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

/** The symbols, guards, versions and memory, as text for people. */
const char *symshapeDescribeModel(const SymShapeModel *model);
int64_t symshapeGetNumInputs(const SymShapeModel *model);
int64_t symshapeGetNumOutputs(const SymShapeModel *model);
/** The tensor has no data, and its dynamic sizes are -1. */
SymShapeTensor symshapeGetInputType(const SymShapeModel *model, int64_t input);

/** Whether a call may change the input in place. */
bool symshapeWritesInput(const SymShapeModel *model, int64_t input);
/** Whether more than the input's elements matters: its offset or its base. */
bool symshapeReadsLayout(const SymShapeModel *model, int64_t input);
/** Whether a call depends on the context's earlier ones. */
bool symshapeHasState(const SymShapeModel *model);
/** The ordinal of the model's CUDA device; -1 for the other targets. */
int32_t symshapeGetCUDADevice(const SymShapeModel *model);
/** How the program nests its inputs and outputs, as JSON; see format.md. */
const char *symshapeGetSignature(const SymShapeModel *model);
/** The contents of the model's file, even if that has been deleted. */
const char *symshapeGetModelBytes(const SymShapeModel *model, int64_t *size);

/**
 * With 0 threads, a CPU model uses every core that the process may run on. A
 * forked child must neither use nor free the contexts of its parent.
 */
SymShapeStatus symshapeCreateContext(const SymShapeModel *model,
                                     int32_t threads,
                                     SymShapeContext **context);
void symshapeFreeContext(SymShapeContext *context);

/**
 * Fills `outputs`, which must have room for each output. They belong to the
 * context and last until its next call, to which they may be passed as inputs.
 * They are on the device if any input is. The call returns when they are ready.
 */
SymShapeStatus symshapeRun(SymShapeContext *context,
                           const SymShapeTensor *inputs, int64_t numInputs,
                           SymShapeTensor *outputs);

/**
 * Calls with inputs on the device follow the earlier work on this `CUstream`.
 * It starts as null, the default stream. A change ends the outputs' lifetime.
 */
void symshapeSetStream(SymShapeContext *context, void *stream);

/**
 * Makes an output of the last call live until `symshapeReleaseMemory`, which
 * any thread may call. The data moves only if it must come to the host from a
 * GPU: because the call had no input on the device, or because of `toHost`.
 */
SymShapeStatus symshapeKeepOutput(SymShapeContext *context,
                                  SymShapeTensor *output, bool toHost,
                                  SymShapeMemory **memory);
void symshapeReleaseMemory(SymShapeMemory *memory);

/**
 * Checks the guards, chooses a version and computes its sizes, but runs
 * nothing. Only integer inputs need data. Outputs get none. A size that depends
 * on data is -1.
 */
SymShapeStatus symshapeInferShapes(SymShapeContext *context,
                                   const SymShapeTensor *inputs,
                                   int64_t numInputs, SymShapeTensor *outputs);

/** Returns the buffers that the model mutates to their exported values. */
SymShapeStatus symshapeResetState(SymShapeContext *context);

/** How much work a context has done that a warm call avoids. */
typedef struct SymShapeCounters {
  /** Times that the host has waited for kernels. A call ends with one. */
  int64_t waits;
  int64_t allocations;
  /** Command buffers that a GPU context has recorded. */
  int64_t recordings;
} SymShapeCounters;

SymShapeCounters symshapeGetCounters(const SymShapeContext *context);

/** `source` is the operator and line of the kernel's first use. */
typedef void (*SymShapeObserver)(const char *kernel, const char *source,
                                 double seconds, void *userData);

/** Later calls run their launches one by one, and time each. Null stops. */
SymShapeStatus symshapeObserveLaunches(SymShapeContext *context,
                                       SymShapeObserver observer,
                                       void *userData);

/*===-- Custom operators --------------------------------------------------===*/

/**
 * A tensor in host memory, or a number as a tensor of rank 0. A list is several
 * arguments of one name, and a string is its bytes. An argument is absent if it
 * is None, an empty list, or left at its default.
 */
typedef SymShapeNamedTensor SymShapeArgument;

typedef struct SymShapeCall SymShapeCall;

/**
 * Must allocate and fill each result, and leave the arguments unchanged.
 * Returns null, or why it refuses them. Several threads may be in it at once.
 */
typedef const char *(*SymShapeOperator)(SymShapeCall *call,
                                        const SymShapeArgument *arguments,
                                        int64_t numArguments, void *userData);

/** For models that are loaded later. A name is like "zoo::rows_above". */
void symshapeRegisterOperator(const char *name, SymShapeOperator function,
                              void *userData);

/**
 * The dense memory of a result. Null if the dtype or shape is not the declared
 * one; the operator must then return, and the call fails.
 */
void *symshapeAllocateResult(SymShapeCall *call, int64_t result,
                             const char *dtype, int64_t rank,
                             const int64_t *shape);

/** "None" or "[]" for an absent argument, or null if it has its default. */
const char *symshapeGetAbsentValue(const SymShapeCall *call, const char *name);

/** Loads a shared library, and calls its `symshapeRegisterOperators`. */
SymShapeStatus symshapeLoadPlugin(const char *path);

/** A plugin defines this. */
void symshapeRegisterOperators(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* SYMSHAPE_RUNTIME_RUNTIME_H */
