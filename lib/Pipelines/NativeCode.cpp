//===- NativeCode.cpp - From the LLVM dialect to a library ----------------===//

#include "NativeCode.h"

#include "OutputFile.h"

#include "lld/Common/Driver.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace symshape {

/// The best of each architecture first. On AArch64 a vector is a pair of NEON
/// registers: its 32 then hold the tiles of AVX2's 16, and its pipes stay full.
static constexpr Processor kProcessors[] = {
    {Triple::x86_64, "x86-64-v4", "x86-64-v4", 512},
    {Triple::x86_64, "x86-64-v3", "x86-64-v3", 256},
    {Triple::x86_64, "x86-64", "x86-64", 128},
    {Triple::aarch64, "aarch64", "generic", 256}};

static bool runsHere(const Processor &processor) {
  SmallVector<StringRef> needed;
  X86::getFeaturesForCPU(processor.name, needed);
  StringMap<bool> present = sys::getHostCPUFeatures();
  return none_of(needed, [&](StringRef feature) {
    return present.contains(feature) && !present.at(feature);
  });
}

static Triple getTriple(Triple::ArchType architecture) {
  return Triple(Triple::getArchTypeName(architecture) + "-unknown-linux-gnu");
}

Expected<Processor> chooseProcessor(const CompileOptions &options) {
  bool isCross = !options.triple.empty();
  Triple triple(
      Triple::normalize(isCross ? options.triple : sys::getProcessTriple()));
  auto levels = filter_to_vector(kProcessors, [&](const Processor &level) {
    return level.architecture == triple.getArch();
  });
  if (levels.empty() || !triple.isOSLinux() ||
      (triple.hasEnvironment() && triple.getEnvironment() != Triple::GNU))
    return createStringError("cannot compile for '" + triple.str() +
                             "'; choose x86_64-linux-gnu or aarch64-linux-gnu");

  bool isForThisCPU = !isCross && options.target == Target::CPU;
  for (const Processor &level : levels)
    if (options.cpu.empty() ? isForThisCPU && triple.isX86() && runsHere(level)
                            : options.cpu == level.name)
      return level;
  if (options.cpu.empty())
    return levels.back();
  return createStringError(
      "unknown CPU '" + options.cpu + "'; choose from " +
      join(map_range(levels, std::mem_fn(&Processor::name)), ", "));
}

/// LLVM's registry has no lock of its own.
static void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
  });
}

static void optimize(Module &module, TargetMachine &machine) {
  // Kernels are vectorized and tiled already. A GPU needs unrolled loops to
  // overlap its loads.
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  tuning.LoopUnrolling = machine.getTargetTriple().isNVPTX();
  PassBuilder builder(&machine, tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(calls);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2)
      .run(module, modules);
}

static Expected<std::string> link(ArrayRef<std::string> objects) {
  SmallString<128> folder;
  if (std::error_code error =
          sys::fs::createUniqueDirectory("symshape", folder))
    return createFileError("a temporary folder", error);
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string output = (folder + "/library.so").str();
  std::vector<std::string> command{"ld.lld", "-shared", "--strip-all", "-o",
                                   output};
  for (auto [number, object] : enumerate(objects)) {
    OutputFile file(
        command.emplace_back((folder + "/" + Twine(number) + ".o").str()));
    file.getStream() << object;
    if (Error error = file.keep())
      return error;
  }

  // The linker keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string log;
  raw_string_ostream logStream(log);
  if (lld::lldMain(
          map_to_vector(command,
                        [](const std::string &word) { return word.c_str(); }),
          logStream, logStream, {{lld::Gnu, &lld::elf::link}})
          .retCode != 0)
    return createStringError("linking failed: " + log);
  ErrorOr<std::unique_ptr<MemoryBuffer>> library =
      MemoryBuffer::getFile(output);
  if (!library)
    return createFileError(output, library.getError());
  return (*library)->getBuffer().str();
}

