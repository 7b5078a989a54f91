//===- Elementary.cpp - Elementary functions from arithmetic --------------===//
//
// Whatever must be exact is done in integers, which a driver may not
// reassociate.
//
//===----------------------------------------------------------------------===//

#include "Elementary.h"

#include "symshape/Builder/Number.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using llvm::numbers::ln2;
using llvm::numbers::pi;

namespace symshape {
namespace {

//===----------------------------------------------------------------------===//
// The bits of a float
//===----------------------------------------------------------------------===//

bool isWide(Number x) { return x.dtype == DType::Float64; }
int getMantissaBits(Number x) { return isWide(x) ? 52 : 23; }
int getBias(Number x) { return isWide(x) ? 1023 : 127; }
DType getBitsType(Number x) { return isWide(x) ? DType::Int64 : DType::Int32; }

Number operator<<(Number bits, Number count) {
  return bits.apply<arith::ShLIOp>(count);
}
Number operator>>(Number bits, Number count) {
  return bits.apply<arith::ShRUIOp>(count);
}

/// A magnitude as `mantissa * 2^exponent`, both int64.
struct Parts {
  Number mantissa, exponent;
};

Parts split(Number x) {
  Number bits = abs(x).bitcast(getBitsType(x)).to(DType::Int64);
  Number width = bits.like(getMantissaBits(x));
  Number biased = maximum(bits >> width, 1);
  return {bits - ((biased - 1) << width),
          biased - (getBias(x) + getMantissaBits(x))};
}

/// `x * 2^exponent`, in two steps, since the power alone may be out of range.
Number scale(Number x, Number exponent) {
  exponent = exponent.to(getBitsType(x));
  Number half = exponent.apply<arith::ShRSIOp>(exponent.like(1));
  auto getPower = [&](Number power) {
    return ((power + getBias(x)) << power.like(getMantissaBits(x)))
        .bitcast(x.dtype);
  };
  // The choice keeps a driver from multiplying the two powers first.
  return where(isNaN(x), x, x * getPower(half)) * getPower(exponent - half);
}

/// Exact, as C's `fmod` is.
Number getRemainder(Number x, Number y) {
  ImplicitLocOpBuilder &builder = *x.builder;
  Parts dividend = split(x), divisor = split(y);
  Number modulus = maximum(divisor.mantissa, 1),
         gap = maximum(dividend.exponent - divisor.exponent, 0);
  // The mantissa is shifted by as much as 64 bits have room for, and reduced.
  double room = 63 - getMantissaBits(x);
  Value initial[] = {dividend.mantissa.value, gap.value};
  auto loop = scf::ForOp::create(builder, gap.like(0).value, (gap + 1).value,
                                 gap.like(room).value, initial);
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Number rest{&builder, loop.getRegionIterArg(0), DType::Int64},
        left{&builder, loop.getRegionIterArg(1), DType::Int64};
    Number step = minimum(left, room);
    scf::YieldOp::create(
        builder, ValueRange{(rest << step).apply<arith::RemUIOp>(modulus).value,
                            (left - step).value});
  }
  Number rest =
      scale(Number{&builder, loop.getResult(0), DType::Int64}.to(x.dtype),
            divisor.exponent);
  return where(isNaN(x) | isNaN(y) | isInfinite(x) | (y == 0), NAN,
               where(abs(x) < abs(y), x, copySign(rest, x)));
}

//===----------------------------------------------------------------------===//
// Exponentials and logarithms
//===----------------------------------------------------------------------===//

/// `e^x * 2^whole`, for an x below 1 in magnitude.
Number scaleExp(Number x, Number whole) {
  Number power =
      isWide(x) ? sumSeries(x, 14, [](int n) { return 1 / std::tgamma(n + 1); })
                : exp(x);
  return scale(power, where(isNaN(whole), 0, whole).to(DType::Int64));
}

/// Beyond this, a power of two is 0 or infinite.
Number limitExponent(Number x, double unit) {
  double limit = 1.5 * getBias(x) * unit;
  return minimum(maximum(x, -limit), limit);
}

Number exp2Of(Number x) {
  x = limitExponent(x, 1);
  Number whole = roundEven(x);
  return scaleExp((x - whole) * ln2, whole);
}

Number expOf(Number x) {
  x = limitExponent(x, ln2);
  Number whole = roundEven(x / ln2);
  return scaleExp(x - whole * ln2, whole);
}

/// Exact at the powers of two.
Number log2Of(Number x) {
  // A subnormal number is made normal first.
  Number isTiny = x < std::ldexp(1, 1 - getBias(x));
  Parts parts = split(where(isTiny, x * 0x1p60, x));
  Number fraction =
      parts.mantissa.to(x.dtype) * std::ldexp(1, -getMantissaBits(x));
  Number whole = parts.exponent.to(x.dtype) + getMantissaBits(x);
  Number isHigh = fraction > llvm::numbers::sqrt2;
  Number result =
      where(isHigh, whole + 1, whole) - where(isTiny, 60, x.like(0)) +
      log1pNearZero(where(isHigh, fraction * 0.5, fraction) - 1) / ln2;
  return where(x > 0, where(x == INFINITY, x, result),
               where(x == 0, -INFINITY, x.like(NAN)));
}

/// Small whole exponents are multiplied out, so that 10^2 is exactly 100.
Number powOf(Number x, Number y) {
  constexpr int kNumBits = 5;
  Number isWhole = y == floor(y), isOdd = isWhole & (y * 0.5 != floor(y * 0.5));
  Number square = abs(x), product = x.like(1), left = abs(y);
  for (int bit = 0; bit < kNumBits; ++bit) {
    Number half = floor(left * 0.5);
    product = where(left != half * 2, product * square, product);
    square = square * square;
    left = half;
  }
  Number magnitude =
      where(isWhole & (left == 0), where(y < 0, 1 / product, product),
            exp2Of(y * log2Of(abs(x))));
  magnitude = where((x == 1) | ((x == -1) & ~isNaN(y)), 1, magnitude);
  return where((x < 0) & ~isWhole & ~isInfinite(x), NAN,
               where(isOdd, copySign(magnitude, x), magnitude));
}

Number log10Of(Number x) {
  Number result = log(x) / llvm::numbers::ln10, whole = roundEven(result);
  return where(powOf(x.like(10), whole) == x, whole, result);
}

Number sinhOf(Number x) {
  Number grown = expm1(abs(x)), root = exp(abs(x) * 0.5);
  return copySign(where(abs(x) < 20, (grown + grown / (grown + 1)) * 0.5,
                        root * 0.5 * root),
                  x);
}

Number coshOf(Number x) {
  Number root = exp(abs(x) * 0.5);
  return root * 0.5 * root + exp(-abs(x)) * 0.5;
}

Number tanhOf(Number x) {
  Number shrunk = expm1(abs(x) * -2);
  return copySign(shrunk / (shrunk + 2), x);
}

Number asinhOf(Number x) {
  Number size = abs(x), square = x * x;
  return copySign(where(size < 1e9,
                        log1p(size + square / (sqrt(square + 1) + 1)),
                        log(size) + ln2),
                  x);
}

Number acoshOf(Number x) {
  Number excess = x - 1;
  return where(
      x < 1, NAN,
      where(x < 1e9, log1p(excess + sqrt(excess * (x + 1))), log(x) + ln2));
}

Number atanhOf(Number x) { return (log1p(x) - log1p(-x)) * 0.5; }

/// A series for erf near 0, and a continued fraction for erfc elsewhere.
Number erfOf(Number x, bool isComplement) {
  constexpr double kSwitch = 2;
  Number size = abs(x), square = x * x,
         bell = exp(-square) * llvm::numbers::inv_sqrtpi;
  Number near = size * bell * sumSeries(square, 34, [](int n) {
                  return std::tgamma(0.5) / std::tgamma(n + 1.5);
                });
  Number fraction = size;
  for (int term = 56; term > 0; --term)
    fraction = size + term * 0.5 / fraction;
  Number far = bell / fraction;
  if (!isComplement)
    return copySign(where(size < kSwitch, near, 1 - far), x);
  Number tail = where(size < kSwitch, 1 - near, far);
  return where(x < 0, 2 - tail, tail);
}

//===----------------------------------------------------------------------===//
// Trigonometry
//===----------------------------------------------------------------------===//

/// The fraction of a turn in the angle's magnitude, in units of 2^-64. Rotary
/// embeddings take the sine of large numbers, for which GPUs promise
/// nothing.
Number getTurns(Number angle) {
  // The bits of 1 / (2 pi), after a word for its integer part.
  constexpr uint64_t kTurnsPerRadian[] = {0,
                                          0x28BE60DB9391054A,
                                          0x7F09D5F47D4D3770,
                                          0x36D8A5664F10E410,
                                          0x7F9458EAF7AEF158,
                                          0x6DC91B8E909374B8,
                                          0x01924BBA82746487,
                                          0x3F877AC72C4A69CF,
                                          0xBA208D7D4BAED121,
                                          0x3A671C09AD17DF90,
                                          0x4E64758E60D4CE7D,
                                          0x272117E2EF7E4A0E,
                                          0xC7FE25FFF7816603,
                                          0xFBCBC462D6829B47,
                                          0xDB4D9FB3C9F2C26D,
                                          0xD3D18FD9A797FA8B,
                                          0x5D49EEB1FAF97C5E,
                                          0xCF41CE7DE294A4BA,
                                          0x9AFED7EC47E35742};
  ImplicitLocOpBuilder &builder = *angle.builder;
  auto [mantissa, exponent] = split(angle);
  Number position = exponent + 64, shift = position & position.like(63);
  auto getWord = [&](int skipped) {
    Number word;
    for (int number = 0;
         64 * (number - 1) <= getBias(angle) - getMantissaBits(angle);
         ++number) {
      Number next{&builder,
                  arith::ConstantIntOp::create(
                      builder,
                      static_cast<int64_t>(kTurnsPerRadian[number + skipped]),
                      64),
                  DType::Int64};
      word = number == 0 ? next : where(position >= 64 * number, next, word);
    }
    return word;
  };
  // Earlier bits give whole turns, and later ones are too small to matter.
  auto getBits = [&](int skipped) {
    return (getWord(skipped) << shift) |
           ((getWord(skipped + 1) >> shift.like(1)) >> (63 - shift));
  };
  Number turns = mantissa * getBits(0);
  if (isWide(angle)) {
    Number half = shift.like(32), more = getBits(1), upper = mantissa >> half;
    turns = turns + upper * (more >> half) +
            (((mantissa - (upper << half)) * (more >> half)) >> half) +
            ((upper * ((more << half) >> half)) >> half);
  }
  return turns;
}

Number sineOf(Number angle, bool isCosine) {
  // An angle from -pi/2 to pi/2 that has the wanted value as its sine.
  Number turns = getTurns(angle), quarter = turns.like(0x1p62);
  if (isCosine)
    turns = turns + quarter;
  turns = where(turns + quarter < 0, quarter + quarter - turns, turns);
  Number size = abs(angle), x = turns.to(angle.dtype) * std::ldexp(pi, -63);
  x = where(size < 0.5, isCosine ? pi / 2 - size : size,
            where(size < INFINITY, x, NAN));
  Number sine = x * sumSeries(x * x, isWide(x) ? 11 : 7, [](int n) {
                  return (n % 2 == 0 ? 1 : -1) / std::tgamma(2 * n + 2);
                });
  return isCosine ? where(size == 0, 1, sine)
                  : where(hasSignBit(angle), -sine, sine);
}

Number atan2Of(Number y, Number x) {
  Number low = minimum(abs(x), abs(y)), high = maximum(abs(x), abs(y));
  Number ratio = where(low == high, where(high == 0, 0, x.like(1)), low / high);
  Number isSteep = ratio > llvm::numbers::sqrt2 - 1;
  Number t = where(isSteep, (ratio - 1) / (ratio + 1), ratio);
  Number angle = t * sumSeries(t * t, isWide(x) ? 20 : 9, [](int n) {
                   return (n % 2 == 0 ? 1.0 : -1.0) / (2 * n + 1);
                 });
  angle = where(isSteep, angle + pi / 4, angle);
  angle = where(abs(y) > abs(x), pi / 2 - angle, angle);
  return copySign(where(hasSignBit(x), pi - angle, angle), y);
}

/// The cosine of an angle with this sine, or the reverse.
Number getOtherLeg(Number x) {
  return where(abs(x) <= 1, sqrt((1 - x) * (x + 1)), NAN);
}

std::optional<Number> expand(Operation *op, Number x, Number y) {
  // Mesa 22 folds these to 0, even when it is told to preserve NaN.
  if (isa<arith::MulFOp>(op) && matchPattern(y.value, m_AnyZeroFloat()))
    return where(abs(x) < INFINITY, where(hasSignBit(x), -y, y), NAN);
  if (isa<arith::SubFOp>(op) && x.value == y.value)
    return where(abs(x) < INFINITY, x.like(0), NAN);
  if (isWide(x)) {
    if (isa<math::ExpOp>(op))
      return expOf(x);
    if (isa<math::LogOp>(op))
      return log2Of(x) * ln2;
    if (isa<math::ErfOp, math::ErfcOp>(op))
      return erfOf(x, isa<math::ErfcOp>(op));
  }
  return TypeSwitch<Operation *, std::optional<Number>>(op)
      .Case([&](arith::RemFOp) { return getRemainder(x, y); })
      // Mesa 22 can swap the masks of the usual lowering.
      .Case([&](math::CopySignOp) {
        return where(hasSignBit(y), -abs(x), abs(x));
      })
      .Case([&](math::TruncOp) { return trunc(x); })
      .Case([&](math::Exp2Op) { return exp2Of(x); })
      .Case([&](math::ExpM1Op) { return expm1(x); })
      .Case([&](math::Log2Op) { return log2Of(x); })
      .Case([&](math::Log10Op) { return log10Of(x); })
      .Case([&](math::Log1pOp) { return log1p(x); })
      .Case([&](math::PowFOp) { return powOf(x, y); })
      .Case([&](math::SinhOp) { return sinhOf(x); })
      .Case([&](math::CoshOp) { return coshOf(x); })
      // Upstream's approximation reaches 1 only where a driver fuses `fma`.
      .Case([&](math::TanhOp) { return tanhOf(x); })
      .Case([&](math::AsinhOp) { return asinhOf(x); })
      .Case([&](math::AcoshOp) { return acoshOf(x); })
      .Case([&](math::AtanhOp) { return atanhOf(x); })
      .Case([&](math::SinOp) { return sineOf(x, /*isCosine=*/false); })
      .Case([&](math::CosOp) { return sineOf(x, /*isCosine=*/true); })
      .Case([&](math::TanOp) {
        return sineOf(x, /*isCosine=*/false) / sineOf(x, /*isCosine=*/true);
      })
      .Case([&](math::AsinOp) { return atan2Of(x, getOtherLeg(x)); })
      .Case([&](math::AcosOp) { return atan2Of(getOtherLeg(x), x); })
      .Case([&](math::AtanOp) { return atan2Of(x, x.like(1)); })
      .Case([&](math::Atan2Op) { return atan2Of(x, y); })
      .Default(std::nullopt);
}

/// In f32, a power would lose as many bits as its exponent has.
std::optional<Number> expandForCPU(Operation *op, Number x, Number y) {
  using namespace math;
  if (isWide(x))
    return std::nullopt;
  if (isa<LogOp>(op))
    return log2Of(x) * ln2;
  if (isa<Log10Op>(op))
    return (log2Of(x.to(DType::Float64)) * (ln2 / llvm::numbers::ln10))
        .to(x.dtype);
  if (isa<PowFOp>(op))
    return powOf(x.to(DType::Float64), y.to(DType::Float64)).to(x.dtype);
  if (isa<AcosOp, AcoshOp, AsinOp, AsinhOp, Atan2Op, AtanOp, AtanhOp, CosOp,
          CoshOp, Exp2Op, ExpM1Op, Log1pOp, Log2Op, SinOp, SinhOp, TanOp>(op))
    return expand(op, x, y);
  return std::nullopt;
}

void replaceWith(
    Operation *op,
    function_ref<std::optional<Number>(Operation *, Number, Number)> formula) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0)
    return;
  Type type = op->getResult(0).getType();
  if (!type.isF32() && !type.isF64())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  DType dtype = type.isF32() ? DType::Float32 : DType::Float64;
  Operation *previous = op->getPrevNode();
  std::optional<Number> result =
      formula(op, {&builder, op->getOperands().front(), dtype},
              {&builder, op->getOperands().back(), dtype});
  if (!result)
    return;
  Block::iterator first =
      previous ? std::next(previous->getIterator()) : op->getBlock()->begin();
  op->replaceAllUsesWith(ValueRange(result->value));
  // Some functions are built from `math.exp` and `math.log`.
  for (Operation &built :
       llvm::make_early_inc_range(llvm::make_range(first, op->getIterator())))
    replaceWith(&built, formula);
  op->erase();
}

} // namespace

void expandElementaryFunction(Operation *op) { replaceWith(op, expand); }

void expandLibmFunctions(Operation *root) {
  root->walk([](Operation *op) { replaceWith(op, expandForCPU); });
}

LogicalResult expandElementaryFunctions(Operation *root) {
  root->walk([](math::FPowIOp op) {
    IRRewriter rewriter(op);
    rewriter.replaceOpWithNewOp<math::PowFOp>(
        op, op.getLhs(),
        arith::SIToFPOp::create(rewriter, op.getLoc(), op.getType(),
                                op.getRhs()));
  });
  root->walk(expandElementaryFunction);

  RewritePatternSet patterns(root->getContext());
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained(
        {math::ErfOp::getOperationName(), math::ErfcOp::getOperationName()},
        name);
  });
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  return applyPatternsGreedily(root, std::move(patterns));
}

} // namespace symshape
