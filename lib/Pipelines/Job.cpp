//===- Job.cpp - One compilation, from files to a file --------------------===//

#include "symshape/Pipelines/Job.h"

#include "OutputFile.h"
#include "Report.h"

#include "symshape/Pipelines/Pipelines.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace symshape {

using Files = ArrayRef<std::unique_ptr<llvm::MemoryBuffer>>;

void printDiagnostic(raw_ostream &os, Diagnostic &diagnostic) {
  if (auto source = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    os << source.getFilename().strref() << ':' << source.getLine() << ": ";
  (diagnostic.getSeverity() == DiagnosticSeverity::Error
       ? llvm::WithColor::error(os)
   : diagnostic.getSeverity() == DiagnosticSeverity::Warning
       ? llvm::WithColor::warning(os)
       : llvm::WithColor::note(os))
      << diagnostic << '\n';
  for (Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(os, note);
}

llvm::Error Job::addFile(StringRef path) {
  // A terminator could keep the file from being mapped.
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createStringError("cannot open input file '" + path +
                                   "': " + file.getError().message());
  inputs.push_back(std::move(*file));
  return llvm::Error::success();
}

static bool isExport(const std::unique_ptr<llvm::MemoryBuffer> &file) {
  // A pickle gets the importer's advice too.
  return file->getBuffer().starts_with("PK") ||
         file->getBuffer().starts_with("\x80") ||
         file->getBufferIdentifier().ends_with(".pt2");
}

/// Empty if the job makes sense.
static std::string findMistake(const Job &job) {
  const std::string &weights = job.options.externalWeights;
  if (job.inputs.empty())
    return "there is nothing to compile";
  if (job.emit && job.explanation)
    return "--explain needs the whole compilation, so it cannot go with --emit";
  if (job.output.empty() && !job.emit && !job.explanation)
    return "name the .symx file to write with -o";
  for (const std::string &written : {job.output, weights})
    for (const auto &input : job.inputs)
      if (llvm::sys::fs::equivalent(input->getBufferIdentifier(), written))
        return "writing " + written + " would overwrite the input";
  if (!weights.empty() && isSameFile(job.output, weights))
    return "the model and its weights need two files";
  if (!job.import.jagged.empty() && llvm::none_of(job.inputs, isExport))
    return "--jagged is for .pt2 files; in MLIR, use symshape.ragged";
  return "";
}

static OwningOpRef<ModuleOp> parse(const llvm::MemoryBuffer &file,
                                   MLIRContext &context) {
  StringRef text = file.getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  auto manager = std::make_shared<llvm::SourceMgr>();
  manager->AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, file.getBufferIdentifier()),
      SMLoc());
  bool hasError = false;
  ScopedDiagnosticHandler watcher(&context, [&](Diagnostic &diagnostic) {
    hasError |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    return failure();
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(manager, &context);
  // Some of upstream's verifiers fail in silence, such as that of tosa.pad.
  if (!module && !hasError)
    emitError(UnknownLoc::get(&context))
        << file.getBufferIdentifier() << " holds an op that does not verify";
  return module;
}

static OwningOpRef<ModuleOp> read(MLIRContext &context, Files exports,
                                  Files sources, const ImportOptions &options) {
  OwningOpRef<ModuleOp> module;
  if (!exports.empty()) {
    module = importExportedPrograms(exports, &context, options);
    if (!module)
      return nullptr;
  }
  for (const std::unique_ptr<llvm::MemoryBuffer> &file : sources) {
    OwningOpRef<ModuleOp> part = parse(*file, context);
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

static LogicalResult print(ModuleOp module, Stage stage, StringRef path) {
  OutputFile file(path.empty() ? "-" : path);
  if (stage != Stage::PTX)
    module.print(file.getStream());
  else if (failed(printPTX(module, file.getStream())))
    return failure();
  return report(module, file.keep());
}

LogicalResult Job::run(function_ref<void(Diagnostic &)> onDiagnostic) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(onDiagnostic);
  if (std::string mistake = findMistake(*this); !mistake.empty())
    return emitError(UnknownLoc::get(&context), mistake);

  if (options.onProgress)
    options.onProgress("reading");
  size_t numExports =
      std::stable_partition(inputs.begin(), inputs.end(), isExport) -
      inputs.begin();
  Files exports = Files(inputs).take_front(numExports);
  OwningOpRef<ModuleOp> module =
      read(context, exports, Files(inputs).drop_front(numExports), import);
  if (!module || failed(lowerTo(*module, emit.value_or(Stage::LLVM), options)))
    return failure();
  if (emit)
    return print(*module, *emit, output);
  if (explanation)
    *explanation = getExplanation(*module);
  if (output.empty())
    return success();
  CompileOptions releasing = options;
  releasing.onWritten = [&] {
    for (const auto &file : exports)
      releasePages(*file);
  };
  return writeModel(*module, output, releasing);
}

} // namespace symshape
