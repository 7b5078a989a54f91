//===- Manifest.cpp - What the runtime is told of a module ----------------===//

#include "Manifest.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;
namespace json = llvm::json;

namespace symshape {

/// NumPy's name for the type.
static std::string getDTypeName(Type element, bool isUnsigned) {
  if (element.isInteger(1))
    return "bool";
  if (element.isBF16())
    return "bfloat16";
  StringRef kind = isa<FloatType>(element) ? "float"
                   : isUnsigned            ? "uint"
                                           : "int";
  return (kind + Twine(getStorageBytes(element) * 8)).str();
}

static json::Object describe(Type type, bool isUnsigned) {
  json::Array shape;
  if (auto shaped = dyn_cast<ShapedType>(type))
    for (int64_t size : shaped.getShape())
      shape.push_back(ShapedType::isDynamic(size) ? -1 : size);
  return json::Object{
      {"dtype", getDTypeName(getElementTypeOrSelf(type), isUnsigned)},
      {"shape", std::move(shape)}};
}

/// Paths and names need not be valid UTF-8, but JSON must.
static std::string toText(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

static json::Array describeResults(func::FuncOp function) {
  json::Array results;
  for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
    results.push_back(describe(
        type, function.getResultAttr(number, kUnsignedAttr) != nullptr));
  return results;
}

Manifest::Manifest(ModuleOp module, func::FuncOp entry,
                   func::FuncOp initializer) {
  json::Array inputs;
  for (BlockArgument argument : entry.getArguments()) {
    json::Object input = describe(
        argument.getType(),
        entry.getArgAttr(argument.getArgNumber(), kUnsignedAttr) != nullptr);
    input["name"] = toText(getArgumentName(argument));
    input["scalar"] = !isa<ShapedType>(argument.getType());
    inputs.push_back(std::move(input));
  }
  root["inputs"] = std::move(inputs);
  root["outputs"] = describeResults(entry);

  json::Array weights;
  for (auto global : module.getOps<ml_program::GlobalOp>()) {
    if (!isa_and_present<ElementsAttr>(global.getValueAttr()))
      continue;
    json::Object weight =
        describe(global.getType(), global->hasAttr(kUnsignedAttr));
    weight["symbol"] = toText(global.getName());
    json::Array names;
    if (auto attribute = global->getAttrOfType<ArrayAttr>(kWeightNamesAttr))
      for (StringRef name : attribute.getAsValueRange<StringAttr>())
        names.push_back(toText(name));
    weight["names"] = std::move(names);
    weights.push_back(std::move(weight));
    globalNumbers.try_emplace(global.getName(), globalNumbers.size());
  }
  root["weights"] = std::move(weights);

  root["derived"] = initializer ? describeResults(initializer) : json::Array();
  if (initializer)
    for (auto name : initializer->getAttrOfType<ArrayAttr>(kInitializerAttr)
                         .getAsRange<FlatSymbolRefAttr>())
      globalNumbers.try_emplace(name.getValue(), globalNumbers.size());
  addCheck("a size computed from the inputs overflows 64 bits");
}

int64_t Manifest::addCheck(StringRef reason) {
  checks.push_back(json::Object{{"reason", toText(reason)}});
  return getNumChecks() - 1;
}

int64_t Manifest::addCheck(CheckOpInterface check, SizeAnalysis &sizes) {
  int64_t number = addCheck(describeCheck(check));
  Expr condition = sizes.getExpr(Value(check.getCondition()));
  json::Array subjects;
  for (Expr symbol : condition.getSymbols()) {
    auto [value, dim] = sizes.getOrigin(symbol);
    auto argument = dyn_cast_if_present<BlockArgument>(value);
    // A condition on anything else would name symbols that users never see.
    if (!argument)
      return number;
    subjects.push_back(json::Object{{"input", argument.getArgNumber()},
                                    {"dim", dim ? int64_t{*dim} : -1}});
  }
  json::Object &description = *checks.back().getAsObject();
  description["condition"] = toText(condition.str());
  description["subjects"] = std::move(subjects);
  return number;
}

int64_t Manifest::getKernelNumber(StringRef name) {
  auto [entry, isNew] = kernelNumbers.try_emplace(name, kernels.size());
  if (isNew)
    kernels.push_back(json::Object{{"name", toText(name)}});
  return entry->second;
}

std::string Manifest::finish() {
  root["checks"] = std::move(checks);
  root["kernels"] = std::move(kernels);
  return llvm::formatv("{0}", json::Value(std::move(root)));
}

} // namespace symshape
