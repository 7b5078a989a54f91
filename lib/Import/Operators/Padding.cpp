//===- Padding.cpp - Padding, in each of its modes ------------------------===//

#include "Point.h"

using namespace mlir;

namespace symshape {

Tensor padDim(TensorBuilder &builder, const Tensor &self, int64_t dim,
              Expr before, Expr after, const Operand &value) {
  Expr zero = builder.constant(0);
  Tensor kept = narrow(builder, self, dim, max(-before, zero),
                       self.shape[dim] + min(before, zero) + min(after, zero));
  if (builder.proves(logicalAnd(le(before, 0), le(after, 0))))
    return kept;
  Shape shape = kept.shape;
  Expr start = builder.simplify(max(before, zero));
  shape[dim] = start + shape[dim] + max(after, zero);
  return builder.replaceSlice(builder.full(shape, value, kept.dtype), kept, dim,
                              start, kept.shape[dim]);
}

/// Pads with the tensor's own elements.
static Tensor extendDim(TensorBuilder &builder, Tensor self, int64_t dim,
                        Expr before, Expr after, StringRef mode) {
  Expr zero = builder.constant(0);
  // Only this mode crops before it pads.
  if (mode == "circular") {
    self = padDim(builder, self, dim, min(before, zero), min(after, zero), 0.0);
    before = max(before, zero);
    after = max(after, zero);
  }
  Expr size = self.shape[dim];
  if (mode != "replicate")
    builder.require(le(max(before, after), mode == "reflect" ? size - 1 : size),
                    "padding cannot wrap around more than once");
  builder.require(ge(size, 1), "an empty dimension has nothing to pad with");
  builder.requireSizes(size + before + after);
  if (builder.hasFailed() || (before.is(0) && after.is(0)))
    return self;
  if (mode == "circular")
    return builder.concatenate({builder.slice(self, dim, size - before, before),
                                self, builder.slice(self, dim, zero, after)},
                               dim, self.dtype);
  Shape shape = self.shape;
  shape[dim] = size + before + after;
  return tabulate(builder, shape, self.dtype, [&](Point &point) {
    Shape position = point.index;
    Expr at = position[dim] - before;
    position[dim] = mode == "reflect" ? min(max(at, -at), (size - 1) * 2 - at)
                                      : min(max(at, zero), size - 1);
    return point.read(self, position);
  });
}

static Datum lowerPad(TensorBuilder &builder, const Call &call) {
  Tensor result = call.getTensor();
  Shape amounts = call.getExprs(call.has("pad") ? "pad" : "padding");
  StringRef mode = call.getString("mode");
  if (!llvm::is_contained({"constant", "reflect", "replicate", "circular"},
                          mode))
    return builder.fail() << "there is no padding mode '" << mode << "'";
  if (amounts.size() % 2 != 0 || amounts.size() / 2 > result.shape.size())
    return builder.fail() << "needs two amounts for each padded dimension";
  for (size_t pair = 0; pair < amounts.size() / 2; ++pair) {
    int64_t dim = result.getRank() - 1 - static_cast<int64_t>(pair);
    Expr before = amounts[2 * pair], after = amounts[2 * pair + 1];
    result = mode == "constant"
                 ? padDim(builder, result, dim, before, after,
                          call.getOperand("value"))
                 : extendDim(builder, result, dim, before, after, mode);
  }
  return result;
}

void addPaddingOperators(OperatorTable &table) {
  table.add("pad constant_pad_nd",
            "Tensor self, SymInt[] pad, str mode=\"constant\", Scalar value=0",
            lowerPad);
  table.add("reflection_pad1d reflection_pad2d reflection_pad3d",
            "Tensor self, SymInt[] padding, str mode=\"reflect\"", lowerPad);
  table.add("replication_pad1d replication_pad2d replication_pad3d",
            "Tensor self, SymInt[] padding, str mode=\"replicate\"", lowerPad);
  table.add("_pad_circular", "Tensor self, SymInt[] pad, str mode=\"circular\"",
            lowerPad);
}

} // namespace symshape
