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

/// Upstream goes through absolute values, which the least integer lacks.
static void expandRemainder(RemSIOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value quotient = DivSIOp::create(builder, op.getLhs(), op.getRhs());
  Value multiple = MulIOp::create(builder, quotient, op.getRhs());
  op->replaceAllUsesWith(SubIOp::create(builder, op.getLhs(), multiple));
  op.erase();
}

/// SPIR-V's booleans are not numbers. Extending the sign keeps both orders.
static void widenBooleans(Operation *op) {
  auto compare = dyn_cast<CmpIOp>(op);
  if (compare ? stringifyEnum(compare.getPredicate()).front() != 's'
              : !isa<AddIOp, SubIOp, MulIOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp,
                     SIToFPOp>(op))
    return;
  if (!op->getOperand(0).getType().isInteger(1))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(ExtSIOp::create(builder, builder.getI32Type(), operand.get()));
  if (isa<CmpIOp, SIToFPOp>(op))
    return;
  Value result = op->getResult(0);
  result.setType(builder.getI32Type());
  builder.setInsertionPointAfter(op);
  auto narrow = TruncIOp::create(builder, builder.getI1Type(), result);
  result.replaceAllUsesExcept(narrow, narrow);
}

LogicalResult expandMathForVulkan(Operation *root) {
  root->walk(expandRemainder);
  root->walk(widenBooleans);
  root->walk([](TruncFOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    if (op.getIn().getType().isF32())
      op.getInMutable().assign(roundToHalf(builder, op.getIn()));
  });
  return expandElementaryFunctions(root);
}

} // namespace symshape
