//===- Printer.cpp - Expressions as Python text ---------------------------===//

#include "symshape/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace symshape {

static void printOperand(raw_ostream &os, Expr expr) {
  bool isPrimary = expr.isSymbol() || expr.getKind() == ExprKind::Min ||
                   expr.getKind() == ExprKind::Max ||
                   (expr.isConstant() && expr.getConstantTerm() >= 0);
  if (isPrimary)
    os << expr;
  else
    os << '(' << expr << ')';
}

static void printSum(raw_ostream &os, Expr sum) {
  // Start with a positive term where there is one: `8 - n`, not `-n + 8`.
  SmallVector<Term> terms(sum.getTerms());
  llvm::stable_sort(terms, [](const Term &lhs, const Term &rhs) {
    return lhs.coefficient > 0 && rhs.coefficient < 0;
  });
  for (auto [position, term] : enumerate(terms)) {
    bool isNegative = term.coefficient < 0;
    if (position != 0)
      os << (isNegative ? " - " : " + ");
    else if (isNegative)
      os << '-';
    BigInt magnitude = abs(term.coefficient);
    if (term.monomial.isConstant()) {
      os << magnitude;
      continue;
    }
    if (magnitude != 1)
      os << magnitude << " * ";
    interleave(
        reverse(term.monomial.getFactors()), os,
        [&](Expr factor) { printOperand(os, factor); }, " * ");
  }
}

/// Prints `difference <relation> 0` with the negative terms moved to the right.
static void printComparison(raw_ostream &os, Expr difference,
                            StringRef relation, StringRef mirrored) {
  SmallVector<Term> positive;
  for (const Term &term : difference.getTerms())
    if (term.coefficient > 0 && !term.monomial.isConstant())
      positive.push_back(term);
  if (positive.empty())
    return printComparison(os, -difference, mirrored, relation);
  Expr left = difference.getContext().getSum(positive);
  auto printSide = [&](Expr side) {
    side.getKind() == ExprKind::Select ? printOperand(os, side)
                                       : side.print(os);
  };
  printSide(left);
  os << ' ' << relation << ' ';
  printSide(left - difference);
}

void Expr::print(raw_ostream &os) const {
  auto printInfix = [&](const char *separator) {
    interleave(
        getOperands(), os, [&](Expr operand) { printOperand(os, operand); },
        separator);
  };
  switch (getKind()) {
  case ExprKind::Constant:
    os << getConstantTerm();
    return;
  case ExprKind::Product:
  case ExprKind::Sum:
    return printSum(os, *this);
  case ExprKind::Symbol:
    os << getName();
    return;
  case ExprKind::FloorDiv:
    return printInfix(" // ");
  case ExprKind::Mod:
    return printInfix(" % ");
  case ExprKind::Min:
  case ExprKind::Max:
    os << (getKind() == ExprKind::Min ? "min(" : "max(") << getOperand(0)
       << ", " << getOperand(1) << ')';
    return;
  case ExprKind::Select:
    printOperand(os, getOperand(1));
    os << " if " << getOperand(0) << " else ";
    return printOperand(os, getOperand(2));
  case ExprKind::True:
  case ExprKind::False:
    os << (isTrue() ? "True" : "False");
    return;
  case ExprKind::NonNegative:
    return printComparison(os, getOperand(0), ">=", "<=");
  case ExprKind::Zero:
    return printComparison(os, getOperand(0), "==", "==");
  case ExprKind::NonZero:
    return printComparison(os, getOperand(0), "!=", "!=");
  case ExprKind::And:
    return printInfix(" and ");
  case ExprKind::Or:
    return printInfix(" or ");
  }
}

std::string Expr::str() const {
  std::string text;
  raw_string_ostream(text) << *this;
  return text;
}

} // namespace symshape
