//===- Parser.cpp - Reads expression text ---------------------------------===//

#include "symshape/Symbolic/Parser.h"

#include "symshape/Symbolic/Fraction.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace llvm;

namespace symshape {
namespace {

constexpr unsigned kMaxNesting = 200;
constexpr unsigned kMaxComplexity = 4096;
constexpr int64_t kMaxExponent = 64;
constexpr size_t kMaxDigits = 100;

/// `Invalid` stands for a name or token that is no binary operator.
enum class Operator : uint8_t {
  Invalid,
  Or,
  And,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  Add,
  Sub,
  Mul,
  TrueDiv,
  FloorDiv,
  CeilDiv,
  Mod,
  Pow,
  Min,
  Max,
  ShiftLeft,
  ShiftRight,
};

struct Infix {
  StringLiteral token;
  Operator op;
  unsigned precedence;
};

constexpr unsigned kNotPrecedence = 3, kComparisonPrecedence = 4,
                   kSignPrecedence = 7;

/// A token comes before those that are a prefix of it.
constexpr Infix kInfixOperators[] = {
    {"or", Operator::Or, 1},       {"and", Operator::And, 2},
    {"==", Operator::Eq, 4},       {"!=", Operator::Ne, 4},
    {"<=", Operator::Le, 4},       {">=", Operator::Ge, 4},
    {"<", Operator::Lt, 4},        {">", Operator::Gt, 4},
    {"+", Operator::Add, 5},       {"-", Operator::Sub, 5},
    {"**", Operator::Pow, 8},      {"*", Operator::Mul, 6},
    {"//", Operator::FloorDiv, 6}, {"%", Operator::Mod, 6},
    {"/", Operator::TrueDiv, 6},
};

Operator getOperatorOfFunction(StringRef name) {
  return StringSwitch<Operator>(name)
      .Case("Add", Operator::Add)
      .Case("Mul", Operator::Mul)
      .Cases({"Pow", "PowByNatural", "FloatPow"}, Operator::Pow)
      .Cases({"FloorDiv", "CleanDiv"}, Operator::FloorDiv)
      .Cases({"IntTrueDiv", "FloatTrueDiv", "Rational"}, Operator::TrueDiv)
      .Case("LShift", Operator::ShiftLeft)
      .Case("RShift", Operator::ShiftRight)
      .Case("CeilDiv", Operator::CeilDiv)
      .Cases({"Mod", "PythonMod"}, Operator::Mod)
      .Cases({"Min", "min", "torch.sym_min"}, Operator::Min)
      .Cases({"Max", "max", "torch.sym_max"}, Operator::Max)
      .Cases({"Equality", "Eq"}, Operator::Eq)
      .Cases({"Unequality", "Ne"}, Operator::Ne)
      .Case("LessThan", Operator::Le)
      .Case("GreaterThan", Operator::Ge)
      .Case("StrictLessThan", Operator::Lt)
      .Case("StrictGreaterThan", Operator::Gt)
      .Case("And", Operator::And)
      .Case("Or", Operator::Or)
      .Default(Operator::Invalid);
}

bool isNameCharacter(char character) {
  return isAlnum(character) || character == '_' || !isASCII(character);
}

/// For a float, `value` means nothing.
struct Parsed {
  Expr value, isDefined;
  std::optional<Fraction> real = std::nullopt;
  /// After a power, the fraction has the float's sign and nothing more.
  bool hasOnlySign = false;
};

/// After an error the rest of the text is dropped and every rule returns a
/// placeholder, so the rules need no checks of their own.
class Parser {
public:
  Parser(StringRef text, ExprContext &context, NameResolver resolve)
      : rest(text), context(context), resolve(resolve) {}

  Expected<ParsedExpr> parse() {
    Parsed result = requireInteger(parseConditional());
    if (!rest.empty())
      fail("unexpected '" + rest.take_front(20) + "'");
    if (!error.empty())
      return createStringError(error);
    return ParsedExpr{result.value, result.isDefined};
  }

private:
  Parsed parseConditional();
  Parsed parseInfix(unsigned minPrecedence);
  Parsed parsePrimary();
  Parsed parseNumber();
  Parsed parseCall(StringRef function);
  Parsed lookUp(StringRef name);
  StringRef lexName();

  Parsed apply(Operator op, Parsed lhs, Parsed rhs);
  Parsed applyToFloats(Operator op, Parsed lhs, Parsed rhs);
  std::optional<Parsed> convert(StringRef function, Parsed operand);
  Expr multiply(Expr lhs, Expr rhs);
  Expr raise(Expr base, Expr exponent);

