//===- InequalityProver.cpp - Proves a polynomial nonnegative -------------===//
//
// A depth-first search that removes the youngest atom from the goal by putting
// one of its bounds in its place, until intervals settle what is left. Bounds
// may be symbolic and the atom's cofactor may be a polynomial, so the search
// proves nonlinear claims such as `i*n + j < m*n` for `i < m` and `j < n`.
//
//===----------------------------------------------------------------------===//

#include "Reasoner.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

class InequalityProver {
public:
  explicit InequalityProver(const Reasoner &facts) : facts(facts) {}

  bool prove(Expr goal);

private:
  /// `scale * atom` is at least, or at most, `limit`. The scale is positive.
  struct Bound {
    Expr scale, limit;
  };

  bool proveByFact(Expr goal);
  bool proveWithout(Expr atom, Expr goal);
  SmallVector<Bound> getBounds(Expr atom, bool wantLower);

  static constexpr unsigned kStepBudget = 150;
  static constexpr unsigned kMaxDepth = 16;
  /// Longer goals are left to the full search, which handles them in one pass.
  static constexpr unsigned kMaxTerms = 12;

  const Reasoner &facts;
  unsigned steps = 0;
  /// The goals being worked on, innermost last.
  SmallVector<Expr> pending;
};

bool InequalityProver::prove(Expr goal) {
  Interval range = facts.getRange(goal);
  if (range.isAtLeast(0) || range.isAtMost(-1))
    return range.isAtLeast(0);
  if (++steps > kStepBudget || pending.size() == kMaxDepth ||
      goal.getTerms().size() > kMaxTerms || is_contained(pending, goal))
    return false;

  Expr youngest;
  for (const Term &term : goal.getTerms())
    for (Expr atom : term.monomial.getFactors())
      if (!youngest || isOlder(youngest, atom))
        youngest = atom;

  pending.push_back(goal);
  bool proved = proveByFact(goal) || proveWithout(youngest, goal);
  pending.pop_back();
  return proved;
}

/// Cancels the goal's leading term against an assumed inequality.
bool InequalityProver::proveByFact(Expr goal) {
  const Term &leading = goal.getTerms().front();
  return any_of(facts.inequalities, [&](Expr fact) {
    const Term &other = fact.getTerms().front();
    if (other.monomial != leading.monomial ||
        (other.coefficient > 0) != (leading.coefficient > 0))
      return false;
    return prove(goal * abs(other.coefficient) -
                 fact * abs(leading.coefficient));
  });
}

bool InequalityProver::proveWithout(Expr atom, Expr goal) {
  DivMod split = dividePolynomials(goal, atom);
  Expr cofactor = split.quotient, rest = split.remainder;

  // The atom equals one of these, so the goal holds if it holds for each.
  ArrayRef<Expr> cases;
  if (atom.getKind() == ExprKind::Select)
    cases = atom.getOperands().drop_front();
  else if (atom.getKind() == ExprKind::Min || atom.getKind() == ExprKind::Max)
    cases = atom.getOperands();
  if (!cases.empty() &&
      all_of(cases, [&](Expr value) { return prove(cofactor * value + rest); }))
    return true;

  bool wantLower = prove(cofactor);
  if (!wantLower && !prove(-cofactor))
    return false;
  // For integers, g >= 0 follows from s*g > -s.
  return any_of(getBounds(atom, wantLower), [&](const Bound &bound) {
    return prove(cofactor * bound.limit + (rest + 1) * bound.scale - 1);
  });
}

SmallVector<InequalityProver::Bound>
InequalityProver::getBounds(Expr atom, bool wantLower) {
  ExprContext &context = atom.getContext();
  SmallVector<Bound> bounds;
  auto add = [&](Expr limit) {
    bounds.push_back({context.getConstant(1), limit});
  };

  switch (atom.getKind()) {
  case ExprKind::Symbol: {
    Expr declared = wantLower ? atom.getLowerBound() : atom.getUpperBound();
    if (declared && !declared.isConstant())
      add(facts.simplify(declared));
    break;
  }
  case ExprKind::FloorDiv:
  case ExprKind::Mod: {
    Expr dividend = atom.getOperand(0), divisor = atom.getOperand(1);
    if (!prove(divisor - 1))
      break;
    if (atom.getKind() == ExprKind::FloorDiv) {
      bounds.push_back(
          {divisor, wantLower ? dividend - divisor + 1 : dividend});
    } else if (!wantLower) {
      add(divisor - 1);
      if (prove(dividend))
        add(dividend);
    }
    break;
  }
  case ExprKind::Min:
  case ExprKind::Max:
    if (wantLower == (atom.getKind() == ExprKind::Max))
      for_each(atom.getOperands(), add);
    break;
  default:
    break;
  }

  for (Expr fact : facts.inequalities) {
    auto [scale, rest] = dividePolynomials(fact, atom);
    if (scale.isConstant() && !scale.is(0) &&
        (scale.getConstantTerm() > 0) == wantLower)
      bounds.push_back(wantLower ? Bound{scale, -rest} : Bound{-scale, rest});
  }

  Interval range = facts.getRange(atom);
  if (const std::optional<BigInt> &end = wantLower ? range.lower : range.upper)
    add(context.getConstant(*end));
  return bounds;
}

bool Reasoner::isNonNegative(Expr expr) const {
  if (auto found = nonNegative.find(expr); found != nonNegative.end())
    return found->second;
  bool proved = InequalityProver(*this).prove(expr);
  return nonNegative[expr] = proved;
}

} // namespace symshape
