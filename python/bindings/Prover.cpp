//===- Prover.cpp - The module symshape.prover ----------------------------===//

#include "symshape/Symbolic/Facts.h"

#include "llvm/ADT/StringExtras.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace nb = nanobind;
using namespace symshape;

/// All expressions share one context, which the GIL guards.
static ExprContext &getContext() {
  static ExprContext context;
  return context;
}

static BigInt toBigInt(const nb::int_ &value) {
  if (int64_t small = 0; nb::try_cast(value, small))
    return BigInt(small);
  std::string digits = nb::str(static_cast<nb::handle>(value)).c_str();
  return BigInt(llvm::APInt(4 * digits.size() + 1, digits, 10));
}

static nb::int_ toPython(const BigInt &value) {
  return nb::int_(nb::str(getContext().getConstant(value).str().c_str()));
}

static Expr toExpr(nb::handle value) {
  if (nb::isinstance<Expr>(value))
    return nb::cast<Expr>(value);
  if (nb::isinstance<nb::bool_>(value))
    return getContext().getBool(value.is(Py_True));
  auto integer = nb::steal<nb::int_>(PyNumber_Index(value.ptr()));
  if (!integer.is_valid())
    throw nb::python_error();
  return getContext().getConstant(toBigInt(integer));
}

/// As in Python, a condition counts as 0 or 1.
static Expr toInteger(nb::handle value) {
  Expr expr = toExpr(value);
  return expr.isCondition()
             ? select(expr, getContext().getOne(), getContext().getConstant(0))
             : expr;
}

static Expr toCondition(nb::handle value) {
  Expr expr = toExpr(value);
  if (!expr.isCondition())
    throw nb::type_error((expr.str() + " is not a condition").c_str());
  return expr;
}

static std::optional<bool> toPython(Truth truth) {
  return truth == Truth::Unknown ? std::nullopt
                                 : std::optional(truth == Truth::True);
}

using Binary = Expr (*)(Expr, Expr);

static void defineOperator(nb::class_<Expr> &type, const char *name,
                           const char *reflected, Binary apply,
                           Expr (*convert)(nb::handle) = toInteger) {
  auto define = [&](const char *method, bool swaps) {
    type.def(
        method,
        [=](nb::handle self, nb::handle other) -> nb::object {
          if (!nb::isinstance<Expr>(other) && !PyIndex_Check(other.ptr()))
            return nb::not_implemented();
          Expr lhs = convert(self), rhs = convert(other);
          return nb::cast(swaps ? apply(rhs, lhs) : apply(lhs, rhs));
        },
        nb::arg("other").none());
  };
  define(name, false);
  if (reflected)
    define(reflected, true);
}

static void defineExpr(nb::module_ &module) {
  nb::class_<Expr> type(module, "Expr", "An integer or a condition.");
  defineOperator(type, "__add__", "__radd__", operator+);
  defineOperator(type, "__sub__", "__rsub__", operator-);
  defineOperator(type, "__mul__", "__rmul__", operator*);
  defineOperator(type, "__floordiv__", "__rfloordiv__", floorDiv);
  defineOperator(type, "__mod__", "__rmod__", mod);
  defineOperator(type, "__eq__", nullptr, eq);
  defineOperator(type, "__ne__", nullptr, ne);
  defineOperator(type, "__lt__", nullptr, lt);
  defineOperator(type, "__le__", nullptr, le);
  defineOperator(type, "__gt__", nullptr, gt);
  defineOperator(type, "__ge__", nullptr, ge);
  defineOperator(type, "__and__", "__rand__", logicalAnd, toCondition);
  defineOperator(type, "__or__", "__ror__", logicalOr, toCondition);
  type.def("__invert__",
           [](nb::handle self) { return logicalNot(toCondition(self)); })
      .def("__neg__", [](nb::handle self) { return -toInteger(self); })
      .def("__abs__",
           [](nb::handle self) {
             return max(toInteger(self), -toInteger(self));
           })
      .def("__pow__",
           [](nb::handle self, int64_t exponent) {
             constexpr int64_t kMaxExponent = 64;
             if (exponent < 0 || exponent > kMaxExponent)
               throw nb::value_error("an exponent must be from 0 to 64");
             return getContext().getProduct(
                 llvm::SmallVector<Expr>(exponent, toInteger(self)));
           })
      .def("__bool__",
           [](Expr self) {
             if (self.isTrue() || self.isFalse() || self.isConstant())
               return !self.isFalse() && !self.is(0);
             throw nb::type_error(
                 ("the truth of " + self.str() +
                  " depends on its symbols; ask Facts.decide, and write "
                  "&, | and ~ for and, or and not")
                     .c_str());
           })
      .def("__hash__", &Expr::getId)
      .def("__repr__", &Expr::str);
}