namespace {
class CodeGenerator {
public:
  CodeGenerator(Triple triple, StringRef processor, StringRef features)
      : triple(std::move(triple)), processor(processor), features(features) {}

  /// Gives each function the attributes.
  Expected<std::unique_ptr<Module>>
  translate(mlir::Operation *source, LLVMContext &context,
            ArrayRef<std::pair<StringRef, StringRef>> attributes);
  /// May run on several threads, for modules of different contexts.
  std::string generate(Module &module, CodeGenFileType type) const;

private:
  std::unique_ptr<TargetMachine> createMachine() const {
    return std::unique_ptr<TargetMachine>(target->createTargetMachine(
        triple, processor, features, TargetOptions(), Reloc::PIC_));
  }

  Triple triple;
  StringRef processor, features;
  const llvm::Target *target = nullptr;
};
} // namespace

Expected<std::unique_ptr<Module>>
CodeGenerator::translate(mlir::Operation *source, LLVMContext &context,
                         ArrayRef<std::pair<StringRef, StringRef>> attributes) {
  registerTargets();
  std::string problem;
  target = TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return createStringError(problem);

  // Translation takes the alignment of loads and stores from this.
  source->setAttr(
      mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
      mlir::StringAttr::get(
          source->getContext(),
          createMachine()->createDataLayout().getStringRepresentation()));
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context);
  if (!module)
    return createStringError("the module cannot be translated to LLVM IR");
  module->setTargetTriple(triple);
  for (Function &function : *module)
    if (!function.isDeclaration())
      for (auto [name, value] : attributes)
        function.addFnAttr(name, value);
  return module;
}

std::string CodeGenerator::generate(Module &module,
                                    CodeGenFileType type) const {
  std::unique_ptr<TargetMachine> machine = createMachine();
  optimize(module, *machine);
  SmallString<0> code;
  raw_svector_ostream os(code);
  legacy::PassManager codegen;
  machine->addPassesToEmitFile(codegen, os, nullptr, type);
  codegen.run(module);
  return std::string(code);
}

Expected<std::string> buildSharedLibrary(mlir::ModuleOp source,
                                         const Processor &processor) {
  CodeGenerator generator(getTriple(processor.architecture), processor.llvmName,
                          "");
  LLVMContext context;
  std::string width = std::to_string(processor.vectorBits);
  Expected<std::unique_ptr<Module>> whole = generator.translate(
      source, context,
      {{"prefer-vector-width", width}, {"min-legal-vector-width", width}});
  if (!whole)
    return whole.takeError();

  // The count of parts does not follow the cores, so the bytes do not either.
  constexpr size_t kFunctionsPerPart = 4, kMaxParts = 32;
  std::vector<std::string> parts;
  SplitModule(
      **whole,
      std::clamp<size_t>((*whole)->size() / kFunctionsPerPart, 1, kMaxParts),
      [&](std::unique_ptr<Module> part) {
        raw_string_ostream os(parts.emplace_back());
        WriteBitcodeToFile(*part, os);
      },
      /*PreserveLocals=*/true, /*RoundRobin=*/true);
  mlir::parallelForEach(source.getContext(), parts, [&](std::string &part) {
    LLVMContext own;
    std::unique_ptr<Module> module =
        cantFail(parseBitcodeFile(MemoryBufferRef(part, "part"), own));
    part = generator.generate(*module, CodeGenFileType::ObjectFile);
  });
  return link(parts);
}

Expected<std::string> buildPTX(mlir::Operation *source) {
  // PTX 7.8 needs a driver of release 520 or later.
  CodeGenerator generator(Triple("nvptx64-nvidia-cuda"), "sm_80", "+ptx78");
  LLVMContext context;
  // A table costs a load, and an indirect branch splits a warp.
  Expected<std::unique_ptr<Module>> module =
      generator.translate(source, context, {{"no-jump-tables", "true"}});
  if (!module)
    return module.takeError();
  return generator.generate(**module, CodeGenFileType::AssemblyFile);
}

} // namespace symshape
