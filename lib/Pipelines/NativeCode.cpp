//===- NativeCode.cpp - From the LLVM dialect to a library ----------------===//

#include "NativeCode.h"

#include "OutputFile.h"

#include "lld/Common/Driver.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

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

static Expected<std::string> link(StringRef object) {
  SmallString<128> input, output;
  if (std::error_code error =
          sys::fs::createTemporaryFile("symshape", "o", input))
    return createFileError("a temporary file", error);
  FileRemover removeInput(input);
  output = input;
  output += ".so";
  FileRemover removeOutput(output);
  OutputFile file(input);
  file.getStream() << object;
  if (Error error = file.keep())
    return error;

  // The linker keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string log;
  raw_string_ostream logStream(log);
  if (lld::lldMain({"ld.lld", "-shared", "--strip-all", input.c_str(), "-o",
                    output.c_str()},
                   logStream, logStream, {{lld::Gnu, &lld::elf::link}})
          .retCode != 0)
    return createStringError("linking failed: " + log);
  ErrorOr<std::unique_ptr<MemoryBuffer>> library =
      MemoryBuffer::getFile(output);
  if (!library)
    return createFileError(output, library.getError());
  return (*library)->getBuffer().str();
}

/// `adjust` sees each function before it is optimized.
static Expected<std::string> generate(mlir::Operation *source,
                                      const Triple &triple, StringRef processor,
                                      StringRef features, CodeGenFileType type,
                                      function_ref<void(Function &)> adjust) {
  registerTargets();
  std::string problem;
  const llvm::Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return createStringError(problem);
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(
      triple, processor, features, TargetOptions(), Reloc::PIC_));

  // Translation takes the alignment of loads and stores from this.
  source->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                  mlir::StringAttr::get(
                      source->getContext(),
                      machine->createDataLayout().getStringRepresentation()));
  LLVMContext context;
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context);
  if (!module)
    return createStringError("the module cannot be translated to LLVM IR");
  module->setTargetTriple(triple);
  for (Function &function : *module)
    if (!function.isDeclaration())
      adjust(function);
  optimize(*module, *machine);

  SmallString<0> code;
  raw_svector_ostream os(code);
  legacy::PassManager codegen;
  machine->addPassesToEmitFile(codegen, os, nullptr, type);
  codegen.run(*module);
  return std::string(code);
}

Expected<std::string> buildSharedLibrary(mlir::ModuleOp source,
                                         const Processor &processor) {
  Expected<std::string> object = generate(
      source, getTriple(processor.architecture), processor.llvmName, "",
      CodeGenFileType::ObjectFile, [&](Function &function) {
        for (StringRef attribute :
             {"prefer-vector-width", "min-legal-vector-width"})
          function.addFnAttr(attribute, std::to_string(processor.vectorBits));
      });
  return object ? link(*object) : object.takeError();
}

Expected<std::string> buildPTX(mlir::Operation *source) {
  // PTX 7.8 needs a driver of release 520 or later.
  return generate(source, Triple("nvptx64-nvidia-cuda"), "sm_80", "+ptx78",
                  CodeGenFileType::AssemblyFile, [](Function &function) {
                    // A table costs a load, and an indirect branch splits a
                    // warp.
                    function.addFnAttr("no-jump-tables", "true");
                  });
}

} // namespace symshape
