//===- LongSums.cpp - Sums of thousands of sizes --------------------------===//

#include "symshape/Symbolic/LongSums.h"

#include "symshape/Symbolic/Ranges.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace symshape {

static constexpr size_t kRunLength = 8;

namespace {
/// How deeply a symbol abbreviates, and the ages of the symbols at the bottom.
struct Span {
  explicit Span(Expr symbol) {
    Expr first = symbol, last = symbol;
    for (; first.getAbbreviated(); ++level) {
      first = first.getAbbreviated().getTerms().back().monomial;
      last = last.getAbbreviated().getTerms().front().monomial;
    }
    oldest = first.getId();
    youngest = last.getId();
  }

  unsigned level = 0, oldest, youngest;
};
} // namespace

Expr abbreviateLongSums(Expr expr, Facts &facts) {
  ExprContext &context = expr.getContext();
  for (unsigned level = 0; expr.getTerms().size() >= kRunLength;) {
    SmallVector<Term, kRunLength> run;
    bool hasHigherLevel = false;
    for (const Term &term : reverse(expr.getTerms())) {
      if (!term.monomial.isSymbol() || term.coefficient != 1)
        continue;
      unsigned termLevel = Span(term.monomial).level;
      hasHigherLevel |= termLevel > level;
      if (termLevel == level && run.size() < kRunLength)
        run.push_back(term);
    }
    if (run.size() < kRunLength) {
      if (!hasHigherLevel)
        break;
      ++level;
      continue;
    }

    Expr sum = context.getSum(run);
    auto toExpr = [&](const std::optional<BigInt> &end) {
      return end ? context.getConstant(*end) : Expr();
    };
    Interval always = Ranges().get(sum), here = facts.getRange(sum);
    Expr symbol = context.getAbbreviation(sum, toExpr(always.lower),
                                          toExpr(always.upper));
    if (here.lower)
      facts.assume(ge(symbol, toExpr(here.lower)));
    if (here.upper)
      facts.assume(le(symbol, toExpr(here.upper)));
    expr = expr - sum + symbol;
  }
  return expr;
}

Expr openOverlappingSums(Expr expr) {
  if (none_of(expr.getTerms(),
              [](const Term &term) { return term.monomial.getAbbreviated(); }))
    return expr;
  SmallVector<std::pair<Span, bool>, 16> spans;
  for (const Term &term : expr.getTerms())
    if (term.monomial.isSymbol())
      spans.emplace_back(term.monomial, term.coefficient > 0);

  SmallVector<Term> terms;
  bool hasOpened = false;
  for (const Term &term : expr.getTerms()) {
    Expr sum = term.monomial.getAbbreviated();
    auto mayCancel = [&, own = Span(term.monomial)](const auto &entry) {
      const auto &[other, isPositive] = entry;
      return isPositive != (term.coefficient > 0) && other.level <= own.level &&
             other.oldest <= own.youngest && own.oldest <= other.youngest;
    };
    if (sum && any_of(spans, mayCancel)) {
      append_range(terms, (sum * term.coefficient).getTerms());
      hasOpened = true;
    } else {
      terms.push_back(term);
    }
  }
  return hasOpened ? openOverlappingSums(expr.getContext().getSum(terms))
                   : expr;
}

} // namespace symshape
