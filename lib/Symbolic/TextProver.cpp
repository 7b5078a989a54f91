//===- TextProver.cpp - Questions about sizes, as text --------------------===//

#include "symshape/Symbolic/TextProver.h"

#include "symshape/Symbolic/Facts.h"
#include "symshape/Symbolic/Parser.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace symshape {

StringRef getName(Truth truth) {
  return truth == Truth::Unknown ? "unknown"
         : truth == Truth::True  ? "true"
                                 : "false";
}

Error TextProver::declare(StringRef name, const std::optional<BigInt> &lower,
                          const std::optional<BigInt> &upper) {
  if (symbols.contains(name))
    return createStringError("'" + name + "' is a symbol already");
  symbols[name] =
      context.createSymbol(name, lower ? context.getConstant(*lower) : Expr(),
                           upper ? context.getConstant(*upper) : Expr());
  return Error::success();
}

Expected<Expr> TextProver::parse(StringRef text) {
  Expected<ParsedExpr> parsed = parseExpr(text, context, [&](StringRef name) {
    if (isOpen && !symbols.contains(name))
      cantFail(declare(name, BigInt(0), std::nullopt));
    return symbols.lookup(name);
  });
  if (!parsed)
    return createStringError("in '" + text.take_front(80) +
                             "': " + toString(parsed.takeError()));
  return parsed->value;
}

Expected<Expr> TextProver::parseCondition(StringRef text) {
  Expected<Expr> value = parse(text);
  if (value && !value->isCondition())
    return ne(*value, 0);
  return value;
}

Error TextProver::assume(StringRef condition) {
  Expected<Expr> fact = parseCondition(condition);
  if (!fact)
    return fact.takeError();
  facts.push_back(*fact);
  factTexts.emplace_back(condition);
  return Error::success();
}

void TextProver::keepFacts(size_t count) {
  facts.truncate(std::min(count, facts.size()));
  factTexts.truncate(facts.size());
}

Expected<Truth> TextProver::decide(StringRef question) {
  Expected<Expr> query = parseCondition(question);
  if (!query)
    return query.takeError();
  return symshape::decide(facts, *query);
}

Expected<std::string> TextProver::simplify(StringRef expression) {
  Expected<Expr> value = parse(expression);
  if (!value)
    return value.takeError();
  Facts known;
  for (Expr fact : facts)
    known.assume(fact);
  return known.simplify(*value).str();
}

std::string TextProver::describe(const Assignment &point) const {
  SmallVector<std::string> parts;
  for (const auto &[name, symbol] : symbols)
    parts.push_back(
        (name + " = " +
         symbol.getContext().getConstant(point.evaluate(symbol)).str())
            .str());
  sort(parts);
  return join(parts, ", ");
}

Expected<SmallVector<std::string>> TextProver::explain(StringRef question) {
  Expected<Expr> query = parseCondition(question);
  if (!query)
    return query.takeError();
  Explanation explanation = symshape::explain(facts, *query);
  SmallVector<std::string> lines{getName(explanation.truth).str()};
  if (explanation.truth != Truth::Unknown) {
    for (size_t position : explanation.usedFacts)
      lines.push_back("uses " + factTexts[position]);
    if (explanation.usedFacts.empty())
      lines.emplace_back("needs no facts beyond the symbols' ranges");
    else if (findExample(facts).outcome == Search::Impossible)
      lines.emplace_back("the facts contradict each other");
    return lines;
  }
  if (explanation.counterexample)
    lines.push_back("fails for " + describe(*explanation.counterexample));
  if (explanation.example)
    lines.push_back("holds for " + describe(*explanation.example));
  if (explanation.sufficientFact)
    lines.push_back("would be true given " + explanation.sufficientFact.str());
  if (!explanation.example || !explanation.counterexample)
    lines.emplace_back("the search gave up");
  return lines;
}

} // namespace symshape
