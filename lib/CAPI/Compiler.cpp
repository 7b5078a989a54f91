//===- Compiler.cpp - The C API of the compiler ---------------------------===//

#include "symshape/CAPI/Compiler.h"

#include "symshape/Pipelines/Job.h"

using namespace llvm;
using namespace symshape;

static SmallVector<std::string> readList(const char *const *list) {
  SmallVector<std::string> items;
  for (; list && *list; ++list)
    items.emplace_back(*list);
  return items;
}

template <typename Enum>
static Error readChoice(const char *name, const cl::ValuesClass &choices,
                        Enum &result) {
  if (!name)
    return Error::success();
  // Only an option can look into the choices.
  struct Matcher {
    Matcher &getParser() { return *this; }
    void addLiteralOption(StringRef choice, int value, StringRef) {
      names.push_back(choice);
      if (choice == wanted)
        found = static_cast<Enum>(value);
    }
    StringRef wanted;
    SmallVector<StringRef> names = {};
    std::optional<Enum> found = {};
  } matcher{name};
  choices.apply(matcher);
  if (!matcher.found)
    return createStringError("'" + matcher.wanted + "' is not one of " +
                             join(matcher.names, ", "));
  result = *matcher.found;
  return Error::success();
}

static Error readOptions(const SymShapeCompileOptions &given, Job &job) {
  job.import.deriveGuards = given.deriveGuards;
  append_range(job.import.jagged, readList(given.jagged));
  CompileOptions &options = job.options;
  options.triple = StringRef(given.triple);
  options.cpu = StringRef(given.cpu);
  options.externalWeights = StringRef(given.externalWeights);
  options.specialize = {readList(given.require), readList(given.example),
                        readList(given.specialize), readList(given.name)};
  if (given.onProgress)
    options.onProgress = [&](StringRef step) {
      given.onProgress(step.str().c_str(), given.userData);
    };
  return joinErrors(
      readChoice(given.target, listTargets(), options.target),
      readChoice(given.sizeOne, listSizeOnePolicies(), options.sizeOne));
}

bool symshapeCompile(const SymShapeSource *sources, size_t numSources,
                     const SymShapeCompileOptions *options,
                     const char *output) {
  SymShapeCompileOptions given = options ? *options : SymShapeCompileOptions{};
  auto report = [&](const std::string &text) {
    if (given.onDiagnostic)
      given.onDiagnostic(text.c_str(), given.userData);
    else
      errs() << text;
  };

  Job job;
  job.output = StringRef(output);
  Error error = readOptions(given, job);
  for (const SymShapeSource &source : ArrayRef(sources, numSources)) {
    if (source.data)
      job.inputs.push_back(MemoryBuffer::getMemBuffer(
          StringRef(static_cast<const char *>(source.data), source.size),
          source.path, /*RequiresNullTerminator=*/false));
    else
      error = joinErrors(std::move(error), job.addFile(source.path));
  }
  if (error) {
    report("error: " + toString(std::move(error)) + "\n");
    return false;
  }
  return succeeded(job.run([&](mlir::Diagnostic &diagnostic) {
    std::string text;
    raw_string_ostream os(text);
    printDiagnostic(os, diagnostic);
    report(text);
  }));
}
