//===- shape-compile.cpp - Compiles a model once, for every shape ---------===//

#include "symshape/Import/Import.h"
#include "symshape/Pipelines/Compile.h"
#include "symshape/Pipelines/Pipelines.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace symshape;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"shape-compile options"};
  cl::list<std::string> inputs{cl::Positional, cl::OneOrMore,
                               cl::desc("<.pt2 or MLIR files>"),
                               cl::cat(category)};
  cl::opt<std::string> output{"o", cl::value_desc("file"),
                              cl::desc("The .symx file to write"),
                              cl::cat(category)};
  cl::opt<Target> target{
      "target", cl::desc("Where the kernels run"), cl::init(Target::CPU),
      cl::values(
          clEnumValN(Target::CPU, "cpu", "The host's cores (the default)"),
          clEnumValN(Target::Vulkan, "vulkan", "A Vulkan 1.2 device")),
      cl::cat(category)};
  cl::opt<std::string> cpu{
      "cpu", cl::value_desc("level"),
      cl::desc("x86-64, x86-64-v3 or x86-64-v4; by default, this machine's"),
      cl::cat(category)};
  cl::opt<bool> deriveGuards{
      "derive-guards",
      cl::desc("Drop the recorded guards and minimum sizes; right only if the "
               "model has no Python branch on a size"),
      cl::cat(category)};
  cl::opt<SizeOnePolicy> sizeOne{
      "size-one",
      cl::desc("How to treat sizes 0 and 1 where that is left open"),
      cl::init(SizeOnePolicy::Exact), listSizeOnePolicies(), cl::cat(category)};
  cl::list<std::string> names{
      "name", cl::value_desc("seq=ids.shape[1]"),
      cl::desc("Name a dimension, for conditions and messages"),
      cl::cat(category)};
  cl::list<std::string> versions{
      "specialize", cl::value_desc("condition"),
      cl::desc("Add a version for the inputs that meet the condition"),
      cl::cat(category)};
  cl::list<std::string> required{
      "require", cl::value_desc("condition"),
      cl::desc("Refuse the inputs that do not meet the condition"),
      cl::cat(category)};
  cl::list<std::string> examples{
      "example", cl::value_desc("'ids=1x7 mask=1x7'"),
      cl::desc("Fix the sizes that are the same in all examples"),
      cl::cat(category)};
  cl::list<std::string> jagged{
      "jagged", cl::value_desc("values:offsets"),
      cl::desc("Declare a jagged tensor among a .pt2 file's inputs"),
      cl::cat(category)};
  cl::opt<bool> explain{
      "explain",
      cl::desc("Print the symbols, guards, versions, checks and memory"),
      cl::cat(category)};
  cl::opt<std::string> externalWeights{
      "external-weights", cl::value_desc("file"),
      cl::desc(
          "Write the weights to this safetensors file, not into the model"),
      cl::cat(category)};
  cl::opt<bool> listOperators{
      "list-operators",
      cl::desc("Print the PyTorch operators that can be imported, and exit"),
      cl::callback([](const bool &) {
        printOperators(llvm::outs());
        std::exit(EXIT_SUCCESS);
      }),
      cl::cat(category)};
  cl::opt<Stage> emit{
      "emit", cl::desc("Stop early, and print the IR"),
      cl::values(
          clEnumValN(Stage::SymShape, "symshape", "As imported"),
          clEnumValN(Stage::Linalg, "linalg",
                     "Checked, in upstream dialects only"),
          clEnumValN(Stage::GPU, "gpu", "Launches and gpu.func kernels"),
          clEnumValN(Stage::SPIRV, "spirv", "Launches and SPIR-V kernels"),
          clEnumValN(Stage::LLVM, "llvm", "In the LLVM dialect")),
      cl::cat(category)};
};
} // namespace

using Files = SmallVector<std::unique_ptr<llvm::MemoryBuffer>>;

static int fail(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return EXIT_FAILURE;
}

