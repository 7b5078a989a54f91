//===- NativeCode.cpp - From the LLVM dialect to a library ----------------===//

#include "NativeCode.h"

#include "Linker.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <mutex>

using namespace llvm;

namespace symshape {

static Triple getTriple(Triple::ArchType architecture) {
  return Triple(Triple::getArchTypeName(architecture) + "-unknown-linux-gnu");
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
  return linkSharedLibrary(parts);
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
