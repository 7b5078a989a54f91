//===- Assignment.cpp - The values of expressions at a point --------------===//

#include "symshape/Symbolic/Prover.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

void Assignment::set(Expr symbol, const BigInt &value) {
  symbols[symbol] = value;
  atoms.clear();
}

BigInt Assignment::evaluateAtom(Expr atom) const {
  if (atom.isSymbol()) {
    if (auto found = symbols.find(atom); found != symbols.end())
      return found->second;
    BigInt value(0);
    if (Expr lower = atom.getLowerBound(); lower && lower.isConstant())
      value = std::max(value, lower.getConstantTerm());
    if (Expr upper = atom.getUpperBound(); upper && upper.isConstant())
      value = std::min(value, upper.getConstantTerm());
    return value;
  }
  if (auto found = atoms.find(atom); found != atoms.end())
    return found->second;

  BigInt value;
  if (atom.getKind() == ExprKind::Select) {
    value = evaluate(atom.getOperand(satisfies(atom.getOperand(0)) ? 1 : 2));
  } else {
    BigInt lhs = evaluate(atom.getOperand(0)),
           rhs = evaluate(atom.getOperand(1));
    if (atom.getKind() == ExprKind::Min || atom.getKind() == ExprKind::Max) {
      value = (lhs < rhs) == (atom.getKind() == ExprKind::Min) ? lhs : rhs;
    } else {
      value = rhs == 0 ? BigInt(0) : llvm::floorDiv(lhs, rhs);
      if (atom.getKind() == ExprKind::Mod)
        value = lhs - value * rhs;
    }
  }
  return atoms[atom] = value;
}

BigInt Assignment::evaluate(Expr integer) const {
  BigInt sum(0);
  for (const Term &term : integer.getTerms()) {
    BigInt product = term.coefficient;
    for (Expr atom : term.monomial.getFactors())
      product *= evaluateAtom(atom);
    sum += product;
  }
  return sum;
}

bool Assignment::satisfies(Expr condition) const {
  auto holds = [&](Expr operand) { return satisfies(operand); };
  switch (condition.getKind()) {
  case ExprKind::NonNegative:
    return evaluate(condition.getOperand(0)) >= 0;
  case ExprKind::Zero:
    return evaluate(condition.getOperand(0)) == 0;
  case ExprKind::NonZero:
    return evaluate(condition.getOperand(0)) != 0;
  case ExprKind::And:
    return all_of(condition.getOperands(), holds);
  case ExprKind::Or:
    return any_of(condition.getOperands(), holds);
  default:
    return condition.isTrue();
  }
}

} // namespace symshape
