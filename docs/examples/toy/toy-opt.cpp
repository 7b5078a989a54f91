//===- toy-opt.cpp - Another compiler that uses the size analysis ---------===//

#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

#include "ToyDialect.h.inc"
#define GET_OP_CLASSES
#include "ToyOps.h.inc"

#include "ToyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ToyOps.cpp.inc"

void toy::ToyDialect::initialize() { addOperations<TileOp>(); }

void toy::TileOp::inferSizes(symshape::SizeEnvironment &sizes) {
  symshape::Expr length = sizes.getShape(getSource())[0];
  sizes.setShape(getResult(),
                 {ceilDiv(length, getWidth()), sizes.getExpr(getWidthAttr())});
}

int main(int argc, char **argv) {
  symshape::registerSimplifyPass();
  mlir::DialectRegistry registry;
  registry.insert<toy::ToyDialect, mlir::arith::ArithDialect,
                  mlir::cf::ControlFlowDialect, mlir::func::FuncDialect,
                  mlir::tensor::TensorDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "toy", registry));
}
