//===- Elementwise.cpp - Linalg ops with only parallel loops --------------===//

#include "symshape/Dialect/Elementwise.h"

using namespace mlir;

namespace symshape {

Value buildElementwise(OpBuilder &builder, Location loc, ValueRange inputs,
                       Value init, ElementBuilder element) {
  int64_t rank = cast<ShapedType>(init.getType()).getRank();
  return linalg::GenericOp::create(
             builder, loc, init.getType(), inputs, init,
             SmallVector<AffineMap>(inputs.size() + 1,
                                    builder.getMultiDimIdentityMap(rank)),
             SmallVector<utils::IteratorType>(rank,
                                              utils::IteratorType::parallel),
             [&](OpBuilder &body, Location, ValueRange elements) {
               linalg::YieldOp::create(body, loc, element(body, elements));
             })
      .getResult(0);
}

Value buildFromIndex(OpBuilder &builder, Location loc, Value init,
                     ElementBuilder element) {
  return buildElementwise(
      builder, loc, {}, init, [&](OpBuilder &body, ValueRange) {
        SmallVector<Value> index;
        for (int64_t dim :
             llvm::seq(cast<ShapedType>(init.getType()).getRank()))
          index.push_back(linalg::IndexOp::create(body, loc, dim));
        return element(body, index);
      });
}

} // namespace symshape
