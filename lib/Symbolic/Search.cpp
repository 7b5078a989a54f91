//===- Search.cpp - Finds an example, or proves that there is none --------===//
//
// The search solves a linear relaxation of some of the conditions, and
// evaluates all of them at its solution. If they hold, that is an example. If
// not, it adds the cheapest thing that rules the solution out: a condition that
// it had left out, a product of two inequalities, or a case split. So facts
// that do not matter cost only their evaluation.
//
//===----------------------------------------------------------------------===//

#include "Relaxation.h"
#include "Rewriting.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace symshape {
namespace {

/// Each level of splitting takes one bit of `Reasons`.
constexpr unsigned kMaxDepth = 63;
/// Splitting on values can go on for ever.
constexpr unsigned kMaxNonlinearDepth = 6;
constexpr unsigned kMaxProductRounds = 12;
constexpr int64_t kMaxResidues = 12;

using Cases = SmallVector<Expr, 3>;

/// What all branches of one search share.
struct Shared {
  int64_t budget;
  Assignment example;
};

class Branch {
public:
  Branch(Shared &shared, Purifier &purifier)
      : shared(shared), purifier(purifier), relaxation(purifier.getRanges()) {}

  /// The urgent conditions are sure to matter, and are dealt with at once.
  Verdict start(ArrayRef<Expr> urgent, ArrayRef<Expr> others);

private:
  struct Condition {
    Expr expr;
    Reasons reasons;
    /// Whether the relaxation or a split has dealt with it.
    bool isHandled = false;
    /// Whether to split on it even while the solution satisfies it.
    bool isUrgent = false;
  };

  bool isRequired(Expr condition) const {
    return any_of(conditions, [&](const Condition &each) {
      return each.expr == condition;
    });
  }
  /// Records a condition without yet giving it to the relaxation.
  void require(Expr condition, Reasons reasons);
  void impose(Expr condition, Reasons reasons);
  Verdict search();
  bool imposeComparisons(bool onlyViolated);
  Verdict split(ArrayRef<Expr> cases, Reasons reasons);
  std::optional<Verdict> splitOnDefinition();
  std::optional<Verdict> splitOnDisjunction(bool urgent);
  std::optional<Verdict> eliminateEquality();

  Cases compareWith(Expr polynomial, const BigInt &value) const;
  Cases chooseQuotientCases(Expr quotient) const;
  Cases chooseResidueCases(Expr quotient) const;
  Cases chooseNonlinearCases() const;

