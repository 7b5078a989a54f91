//===- Tabulate.cpp - A tensor from a formula of its index ----------------===//

#include "Tabulate.h"

#include "symshape/Dialect/Elementwise.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace symshape {

Value Formula::read(const Element &element) {
  return tensor::ExtractOp::create(
      builder, element.tensor,
      llvm::map_to_vector(element.index,
                          [&](Expr part) { return exprs.build(part); }));
}

Value tabulate(Operation *op, SizeAnalysis &sizes, ArrayRef<Expr> shape,
               Type element, function_ref<Value(Formula &)> compute) {
  const Facts &facts = sizes.getFacts(op);
  Location loc = op->getLoc();
  OpBuilder builder(op), before(op);
  Value empty =
      sizes.getBuilder(builder, loc, facts).buildEmpty(shape, element);
  before.setInsertionPoint(empty.getDefiningOp());
  ExprBuilder outside = sizes.getBuilder(before, loc, facts);
  Shape index = ElementIndexing(sizes, facts).createLoops(shape);
  return buildFromIndex(
      builder, loc, empty, [&](OpBuilder &body, ValueRange positions) {
        ImplicitLocOpBuilder nested(loc, body);
        ExprBuilder inside(nested, loc, facts, [&](Expr symbol) {
          const Expr *loop = llvm::find(index, symbol);
          return loop == index.end() ? outside.build(symbol)
                                     : positions[loop - index.begin()];
        });
        Formula formula{nested, inside, index};
        return compute(formula);
      });
}

} // namespace symshape
