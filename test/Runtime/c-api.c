/*===- c-api.c - Drives the runtime from C --------------------------------===*/

#include "symshape/Runtime/Runtime.h"

#include <stdio.h>

static SymShapeTensor call(SymShapeContext *context, SymShapeTensor input) {
  SymShapeTensor output = {0};
  SymShapeStatus status = symshapeRun(context, &input, 1, &output);
  if (status != SymShapeSuccess) {
    printf("status %d: %s\n", status, symshapeGetError());
    return output;
  }
  printf("%s[%d]:", output.dtype, (int)output.shape[0]);
  for (int64_t element = 0; element < output.shape[0]; ++element)
    printf(" %g", ((const float *)output.data)[element]);
  printf("\n");
  return output;
}

int main(int argc, char **argv) {
  SymShapeModel *model = NULL;
  SymShapeContext *context = NULL;
  if (symshapeLoadModel(argv[1], NULL, &model) != SymShapeSuccess ||
      symshapeCreateContext(model, 0, &context) != SymShapeSuccess) {
    fprintf(stderr, "%s\n", symshapeGetError());
    return 1;
  }
  symshapeFreeModel(model);

  const int64_t shape[] = {2};
  float data[] = {1, 2};
  SymShapeTensor input = {
      .dtype = "float32", .rank = 1, .shape = shape, .data = data};
  call(context, call(context, input));
  call(context, (SymShapeTensor){
                    .dtype = "int32", .rank = 1, .shape = shape, .data = data});
  call(context, call(context, input));
  symshapeFreeContext(context);
  return 0;
}
