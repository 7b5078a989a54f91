//===- HostToLLVM.cpp - Host functions as calls to the runtime ------------===//

#include "Explanation.h"
#include "HostFunction.h"
#include "LLVMCommon/BufferAt.h"

#include "symshape/Conversion/Passes.h"
#include "symshape/Runtime/ABI.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

LogicalResult verifyWeight(ml_program::GlobalOp global) {
  if (isa_and_present<ElementsAttr>(global.getValueAttr()) &&
      !getElementTypeOrSelf(global.getType()).isIntOrIndexOrFloat())
    return global.emitOpError("must hold integers or floats");
  auto names = global->getAttrOfType<ArrayAttr>(kWeightNamesAttr);
  if (names && !llvm::all_of(names, llvm::IsaPred<StringAttr>))
    return global.emitOpError("must have strings as its ") << kWeightNamesAttr;
  return success();
}

LogicalResult lowerHostFunctions(ModuleOp module) {
  for (auto global : module.getOps<ml_program::GlobalOp>())
    if (failed(verifyWeight(global)))
      return failure();
  SmallVector<func::FuncOp> versions = getVersions(module);
  if (versions.size() != 1 &&
      (versions.empty() || !llvm::all_of(versions, [](func::FuncOp version) {
         return version->hasAttr(kVersionAttr);
       })))
    return emitError(module.getLoc(),
                     "a model must have one public function, not ")
           << versions.size() << ", unless each is a " << kVersionAttr;
  func::FuncOp initializer;
  for (func::FuncOp function : getHostFunctions(module))
    initializer = function->hasAttr(kInitializerAttr) ? function : initializer;

  Manifest manifest(module, initializer);
  for (func::FuncOp version : versions)
    if (failed(manifest.addVersion(version)))
      return failure();
  std::string explanation;
  for (auto [number, version] : llvm::enumerate(versions)) {
    SizeAnalysis sizes(version);
    explanation += explainVersion(version, sizes);
    if (failed(lowerHostFunction(version,
                                 abi::kVersionSymbol + std::to_string(number),
                                 sizes, manifest)))
      return failure();
  }
  if (initializer) {
    SizeAnalysis sizes(initializer);
    if (failed(lowerHostFunction(initializer, abi::kInitializerSymbol, sizes,
                                 manifest)))
      return failure();
    initializer.erase();
  }
  for (func::FuncOp version : versions)
    version.erase();
  module->setAttr(kManifestAttr, StringAttr::get(module.getContext(),
                                                 manifest.finish(explanation)));
  return success();
}

struct ConvertHostToLLVMPass
    : impl::ConvertHostToLLVMPassBase<ConvertHostToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(lowerHostFunctions(module)))
      return signalPassFailure();
    lowerBuffersAt(module, LLVMTypeConverter(&getContext()));
  }
};

} // namespace
} // namespace symshape