  Parsed total(Expr value) { return {value, context.getBool(true)}; }
  Expr toCondition(Expr expr) {
    return expr.isCondition() ? expr : ne(expr, 0);
  }
  Expr toInteger(Expr expr) {
    return expr.isCondition()
               ? select(expr, context.getConstant(1), context.getConstant(0))
               : expr;
  }
  Fraction toFraction(Parsed operand) {
    return operand.real.value_or(Fraction(toInteger(operand.value)));
  }
  Parsed requireInteger(Parsed operand) {
    return operand.real ? fail("expected an integer, not a float") : operand;
  }
  Parsed negate(Parsed operand) {
    return {logicalNot(toCondition(requireInteger(operand).value)),
            operand.isDefined};
  }
  Parsed choose(Parsed condition, Parsed onTrue, Parsed onFalse);

  void skipSpace() {
    while (!rest.empty() && isSpace(rest.front()))
      rest = rest.drop_front();
  }
  bool peek(StringRef token) {
    skipSpace();
    if (rest.empty() || rest.front() != token.front())
      return false;
    bool splitsName = isNameCharacter(token.back()) &&
                      rest.size() > token.size() &&
                      isNameCharacter(rest[token.size()]);
    return rest.starts_with(token) && !splitsName;
  }
  bool consume(StringRef token) {
    return peek(token) && rest.consume_front(token);
  }
  void expect(StringRef token) {
    if (!consume(token))
      fail("expected '" + token + "'");
  }
  Parsed fail(const Twine &message) {
    if (error.empty())
      error = message.str();
    rest = "";
    return total(context.getConstant(0));
  }

