//===- Packager.cpp - From a lowered module to a .symx file ---------------===//

#include "symshape/Pipelines/Compile.h"

#include "ModelWriter.h"
#include "NativeCode.h"
#include "Report.h"

#include "symshape/Conversion/Passes.h"
#include "symshape/Import/Import.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Target/SPIRV/Serialization.h"

#include <deque>

using namespace mlir;
namespace json = llvm::json;

namespace symshape {
namespace {

json::Value readManifest(ModuleOp module) {
  return cantFail(
      json::parse(module->getAttrOfType<StringAttr>(kManifestAttr).strref()));
}

/// Takes the weights and the GPU kernels out of a lowered module, and packs
/// them with its native code.
class Packager {
public:
  Packager(ModuleOp module, const CompileOptions &options)
      : module(module), options(options), symbols(module),
        writer(options.onWritten) {}

  llvm::Error run(StringRef path);

private:
  void announce(StringRef step) const {
    if (options.onProgress)
      options.onProgress(step);
  }
  std::optional<StringRef> getBytes(ElementsAttr elements);
  llvm::Error takeWeight(json::Object &weight);
  llvm::Error takeKernel(json::Object &kernel);
  llvm::Error takePTX(gpu::GPUModuleOp code, json::Object &entry);
  llvm::Error takeSPIRV(spirv::ModuleOp code, json::Object &entry);

  ModuleOp module;
  const CompileOptions &options;
  SymbolTable symbols;
  ModelWriter writer;
  /// Data that the module does not hold in its stored form.
  std::deque<std::string> owned;
};

std::optional<StringRef> Packager::getBytes(ElementsAttr elements) {
  int64_t itemBytes = getStorageBytes(elements.getElementType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    ArrayRef<char> data = resource.getData();
    if (static_cast<int64_t>(data.size()) !=
        elements.getNumElements() * itemBytes)
      return std::nullopt;
    return StringRef(data.data(), data.size());
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(elements);
  if (!dense)
    return std::nullopt;
  std::string &bytes = owned.emplace_back();
  if (dense.getElementType().isInteger(1))
    llvm::append_range(bytes, dense.getValues<bool>());
  else
    for (int64_t copies = dense.isSplat() ? dense.size() : 1; copies > 0;
         --copies)
      llvm::append_range(bytes, dense.getRawData());
  return bytes;
}

llvm::Error Packager::takeWeight(json::Object &weight) {
  auto global =
      symbols.lookup<ml_program::GlobalOp>(*weight.getString("symbol"));
  std::optional<StringRef> bytes =
      getBytes(cast<ElementsAttr>(global.getValueAttr()));
  if (!bytes)
    return llvm::createStringError("the constant @" + global.getName() +
                                   " has no dense data of the right size");
  if (!options.externalWeights.empty() && !weight.getArray("names")->empty())
    writer.addExternalWeight(weight, *bytes);
  else
    weight["data"] = writer.addSection(*bytes);
  return llvm::Error::success();
}

llvm::Error Packager::takePTX(gpu::GPUModuleOp code, json::Object &entry) {
  llvm::Expected<std::string> ptx = buildPTX(code);
  if (!ptx)
    return ptx.takeError();
  entry["ptx"] = writer.addSection(owned.emplace_back(std::move(*ptx)));
  entry["threads"] = code.lookupSymbol(code.getName())
                         ->getAttrOfType<DenseI32ArrayAttr>(
                             NVVM::NVVMDialect::getMaxntidAttrName())[0];
  return llvm::Error::success();
}

/// Upstream's `getSizeInBytes` knows no structs.
int64_t getSizeInBytes(Type type) {
  if (auto wrapper = dyn_cast<spirv::StructType>(type))
    type = wrapper.getElementType(0);
  return *cast<spirv::SPIRVType>(type).getSizeInBytes();
}

llvm::Error Packager::takeSPIRV(spirv::ModuleOp code, json::Object &entry) {
  SmallVector<uint32_t> words;
  if (failed(spirv::serialize(code, words)))
    return llvm::createStringError("cannot serialize the kernel @" +
                                   *code.getName());
  entry["spirv"] = writer.addSection(owned.emplace_back(
      reinterpret_cast<const char *>(words.data()), words.size_in_bytes()));
  for (auto mode : code.getOps<spirv::ExecutionModeOp>())
    if (mode.getExecutionMode() == spirv::ExecutionMode::LocalSize)
      entry["threads"] = cast<IntegerAttr>(mode.getValues()[0]).getInt();
  int64_t bytes = 0;
  for (auto variable : code.getOps<spirv::GlobalVariableOp>())
    if (variable.storageClass() == spirv::StorageClass::Workgroup)
      bytes += getSizeInBytes(
          cast<spirv::PointerType>(variable.getType()).getPointeeType());
  entry["shared_bytes"] = bytes;
  return llvm::Error::success();
}

llvm::Error Packager::takeKernel(json::Object &kernel) {
  StringRef name = *kernel.getString("name");
  if (auto code = symbols.lookup<gpu::GPUModuleOp>(name))
    return takePTX(code, kernel);
  json::Array variants;
  for (auto code : module.getOps<spirv::ModuleOp>()) {
    auto needs = code->getAttrOfType<DictionaryAttr>(kVariantAttr);
    if (!needs || needs.getAs<StringAttr>("of") != name)
      continue;
    json::Object variant;
    for (StringRef key : {"matrix_size", "subgroup_size"})
      variant[key] = needs.getAs<IntegerAttr>(key).getInt();
    if (llvm::Error error = takeSPIRV(code, variant))
      return error;
    variants.push_back(std::move(variant));
  }
  llvm::Error error = takeSPIRV(symbols.lookup<spirv::ModuleOp>(name), kernel);
  kernel["variants"] = std::move(variants);
  return error;
}

llvm::Error Packager::run(StringRef path) {
  json::Value parsed = readManifest(module);
  module->removeAttr(kManifestAttr);
  json::Object &manifest = *parsed.getAsObject();
  if (auto signature = module->getAttrOfType<StringAttr>(kSignatureAttr))
    manifest["signature"] =
        expectedToOptional(json::parse(signature.strref())).value_or(nullptr);
  announce("generating code");
  for (json::Value &weight : *manifest.getArray("weights"))
    if (llvm::Error error = takeWeight(*weight.getAsObject()))
      return error;
  if (options.target != Target::CPU)
    for (json::Value &kernel : *manifest.getArray("kernels"))
      if (llvm::Error error = takeKernel(*kernel.getAsObject()))
        return error;
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (isa<gpu::GPUModuleOp, ml_program::GlobalOp, spirv::ModuleOp>(op))
      op.erase();

  llvm::Expected<Processor> processor = chooseProcessor(options);
  if (!processor)
    return processor.takeError();
  llvm::Expected<std::string> library = buildSharedLibrary(module, *processor);
  if (!library)
    return library.takeError();
  manifest["library"] = writer.addSection(*library);
  manifest["cpu"] = processor->name;
  manifest["target"] = options.target == Target::CPU      ? "cpu"
                       : options.target == Target::Vulkan ? "vulkan"
                                                          : "cuda";
  announce("writing");
  return writer.writeFiles(path, options.externalWeights, std::move(manifest));
}

} // namespace

std::string getExplanation(ModuleOp module) {
  return readManifest(module).getAsObject()->getString("explanation")->str();
}

LogicalResult writeModel(ModuleOp module, StringRef path,
                         const CompileOptions &options) {
  return report(module, Packager(module, options).run(path));
}

} // namespace symshape
