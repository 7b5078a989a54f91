//===- VulkanMath.cpp - Math that Vulkan lacks or does loosely ------------===//

#include "VulkanMath.h"

#include "Math/Elementary.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {

/// The nearest f16, as an f32. A driver may round a conversion either way, and
/// may drop one that is converted straight back.
static Value roundToHalf(ImplicitLocOpBuilder &builder, Value value) {
  auto integer = [&](int64_t constant) -> Value {
    return ConstantIntOp::create(builder, constant, 32);
  };
  auto real = [&](float constant) -> Value {
    return ConstantOp::create(builder, builder.getF32FloatAttr(constant));
  };
  Value bits = BitcastOp::create(builder, builder.getI32Type(), value);
  Value isOdd = AndIOp::create(
      builder, ShRUIOp::create(builder, bits, integer(13)), integer(1));
  bits = AddIOp::create(builder, bits,
                        AddIOp::create(builder, isOdd, integer(0xFFF)));
  Value rounded =
      BitcastOp::create(builder, builder.getF32Type(),
                        AndIOp::create(builder, bits, integer(~0x1FFF)));
  Value units = math::RoundEvenOp::create(
      builder, MulFOp::create(builder, value, real(0x1p24F)));

  Value magnitude = math::AbsFOp::create(builder, value);
  auto isBelow = [&](float limit) -> Value {
    return CmpFOp::create(builder, CmpFPredicate::OLT, magnitude, real(limit));
  };
  rounded =
      SelectOp::create(builder, isBelow(0x1p-14F),
                       MulFOp::create(builder, units, real(0x1p-24F)), rounded);
  return SelectOp::create(builder, isBelow(65520), rounded,
                          MulFOp::create(builder, value, real(INFINITY)));
}

LogicalResult expandMathForVulkan(Operation *root) {
  root->walk([](TruncFOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    if (op.getIn().getType().isF32())
      op.getInMutable().assign(roundToHalf(builder, op.getIn()));
  });
  return expandElementaryFunctions(root);
}

} // namespace symshape
