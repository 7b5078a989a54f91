//===- OperatorTable.cpp - PyTorch operators and their arguments ----------===//

#include "Operators/Operators.h"

#include "symshape/Import/Import.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/JSON.h"

#include <map>
#include <set>

using namespace mlir;

namespace symshape {

//===----------------------------------------------------------------------===//
// Call
//===----------------------------------------------------------------------===//

static bool hasType(const Datum &datum, StringRef type);

bool Call::isConstant(StringRef name) const {
  return hasType(get(name), "float");
}

const Tensor &Call::getTensor(StringRef name) const {
  return std::get<Tensor>(get(name).value);
}

Operand Call::getOperand(StringRef name) const {
  if (const auto *tensor = get(name).getIf<Tensor>())
    return *tensor;
  if (const auto *real = get(name).getIf<double>())
    return *real;
  return getExpr(name);
}

Expr Call::getExpr(StringRef name) const {
  return std::get<Expr>(get(name).value);
}

int64_t Call::getInt(StringRef name) const { return getInts(name).front(); }

double Call::getReal(StringRef name) const { return getReals(name).front(); }

StringRef Call::getString(StringRef name) const {
  return std::get<std::string>(get(name).value);
}

static ArrayRef<Datum> asList(const Datum &datum) {
  if (const auto *list = datum.getIf<Datum::List>())
    return *list;
  return datum.isNone() ? ArrayRef<Datum>() : ArrayRef(datum);
}

ArrayRef<Datum> Call::getList(StringRef name) const {
  return asList(get(name));
}

SmallVector<Tensor> Call::getTensors(StringRef name) const {
  return llvm::map_to_vector(getList(name), [](const Datum &item) {
    return std::get<Tensor>(item.value);
  });
}

Shape Call::getExprs(StringRef name) const {
  return llvm::map_to_vector(getList(name), [](const Datum &item) {
    return std::get<Expr>(item.value);
  });
}

SmallVector<int64_t> Call::getInts(StringRef name) const {
  return llvm::map_to_vector(getExprs(name), [](Expr item) {
    return static_cast<int64_t>(item.getConstantTerm());
  });
}

SmallVector<double> Call::getReals(StringRef name) const {
  return llvm::map_to_vector(getList(name), [](const Datum &item) {
    const auto *integer = item.getIf<Expr>();
    return integer ? toDouble(*integer) : std::get<double>(item.value);
  });
}

SmallVector<int64_t> Call::getDims(StringRef name) const {
  return has(name) && !getList(name).empty()
             ? getInts(name)
             : llvm::to_vector(llvm::seq(getTensor().getRank()));
}

Datum convertResults(TensorBuilder &builder, const Call &call,
                     ArrayRef<Tensor> results) {
  if (call.numResults == 0)
    return builder.convert(results.front(), call.dtype);
  Datum::List converted;
  for (auto [result, dtype] : llvm::zip(results, call.dtypes))
    converted.emplace_back(builder.convert(result, dtype));
  return converted;
}

//===----------------------------------------------------------------------===//
// Operator
//===----------------------------------------------------------------------===//

static Datum fromDefault(const llvm::json::Value &json, ExprContext &context) {
  if (std::optional<bool> flag = json.getAsBoolean())
    return context.getBool(*flag);
  if (std::optional<int64_t> integer = json.getAsInteger())
    return context.getConstant(*integer);
  if (std::optional<double> real = json.getAsNumber())
    return *real;
  if (std::optional<StringRef> text = json.getAsString())
    return text->str();
  return {};
}

static bool hasType(const Datum &datum, StringRef type) {
  const auto *expr = datum.getIf<Expr>();
  bool isScalar = expr || datum.getIf<double>();
  return llvm::StringSwitch<bool>(type)
      .Case("Tensor", datum.getIf<Tensor>() != nullptr)
      .Case("Scalar", isScalar)
      .Case("SymFloat", isScalar || datum.getIf<SymFloat>())
      .Case("float", expr ? expr->isConstant() : isScalar)
      .Case("Operand", isScalar || datum.getIf<Tensor>())
      .Case("SymInt", expr && !expr->isCondition())
      .Case("SymBool", expr && expr->isCondition())
      .Cases({"int", "Dim", "NewDim"}, expr && expr->asInt64())
      .Case("bool", expr && (expr->isTrue() || expr->isFalse()))
      .Case("str", datum.getIf<std::string>() != nullptr)
      .Default(true);
}

static LogicalResult normalizeDims(TensorBuilder &builder, Datum &dims,
                                   int64_t rank) {
  if (auto *list = std::get_if<Datum::List>(&dims.value))
    return success(llvm::all_of(*list, [&](Datum &dim) {
      return succeeded(normalizeDims(builder, dim, rank));
    }));
  auto *dim = std::get_if<Expr>(&dims.value);
  if (!dim)
    return success();
  if (!logicalAnd(ge(*dim, -rank), lt(*dim, rank)).isTrue())
    return builder.fail() << "dimension " << dim->str()
                          << " is out of range for rank " << rank;
  *dim = mod(*dim, rank);
  return success();
}

/// The host narrows the float, so that a device needs f64 only if tensors do.
static Tensor toTensor(TensorBuilder &builder, Number real, const Call &call) {
  DType dtype = std::max(call.dtype, DType::Float32);
  for (const auto &argument : call.arguments)
    if (const auto *tensor = argument.second.getIf<Tensor>())
      dtype = std::max(dtype, tensor->dtype);
  Number narrowed = real.to(dtype);
  return builder.generate({}, narrowed.dtype, {},
                          [&](Body &) { return narrowed; });
}

LogicalResult Operator::bind(TensorBuilder &builder, Call &call) const {
  for (StringRef name : call.arguments.keys()) {
    auto isNamed = [&](const Parameter &parameter) {
      return parameter.name == name;
    };
    if (llvm::none_of(parameters, isNamed) &&
        !llvm::is_contained({"device", "dtype", "layout", "memory_format",
                             "non_blocking", "pin_memory"},
                            name))
      return builder.fail() << "the argument '" << name << "' is not supported";
  }

  for (const Parameter &parameter : parameters) {
    Datum &argument = call.arguments[parameter.name];
    if (argument.isNone() && !parameter.defaultValue.empty())
      argument = fromDefault(
          cantFail(llvm::json::parse(parameter.defaultValue)), builder.context);
    if (const auto *real = argument.getIf<SymFloat>();
        real && parameter.type == "Operand")
      argument = toTensor(builder, real->number, call);
    auto isValid = [&](const Datum &item) {
      return hasType(item, parameter.type) ||
             (parameter.isOptional && item.isNone());
    };
    if (parameter.isList ? !llvm::all_of(asList(argument), isValid)
                         : !isValid(argument))
      return builder.fail()
             << "the argument '" << parameter.name << "' must be "
             << parameter.type << (parameter.isList ? "[]" : "");
    if (parameter.type.ends_with("Dim") &&
        failed(normalizeDims(
            builder, argument,
            parameter.type == "Dim"
                ? std::max<int64_t>(
                      call.getTensor(parameters[0].name).getRank(), 1)
                : call.rank)))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// OperatorTable
//===----------------------------------------------------------------------===//

const OperatorTable &OperatorTable::get() {
  static const OperatorTable kTable = [] {
    OperatorTable table;
    for (auto *addFamily : {addActivationOperators,    addAttentionOperators,
                            addConvolutionOperators,   addCreationOperators,
                            addDataSizeOperators,      addDiagonalOperators,
                            addEinsumOperators,        addIndexingOperators,
                            addJaggedOperators,        addLossOperators,
                            addMathOperators,          addMatmulOperators,
                            addNormalizationOperators, addPaddingOperators,
                            addPartOperators,          addPointwiseOperators,
                            addPoolingOperators,       addRearrangingOperators,
                            addRecurrentOperators,     addReductionOperators,
                            addResamplingOperators,    addScanOperators,
                            addScatterOperators,       addSizeOperators,
                            addSortOperators,          addStatisticsOperators,
                            addViewOperators})
      addFamily(table);
    return table;
  }();
  return kTable;
}

const Operator *OperatorTable::find(StringRef target) const {
  target.consume_front("aten.");
  auto found = operators.find(target);
  return found == operators.end() ? nullptr : &found->second;
}

void OperatorTable::print(raw_ostream &os) const {
  std::map<StringRef, std::set<StringRef>> overloads;
  for (StringRef target : operators.keys()) {
    auto [name, overload] = target.split('.');
    if (llvm::is_contained({"_operator", "math", "torch", "transformers"},
                           name))
      std::tie(name, overload) = std::pair(target, "");
    overloads[name].insert(overload.empty() ? "default" : overload);
  }
  os << "| Operator | Overloads |\n|---|---|\n";
  for (const auto &[name, names] : overloads)
    os << "| `" << name << "` | " << llvm::join(names, ", ") << " |\n";
}

void printOperators(raw_ostream &os) {
  os << "<!-- Generated by `shape-compile --list-operators`. Do not edit. "
        "-->\n\n"
        "# Operator list\n\n"
        "A name with no namespace is in `aten`. An in-place form, such as "
        "`add_`, is imported as the\n"
        "operator without the underscore. [Operators](../operators.md) has the "
        "limits.\n\n";
  OperatorTable::get().print(os);
}

static void dropLeadingDims(TensorBuilder &builder, Datum &result,
                            int64_t rank) {
  if (auto *list = std::get_if<Datum::List>(&result.value))
    for (Datum &item : *list)
      dropLeadingDims(builder, item, rank);
  if (const auto *tensor = result.getIf<Tensor>();
      tensor && tensor->getRank() > rank && tensor->shape.front().is(1))
    result = builder.squeeze(*tensor, 0);
}

/// PyTorch lets a tensor of rank 0 have a dimension 0, of size 1.
static Lowering allowRankZero(const Operator &op) {
  return [parameters = op.parameters, lower = op.lower](TensorBuilder &builder,
                                                        const Call &call) {
    auto namesDim = [&](const Operator::Parameter &parameter) {
      return parameter.type == "Dim" && call.has(parameter.name) &&
             !call.getList(parameter.name).empty();
    };
    if (llvm::none_of(parameters, namesDim) ||
        !call.getTensor(parameters[0].name).shape.empty())
      return lower(builder, call);
    Call widened = call;
    for (const Operator::Parameter &parameter : parameters)
      if (const auto *tensor = call.get(parameter.name).getIf<Tensor>();
          tensor && tensor->shape.empty() && parameter.type == "Tensor")
        widened.arguments[parameter.name] = builder.unsqueeze(*tensor, 0);
    Datum result = lower(builder, widened);
    dropLeadingDims(builder, result, call.rank);
    return result;
  };
}

void OperatorTable::add(StringRef targets, StringRef schema, Lowering lower,
                        bool mayAlias) {
  Operator added{{}, std::move(lower), mayAlias};
  for (StringRef text :
       llvm::split(schemas.insert(schema).first->getKey(), ", ")) {
    Operator::Parameter &parameter = added.parameters.emplace_back();
    std::tie(parameter.type, text) = text.split(' ');
    std::tie(parameter.name, parameter.defaultValue) = text.split('=');
    parameter.isList = parameter.type.consume_back("[]");
    parameter.isOptional = parameter.type.consume_back("?");
  }
  added.lower = allowRankZero(added);
  for (StringRef target : llvm::split(targets, ' '))
    operators[target] = added;
}

void OperatorTable::addCopiesOf(StringRef views) {
  for (StringRef view : llvm::split(views, ' ')) {
    std::string copy = view.str().insert(view.split('.').first.size(), "_copy");
    addAlias(copy, view);
    operators[copy].mayAlias = false;
  }
}

void OperatorTable::addAlias(StringRef targets, StringRef original) {
  for (StringRef target : llvm::split(targets, ' '))
    operators[target] = operators.at(original);
}

} // namespace symshape
