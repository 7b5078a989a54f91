//===- Manifest.cpp - What the runtime is told of a model -----------------===//

#include "Manifest.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;
namespace json = llvm::json;

namespace symshape {

std::string getDTypeName(Type element, bool isUnsigned) {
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

static int64_t append(json::Array &array, json::Value value) {
  array.push_back(std::move(value));
  return static_cast<int64_t>(array.size()) - 1;
}

bool isImplicit(Value argument) {
  return getArgumentAttr(argument, kLayoutAttr) ||
         getArgumentAttr(argument, kStateAttr);
}

Manifest::Manifest(ModuleOp module, func::FuncOp initializer) : module(module) {
  DenseSet<StringRef> usedInCalls;
  for (func::FuncOp version : getVersions(module))
    version.walk([&](ml_program::GlobalLoadConstOp load) {
      usedInCalls.insert(load.getGlobal().getLeafReference());
    });
  json::Array weights;
  for (auto global : module.getOps<ml_program::GlobalOp>()) {
    if (!isa_and_present<ElementsAttr>(global.getValueAttr()))
      continue;
    json::Object weight =
        describe(global.getType(), global->hasAttr(kUnsignedAttr));
    weight["symbol"] = toText(global.getName());
    weight["only_derived_from"] = !usedInCalls.contains(global.getName());
    json::Array names;
    if (auto attribute = global->getAttrOfType<ArrayAttr>(kWeightNamesAttr))
      for (StringRef name : attribute.getAsValueRange<StringAttr>())
        names.push_back(toText(name));
    weight["names"] = std::move(names);
    globalNumbers[global.getName()] = append(weights, std::move(weight));
  }
  root["weights"] = std::move(weights);
  root["derived"] = initializer ? *describeResults(initializer) : json::Array();
  if (initializer)
    for (auto name : initializer->getAttrOfType<ArrayAttr>(kInitializerAttr)
                         .getAsRange<FlatSymbolRefAttr>())
      globalNumbers.try_emplace(name.getValue(), globalNumbers.size());
  addCheck({"a size computed from the inputs overflows 64 bits",
            "",
            {},
            /*chooses=*/true});
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

FailureOr<json::Array> Manifest::describeResults(func::FuncOp function) {
  json::Array results;
  for (auto [number, type] : llvm::enumerate(function.getResultTypes())) {
    json::Object result = describe(
        type, function.getResultAttr(number, kUnsignedAttr) != nullptr);
    if (auto writes =
            function.getResultAttrOfType<IntegerAttr>(number, kWritesAttr)) {
      Value target = writes.getValue().ult(function.getNumArguments())
                         ? function.getArgument(writes.getInt())
                         : Value();
      if (!target || !isa<ShapedType>(target.getType()) ||
          getElementTypeOrSelf(target) != getElementTypeOrSelf(type) ||
          failed(verifyCompatibleShape(target.getType(), type)))
        return emitError(function.getLoc())
               << "result " << number
               << " must write to a tensor argument of its own type";
      result[isImplicit(target) ? "state" : "writes"] = numbers.at(target);
    }
    results.push_back(std::move(result));
  }
  return results;
}

LogicalResult Manifest::addImplicit(BlockArgument argument) {
  json::Object entry;
  if (auto layout = dyn_cast_if_present<DictionaryAttr>(
          getArgumentAttr(argument, kLayoutAttr))) {
    auto input = layout.getAs<IntegerAttr>("input");
    if (!input ||
        input.getValue().uge(argument.getOwner()->getNumArguments()) ||
        !layout.getAs<StringAttr>("kind") || !layout.getAs<IntegerAttr>("dim"))
      return emitError(argument.getLoc(),
                       "a layout needs a kind, an input and a dim");
    Value view = argument.getOwner()->getArgument(input.getInt());
    if (isImplicit(view))
      return emitError(argument.getLoc(), "state cannot be strided");
    entry = json::Object{{"kind", layout.getAs<StringAttr>("kind").str()},
                         {"source", numbers.at(view)},
                         {"dim", layout.getAs<IntegerAttr>("dim").getInt()}};
  } else {
    auto name = dyn_cast_if_present<FlatSymbolRefAttr>(
        getArgumentAttr(argument, kStateAttr));
    auto global =
        name ? module.lookupSymbol<ml_program::GlobalOp>(name) : nullptr;
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!global || !type ||
        !isa_and_present<ElementsAttr>(global.getValueAttr()) ||
        global.getType() !=
            RankedTensorType::get(type.getShape(), type.getElementType()))
      return emitError(argument.getLoc(),
                       "state must start as a global of its own type");
    entry = json::Object{{"kind", "state"},
                         {"source", getGlobalNumber(name.getValue())},
                         {"dim", 0}};
  }
  json::Value described = std::move(entry);
  auto known = llvm::find(implicit, described);
  numbers[argument] = known == implicit.end()
                          ? append(implicit, std::move(described))
                          : known - implicit.begin();
  return success();
}

/// The type that fits both; null if there is none.
static Type generalize(Type lhs, Type rhs) {
  auto left = dyn_cast<MemRefType>(lhs), right = dyn_cast<MemRefType>(rhs);
  if (!left || !right || left.getRank() != right.getRank() ||
      left.getElementType() != right.getElementType())
    return lhs == rhs ? lhs : Type();
  SmallVector<int64_t> shape(left.getShape());
  for (auto [size, other] : llvm::zip_equal(shape, right.getShape()))
    size = size == other ? size : ShapedType::kDynamic;
  return left.clone(shape);
}

LogicalResult Manifest::addVersion(func::FuncOp version) {
  auto differs = [&](const Twine &what) {
    return emitError(version.getLoc())
           << describeVersion(version) << " differs from an earlier one in "
           << what;
  };
  size_t number = 0;
  for (BlockArgument argument : version.getArguments()) {
    if (isImplicit(argument))
      continue;
    bool isUnsigned = getArgumentAttr(argument, kUnsignedAttr) != nullptr;
    if (versions.empty())
      inputs.push_back(
          {getArgumentName(argument), argument.getType(), isUnsigned});
    if (number == inputs.size())
      return differs("the number of inputs");
    Input &input = inputs[number];
    input.type = generalize(input.type, argument.getType());
    if (!input.type || input.isUnsigned != isUnsigned)
      return differs("the rank or dtype of the input '" + input.name + "'");
    numbers[argument] = static_cast<int64_t>(number++);
  }
  if (number != inputs.size())
    return differs("the number of inputs");
  for (BlockArgument argument : version.getArguments())
    if (isImplicit(argument) && failed(addImplicit(argument)))
      return failure();

  FailureOr<json::Array> results = describeResults(version);
  if (failed(results))
    return failure();
  int64_t outputs =
      llvm::count_if(llvm::seq(version.getNumResults()), [&](unsigned result) {
        return !version.getResultAttr(result, kWritesAttr);
      });
  if (!versions.empty() && outputs != numOutputs)
    return differs("the number of outputs");
  numOutputs = outputs;
  auto purpose = version->getAttrOfType<StringAttr>(kVersionAttr);
  versions.push_back(
      json::Object{{"purpose", toText(purpose ? purpose.strref() : "")},
                   {"results", std::move(*results)},
                   {"updates_in_place",
                    llvm::any_of(version.front().getTerminator()->getOperands(),
                                 llvm::IsaPred<BlockArgument>)}});
  return success();
}

Type Manifest::getInputType(BlockArgument argument) const {
  return isImplicit(argument) ? argument.getType()
                              : inputs[numbers.at(argument)].type;
}

int64_t Manifest::getInputSlot(BlockArgument argument) const {
  int64_t number = numbers.at(argument),
          slot = isImplicit(argument) ? number : 0;
  for (const Input &input : ArrayRef(inputs).take_front(
           isImplicit(argument) ? inputs.size() : number)) {
    auto type = dyn_cast<MemRefType>(input.type);
    slot += 1 + (type ? type.getRank() : 0);
  }
  return slot;
}

//===----------------------------------------------------------------------===//
// What host code does
//===----------------------------------------------------------------------===//

int64_t Manifest::addCheck(const Check &check) {
  return append(checks,
                json::Object{{"reason", toText(check.reason)},
                             {"condition", toText(check.condition)},
                             {"subjects", json::Array(llvm::map_to_vector(
                                              check.subjects, toText))},
                             {"chooses", check.chooses}});
}

void Manifest::addLaunch(DispatchOp op, ArrayRef<int64_t> operands,
                         bool waits) {
  auto [kernel, isNew] =
      kernelNumbers.try_emplace(op.getKernel(), kernels.size());
  if (isNew)
    kernels.push_back(json::Object{
        {"name", toText(op.getKernel())},
        {"source",
         toText(StringRef(describeAt("", op.getLoc())).ltrim(", "))}});
  auto firstCheck = static_cast<int64_t>(kernelChecks.size());
  if (ArrayAttr reasons = op.getChecksAttr())
    for (StringRef reason : reasons.getAsValueRange<StringAttr>())
      kernelChecks.push_back(toText(reason));
  launches.push_back(json::Object{
      {"kernel", kernel->second},
      {"checks", {firstCheck, static_cast<int64_t>(kernelChecks.size())}},
      {"waits", waits},
      {"tasks", operands[0]},
      {"work", operands[1]},
      {"arguments", json::Array(operands.drop_front(2))}});
}

int64_t Manifest::endSequence() {
  return append(sequences, std::exchange(launches, {}));
}

static json::Object describeInput(StringRef name, Type type, bool isUnsigned) {
  json::Object input = describe(type, isUnsigned);
  input["name"] = toText(name);
  input["scalar"] = !isa<ShapedType>(type);
  return input;
}

int64_t Manifest::addOperator(CustomCallOp op) {
  auto isUnsigned =
      [&, marked = op->getAttrOfType<DenseBoolArrayAttr>(kUnsignedAttr),
       next = int64_t{0}]() mutable {
        int64_t number = next++;
        return marked && number < marked.size() && marked[number];
      };
  json::Array arguments, results;
  for (auto [name, input] : llvm::zip_equal(
           op.getNames().getAsValueRange<StringAttr>(), op.getInputs()))
    arguments.push_back(describeInput(name, input.getType(), isUnsigned()));
  for (Type type : op.getResultTypes())
    results.push_back(describe(type, isUnsigned()));
  json::Object absent;
  if (op.getAbsent())
    for (NamedAttribute entry : op.getAbsentAttr())
      if (auto value = dyn_cast<StringAttr>(entry.getValue()))
        absent[toText(entry.getName())] = toText(value);
  return append(operators,
                json::Object{{"name", toText(op.getTarget())},
                             {"source", toText(describeSource(op.getLoc()))},
                             {"arguments", std::move(arguments)},
                             {"absent", std::move(absent)},
                             {"results", std::move(results)}});
}

std::string Manifest::finish(StringRef explanation) {
  json::Array described;
  for (const Input &input : inputs)
    described.push_back(
        describeInput(input.name, input.type, input.isUnsigned));
  for (auto [key, array] : {std::pair("inputs", &described),
                            {"implicit", &implicit},
                            {"versions", &versions},
                            {"checks", &checks},
                            {"kernel_checks", &kernelChecks},
                            {"kernels", &kernels},
                            {"sequences", &sequences},
                            {"operators", &operators}})
    root[key] = std::move(*array);
  root["values"] = std::max(numValues, getNumGlobals());
  root["explanation"] = toText(explanation);
  return llvm::formatv("{0}", json::Value(std::move(root)));
}

} // namespace symshape
