/*===- compiler.c - Compiles and runs a model, from C ---------------------===*/

#include "symshape/CAPI/Compiler.h"
#include "symshape/Runtime/Runtime.h"

#include <stdio.h>
#include <string.h>

static const char text[] =
    "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {"
    "  %y = arith.mulf %x, %x : tensor<?xf32>"
    "  return %y : tensor<?xf32>"
    "}";

static void print(const char *line, void *prefix) {
  printf("%s: %s\n", (const char *)prefix, line);
}

static void run(const char *path, int64_t length) {
  SymShapeModel *model = NULL;
  SymShapeContext *context = NULL;
  float data[] = {2, 3, 4};
  SymShapeTensor input = {.dtype = "float32",
                          .rank = 1,
                          .shape = &length,
                          .data = data},
                 output;
  if (symshapeLoadModel(path, NULL, &model) ||
      symshapeCreateContext(model, 1, &context) ||
      symshapeRun(context, &input, 1, &output))
    puts(symshapeGetError());
  else
    printf("last: %g\n", ((const float *)output.data)[length - 1]);
  symshapeFreeContext(context);
  symshapeFreeModel(model);
}

int main(int argc, char **argv) {
  SymShapeSource source = {"square.mlir", text, strlen(text)};
  if (symshapeCompile(&source, 1, NULL, argv[1]))
    run(argv[1], 3);

  const char *const names[] = {"n=arg0.shape[0]", NULL};
  const char *const required[] = {"n <= 2", NULL};
  SymShapeCompileOptions options = {.target = "cpu",
                                    .sizeOne = "exact",
                                    .name = names,
                                    .require = required,
                                    .onDiagnostic = print,
                                    .onProgress = print,
                                    .userData = "heard"};
  if (symshapeCompile(&source, 1, &options, argv[1]))
    run(argv[1], 3);

  options.onProgress = NULL;
  SymShapeSource cut = {"cut.mlir", text, 20}, absent = {.path = "absent.pt2"};
  int successes = symshapeCompile(&cut, 1, &options, argv[1]);
  successes += symshapeCompile(&absent, 1, &options, argv[1]);
  successes += symshapeCompile(NULL, 0, &options, argv[1]);
  options.target = "abacus";
  successes += symshapeCompile(&source, 1, &options, argv[1]);
  run(argv[1], 2);
  return successes;
}
