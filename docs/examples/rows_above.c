/*===- rows_above.c - A custom operator as a plugin -----------------------===*/

#include "symshape/Runtime/Runtime.h"

#include <string.h>

/* Keeps the rows of `x` whose first element exceeds `threshold`. */
static const char *rowsAbove(SymShapeCall *call,
                             const SymShapeArgument *arguments,
                             int64_t numArguments, void *userData) {
  if (numArguments != 2 || strcmp(arguments[0].value.dtype, "float32") != 0 ||
      arguments[0].value.rank != 2 ||
      strcmp(arguments[1].value.dtype, "float64") != 0)
    return "it takes a float32 matrix and a float";
  const float *x = arguments[0].value.data;
  const int64_t rows = arguments[0].value.shape[0],
                columns = arguments[0].value.shape[1];
  const float threshold = (float)*(const double *)arguments[1].value.data;
  if (columns == 0)
    return "the rows are empty";

  int64_t shape[] = {0, columns};
  for (int64_t row = 0; row < rows; ++row)
    shape[0] += x[row * columns] > threshold;
  float *kept = symshapeAllocateResult(call, 0, "float32", 2, shape);
  for (int64_t row = 0; kept && row < rows; ++row) {
    if (x[row * columns] > threshold) {
      memcpy(kept, &x[row * columns], columns * sizeof(float));
      kept += columns;
    }
  }
  return NULL;
}

void symshapeRegisterOperators(void) {
  symshapeRegisterOperator("zoo::rows_above", rowsAbove, NULL);
}
