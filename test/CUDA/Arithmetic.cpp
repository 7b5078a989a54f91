//===- Arithmetic.cpp - PTX instructions on one lane's registers ----------===//

#include "Machine.h"

#include <algorithm>
#include <cmath>

namespace mock {

double Type::decode(uint64_t value) const {
  if (bits == 32)
    return bitCast<float>(static_cast<uint32_t>(value));
  if (bits == 64)
    return bitCast<double>(value);
  if (kind == BFloat)
    return bitCast<float>(static_cast<uint32_t>(value << 16));
  // Moved into a float's fields, it is too small by the difference of biases.
  auto moved = static_cast<uint32_t>((value & 0x7FFF) << 13);
  double size = (value & 0x7C00) == 0x7C00 ? bitCast<float>(moved | 0x7F800000)
                                           : bitCast<float>(moved) * 0x1p112;
  return value & 0x8000 ? -size : size;
}

uint64_t Type::encode(double value) const {
  if (bits == 64)
    return bitCast<uint64_t>(value);
  if (std::isnan(value))
    return (uint64_t{1} << (bits - 1)) - 1;
  if (bits == 32)
    return bitCast<uint32_t>(static_cast<float>(value));
  if (kind == Float)
    return bitCast<uint16_t>(static_cast<_Float16>(value));
  auto wide = bitCast<uint32_t>(static_cast<float>(value));
  return (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
}

namespace {

using Bits = uint64_t;
constexpr Type kWord{Type::Unsigned, 32};

/// Sets the first operand to a function of the others. That gets four, of which
/// those past the instruction's last repeat it.
template <typename Function>
Action lanewise(const Statement &statement, Function function) {
  std::array<size_t, 5> at{};
  for (size_t number = 0; number < at.size(); ++number)
    at[number] = statement[std::min(number, statement.operands.size() - 1)];
  return [=](Warp &warp, Mask mask) {
    Register *all = warp.registers.data();
    Register &d = all[at[0]], &a = all[at[1]], &b = all[at[2]], &c = all[at[3]],
             &e = all[at[4]];
    Function local = function;
    forEachLane(mask, [&](unsigned lane) {
      d[lane] = local(a[lane], b[lane], c[lane], e[lane]);
    });
  };
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

/// For any 64-bit value, signed or not.
using Wide = __int128;

Wide widen(Type type, Bits value) {
  value = type.extend(value);
  return type.kind == Type::Signed ? Wide{static_cast<int64_t>(value)}
                                   : Wide{value};
}

Bits extractField(Type type, Bits value, unsigned start, unsigned length) {
  if (length == 0)
    return 0;
  auto shifted =
      static_cast<Bits>(widen(type, value) >> std::min(start, type.bits));
  return Type{type.kind, std::min(length, 64U)}.extend(shifted);
}

Bits permuteBytes(Bits low, Bits high, Bits selectors) {
  Bits bytes = kWord.extend(low) | high << 32, result = 0;
  for (unsigned position = 0; position < 4; ++position, selectors >>= 4) {
    Bits byte = bytes >> (selectors & 7) * 8 & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << position * 8;
  }
  return result;
}

// The result is a function of operands that are named as in the PTX manual.
#define SYMSHAPE_LANEWISE(result)                                              \
  lanewise(statement,                                                          \
           [=](Bits a, Bits b, Bits c, Bits e) -> Bits { return (result); })

Action decodeProduct(Statement &statement, Type type) {
  Bits added = statement.name == "mad" ? ~Bits{0} : 0;
  if (statement.take("lo"))
    return SYMSHAPE_LANEWISE(a * b + (c & added));
  if (statement.take("wide"))
    return SYMSHAPE_LANEWISE(type.extend(a) * type.extend(b) + (c & added));
  if (!statement.take("hi"))
    return nullptr;
  return SYMSHAPE_LANEWISE(
      static_cast<Bits>(static_cast<unsigned __int128>(widen(type, a)) *
                            widen(type, b) >>
                        type.bits) +
      (c & added));
}

/// Bits above the type's width may be left with any value.
Action decodeInteger(Statement &statement, Type type) {
  const std::string &name = statement.name;
  auto divisor = [=](Bits value) {
    require(type.extend(value) != 0, "an integer is divided by zero");
    return widen(type, value);
  };
  auto distance = [=](Bits value) {
    return std::min<Bits>(kWord.extend(value), type.bits);
  };
  if (name == "mul" || name == "mad")
    return decodeProduct(statement, type);
  if (name == "add")
    return SYMSHAPE_LANEWISE(a + b);
  if (name == "sub")
    return SYMSHAPE_LANEWISE(a - b);
  if (name == "neg")
    return SYMSHAPE_LANEWISE(-a);
  if (name == "abs")
    return SYMSHAPE_LANEWISE(widen(type, a) < 0 ? -a : a);
  if (name == "div")
    return SYMSHAPE_LANEWISE(widen(type, a) / divisor(b));
  if (name == "rem")
    return SYMSHAPE_LANEWISE(widen(type, a) % divisor(b));
  if (name == "min")
    return SYMSHAPE_LANEWISE(widen(type, a) < widen(type, b) ? a : b);
  if (name == "max")
    return SYMSHAPE_LANEWISE(widen(type, a) < widen(type, b) ? b : a);
  if (name == "and")
    return SYMSHAPE_LANEWISE(a & b);
  if (name == "or")
    return SYMSHAPE_LANEWISE(a | b);
  if (name == "xor")
    return SYMSHAPE_LANEWISE(a ^ b);
  if (name == "not")
    return SYMSHAPE_LANEWISE(~a);
  if (name == "shl")
    return SYMSHAPE_LANEWISE(distance(b) == 64 ? 0 : a << distance(b));
  if (name == "shr")
    return SYMSHAPE_LANEWISE(widen(type, a) >> distance(b));
  if (name == "popc")
    return SYMSHAPE_LANEWISE(__builtin_popcountll(type.extend(a)));
  if (name == "clz")
    return SYMSHAPE_LANEWISE(type.extend(a) == 0
                                 ? type.bits
                                 : __builtin_clzll(a << (64 - type.bits)));
  if (name == "bfe")
    return SYMSHAPE_LANEWISE(extractField(type, a, b & 0xFF, c & 0xFF));
  if (name == "prmt")
    return SYMSHAPE_LANEWISE(permuteBytes(a, b, c));
  if (name == "bfi") {
    auto field = [=](Bits length) {
      return static_cast<Bits>((Wide{1} << distance(length & 0xFF)) - 1);
    };
    return SYMSHAPE_LANEWISE(
        (c & 0xFF) >= type.bits
            ? b
            : b ^ ((b ^ a << (c & 0xFF)) & field(e) << (c & 0xFF)));
  }
  if (name == "shf" && statement.take("wrap")) {
    if (statement.take("l"))
      return SYMSHAPE_LANEWISE((kWord.extend(a) | b << 32) << (c & 31) >> 32);
    if (statement.take("r"))
      return SYMSHAPE_LANEWISE((kWord.extend(a) | b << 32) >> (c & 31));
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// A double has enough bits that rounding twice does no harm.
template <typename Function>
Action onFloats(const Statement &statement, Type type, Function function) {
  auto one = [=](Bits a, Bits b, Bits c) {
    return type.encode(
        function(type.decode(a), type.decode(b), type.decode(c)));
  };
  return SYMSHAPE_LANEWISE(
      one(a, b, c) | (type.isPair ? one(a >> 16, b >> 16, c >> 16) << 16 : 0));
}

double getMinimum(double x, double y, bool keepsNaN) {
  if (std::isunordered(x, y))
    return keepsNaN ? NAN : std::fmin(x, y);
  return x < y || (x == y && std::signbit(x)) ? x : y;
}

#define SYMSHAPE_ON_FLOATS(result)                                             \
  onFloats(statement, type,                                                    \
           [=](double x, double y, double z) -> double { return (result); })

Action decodeFloat(Statement &statement, Type type) {
  const std::string &name = statement.name;
  statement.take("rn");
  if (name == "fma" && type.bits == 32) {
    auto get = [](Bits bits) {
      return bitCast<float>(static_cast<uint32_t>(bits));
    };
    return SYMSHAPE_LANEWISE(
        bitCast<uint32_t>(std::fma(get(a), get(b), get(c))));
  }
  if (name == "fma")
    return SYMSHAPE_ON_FLOATS(std::fma(x, y, z));
  if (name == "add")
    return SYMSHAPE_ON_FLOATS(x + y);
  if (name == "sub")
    return SYMSHAPE_ON_FLOATS(x - y);
  if (name == "mul")
    return SYMSHAPE_ON_FLOATS(x * y);
  if (name == "div")
    return SYMSHAPE_ON_FLOATS(x / y);
  if (name == "rcp")
    return SYMSHAPE_ON_FLOATS(1 / x);
  if (name == "sqrt")
    return SYMSHAPE_ON_FLOATS(std::sqrt(x));
  if (name == "neg")
    return SYMSHAPE_ON_FLOATS(-x);
  if (name == "abs")
    return SYMSHAPE_ON_FLOATS(std::fabs(x));
  if (name == "copysign")
    return SYMSHAPE_ON_FLOATS(std::copysign(y, x));
  if (name == "ex2" && statement.take("approx"))
    return SYMSHAPE_ON_FLOATS(std::exp2(x));
  bool keepsNaN = statement.take("NaN");
  if (name == "min")
    return SYMSHAPE_ON_FLOATS(getMinimum(x, y, keepsNaN));
  if (name == "max")
    return SYMSHAPE_ON_FLOATS(-getMinimum(-x, -y, keepsNaN));
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Comparisons, conversions and moves
//===----------------------------------------------------------------------===//

Action decodeComparison(Statement &statement, Type type) {
  // From the lowest bit: whether it holds for less, equal, greater, unordered.
  static const std::map<std::string, Bits> kOutcomes = {
      {"lt", 1},   {"eq", 2},   {"le", 3},   {"gt", 4},  {"ne", 5},
      {"ge", 6},   {"num", 7},  {"nan", 8},  {"ltu", 9}, {"equ", 10},
      {"leu", 11}, {"gtu", 12}, {"neu", 13}, {"geu", 14}};
  Bits outcomes = 0;
  for (const auto &[name, bits] : kOutcomes)
    outcomes = statement.take(name) ? bits : outcomes;
  if (outcomes == 0 || type.isPair)
    return nullptr;
  auto holds = [=](auto x, auto y) {
    return outcomes >> (x < y ? 0 : x == y ? 1 : x > y ? 2 : 3) & 1;
  };
  if (type.isInteger())
    return SYMSHAPE_LANEWISE(holds(widen(type, a), widen(type, b)));
  return SYMSHAPE_LANEWISE(holds(type.decode(a), type.decode(b)));
}

/// Out of range, it saturates.
Bits toInteger(Type type, double value) {
  if (std::isnan(value))
    return type.bits == 64 ? Bits{1} << 63 : 0;
  Wide limit = Wide{1} << (type.bits - (type.kind == Type::Signed));
  return static_cast<Bits>(
      std::clamp<Wide>(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)),
                       type.kind == Type::Signed ? -limit : 0, limit - 1));
}

Action decodeConversion(Statement &statement, Type to, Type from) {
  statement.take("rn");
  if (from.isInteger() && to.isInteger())
    return SYMSHAPE_LANEWISE(to.extend(from.extend(a)));
  if (from.isInteger())
    return SYMSHAPE_LANEWISE(
        to.encode(to.bits == 64 ? static_cast<double>(widen(from, a))
                                : static_cast<float>(widen(from, a))));
  if (to.isPair)
    return SYMSHAPE_LANEWISE(to.encode(from.decode(a)) << 16 |
                             to.encode(from.decode(b)));
  double (*round)(double) = [](double x) { return x; };
  if (statement.take("rni"))
    round = std::nearbyint;
  else if (statement.take("rzi"))
    round = std::trunc;
  else if (statement.take("rmi"))
    round = std::floor;
  else if (statement.take("rpi"))
    round = std::ceil;
  if (to.isInteger())
    return SYMSHAPE_LANEWISE(toInteger(to, round(from.decode(a))));
  return SYMSHAPE_LANEWISE(to.encode(round(from.decode(a))));
}

/// Either side may be a list of parts.
Action decodeMove(const Statement &statement, Type type) {
  std::vector<size_t> to = statement.operands.at(0).registers,
                      from = statement.operands.at(1).registers;
  if (to.size() == from.size())
    return SYMSHAPE_LANEWISE(a);
  Type part{Type::Unsigned, static_cast<unsigned>(type.bits / from.size())};
  return [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      Bits whole = 0;
      for (size_t number = 0; number < from.size(); ++number)
        whole |= part.extend(warp.registers[from[number]][lane])
                 << number * part.bits;
      for (size_t number = 0; number < to.size(); ++number)
        warp.registers[to[number]][lane] =
            whole >> number * type.bits / to.size();
    });
  };
}

} // namespace

Action decodeArithmetic(Statement &statement) {
  if (statement.types.empty())
    return nullptr;
  Type type = statement.types[0];
  if (statement.name == "cvt")
    return decodeConversion(statement, type, statement.types.at(1));
  if (statement.name == "mov" ||
      (statement.name == "ld" && statement.take("param") &&
       statement.operands.at(1).offset == 0))
    return decodeMove(statement, type);
  if (statement.name == "selp")
    return SYMSHAPE_LANEWISE(c & 1 ? a : b);
  if (statement.name == "setp")
    return decodeComparison(statement, type);
  return type.isInteger() ? decodeInteger(statement, type)
                          : decodeFloat(statement, type);
}

} // namespace mock
