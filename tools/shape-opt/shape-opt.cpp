//===- shape-opt.cpp - Runs passes on MLIR files --------------------------===//

#include "symshape/Pipelines/Pipelines.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  symshape::registerPasses();
  mlir::DialectRegistry registry;
  symshape::registerDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "symbolic shapes for MLIR\n", registry));
}
