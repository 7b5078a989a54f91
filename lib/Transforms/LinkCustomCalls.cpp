//===- LinkCustomCalls.cpp - Custom operators written in MLIR -------------===//

#include "symshape/Dialect/SymShape.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_LINKCUSTOMCALLSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

bool areCompatible(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type left, Type right) {
    return left == right || tensor::CastOp::areCastCompatible(left, right);
  });
}

LogicalResult link(CustomCallOp op, func::FuncOp callee) {
  if (!areCompatible(op.getInputs().getTypes(), callee.getArgumentTypes()) ||
      !areCompatible(op.getResultTypes(), callee.getResultTypes()))
    return emitError(op.getLoc())
           << op.getTarget() << " is called as "
           << FunctionType::get(op.getContext(), op.getInputs().getTypes(),
                                op.getResultTypes())
           << ", but implemented as " << callee.getFunctionType();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto convert = [&](Value value, Type type) -> Value {
    return value.getType() == type
               ? value
               : tensor::CastOp::create(builder, type, value);
  };
  SmallVector<Value> operands;
  for (auto [input, type] :
       llvm::zip_equal(op.getInputs(), callee.getArgumentTypes()))
    operands.push_back(convert(input, type));
  auto call = func::CallOp::create(builder, callee, operands);
  for (auto [result, actual] :
       llvm::zip_equal(op.getResults(), call.getResults())) {
    for (auto [dim, declared] :
         llvm::enumerate(op.getDeclaredSizes(result.getResultNumber()))) {
      if (!declared)
        continue;
      Value size = tensor::DimOp::create(builder, actual, dim);
      Value agrees = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::eq, size,
          getValueOrCreateConstantIndexOp(builder, op.getLoc(), declared));
      AssertOp::create(builder, agrees,
                       op.getTarget() +
                           " must give the sizes that it declares");
    }
    result.replaceAllUsesWith(convert(actual, result.getType()));
  }
  op.erase();
  callee.setPrivate();
  return success();
}

struct LinkCustomCallsPass
    : impl::LinkCustomCallsPassBase<LinkCustomCallsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](CustomCallOp op) {
      auto callee = symbols.lookup<func::FuncOp>(op.getTarget());
      if (callee && !callee.isExternal() && failed(link(op, callee)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace symshape
