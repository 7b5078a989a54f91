//===- shape-prove.cpp - Answers questions about sizes --------------------===//

#include "symshape/Symbolic/Parser.h"
#include "symshape/Symbolic/Prover.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace symshape;

namespace {

class Question {
public:
  /// With `isOpen`, a name that was not declared is a size, from 0 up.
  explicit Question(bool isOpen) : isOpen(isOpen) {}

  Error declare(StringRef name, const json::Value &range);
  Error assume(StringRef text);
  Error ask(StringRef text);

  StringRef answer() { return getName(decide(facts, query)); }
  /// The answer, and then the reasons, one on each line.
  SmallVector<std::string> explainAnswer();

private:
  static StringRef getName(Truth truth) {
    return truth == Truth::Unknown ? "unknown"
           : truth == Truth::True  ? "true"
                                   : "false";
  }
  Expected<Expr> parse(StringRef text);
  std::string describe(const Assignment &point) const;

  bool isOpen;
  ExprContext context;
  StringMap<Expr> symbols;
  SmallVector<Expr, 16> facts;
  SmallVector<StringRef, 16> factTexts;
  Expr query;
};

Error Question::declare(StringRef name, const json::Value &range) {
  const json::Array *ends = range.getAsArray();
  SmallVector<Expr, 2> bounds;
  if (ends) {
    for (const json::Value &end : *ends)
      if (std::optional<int64_t> value = end.getAsInteger())
        bounds.push_back(context.getConstant(*value));
      else if (std::optional<uint64_t> large = end.getAsUINT64())
        bounds.push_back(context.getConstant(BigInt(APInt(65, *large))));
      else if (end.getAsNull())
        bounds.emplace_back();
  }
  if (!ends || ends->size() != 2 || bounds.size() != 2)
    return createStringError("the range of '" + name +
                             "' must be two 64-bit integers or nulls");
  symbols[name] = context.createSymbol(name, bounds[0], bounds[1]);
  return Error::success();
}

Expected<Expr> Question::parse(StringRef text) {
  Expected<ParsedExpr> parsed = parseExpr(text, context, [&](StringRef name) {
    if (isOpen && !symbols.contains(name))
      symbols[name] = context.createSymbol(name, context.getConstant(0));
    return symbols.lookup(name);
  });
  if (!parsed)
    return createStringError("in '" + text.take_front(80) +
                             "': " + toString(parsed.takeError()));
  return parsed->value.isCondition() ? parsed->value : ne(parsed->value, 0);
}

Error Question::assume(StringRef text) {
  factTexts.push_back(text);
  return parse(text).moveInto(facts.emplace_back());
}

Error Question::ask(StringRef text) { return parse(text).moveInto(query); }

std::string Question::describe(const Assignment &point) const {
  SmallVector<std::string> parts;
  for (const auto &[name, symbol] : symbols)
    parts.push_back(
        (name + " = " +
         symbol.getContext().getConstant(point.evaluate(symbol)).str())
            .str());
  sort(parts);
  return join(parts, ", ");
}

SmallVector<std::string> Question::explainAnswer() {
  Explanation explanation = explain(facts, query);
  SmallVector<std::string> lines{getName(explanation.truth).str()};
  if (explanation.truth != Truth::Unknown) {
    for (size_t position : explanation.usedFacts)
      lines.push_back(("uses " + factTexts[position]).str());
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

Error answerLine(StringRef line, bool explains) {
  Expected<json::Value> parsed = json::parse(line);
  if (!parsed)
    return parsed.takeError();
  const json::Object *object = parsed->getAsObject();
  const json::Object *symbols = object ? object->getObject("symbols") : nullptr;
  const json::Array *facts = object ? object->getArray("facts") : nullptr;
  if (!symbols || !facts || !object->get("id") || !object->getString("query"))
    return createStringError(
        "a question needs an id, symbols, facts and a query");

  Question question(/*isOpen=*/false);
  // In order of name, so that answers do not depend on a hash table.
  for (const auto *entry : json::sortedElements(*symbols))
    if (Error error = question.declare(entry->first, entry->second))
      return error;
  for (const json::Value &fact : *facts) {
    if (!fact.getAsString())
      return createStringError("a fact must be a string");
    if (Error error = question.assume(*fact.getAsString()))
      return error;
  }
  if (Error error = question.ask(*object->getString("query")))
    return error;

  outs() << "{\"id\": " << *object->get("id") << ", \"answer\": \"";
  if (explains) {
    SmallVector<std::string> lines = question.explainAnswer();
    outs() << lines.front()
           << "\", \"explanation\": " << json::Array(drop_begin(lines))
           << "}\n";
  } else {
    outs() << question.answer() << "\"}\n";
  }
  return Error::success();
}

/// A bad line is reported, and the others are still answered.
Error answerFile(StringRef path, bool explains) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file =
      MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return createFileError(path, file.getError());
  Error errors = Error::success();
  for (line_iterator line(**file); !line.is_at_end(); ++line) {
    StringRef text = line->trim();
    text.consume_front("\xEF\xBB\xBF");
    if (!text.empty())
      if (Error error = answerLine(text, explains))
        errors = joinErrors(
            std::move(errors),
            createFileError(path, line.line_number(), std::move(error)));
  }
  return errors;
}

Error answerOne(StringRef text, ArrayRef<std::string> facts,
                ArrayRef<std::string> signedNames, bool explains) {
  Question question(/*isOpen=*/true);
  for (StringRef name : signedNames)
    cantFail(question.declare(name, {nullptr, nullptr}));
  for (StringRef fact : facts)
    if (Error error = question.assume(fact))
      return error;
  if (Error error = question.ask(text))
    return error;
  outs() << (explains ? join(question.explainAnswer(), "\n  ")
                      : question.answer().str())
         << '\n';
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  cl::OptionCategory category("shape-prove options");
  cl::opt<std::string> input(cl::Positional, cl::Required,
                             cl::desc("<question, or file of questions>"),
                             cl::cat(category));
  cl::list<std::string> facts(
      "assume", cl::value_desc("condition"),
      cl::desc("A fact for the question; may be repeated"), cl::cat(category));
  cl::list<std::string> signedNames(
      "signed", cl::value_desc("names"), cl::CommaSeparated,
      cl::desc("Symbols that may be negative; others are sizes"),
      cl::cat(category));
  cl::opt<bool> explains("explain",
                         cl::desc("Give the facts used, or a counterexample"),
                         cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Answers questions about sizes\n");

  bool isFile = input == "-" || StringRef(input).ends_with(".jsonl") ||
                sys::fs::exists(input);
  Error error = !isFile ? answerOne(input, facts, signedNames, explains)
                : facts.empty() && signedNames.empty()
                    ? answerFile(input, explains)
                    : createStringError(
                          "a file's questions hold their own facts and ranges");
  if (!error)
    return EXIT_SUCCESS;
  WithColor::defaultErrorHandler(std::move(error));
  return EXIT_FAILURE;
}