  StringRef rest;
  ExprContext &context;
  NameResolver resolve;
  unsigned nesting = 0;
  std::string error;
};

Parsed Parser::choose(Parsed condition, Parsed onTrue, Parsed onFalse) {
  for (Parsed operand : {condition, onTrue, onFalse})
    requireInteger(operand);
  Expr test = toCondition(condition.value);
  if (onTrue.value.isCondition() != onFalse.value.isCondition()) {
    onTrue.value = toInteger(onTrue.value);
    onFalse.value = toInteger(onFalse.value);
  }
  return {select(test, onTrue.value, onFalse.value),
          logicalAnd(condition.isDefined,
                     select(test, onTrue.isDefined, onFalse.isDefined))};
}

Parsed Parser::parseConditional() {
  Parsed onTrue = parseInfix(0);
  if (!consume("if"))
    return onTrue;
  SaveAndRestore deeper(nesting, nesting + 1);
  Parsed condition = parseInfix(0);
  expect("else");
  return choose(condition, onTrue, parseConditional());
}

Parsed Parser::parseInfix(unsigned minPrecedence) {
  SaveAndRestore deeper(nesting, nesting + 1);
  if (nesting > kMaxNesting)
    return fail("nested more than " + Twine(kMaxNesting) + " deep");

  Parsed lhs;
  if (consume("not"))
    lhs = negate(parseInfix(kNotPrecedence));
  else if (consume("-"))
    lhs = apply(Operator::Sub, total(context.getConstant(0)),
                parseInfix(kSignPrecedence));
  else
    lhs = parsePrimary();

  // The right side of the last comparison, which `a < b < c` uses twice.
  std::optional<Parsed> compared;
  while (true) {
    skipSpace();
    char next = rest.empty() ? '\0' : rest.front();
    const Infix *infix = find_if(kInfixOperators, [&](const Infix &entry) {
      return entry.token.front() == next && peek(entry.token);
    });
    if (infix == std::end(kInfixOperators) || infix->precedence < minPrecedence)
      return lhs;
    consume(infix->token);
    Parsed rhs = parseInfix(infix->op == Operator::Pow ? kSignPrecedence
                                                       : infix->precedence + 1);
    bool isComparison = infix->precedence == kComparisonPrecedence;
    if (isComparison && compared)
      lhs = apply(Operator::And, lhs, apply(infix->op, *compared, rhs));
    else
      lhs = apply(infix->op, lhs, rhs);
    compared = isComparison ? std::optional(rhs) : std::nullopt;
  }
}

Parsed Parser::parsePrimary() {
  if (consume("(")) {
    Parsed inner = parseConditional();
    expect(")");
    return inner;
  }
  if (!rest.empty() && isDigit(rest.front()))
    return parseNumber();
  if (rest.empty() || !isNameCharacter(rest.front()))
    return fail("expected an expression");
  StringRef name = lexName();
  if (name == "True" || name == "true" || name == "False" || name == "false")
    return total(context.getBool(toLower(name.front()) == 't'));
  return consume("(") ? parseCall(name) : lookUp(name);
}

Parsed Parser::parseNumber() {
  StringRef digits = rest.take_while(isDigit);
  StringRef literal = rest;
  rest = rest.drop_front(digits.size());
  if (rest.starts_with(".") || rest.starts_with("e")) {
    rest.consume_front(".");
    rest = rest.drop_while(isDigit);
    if (rest.consume_front("e-") || rest.consume_front("e+"))
      rest = rest.drop_while(isDigit);
    literal = literal.drop_back(rest.size());
    double value = NAN;
    (void)to_float(literal, value);
    if (std::optional<Fraction> real = Fraction::get(context, value))
      return {context.getOne(), context.getBool(true), real};
    return fail("cannot compute a size from " + literal);
  }
  if (digits.size() > kMaxDigits)
    return fail("a number has more than " + Twine(kMaxDigits) + " digits");
  BigInt value(0);
  for (char digit : digits)
    value = value * 10 + (digit - '0');
  return total(context.getConstant(value));
}

/// A name with its attributes, subscripts and calls without arguments.
StringRef Parser::lexName() {
  const char *start = rest.data();
  while (true) {
    rest = rest.drop_while(
        [](char next) { return isNameCharacter(next) || next == '.'; });
    if (rest.starts_with("['"))
      rest = rest.split("']").second;
    else if (rest.starts_with("["))
      rest = rest.split(']').second;
    else if (!rest.consume_front("()"))
      break;
    if (!rest.data())
      return fail("expected ']'"), StringRef();
  }
  return {start, static_cast<size_t>(rest.data() - start)};
}

Parsed Parser::lookUp(StringRef name) {
  if (Expr value = resolve(name))
    return total(value);
  return fail("unknown name '" + name + "'");
}

Parsed Parser::parseCall(StringRef function) {
  if (function == "Symbol") {
    // SymPy's assumptions are skipped: `positive=True` is written even for
    // sizes that may be 0.
    expect("'");
    auto [name, assumptions] = rest.split('\'');
    rest = assumptions.drop_until([](char next) { return next == ')'; });
    expect(")");
    return lookUp(name);
  }
  if (function == "Float") {
    expect("'");
    Parsed number = parseInfix(0);
    rest = rest.drop_until([](char next) { return next == ')'; });
    expect(")");
    return *convert("ToFloat", number);
  }

  SmallVector<Parsed> arguments{parseConditional()};
  while (consume(","))
    arguments.push_back(parseConditional());
  expect(")");

  Parsed first = arguments.front();
  if (arguments.size() == 1) {
    if (function == "Integer" || function == "Identity")
      return first;
    if (std::optional<Parsed> converted = convert(function, first))
      return *converted;
    if (function == "Not" || function == "torch.sym_not")
      return negate(first);
    if (function == "abs" || function == "Abs")
      return apply(Operator::Max, first,
                   {-toInteger(first.value), first.isDefined});
  }
  if (arguments.size() == 3 &&
      (function == "Where" || function == "torch.sym_ite"))
    return choose(first, arguments[1], arguments[2]);
  if (arguments.size() == 3 && function == "ModularIndexing")
    return apply(Operator::Mod, apply(Operator::FloorDiv, first, arguments[1]),
                 arguments[2]);

  Operator op = getOperatorOfFunction(function);
  if (op == Operator::Invalid || arguments.size() < 2)
    return fail("unknown function '" + function + "'");
  for (Parsed argument : drop_begin(arguments))
    first = apply(op, first, argument);
  return first;
}

std::optional<Parsed> Parser::convert(StringRef function, Parsed operand) {
  Fraction real = toFraction(operand);
  if (is_contained({"ToFloat", "float", "torch.sym_float"}, function))
    return Parsed{operand.value, operand.isDefined, real, operand.hasOnlySign};
  using Rounding = Fraction::Result (Fraction::*)() const;
  Rounding round =
      StringSwitch<Rounding>(function)
          .Cases({"TruncToInt", "int", "math.trunc", "torch.sym_int"},
                 &Fraction::trunc)
          .Cases({"FloorToInt", "floor", "math.floor"}, &Fraction::floor)
          .Cases({"CeilToInt", "ceiling", "math.ceil"}, &Fraction::ceil)
          .Default(nullptr);
  if (!round)
    return std::nullopt;
  if (operand.hasOnlySign)
    return fail("cannot compute a size from a power of a float");
  auto [value, isSure] = (real.*round)();
  return Parsed{value, logicalAnd(operand.isDefined, isSure)};
}

Parsed Parser::applyToFloats(Operator op, Parsed lhs, Parsed rhs) {
  constexpr unsigned kMaxFractionComplexity = 64;
  Fraction left = toFraction(lhs), right = toFraction(rhs);
  if (std::max(left.getComplexity(), right.getComplexity()) >
      kMaxFractionComplexity)
    return fail("the expression is too large");
  Expr isDefined = logicalAnd(lhs.isDefined, rhs.isDefined);
  bool isComparison = op >= Operator::Eq && op <= Operator::Ge;
  bool hasOnlySign = lhs.hasOnlySign || rhs.hasOnlySign;
  if (hasOnlySign && op != Operator::Mul && op != Operator::TrueDiv &&
      !(isComparison &&
        (left.getNumerator().is(0) || right.getNumerator().is(0))))
    return fail("a power of a float can only be compared with 0");
  if (isComparison) {
    auto [sign, isSure] = (left - right).getSign();
    return apply(op, {sign, logicalAnd(isDefined, isSure)},
                 total(context.getConstant(0)));
  }
  switch (op) {
  case Operator::Add:
    return {lhs.value, isDefined, left + right};
  case Operator::Sub:
    return {lhs.value, isDefined, left - right};
  case Operator::Mul:
    return {lhs.value, isDefined, left * right, hasOnlySign};
  case Operator::TrueDiv:
    return {lhs.value, logicalAnd(isDefined, ne(right.getNumerator(), 0)),
            left / right, hasOnlySign};
  case Operator::Pow:
    return {lhs.value, logicalAnd(isDefined, ge(left.getNumerator(), 1)), left,
            true};
  default:
    return fail("floats can only be compared, and combined by + - * / and **");
  }
}

Expr Parser::multiply(Expr lhs, Expr rhs) {
  if (lhs.getTerms().size() * rhs.getTerms().size() > kMaxComplexity)
    return fail("the expression is too large").value;
  return lhs * rhs;
}

Expr Parser::raise(Expr base, Expr exponent) {
  int64_t count = exponent.asInt64().value_or(-1);
  if (count < 0 || count > kMaxExponent)
    return fail("an exponent must be a constant from 0 to " +
                Twine(kMaxExponent))
        .value;
  if (base.getComplexity() * count > kMaxComplexity ||
      (base.isConstant() && !base.asInt64()))
    return fail("the expression is too large").value;
  Expr power = context.getConstant(1);
  for (int64_t step = 0; step < count; ++step)
    power = multiply(power, base);
  return power;
}

Parsed Parser::apply(Operator op, Parsed lhs, Parsed rhs) {
  if (std::max(lhs.value.getComplexity(), rhs.value.getComplexity()) >
      kMaxComplexity)
    return fail("the expression is too large");

  if (lhs.real || rhs.real || op == Operator::TrueDiv)
    return applyToFloats(op, lhs, rhs);
  if (op == Operator::ShiftLeft || op == Operator::ShiftRight)
    return apply(op == Operator::ShiftLeft ? Operator::Mul : Operator::FloorDiv,
                 lhs, apply(Operator::Pow, total(context.getConstant(2)), rhs));

  if (op == Operator::And || op == Operator::Or) {
    // As in Python, the result is one of the operands, and the right one is
    // evaluated only if the left one does not decide.
    if (!lhs.value.isCondition() || !rhs.value.isCondition())
      return op == Operator::And ? choose(lhs, rhs, total(lhs.value))
                                 : choose(lhs, total(lhs.value), rhs);
    Expr decides = op == Operator::Or ? lhs.value : logicalNot(lhs.value);
    return {(op == Operator::Or ? logicalOr : logicalAnd)(lhs.value, rhs.value),
            logicalAnd(lhs.isDefined, logicalOr(decides, rhs.isDefined))};
  }

  Expr left = toInteger(lhs.value), right = toInteger(rhs.value);
  Expr isDefined = logicalAnd(lhs.isDefined, rhs.isDefined);
  if (is_contained({Operator::FloorDiv, Operator::CeilDiv, Operator::Mod},
                   op) &&
      (!right.isConstant() || right.is(0)))
    isDefined = logicalAnd(isDefined, ne(right, 0));
  switch (op) {
  case Operator::Eq:
    return {eq(left, right), isDefined};
  case Operator::Ne:
    return {ne(left, right), isDefined};
  case Operator::Lt:
    return {lt(left, right), isDefined};
  case Operator::Le:
    return {le(left, right), isDefined};
  case Operator::Gt:
    return {gt(left, right), isDefined};
  case Operator::Ge:
    return {ge(left, right), isDefined};
  case Operator::Add:
    return {left + right, isDefined};
  case Operator::Sub:
    return {left - right, isDefined};
  case Operator::Mul:
    return {multiply(left, right), isDefined};
  case Operator::FloorDiv:
    return {floorDiv(left, right), isDefined};
  case Operator::CeilDiv:
    return {-floorDiv(-left, right), isDefined};
  case Operator::Mod:
    return {mod(left, right), isDefined};
  case Operator::Pow:
    return {raise(left, right), isDefined};
  case Operator::Min:
    return {min(left, right), isDefined};
  case Operator::Max:
    return {max(left, right), isDefined};
  default:
    llvm_unreachable("not an operator on integers");
  }
}

} // namespace

Expected<ParsedExpr> parseExpr(StringRef text, ExprContext &context,
                               NameResolver resolve) {
  return Parser(text, context, resolve).parse();
}

} // namespace symshape
