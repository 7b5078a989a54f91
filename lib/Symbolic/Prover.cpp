//===- Prover.cpp - Decides conditions, and says why ----------------------===//

#include "symshape/Symbolic/Prover.h"

#include "symshape/Symbolic/Ranges.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace symshape {

/// The search looks at its first condition first.
static Search findWhere(Expr condition, ArrayRef<Expr> facts,
                        int64_t budget = kDefaultBudget) {
  SmallVector<Expr, 16> conditions{condition};
  append_range(conditions, facts);
  return findExample(conditions, budget);
}

static bool proves(ArrayRef<Expr> facts, Expr claim,
                   int64_t budget = kDefaultBudget) {
  return findWhere(logicalNot(claim), facts, budget).outcome ==
         Search::Impossible;
}

Truth decide(ArrayRef<Expr> facts, Expr question, int64_t budget) {
  question = Ranges().fold(question);
  if (question.isTrue() || question.isFalse())
    return question.isTrue() ? Truth::True : Truth::False;
  // A trial value says which answer is the likelier.
  bool guess = Assignment().satisfies(question);
  for (bool answer : {guess, !guess})
    if (proves(facts, answer ? question : logicalNot(question), budget))
      return answer ? Truth::True : Truth::False;
  return Truth::Unknown;
}

static SmallVector<size_t> findUsedFacts(ArrayRef<Expr> facts, Expr claim) {
  SmallVector<Expr> kept(facts);
  SmallVector<size_t> used;
  for (auto [position, fact] : enumerate(facts)) {
    kept[position] = claim.getContext().getBool(true);
    if (proves(kept, claim))
      continue;
    kept[position] = fact;
    used.push_back(position);
  }
  return used;
}

static void collectDivisors(Expr expr, SetVector<Expr> &divisors) {
  if (expr.getKind() == ExprKind::FloorDiv || expr.getKind() == ExprKind::Mod)
    divisors.insert(expr.getOperand(1));
  expr.mapChildren([&](Expr child) {
    collectDivisors(child, divisors);
    return child;
  });
}

/// The loosest limit on a symbol, from below or above, that proves the claim.
static Expr findLimit(ArrayRef<Expr> facts, Expr claim, Expr symbol,
                      int64_t sign, const Assignment &holds,
                      const Assignment &fails) {
  ExprContext &context = symbol.getContext();
  auto getLimit = [&](const BigInt &value) {
    return ge(symbol * sign, context.getConstant(value));
  };
  auto suffices = [&](const BigInt &value) {
    return proves(facts, logicalOr(logicalNot(getLimit(value)), claim));
  };
  BigInt tooLoose = fails.evaluate(symbol) * sign;
  BigInt enough = std::max(holds.evaluate(symbol) * sign, tooLoose + 1);
  constexpr int kDoublings = 16;
  for (int step = 0; !suffices(enough); ++step) {
    if (step == kDoublings)
      return {};
    enough += enough - tooLoose;
  }
  while (enough - tooLoose > 1) {
    BigInt middle = tooLoose + (enough - tooLoose) / 2;
    (suffices(middle) ? enough : tooLoose) = middle;
  }
  return getLimit(enough);
}

/// Tries limits, divisibility, and relations between two symbols. A fact that
/// leaves a symbol one value comes last, since it says the least.
static Expr findSufficientFact(ArrayRef<Expr> facts, Expr claim,
                               const Assignment &holds,
                               const Assignment &fails) {
  constexpr size_t kMaxSymbols = 8;
  ArrayRef<Expr> symbols = claim.getSymbols().take_front(kMaxSymbols);
  SetVector<Expr> divisors;
  collectDivisors(claim, divisors);
  SmallVector<Expr> candidates;
  for (Expr symbol : symbols) {
    for (int64_t sign : {1, -1})
      if (Expr limit = findLimit(facts, claim, symbol, sign, holds, fails))
        candidates.push_back(limit);
    for (Expr divisor : divisors)
      candidates.push_back(eq(mod(symbol, divisor), 0));
  }
  using Relation = Expr (*)(Expr, Expr);
  for (Relation relation : std::initializer_list<Relation>{le, lt, eq})
    for (Expr lhs : symbols)
      for (Expr rhs : symbols)
        if (lhs != rhs)
          candidates.push_back(relation(lhs, rhs));

  Expr pinning;
  for (Expr candidate : candidates) {
    SmallVector<Expr> extended(facts);
    extended.push_back(candidate);
    Search possible = findExample(extended);
    if (possible.outcome != Search::Found || !proves(extended, claim))
      continue;
    if (none_of(candidate.getSymbols(), [&](Expr symbol) {
          return proves(extended,
                        eq(symbol, symbol.getContext().getConstant(
                                       possible.example.evaluate(symbol))));
        }))
      return candidate;
    pinning = pinning ? pinning : candidate;
  }
  return pinning;
}

Explanation explain(ArrayRef<Expr> facts, Expr question) {
  Explanation result;
  result.truth = decide(facts, question);
  if (result.truth != Truth::Unknown) {
    result.usedFacts = findUsedFacts(
        facts, result.truth == Truth::True ? question : logicalNot(question));
    return result;
  }
  if (Search search = findWhere(logicalNot(question), facts);
      search.outcome == Search::Found)
    result.counterexample = std::move(search.example);
  if (Search search = findWhere(question, facts);
      search.outcome == Search::Found)
    result.example = std::move(search.example);
  if (result.example && result.counterexample)
    result.sufficientFact = findSufficientFact(facts, question, *result.example,
                                               *result.counterexample);
  return result;
}

} // namespace symshape
