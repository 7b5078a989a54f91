//===- NativeCode.cpp - From the LLVM dialect to a library ----------------===//

#include "NativeCode.h"

#include "lld/Common/Driver.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Config/Targets.h"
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

static constexpr Processor kX86Levels[] = {
    {"x86-64-v4", 512}, {"x86-64-v3", 256}, {"x86-64", 128}};

static bool runsHere(const Processor &processor) {
  SmallVector<StringRef> needed;
  X86::getFeaturesForCPU(processor.name, needed);
  StringMap<bool> present = sys::getHostCPUFeatures();
  return none_of(needed, [&](StringRef feature) {
    return present.contains(feature) && !present.at(feature);
  });
}

Expected<Processor> chooseProcessor(const CompileOptions &options) {
  if (!Triple(sys::getProcessTriple()).isX86() && options.cpu.empty())
    return Processor{"generic", 128};
  for (const Processor &level : kX86Levels)
    if (options.cpu.empty() ? options.target == Target::CPU && runsHere(level)
                            : options.cpu == level.name)
      return level;
  if (options.cpu.empty())
    return ArrayRef(kX86Levels).back();
  return createStringError("unknown CPU '" + options.cpu +
                           "'; choose x86-64, x86-64-v3 or x86-64-v4");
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
  if (Error error = writeToOutput(input, [&](raw_ostream &os) {
        os << object;
        return Error::success();
      }))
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
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  Expected<std::string> object = generate(
      source, Triple(sys::getProcessTriple()), processor.name, "",
      CodeGenFileType::ObjectFile, [&](Function &function) {
        for (StringRef attribute :
             {"prefer-vector-width", "min-legal-vector-width"})
          function.addFnAttr(attribute, std::to_string(processor.vectorBits));
      });
  return object ? link(*object) : object.takeError();
}

Expected<std::string> buildPTX(mlir::Operation *source) {
#if LLVM_HAS_NVPTX_TARGET
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
#endif
  // PTX 7.8 needs a driver of release 520 or later.
  return generate(source, Triple("nvptx64-nvidia-cuda"), "sm_80", "+ptx78",
                  CodeGenFileType::AssemblyFile, [](Function &function) {
                    // A table costs a load, and an indirect branch splits a
                    // warp.
                    function.addFnAttr("no-jump-tables", "true");
                  });
}

} // namespace symshape
