//===- Point.cpp - Index arithmetic in the body of an op ------------------===//

#include "Point.h"

using namespace mlir;

namespace symshape {

Point::Point(TensorBuilder &builder, Body &body, ArrayRef<Expr> extents)
    : body(body), outer(builder), nested(*body.arguments.back().builder),
      exprs(nested, nested.getLoc(), facts, [this](Expr symbol) -> Value {
        const Expr *loop = llvm::find(index, symbol);
        if (loop == index.end())
          return outer.build(symbol);
        return linalg::IndexOp::create(nested, loop - index.begin());
      }) {
  for (Expr extent : builder.simplify(extents))
    index.push_back(extent.is(0) || extent.is(1)
                        ? builder.constant(0)
                        : builder.context.createIndex("i", extent));
}

Number Point::get(Expr expr, DType dtype) {
  expr = facts.simplify(expr);
  if (llvm::none_of(index, [&](Expr loop) {
        return loop.isSymbol() && expr.dependsOn(loop);
      }))
    return body.get(expr, dtype);
  Value value = exprs.build(expr);
  if (expr.isCondition())
    return Number{&nested, value, DType::Bool}.to(dtype);
  value = arith::IndexCastOp::create(nested, nested.getI64Type(), value);
  return Number{&nested, value, DType::Int64}.to(dtype);
}

SmallVector<Number> Point::getAll(ArrayRef<Expr> position) {
  return llvm::map_to_vector(position, [&](Expr at) { return get(at); });
}

Number Point::read(const Tensor &tensor, ArrayRef<Expr> position) {
  return body.extract(tensor, getAll(position));
}

Number Point::readNearest(const Tensor &tensor, ArrayRef<Expr> position,
                          Number &isInside) {
  Expr holds = outer.context.getBool(true);
  Shape nearest;
  for (auto [at, size] :
       llvm::zip_equal(position, outer.simplify(tensor.shape))) {
    holds = logicalAnd(holds, logicalAnd(ge(at, 0), lt(at, size)));
    nearest.push_back(min(max(at, outer.constant(0)), size - 1));
  }
  isInside = get(holds, DType::Bool);
  return read(tensor, nearest);
}

Tensor tabulate(TensorBuilder &builder, ArrayRef<Expr> shape, DType dtype,
                function_ref<Number(Point &)> formula,
                ArrayRef<Tensor> inputs) {
  auto accesses = llvm::map_to_vector(inputs, [&](const Tensor &input) {
    return builder.broadcastTo(input, shape);
  });
  return builder.generate(shape, dtype, accesses, [&](Body &body) {
    Point point(builder, body, shape);
    return formula(point);
  });
}

SmallVector<Tensor> fold(TensorBuilder &builder, ArrayRef<Tensor> inits,
                         ArrayRef<Expr> window, FoldStep step) {
  Shape extents = inits.front().shape;
  auto accesses = llvm::map_to_vector(inits, [&](const Tensor &init) {
    return builder.broadcastTo(init, extents);
  });
  llvm::append_range(extents, window);
  // Linalg takes the extent of each loop from an operand.
  Access bounds =
      builder.broadcastTo(builder.full(window, 0.0, DType::Bool), extents);
  return builder.accumulate(
      static_cast<int64_t>(extents.size()), bounds, accesses, [&](Body &body) {
        Point point(builder, body, extents);
        return step(point, ArrayRef(body.arguments).drop_front());
      });
}

} // namespace symshape
