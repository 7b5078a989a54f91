/*===- threads.c - Many threads on one model, with refusals ---------------===*/

#include "symshape/Runtime/Runtime.h"

#include <pthread.h>
#include <sanitizer/allocator_interface.h>
#include <stdio.h>
#include <stdlib.h>

enum { NumThreads = 8, NumRounds = 10, Width = 64, MaxRows = 700 };

static SymShapeModel *model;
static long callsPerRound;
static pthread_barrier_t roundEnd;
static _Atomic long numRight, numRefused;

static void require(bool condition, const char *problem) {
  if (condition)
    return;
  fprintf(stderr, "%s; the last error: %s\n", problem, symshapeGetError());
  exit(EXIT_FAILURE);
}

/* The model gives twice the first `count` rows that `order` names. */
static void call(SymShapeContext *context, const float *table, int64_t rows,
                 unsigned *seed) {
  int64_t order[MaxRows], count = rand_r(seed) % (rows + 1);
  for (int64_t row = 0; row < rows; ++row)
    order[row] = rand_r(seed) % rows;
  int64_t shape[] = {rows, Width}, length = rows;
  /* One is refused on entry, one on the host later, and one in a kernel. */
  int fault = rand_r(seed) % 16;
  length += fault == 0;
  count = fault == 1 ? rows + 1 : count;
  if (fault == 2 && count > 0)
    order[count - 1] = rows;
  bool isBad = fault < 2 || (fault == 2 && count > 0);

  SymShapeTensor output,
      inputs[] = {
          {.dtype = "float32",
           .rank = 2,
           .shape = shape,
           .data = (void *)table},
          {.dtype = "int64", .rank = 1, .shape = &length, .data = order},
          {.dtype = "int64", .data = &count}};
  require(symshapeRun(context, inputs, 3, &output) ==
              (isBad ? SymShapeRefused : SymShapeSuccess),
          "a wrong status");
  ++*(isBad ? &numRefused : &numRight);
  if (isBad)
    return;
  require(output.shape[0] == count, "a wrong size");
  for (int64_t row = 0; row < count; ++row)
    require(((const float *)output.data)[row * Width + row % Width] ==
                2 * table[order[row] * Width + row % Width],
            "a wrong value");
}

static void *work(void *table) {
  static _Atomic unsigned numStarted;
  unsigned number = numStarted++, seed = number;
  SymShapeContext *context = NULL;
  require(!symshapeCreateContext(model, 2, &context), "no context");
  for (int round = 0; round < NumRounds; ++round) {
    for (long each = 0; each < callsPerRound; ++each)
      call(context, table, rand_r(&seed) % (each % 8 ? 20 : MaxRows), &seed);
    pthread_barrier_wait(&roundEnd);
    if (number == 0)
      printf("%zu bytes\n", __sanitizer_get_current_allocated_bytes());
    pthread_barrier_wait(&roundEnd);
  }
  symshapeFreeContext(context);
  return NULL;
}

int main(int argc, char **argv) {
  require(!symshapeLoadModel(argv[1], NULL, &model), "no model");
  callsPerRound = strtol(argv[2], NULL, 10) / NumThreads / NumRounds;
  static float table[MaxRows * Width];
  for (int element = 0; element < MaxRows * Width; ++element)
    table[element] = (float)element;
  pthread_barrier_init(&roundEnd, NULL, NumThreads);
  pthread_t threads[NumThreads];
  for (int thread = 0; thread < NumThreads; ++thread)
    pthread_create(&threads[thread], NULL, work, table);
  for (int thread = 0; thread < NumThreads; ++thread)
    pthread_join(threads[thread], NULL);
  symshapeFreeModel(model);
  printf("%ld right, %ld refused\n", numRight, numRefused);
  return 0;
}
