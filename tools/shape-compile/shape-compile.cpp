//===- shape-compile.cpp - Compiles a model once, for every shape ---------===//

#include "symshape/Import/Import.h"
#include "symshape/Pipelines/Compile.h"
#include "symshape/Pipelines/Pipelines.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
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
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<.pt2 or MLIR file>"),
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
  cl::opt<std::string> externalWeights{
      "external-weights", cl::value_desc("file"),
      cl::desc(
          "Write the weights to this safetensors file, not into the model"),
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
       : llvm::WithColor::note())
      << diagnostic << '\n';
  for (Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note);
}

static OwningOpRef<ModuleOp> read(std::unique_ptr<llvm::MemoryBuffer> file,
                                  MLIRContext &context,
                                  const Options &options) {
  if (file->getBuffer().starts_with("PK") ||
      StringRef(options.input).ends_with(".pt2"))
    return importExportedProgram(*file, &context, {options.deriveGuards});
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file), SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles a model once, for every shape\n");
  bool stopsEarly = options.emit.getNumOccurrences() != 0;
  if (options.output.empty() && !stopsEarly)
    return fail("name the .symx file to write with -o");
  for (const std::string &written :
       {options.output.getValue(), options.externalWeights.getValue()})
    if (llvm::sys::fs::equivalent(options.input, written))
      return fail("writing " + written + " would overwrite the input");
  if (!options.output.empty() &&
      options.output == options.externalWeights.getValue())
    return fail("the model and its weights need two files");

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(printDiagnostic);
  std::string problem;
  std::unique_ptr<llvm::MemoryBuffer> file =
      openInputFile(options.input, &problem);
  if (!file)
    return fail(problem);
  OwningOpRef<ModuleOp> module = read(std::move(file), context, options);
  if (!module)
    return EXIT_FAILURE;

  CompileOptions compile{options.target, options.cpu, options.externalWeights};
  std::string output = options.output;
  if (!stopsEarly)
    return failed(compileToFile(*module, output, compile));
  if (failed(lowerTo(*module, options.emit, compile)))
    return EXIT_FAILURE;
  llvm::Error error =
      llvm::writeToOutput(output.empty() ? "-" : output, [&](raw_ostream &os) {
        module->print(os);
        return llvm::Error::success();
      });
  return error ? fail(toString(std::move(error))) : EXIT_SUCCESS;
}