/// Prints `file:line: error: text`. It never opens a path that a model names.
static void printDiagnostic(Diagnostic &diagnostic) {
  if (auto source = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    llvm::errs() << source.getFilename().strref() << ':' << source.getLine()
                 << ": ";
  (diagnostic.getSeverity() == DiagnosticSeverity::Error
       ? llvm::WithColor::error()
   : diagnostic.getSeverity() == DiagnosticSeverity::Warning
       ? llvm::WithColor::warning()
       : llvm::WithColor::note())
      << diagnostic << '\n';
  for (Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note);
}

/// Exports become versions of one model. MLIR files join them, and so can
/// supply custom operators.
static OwningOpRef<ModuleOp> read(MLIRContext &context, const Options &options,
                                  Files &exports) {
  Files sources;
  for (const std::string &path : options.inputs) {
    // A terminator could keep the file from being mapped.
    auto file = llvm::MemoryBuffer::getFileOrSTDIN(
        path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
    if (!file)
      return fail("cannot open input file '" + path +
                  "': " + file.getError().message()),
             nullptr;
    if ((*file)->getBuffer().starts_with("PK") ||
        StringRef(path).ends_with(".pt2"))
      exports.push_back(std::move(*file));
    else
      sources.push_back(
          llvm::MemoryBuffer::getMemBufferCopy((*file)->getBuffer(), path));
  }
  if (exports.empty() && !options.jagged.empty())
    return fail("--jagged is for .pt2 files; in MLIR, use symshape.ragged"),
           nullptr;

  OwningOpRef<ModuleOp> module;
  if (!exports.empty()) {
    module = importExportedPrograms(
        exports, &context,
        {options.deriveGuards, {options.jagged.begin(), options.jagged.end()}});
    if (!module)
      return nullptr;
  }
  for (std::unique_ptr<llvm::MemoryBuffer> &file : sources) {
    auto manager = std::make_shared<llvm::SourceMgr>();
    manager->AddNewSourceBuffer(std::move(file), SMLoc());
    OwningOpRef<ModuleOp> part = parseSourceFile<ModuleOp>(manager, &context);
    if (!part)
      return nullptr;
    if (!module) {
      module = std::move(part);
      continue;
    }
    module->getBody()->getOperations().splice(module->getBody()->end(),
                                              part->getBody()->getOperations());
    if (failed(verify(*module)))
      return nullptr;
  }
  return module;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles a model once, for every shape\n");
  bool stopsEarly = options.emit.getNumOccurrences() != 0;
  if (stopsEarly && options.explain)
    return fail(
        "--explain needs the whole compilation, so it cannot go with --emit");
  if (options.output.empty() && !stopsEarly && !options.explain)
    return fail("name the .symx file to write with -o");
  for (const std::string &written :
       {options.output.getValue(), options.externalWeights.getValue()})
    for (const std::string &input : options.inputs)
      if (llvm::sys::fs::equivalent(input, written))
        return fail("writing " + written + " would overwrite the input");
  if (!options.output.empty() &&
      options.output == options.externalWeights.getValue())
    return fail("the model and its weights need two files");

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(printDiagnostic);
  Files exports;
  OwningOpRef<ModuleOp> module = read(context, options, exports);
  if (!module)
    return EXIT_FAILURE;

  auto copy = [](const cl::list<std::string> &list) {
    return SmallVector<std::string>(list.begin(), list.end());
  };
  CompileOptions compile{options.target,
                         options.cpu,
                         options.externalWeights,
                         options.sizeOne,
                         {copy(options.required), copy(options.examples),
                          copy(options.versions), copy(options.names)},
                         [&] {
                           for (const auto &file : exports)
                             releasePages(*file);
                         }};
  if (failed(
          lowerTo(*module, stopsEarly ? options.emit : Stage::LLVM, compile)))
    return EXIT_FAILURE;
  if (options.explain)
    llvm::outs() << getExplanation(*module);
  std::string output = options.output;
  if (!stopsEarly)
    return !output.empty() && failed(writeModel(*module, output, compile));
  llvm::Error error =
      llvm::writeToOutput(output.empty() ? "-" : output, [&](raw_ostream &os) {
        module->print(os);
        return llvm::Error::success();
      });
  return error ? fail(toString(std::move(error))) : EXIT_SUCCESS;
}