namespace {
/// Immutable. The list is for explanations.
struct Assumptions {
  Assumptions with(const nb::args &conditions) const {
    Assumptions more = *this;
    for (nb::handle condition : conditions)
      more.facts.assume(more.list.emplace_back(toCondition(condition)));
    return more;
  }

  Facts facts;
  llvm::SmallVector<Expr> list;
};

struct Reasons {
  std::optional<bool> truth;
  nb::list used;
  nb::object counterexample, example;
  std::optional<Expr> sufficient;
};
} // namespace

static Reasons explainAnswer(const Assumptions &self, nb::handle given) {
  Expr question = toCondition(given);
  Explanation found = explain(self.list, question);
  auto describe = [&](const std::optional<Assignment> &point) -> nb::object {
    if (!point)
      return nb::none();
    nb::dict values;
    for (Expr condition :
         llvm::concat<const Expr>(llvm::ArrayRef(question), self.list))
      for (Expr symbol : condition.getSymbols())
        values[symbol.getName().str().c_str()] =
            toPython(point->evaluate(symbol));
    return values;
  };
  Reasons reasons{toPython(found.truth), nb::list(),
                  describe(found.counterexample), describe(found.example),
                  std::nullopt};
  for (size_t position : found.usedFacts)
    reasons.used.append(Expr(self.list[position]));
  if (found.sufficientFact)
    reasons.sufficient = found.sufficientFact;
  return reasons;
}

static void defineFacts(nb::module_ &module) {
  nb::class_<Reasons>(module, "Explanation")
      .def_ro("truth", &Reasons::truth)
      .def_ro("used", &Reasons::used)
      .def_ro("counterexample", &Reasons::counterexample)
      .def_ro("example", &Reasons::example)
      .def_ro("sufficient", &Reasons::sufficient);

  nb::class_<Assumptions>(module, "Facts", "Conditions that are taken to hold.")
      .def("__init__",
           [](Assumptions *self, const nb::args &conditions) {
             new (self) Assumptions(Assumptions().with(conditions));
           })
      .def("assuming", &Assumptions::with)
      .def("decide",
           [](const Assumptions &self, nb::handle question) {
             return toPython(decide(self.list, toCondition(question)));
           })
      .def("explain", explainAnswer)
      .def("simplify",
           [](const Assumptions &self, nb::handle expr) {
             return self.facts.simplify(toExpr(expr));
           })
      .def("range",
           [](const Assumptions &self, nb::handle expr) {
             auto [lower, upper] = self.facts.getRange(toInteger(expr));
             return nb::make_tuple(
                 lower ? nb::object(toPython(*lower)) : nb::none(),
                 upper ? nb::object(toPython(*upper)) : nb::none());
           })
      .def("divisor", [](const Assumptions &self, nb::handle expr) {
        return toPython(self.facts.getKnownDivisor(toInteger(expr)));
      });
}

NB_MODULE(prover, module) {
  module.doc() = "Decides conditions on symbolic integers.";
  defineExpr(module);
  defineFacts(module);
  module.def(
      "symbol",
      [](const std::string &name, const std::optional<nb::int_> &least,
         const std::optional<nb::int_> &greatest) {
        if (least && greatest && *least > *greatest)
          throw nb::value_error("min is greater than max");
        return getContext().createSymbol(
            name, least ? toInteger(*least) : Expr(),
            greatest ? toInteger(*greatest) : Expr());
      },
      nb::arg("name"), nb::arg("min").none() = 0,
      nb::arg("max").none() = nb::none());
  module.def("minimum", [](nb::handle lhs, nb::handle rhs) {
    return min(toInteger(lhs), toInteger(rhs));
  });
  module.def("maximum", [](nb::handle lhs, nb::handle rhs) {
    return max(toInteger(lhs), toInteger(rhs));
  });
  module.def("where", [](nb::handle condition, nb::handle lhs, nb::handle rhs) {
    return select(toCondition(condition), toInteger(lhs), toInteger(rhs));
  });
}
