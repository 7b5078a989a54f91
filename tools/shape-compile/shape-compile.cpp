//===- shape-compile.cpp - Compiles a model once, for every shape ---------===//

#include "../Tool.h"
#include "StatusLine.h"

#include "symshape/Pipelines/Job.h"
#include "symshape/Symbolic/Facts.h"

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
  cl::opt<Target> target{"target", cl::desc("Where the kernels run"),
                         cl::init(Target::CPU), listTargets(),
                         cl::cat(category)};
  cl::opt<std::string> triple{
      "triple", cl::value_desc("aarch64-linux-gnu"),
      cl::desc("The machine that will run the model; by default, this one"),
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
  cl::opt<bool> noProofs{
      "no-proofs", cl::Hidden,
      cl::desc("For testing: keep all that a proof would remove"),
      cl::callback([](const bool &) { Facts::disableProofs(); }),
      cl::cat(category)};
  cl::opt<Stage> emit{
      "emit", cl::desc("Stop early, and print the IR"),
      cl::values(
          clEnumValN(Stage::SymShape, "symshape", "As imported"),
          clEnumValN(Stage::Linalg, "linalg",
                     "Checked, in upstream dialects only"),
          clEnumValN(Stage::GPU, "gpu", "Launches and gpu.func kernels"),
          clEnumValN(Stage::SPIRV, "spirv", "Launches and SPIR-V kernels"),
          clEnumValN(Stage::PTX, "ptx", "The CUDA kernels, one after another"),
          clEnumValN(Stage::LLVM, "llvm", "In the LLVM dialect")),
      cl::cat(category)};
};
} // namespace

static void readOptions(const Options &given, Job &job) {
  auto copy = [](const cl::list<std::string> &list) {
    return SmallVector<std::string>(list.begin(), list.end());
  };
  job.output = given.output;
  if (given.emit.getNumOccurrences() != 0)
    job.emit = given.emit;
  job.import.deriveGuards = given.deriveGuards;
  llvm::append_range(job.import.jagged, given.jagged);
  job.options.target = given.target;
  job.options.triple = given.triple;
  job.options.cpu = given.cpu;
  job.options.externalWeights = given.externalWeights;
  job.options.sizeOne = given.sizeOne;
  job.options.specialize = {copy(given.required), copy(given.examples),
                            copy(given.versions), copy(given.names)};
}

int main(int argc, char **argv) {
  InitTool init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles a model once, for every shape\n");
  Job job;
  readOptions(options, job);
  for (const std::string &path : options.inputs) {
    if (llvm::Error error = job.addFile(path)) {
      llvm::WithColor::defaultErrorHandler(std::move(error));
      return EXIT_FAILURE;
    }
  }
  std::string explanation;
  if (options.explain)
    job.explanation = &explanation;

  StatusLine status;
  // Printed IR would run into the line.
  if (llvm::errs().has_colors() && !(job.emit && job.output.empty()))
    job.options.onProgress = [&](StringRef step) { status.show(step); };
  LogicalResult result = job.run([&](Diagnostic &diagnostic) {
    status.hide();
    printDiagnostic(llvm::errs(), diagnostic);
  });
  status.hide();
  llvm::outs() << explanation;
  return failed(result) ? EXIT_FAILURE : EXIT_SUCCESS;
}
