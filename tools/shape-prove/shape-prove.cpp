//===- shape-prove.cpp - Answers questions about sizes --------------------===//

#include "../Tool.h"

#include "symshape/Support/JSON.h"
#include "symshape/Symbolic/TextProver.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace symshape;

namespace {

Error declare(TextProver &prover, StringRef name, const json::Value &range) {
  const json::Array *ends = range.getAsArray();
  SmallVector<std::optional<BigInt>, 2> bounds;
  if (ends) {
    for (const json::Value &end : *ends)
      if (std::optional<int64_t> value = end.getAsInteger())
        bounds.emplace_back(*value);
      else if (std::optional<uint64_t> large = end.getAsUINT64())
        bounds.emplace_back(APInt(65, *large));
      else if (end.getAsNull())
        bounds.emplace_back();
  }
  if (!ends || ends->size() != 2 || bounds.size() != 2)
    return createStringError("the range of '" + name +
                             "' must be two 64-bit integers or nulls");
  return prover.declare(name, bounds[0], bounds[1]);
}

/// The answer, and then any reasons.
Expected<SmallVector<std::string>> ask(TextProver &prover, StringRef question,
                                       bool explains) {
  if (explains)
    return prover.explain(question);
  Expected<Truth> truth = prover.decide(question);
  if (!truth)
    return truth.takeError();
  return SmallVector<std::string>{getName(*truth).str()};
}

Error answerLine(StringRef line, bool explains) {
  Expected<json::Value> parsed = parseJSON(line);
  if (!parsed)
    return parsed.takeError();
  const json::Object *object = parsed->getAsObject();
  const json::Object *symbols = object ? object->getObject("symbols") : nullptr;
  const json::Array *facts = object ? object->getArray("facts") : nullptr;
  if (!symbols || !facts || !object->get("id") || !object->getString("query"))
    return createStringError(
        "a question needs an id, symbols, facts and a query");

  TextProver prover(/*isOpen=*/false);
  // In order of name, so that answers do not depend on a hash table.
  for (const auto *entry : json::sortedElements(*symbols))
    if (Error error = declare(prover, entry->first, entry->second))
      return error;
  for (const json::Value &fact : *facts) {
    if (!fact.getAsString())
      return createStringError("a fact must be a string");
    if (Error error = prover.assume(*fact.getAsString()))
      return error;
  }
  auto lines = ask(prover, *object->getString("query"), explains);
  if (!lines)
    return lines.takeError();

  outs() << "{\"id\": " << *object->get("id") << ", \"answer\": \""
         << lines->front() << '"';
  if (explains)
    outs() << ", \"explanation\": " << json::Array(drop_begin(*lines));
  outs() << "}\n";
  return Error::success();
}

/// A bad line is reported, and the others are still answered.
Error answerFile(StringRef path, bool explains) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file =
      MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return createFileError(path, file.getError());
  Error errors = Error::success();
  size_t number = 0;
  for (StringRef text : split((*file)->getBuffer(), '\n')) {
    ++number;
    text.consume_front("\xEF\xBB\xBF");
    text = text.trim();
    if (!text.empty())
      if (Error error = answerLine(text, explains))
        errors = joinErrors(std::move(errors),
                            createFileError(path, number, std::move(error)));
  }
  return errors;
}

Error answerOne(StringRef text, ArrayRef<std::string> facts,
                ArrayRef<std::string> signedNames, bool explains) {
  TextProver prover(/*isOpen=*/true);
  for (StringRef name : signedNames)
    if (Error error = prover.declare(name, std::nullopt, std::nullopt))
      return error;
  for (StringRef fact : facts)
    if (Error error = prover.assume(fact))
      return error;
  auto lines = ask(prover, text, explains);
  if (!lines)
    return lines.takeError();
  outs() << join(*lines, "\n  ") << '\n';
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  InitTool init(argc, argv);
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
