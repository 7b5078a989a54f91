//===- Facts.cpp - Scopes of facts, and which of them bear on a query -----===//

#include "symshape/Symbolic/Facts.h"

#include "Reasoner.h"

#include "llvm/ADT/STLExtras.h"

#include <deque>
#include <map>

using namespace llvm;

namespace symshape {

/// With up to this many facts, every query sees them all.
static constexpr size_t kFewFacts = 40;
static constexpr size_t kMaxChosenFacts = 16;
/// Of the facts about one symbol, the first tend to be its range, and the last
/// to be about the code at hand.
static constexpr size_t kEarliest = 6, kLatest = 6, kMaxScanned = 48;
static constexpr size_t kMaxCachedReasoners = 64;

struct Facts::Node {
  Expr condition;
  Node *parent = nullptr;
  /// A farther ancestor, placed so that any is reached in logarithmic time.
  Node *jump = this;
  size_t depth = 0;
  /// Counts up in the order that nodes are made.
  size_t number = 0;

  bool isInScopeAt(const Node *scope) const {
    while (scope->depth > depth)
      scope = scope->jump->depth >= depth ? scope->jump : scope->parent;
    return scope == this;
  }
};

struct Facts::Tree {
  using Chosen = SmallVector<const Node *, 16>;

  Chosen choose(ArrayRef<Expr> exprs, const Node *scope) const;

  std::deque<Node> nodes;
  DenseMap<Expr, SmallVector<const Node *, 2>> mentions;
  /// Keyed by the chosen facts, latest first, or by the latest of all.
  std::map<Chosen, std::shared_ptr<const Reasoner>> bySelection, byScope;
};

/// Walks outward from the symbols, through the facts that mention them.
Facts::Tree::Chosen Facts::Tree::choose(ArrayRef<Expr> exprs,
                                        const Node *scope) const {
  SmallSetVector<Expr, 16> symbols;
  for (Expr expr : exprs)
    symbols.insert_range(expr.getSymbols());
  SmallSetVector<const Node *, 16> chosen;
  auto take = [&](auto &&candidates, size_t wanted) {
    for (const Node *fact : candidates) {
      if (wanted == 0 || !fact->isInScopeAt(scope))
        continue;
      --wanted;
      if (chosen.insert(fact))
        symbols.insert_range(fact->condition.getSymbols());
    }
  };
  size_t numAsked = symbols.size();
  for (size_t next = 0; next < symbols.size() &&
                        (next < numAsked || chosen.size() < kMaxChosenFacts);
       ++next) {
    Expr symbol = symbols[next];
    for (Expr bound : {symbol.getLowerBound(), symbol.getUpperBound()})
      if (bound)
        symbols.insert_range(bound.getSymbols());
    auto found = mentions.find(symbol);
    if (found == mentions.end())
      continue;
    // Later facts are not in scope here, and may be many.
    ArrayRef<const Node *> facts = found->second;
    facts =
        facts.take_front(partition_point(facts,
                                         [&](const Node *fact) {
                                           return fact->number <= scope->number;
                                         }) -
                         facts.begin());
    take(facts.take_front(kMaxScanned), kEarliest);
    take(reverse(facts.take_back(kMaxScanned)), kLatest);
  }
  Chosen ordered(chosen.getArrayRef());
  sort(ordered, [](const Node *lhs, const Node *rhs) {
    return lhs->depth > rhs->depth;
  });
  return ordered;
}

Facts::Facts()
    : tree(std::make_shared<Tree>()), node(&tree->nodes.emplace_back()) {}

std::shared_ptr<const Reasoner> Facts::focusOn(ArrayRef<Expr> exprs) const {
  bool takesAll = node->depth <= kFewFacts;
  auto &cache = takesAll ? tree->byScope : tree->bySelection;
  Tree::Chosen facts =
      takesAll ? Tree::Chosen{node} : tree->choose(exprs, node);
  if (auto found = cache.find(facts); found != cache.end())
    return found->second;
  if (cache.size() == kMaxCachedReasoners)
    cache.clear();

  auto reasoner = std::make_shared<Reasoner>();
  cache[facts] = reasoner;
  while (takesAll && facts.back()->parent)
    facts.push_back(facts.back()->parent);
  for (const Node *fact : reverse(facts))
    if (fact->condition)
      reasoner->assume(fact->condition);
  return reasoner;
}

void Facts::assume(Expr condition) {
  if (condition.getKind() == ExprKind::And) {
    for (Expr operand : condition.getOperands())
      assume(operand);
    return;
  }
  if (simplify(condition).isTrue())
    return;
  Node &added = tree->nodes.emplace_back();
  Node *far = node->jump;
  added = {condition, node,
           node->depth - far->depth == far->depth - far->jump->depth ? far->jump
                                                                     : node,
           node->depth + 1, tree->nodes.size()};
  for (Expr symbol : condition.getSymbols())
    tree->mentions[symbol].push_back(&added);
  node = &added;
}

Facts Facts::with(Expr condition) const {
  Facts extended = *this;
  extended.assume(condition);
  return extended;
}

SmallVector<Expr> Facts::getConditions(ArrayRef<Expr> symbols) const {
  return SmallVector<Expr>(focusOn(symbols)->getConditions());
}

Expr Facts::simplify(Expr expr) const {
  if (expr.getSymbols().empty())
    return expr;
  Expr result = focusOn(expr)->simplify(expr);
  // Other facts may bear on the symbols that have come in.
  bool hasNewSymbols =
      node->depth > kFewFacts && any_of(result.getSymbols(), [&](Expr symbol) {
        return !expr.dependsOn(symbol);
      });
  return hasNewSymbols ? focusOn(result)->simplify(result) : result;
}

static bool areProofsEnabled = true;

void Facts::disableProofs() { areProofsEnabled = false; }

bool Facts::proves(Expr condition) const {
  condition = simplify(condition);
  return condition.isTrue() || (areProofsEnabled && !condition.isFalse() &&
                                focusOn(condition)->proves(condition));
}

Truth Facts::decide(Expr condition) const {
  if (proves(condition))
    return Truth::True;
  return proves(logicalNot(condition)) ? Truth::False : Truth::Unknown;
}

DivMod Facts::divideByPositive(Expr dividend, Expr divisor) const {
  return focusOn({dividend, divisor})->divideByPositive(dividend, divisor);
}

Interval Facts::getRange(Expr expr) const {
  return focusOn(expr)->getRange(expr);
}

BigInt Facts::getKnownDivisor(Expr expr) const {
  // Each example that the candidate does not divide at least halves it.
  expr = simplify(expr);
  SmallVector<Expr> conditions{Expr()};
  append_range(conditions, getConditions(expr));
  BigInt divisor(0);
  while (divisor != 1) {
    conditions.front() =
        ne(mod(expr, expr.getContext().getConstant(divisor)), 0);
    Search search = findExample(conditions);
    if (search.outcome == Search::Impossible)
      break;
    if (search.outcome == Search::GaveUp)
      return gcd(getContent(expr), abs(expr.getConstantTerm()));
    divisor = gcd(divisor, abs(search.example.evaluate(expr)));
  }
  return divisor;
}

} // namespace symshape
