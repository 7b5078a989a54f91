//===- OperatorTable.cpp - PyTorch operators and their arguments ----------===//

#include "Operators/Operators.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace symshape {

//===----------------------------------------------------------------------===//
// Call
//===----------------------------------------------------------------------===//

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
    auto [entry, isOmitted] = call.arguments.try_emplace(parameter.name);
    Datum &argument = entry->second;
    if (isOmitted && !parameter.defaultValue.empty())
      argument = fromDefault(
          cantFail(llvm::json::parse(parameter.defaultValue)), builder.context);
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
        failed(normalizeDims(builder, argument,
                             parameter.type == "Dim"
                                 ? call.getTensor(parameters[0].name).getRank()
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
    for (auto *addFamily :
         {addAttentionOperators, addCreationOperators, addIndexingOperators,
          addMatmulOperators, addNormalizationOperators, addPointwiseOperators,
          addReductionOperators, addSizeOperators, addViewOperators,
          addDataSizeOperators, addScatterOperators, addSortOperators})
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

void OperatorTable::add(StringRef targets, StringRef schema, Lowering lower,
                        bool mayAlias) {
  Operator added{{}, std::move(lower), mayAlias};
  for (StringRef text : llvm::split(schema, ", ")) {
    Operator::Parameter &parameter = added.parameters.emplace_back();
    std::tie(parameter.type, text) = text.split(' ');
    std::tie(parameter.name, parameter.defaultValue) = text.split('=');
    parameter.isList = parameter.type.consume_back("[]");
    parameter.isOptional = parameter.type.consume_back("?");
  }
  for (StringRef target : llvm::split(targets, ' '))
    operators[target] = added;
}

} // namespace symshape
