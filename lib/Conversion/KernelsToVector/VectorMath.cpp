//===- VectorMath.cpp - Math functions on vectors of f32 ------------------===//

#include "VectorMath.h"

#include "Kernel/Numerics.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::arith;

namespace symshape {

Value buildExpOfNegative(ImplicitLocOpBuilder &builder, Value x) {
  auto constant = [&](double value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), x.getType(),
                                       APFloat(static_cast<float>(value)));
  };
  auto multiplyAdd = [&](Value a, Value b, Value c) -> Value {
    return LLVM::FMulAddOp::create(builder, a, b, c);
  };
  // Adding this leaves the nearest integer, and the exponent's bias, in the low
  // bits.
  Value magic = constant(0x1.8p23 + 127);
  Value shifted = multiplyAdd(x, constant(llvm::numbers::log2e), magic);
  Value power = SubFOp::create(builder, shifted, magic);
  // The first part of ln 2 is short enough for its product to be exact.
  constexpr double kLeading = 0x1.63p-1;
  Value rest = multiplyAdd(power, constant(kLeading - llvm::numbers::ln2),
                           multiplyAdd(power, constant(-kLeading), x));
  Value series = constant(1.0 / 720);
  for (double factorial : {120, 24, 6, 2, 1, 1})
    series = multiplyAdd(series, rest, constant(1 / factorial));
  Type bits = withLanesOf(x, builder.getI32Type());
  Value scale = ShLIOp::create(
      builder, BitcastOp::create(builder, bits, shifted),
      createScalarOrSplatConstant(builder, builder.getLoc(), bits, 23));
  Value result = MulFOp::create(builder, series,
                                BitcastOp::create(builder, x.getType(), scale));
  return SelectOp::create(
      builder, CmpFOp::create(builder, CmpFPredicate::OLT, x, constant(-87)),
      constant(0), result);
}

} // namespace symshape