  Shared &shared;
  Purifier &purifier;
  SmallVector<Condition, 16> conditions;
  Relaxation relaxation;
  /// Atoms whose definitions are among the conditions.
  SmallVector<Expr> defined;
  std::optional<Reasons> contradiction;
  unsigned depth = 0, nonlinearDepth = 0;
};

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

bool isComparison(Expr condition) {
  return condition.getKind() == ExprKind::NonNegative ||
         condition.getKind() == ExprKind::Zero;
}

void Branch::require(Expr condition, Reasons reasons) {
  if (condition.isFalse())
    contradiction = reasons;
  else if (condition.getKind() == ExprKind::And)
    for (Expr operand : condition.getOperands())
      require(operand, reasons);
  else if (!condition.isTrue())
    conditions.push_back({condition, reasons});
}

Verdict Branch::start(ArrayRef<Expr> urgent, ArrayRef<Expr> others) {
  for (Expr condition : others)
    require(purifier.assume(condition), 0);
  purifier.forget();
  for (Expr condition : urgent)
    impose(condition, 0);
  return search();
}

void Branch::impose(Expr condition, Reasons reasons) {
  size_t first = conditions.size();
  require(purifier.purify(condition), reasons);
  for (Condition &added : drop_begin(conditions, first)) {
    added.isUrgent = true;
    added.isHandled = isComparison(added.expr);
    if (added.isHandled)
      relaxation.add(added.expr, reasons);
  }
}

bool Branch::imposeComparisons(bool onlyViolated) {
  bool hasImposed = false;
  for (Condition &condition : conditions) {
    if (condition.isHandled || !isComparison(condition.expr) ||
        (onlyViolated && relaxation.getPoint().satisfies(condition.expr)))
      continue;
    condition.isHandled = hasImposed = true;
    relaxation.add(condition.expr, condition.reasons);
  }
  return hasImposed;
}

//===----------------------------------------------------------------------===//
// Splits
//===----------------------------------------------------------------------===//

/// `reasons` are why one of the cases must hold.
Verdict Branch::split(ArrayRef<Expr> cases, Reasons reasons) {
  if (cases.empty() || depth == kMaxDepth)
    return {Search::GaveUp};
  Reasons assumption = Reasons{1} << depth;
  Verdict result{Search::Impossible, reasons};
  for (Expr condition : cases) {
    Branch branch = *this;
    ++branch.depth;
    branch.impose(condition, assumption);
    Verdict verdict = branch.search();
    // A contradiction that does not need the case settles the other cases too.
    if (verdict.outcome == Search::Found ||
        (verdict.outcome == Search::Impossible &&
         !(verdict.reasons & assumption)))
      return verdict;
    if (verdict.outcome == Search::GaveUp)
      result.outcome = Search::GaveUp;
    result.reasons |= verdict.reasons & ~assumption;
  }
  return result;
}

std::optional<Verdict> Branch::splitOnDisjunction(bool urgent) {
  for (Condition &condition : conditions) {
    if (condition.isHandled ||
        (urgent ? !condition.isUrgent
                : relaxation.getPoint().satisfies(condition.expr)))
      continue;
    condition.isHandled = true;
    if (condition.expr.getKind() == ExprKind::Or)
      return split(condition.expr.getOperands(), condition.reasons);
    Expr operand = condition.expr.getOperand(0);
    return split({ge(operand, 1), le(operand, -1)}, condition.reasons);
  }
  return std::nullopt;
}

std::optional<Verdict> Branch::splitOnDefinition() {
  for (const Relaxation::Variable &variable : relaxation.getVariables()) {
    Expr atom = variable.monomial;
    if (!atom.isAtom() || atom.isSymbol() || is_contained(defined, atom) ||
        (atom.getKind() == ExprKind::FloorDiv &&
         purifier.getRanges().get(atom.getOperand(1)).isAtLeast(1)) ||
        relaxation.getRelaxedValue(atom) ==
            relaxation.getPoint().evaluate(atom))
      continue;
    defined.push_back(atom);
    Expr definition = getDefinition(atom, atom);
    return split(definition.getKind() == ExprKind::Or ? definition.getOperands()
                                                      : ArrayRef(definition),
                 0);
  }
  return std::nullopt;
}

/// Substitution reaches inside products and quotients, as no row can.
std::optional<Verdict> Branch::eliminateEquality() {
  SmallVector<Expr> rewritten;
  Reasons reasons = 0;
  for (const Condition &condition : conditions) {
    rewritten.push_back(condition.expr);
    reasons |= condition.reasons;
  }
  for (size_t position : reverse(seq(conditions.size()))) {
    if (rewritten[position].getKind() != ExprKind::Zero)
      continue;
    std::optional<Elimination> step =
        eliminateAtom(rewritten[position].getOperand(0), rewritten);
    if (!step)
      continue;
    shared.budget -= 50 * static_cast<int64_t>(rewritten.size());
    SmallVector<Expr, 16> urgent, others;
    for (auto [number, condition] : enumerate(rewritten))
      (number < conditions.size() && conditions[number].isUrgent ? urgent
                                                                 : others)
          .push_back(condition);
    Purifier fresh;
    Branch restarted(shared, fresh);
    restarted.depth = depth;
    restarted.nonlinearDepth = nonlinearDepth;
    Verdict verdict = restarted.start(urgent, others);
    verdict.reasons = reasons;
    if (verdict.outcome == Search::Found && step->atom.isSymbol())
      shared.example.set(step->atom, shared.example.evaluate(step->value));
    return verdict;
  }
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Choosing a nonlinear split
//===----------------------------------------------------------------------===//

/// No cases if this branch has already made the comparison.
Cases Branch::compareWith(Expr polynomial, const BigInt &value) const {
  Expr limit = polynomial.getContext().getConstant(value);
  Cases cases{lt(polynomial, limit), eq(polynomial, limit),
              gt(polynomial, limit)};
  if (any_of(cases,
             [&](Expr each) { return each.isTrue() || isRequired(each); }))
    return {};
  return cases;
}

/// Compares a quotient with what long division gives, if need be after using an
/// equality on the dividend.
Cases Branch::chooseQuotientCases(Expr quotient) const {
  Expr dividend = quotient.getOperand(0), divisor = quotient.getOperand(1);
  DivMod best = dividePolynomials(dividend, divisor);
  for (const Condition &condition : conditions) {
    if (condition.expr.getKind() != ExprKind::Zero)
      continue;
    Expr zero = condition.expr.getOperand(0);
    for (const Term &term : zero.getTerms()) {
      Expr multiple = dividePolynomials(dividend, term.toExpr()).quotient;
      DivMod other = dividePolynomials(dividend - multiple * zero, divisor);
      if (other.remainder.getComplexity() < best.remainder.getComplexity())
        best = other;
    }
  }
  if (best.quotient.is(0) && !dividend.isConstant() &&
      relaxation.getRelaxedValue(quotient) > 1)
    return {};
  return compareWith(quotient - best.quotient, BigInt(0));
}

/// A product's remainder by a small constant follows from those of its factors.
Cases Branch::chooseResidueCases(Expr quotient) const {
  int64_t modulus = quotient.getOperand(1).asInt64().value_or(0);
  if (modulus < 2 || modulus > kMaxResidues)
    return {};
  for (const Term &term : quotient.getOperand(0).getTerms()) {
    if (term.monomial.getKind() != ExprKind::Product)
      continue;
    Expr residue =
        purifier.purify(mod(term.monomial.getFactors().back(), modulus));
    Cases cases = map_to_vector<3>(
        seq(modulus), [&](int64_t value) { return eq(residue, value); });
    if (none_of(cases, [&](Expr each) { return isRequired(each); }))
      return cases;
  }
  return {};
}

/// A split that rules out a solution whose products are wrong; none if no more
/// can be found.
Cases Branch::chooseNonlinearCases() const {
  const Assignment &point = relaxation.getPoint();
  auto isWrong = [&](Expr polynomial) {
    return relaxation.getRelaxedValue(polynomial) != point.evaluate(polynomial);
  };
  for (const Relaxation::Variable &variable : relaxation.getVariables()) {
    Expr atom = variable.monomial;
    if (atom.getKind() != ExprKind::FloorDiv ||
        (!isWrong(atom) && !isWrong(atom.getOperand(0))))
      continue;
    Cases cases = atom.getOperand(1).isConstant() ? chooseResidueCases(atom)
                                                  : chooseQuotientCases(atom);
    if (!cases.empty())
      return cases;
  }

  // The sign of all that an atom multiplies in a comparison.
  for (const Condition &condition : reverse(conditions)) {
    if (!isComparison(condition.expr) || !condition.isHandled ||
        point.satisfies(condition.expr))
      continue;
    Expr polynomial = condition.expr.getOperand(0);
    for (const Term &term : polynomial.getTerms()) {
      if (term.monomial.getKind() != ExprKind::Product)
        continue;
      for (Expr atom : term.monomial.getFactors()) {
        Expr cofactor = dividePolynomials(polynomial, atom).quotient;
        Interval range = purifier.getRanges().get(cofactor);
        if (range.isAtLeast(1) || range.isAtMost(-1) ||
            !isWrong(cofactor * atom))
          continue;
        if (Cases cases = compareWith(cofactor, BigInt(0)); !cases.empty())
          return cases;
      }
    }
  }

  // Failing that, the value of the smallest factor of a wrong product.
  Expr smallest;
  auto getMagnitude = [&](Expr atom) {
    return abs(relaxation.getRelaxedValue(atom));
  };
  for (const Relaxation::Variable &variable : relaxation.getVariables())
    if (variable.monomial.getKind() == ExprKind::Product &&
        isWrong(variable.monomial))
      for (Expr atom : variable.monomial.getFactors())
        if ((!smallest || getMagnitude(atom) < getMagnitude(smallest)) &&
            !compareWith(atom, relaxation.getRelaxedValue(atom)).empty())
          smallest = atom;
  return smallest ? compareWith(smallest, relaxation.getRelaxedValue(smallest))
                  : Cases();
}

//===----------------------------------------------------------------------===//
// The loop
//===----------------------------------------------------------------------===//

Verdict Branch::search() {
  for (unsigned productRounds = 0;;) {
    if (contradiction)
      return {Search::Impossible, *contradiction};
    shared.budget -= 20 + 2 * static_cast<int64_t>(conditions.size());
    Verdict verdict = relaxation.solve(shared.budget);
    if (verdict.outcome != Search::Found)
      return verdict;
    const Assignment &point = relaxation.getPoint();
    if (all_of(conditions,
               [&](const Condition &each) {
                 return point.satisfies(each.expr);
               }) &&
        relaxation.isWithinBounds()) {
      shared.example = point;
      return verdict;
    }

    if (std::optional<Verdict> result = splitOnDisjunction(/*urgent=*/true))
      return *result;
    if (imposeComparisons(/*onlyViolated=*/true))
      continue;
    bool isRelaxationWrong = any_of(conditions, [&](const Condition &each) {
      return each.isHandled && !point.satisfies(each.expr);
    });
    if (isRelaxationWrong)
      if (std::optional<Verdict> result = splitOnDefinition())
        return *result;
    if (isRelaxationWrong && productRounds++ < kMaxProductRounds &&
        (imposeComparisons(/*onlyViolated=*/false) ||
         relaxation.addViolatedProducts(shared.budget)))
      continue;
    if (std::optional<Verdict> result = splitOnDisjunction(/*urgent=*/false))
      return *result;
    if (std::optional<Verdict> result = eliminateEquality())
      return *result;
    if (relaxation.widen()) {
      productRounds = 0;
      continue;
    }
    if (++nonlinearDepth > kMaxNonlinearDepth)
      return {Search::GaveUp};
    return split(chooseNonlinearCases(), 0);
  }
}

/// Constant bounds need no conditions: the relaxation reads them itself.
void addSymbolicBounds(SmallVectorImpl<Expr> &conditions) {
  if (conditions.empty() ||
      !conditions.front().getContext().hasSymbolicBounds())
    return;
  DenseSet<Expr> seen;
  for (size_t next = 0; next < conditions.size(); ++next)
    for (Expr symbol : conditions[next].getSymbols())
      for (Expr bound : {symbol.getLowerBound(), symbol.getUpperBound()})
        if (bound && !bound.isConstant() && seen.insert(symbol).second)
          conditions.push_back(getDefinition(symbol, symbol));
}

} // namespace

Search findExample(ArrayRef<Expr> conditions, int64_t budget) {
  Shared shared{budget, {}};
  Purifier purifier;
  SmallVector<Expr, 16> all(conditions);
  addSymbolicBounds(all);
  Search::Outcome outcome =
      all.empty() ? Search::Found
                  : Branch(shared, purifier)
                        .start(all.front(), ArrayRef(all).drop_front())
                        .outcome;
  if (outcome == Search::Found && !all_of(all, [&](Expr condition) {
        return shared.example.satisfies(condition);
      }))
    outcome = Search::GaveUp;
  return {outcome, std::move(shared.example)};
}

} // namespace symshape
