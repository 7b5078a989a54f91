//===- shape-opt.cpp - Runs passes on MLIR files --------------------------===//

#include "../Tool.h"

#include "symshape/Pipelines/Pipelines.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace cl = llvm::cl;

int main(int argc, char **argv) {
  symshape::InitTool init(argc, argv);
  // The options so far are LLVM's, apart from a few such as --help.
  cl::OptionCategory none("");
  cl::HideUnrelatedOptions(none);
  // Upstream's hundreds of passes would bury ours in --help.
  bool listsOurs =
      llvm::any_of(llvm::ArrayRef(argv, argc), [](llvm::StringRef argument) {
        return argument == "--help" || argument == "-help" || argument == "-h";
      });
  if (!listsOurs)
    mlir::registerAllPasses();
  symshape::registerPasses();
  mlir::DialectRegistry registry;
  symshape::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv,
      "mlir-opt with symshape. --help-hidden lists upstream's passes too.\n",
      registry));
}
