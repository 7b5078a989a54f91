//===- VulkanMath.cpp - Math that Vulkan lacks or does loosely ------------===//

#include "VulkanMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {

/// The same angle within [-pi, pi]. Rotary embeddings take the sine of large
/// numbers, for which Vulkan promises nothing. The reduction is done in
/// integers, which a driver may not reassociate.
static Value reduceAngle(ImplicitLocOpBuilder &builder, Value angle) {
  auto integer = [&](uint64_t value) -> Value {
    return ConstantIntOp::create(builder, static_cast<int64_t>(value), 64);
  };
  auto real = [&](double value) -> Value {
    return ConstantOp::create(
        builder, builder.getF32FloatAttr(static_cast<float>(value)));
  };
  // |angle| is mantissa * 2^(exponent - 150).
  Value magnitude = math::AbsFOp::create(builder, angle);
  Value bits = ExtUIOp::create(
      builder, builder.getI64Type(),
      BitcastOp::create(builder, builder.getI32Type(), magnitude));
  Value exponent = ShRUIOp::create(builder, bits, integer(23));
  Value mantissa =
      OrIOp::create(builder, AndIOp::create(builder, bits, integer(0x7FFFFF)),
                    integer(0x800000));

  // The 64 bits of 1 / (2 pi) that decide the fraction of a turn.
  constexpr uint64_t kTurnsPerRadian[] = {
      0, 0x28BE60DB9391054A, 0x7F09D5F47D4D3770, 0x36D8A5664F10E410};
  Value position = SubIOp::create(builder, exponent, integer(150 - 64));
  auto getWord = [&](unsigned skipped) {
    Value word = integer(kTurnsPerRadian[skipped]);
    for (uint64_t number : {1, 2})
      word = SelectOp::create(builder,
                              CmpIOp::create(builder, CmpIPredicate::sge,
                                             position, integer(64 * number)),
                              integer(kTurnsPerRadian[number + skipped]), word);
    return word;
  };
  Value shift = AndIOp::create(builder, position, integer(63));
  Value high = ShLIOp::create(builder, getWord(0), shift);
  Value low = ShRUIOp::create(builder, getWord(1), integer(1));
  low = ShRUIOp::create(builder, low,
                        SubIOp::create(builder, integer(63), shift));
  Value turns =
      MulIOp::create(builder, mantissa, OrIOp::create(builder, high, low));

  Value reduced = SIToFPOp::create(builder, builder.getF32Type(), turns);
  Value radiansPerUnit = math::CopySignOp::create(
      builder, real(std::ldexp(llvm::numbers::pi, -63)), angle);
  reduced = MulFOp::create(builder, reduced, radiansPerUnit);
  Value isFinite =
      CmpIOp::create(builder, CmpIPredicate::ne, exponent, integer(255));
  reduced = SelectOp::create(builder, isFinite, reduced, real(NAN));
  Value isSmall = CmpFOp::create(builder, CmpFPredicate::OLT, magnitude,
                                 real(llvm::numbers::pi));
  return SelectOp::create(builder, isSmall, angle, reduced);
}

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
  root->walk([](Operation *op) {
    if (!isa<math::SinOp, math::CosOp>(op) ||
        !op->getResult(0).getType().isF32())
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    op->setOperand(0, reduceAngle(builder, op->getOperand(0)));
  });

  RewritePatternSet patterns(root->getContext());
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained(
        {math::SinOp::getOperationName(), math::CosOp::getOperationName(),
         math::TanhOp::getOperationName(), math::ErfOp::getOperationName(),
         math::ErfcOp::getOperationName(), math::ExpM1Op::getOperationName(),
         math::Log1pOp::getOperationName(), math::Atan2Op::getOperationName()},
        name);
  });
  math::populateExpansionPatterns(patterns, {"exp2", "fpowi"});
  populateCeilFloorDivExpandOpsPatterns(patterns);
  return applyPatternsGreedily(root, std::move(patterns));
}

} // namespace symshape
