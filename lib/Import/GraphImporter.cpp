//===- GraphImporter.cpp - Turns nodes into IR ----------------------------===//

#include "GraphImporter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

namespace symshape {

//===----------------------------------------------------------------------===//
// What a node is
//===----------------------------------------------------------------------===//

/// The node's target, at the innermost frame that is not PyTorch's own.
static Location locate(const pt2::Node &node, MLIRContext *context) {
  static const llvm::Regex kFrame("^ *File \"(.*)\", line ([0-9]+)");
  Location source = UnknownLoc::get(context);
  for (StringRef text : llvm::split(node.stackTrace, '\n')) {
    SmallVector<StringRef, 3> parts;
    unsigned line = 0;
    if (kFrame.match(text, &parts) && llvm::to_integer(parts[2], line) &&
        (isa<UnknownLoc>(source) || !parts[1].contains("/torch/")))
      source = FileLineColLoc::get(context, parts[1], line, 0);
  }
  return NameLoc::get(StringAttr::get(context, node.target), source);
}

/// Whether the node only runs its subgraph in some mode. The dtypes that
/// autocast picks are recorded inside.
static bool isWrapper(const pt2::Node &node) {
  return node.target == "higher_order.wrap_with_set_grad_enabled" ||
         node.target == "higher_order.wrap_with_autocast";
}

/// For `aten.add_.Tensor`, `aten.add.Tensor`. Empty for other operators.
static std::string getOutOfPlaceTarget(StringRef target) {
  if (!target.consume_front("aten."))
    return "";
  auto [name, overload] = target.split('.');
  if (name.ends_with("__") || !name.consume_back("_"))
    return "";
  return (name + (overload.empty() ? "" : ".") + overload).str();
}

static const Operator *findOperator(const pt2::Node &node) {
  const OperatorTable &table = OperatorTable::get();
  const Operator *found = table.find(node.target);
  return found ? found : table.find(getOutOfPlaceTarget(node.target));
}

static void findUnsupported(const pt2::Graph &graph, MLIRContext *context,
                            llvm::SetVector<Location> &unsupported) {
  for (const pt2::Node &node : graph.nodes) {
    if (!isWrapper(node) && !findOperator(node))
      unsupported.insert(locate(node, context));
    for (const pt2::NamedArgument &input : node.inputs)
      if (const auto *nested =
              input.argument.getIf<std::shared_ptr<pt2::Graph>>())
        findUnsupported(**nested, context, unsupported);
  }
}

LogicalResult checkOperators(const pt2::Graph &graph, MLIRContext *context) {
  llvm::SetVector<Location> unsupported;
  findUnsupported(graph, context, unsupported);
  for (Location loc : unsupported)
    emitError(loc, "unsupported operator ")
        << cast<NameLoc>(loc).getName().strref();
  return success(unsupported.empty());
}

static const pt2::TensorMeta *findMeta(const pt2::Graph &graph,
                                       const pt2::Argument &output) {
  if (const auto *list = output.getIf<pt2::Argument::List>())
    return list->empty() ? nullptr : findMeta(graph, list->front());
  const auto *name = output.getIf<pt2::Name>();
  auto found = name ? graph.tensors.find(name->text) : graph.tensors.end();
  return found == graph.tensors.end() ? nullptr : &found->second;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

GraphImporter::Binding
GraphImporter::getBinding(Scope &scope, const pt2::Argument &argument) {
  const auto *name = argument.getIf<pt2::Name>();
  if (!name)
    return {evaluate(scope, argument), std::make_shared<Storage>(), 0, ""};
  auto found = scope.bindings.find(name->text);
  if (found == scope.bindings.end())
    return {builder.fail() << "'" << name->text << "' is not a known value",
            std::make_shared<Storage>(), 0, ""};

  Binding &binding = found->second;
  if (binding.version != binding.storage->version)
    builder.fail()
        << "'" << name->text
        << "' is read after an in-place write through another view of "
           "it, which is not supported; save the program after "
           "run_decompositions()";
  if (!binding.weight.empty())
    if (std::optional<Tensor> loaded =
            weights.load(std::exchange(binding.weight, "")))
      binding.datum = *loaded;
  return binding;
}

Datum GraphImporter::evaluate(Scope &scope, const pt2::Argument &argument) {
  if (argument.getIf<pt2::Name>()) {
    Datum datum = getBinding(scope, argument).datum;
    const auto *expr = datum.getIf<Expr>();
    return expr ? builder.simplify(*expr) : datum;
  }
  if (const auto *flag = argument.getIf<bool>())
    return builder.context.getBool(*flag);
  if (const auto *integer = argument.getIf<int64_t>())
    return builder.constant(*integer);
  if (const auto *real = argument.getIf<double>())
    return *real;
  if (const auto *text = argument.getIf<std::string>())
    return *text;
  const auto *items = argument.getIf<pt2::Argument::List>();
  if (!items)
    return {};
  Datum::List list;
  for (const pt2::Argument &item : *items)
    list.push_back(evaluate(scope, item));
  return list;
}

/// The tracer has baked each recorded size into the nodes that follow, so the
/// program is right only where the actual size agrees.
void GraphImporter::checkRecorded(Tensor &tensor, const pt2::TensorMeta &meta) {
  if (tensor.shape.size() != meta.sizes.size() ||
      tensor.dtype != decodeDType(meta.dtype)) {
    builder.fail() << "the result does not have the rank and dtype that the "
                      "file records";
    return;
  }
  for (auto [size, text] : llvm::zip_equal(tensor.shape, meta.sizes)) {
    std::optional<ParsedExpr> recorded =
        expectedToOptional(signature.parse(text.text));
    if (!recorded || recorded->value.isCondition()) {
      builder.fail() << "cannot compute the size " << text.text
                     << " from the inputs' sizes";
      return;
    }
    builder.require(
        logicalOr(eq(size, recorded->value), logicalNot(recorded->isDefined)),
        "the export assumes this of the result's size");
  }
  tensor.shape = builder.simplify(tensor.shape);
}

void GraphImporter::bind(Scope &scope, const pt2::Argument &output,
                         Binding binding) {
  if (const auto *names = output.getIf<pt2::Argument::List>()) {
    const auto *items = binding.datum.getIf<Datum::List>();
    if (!items || items->size() != names->size()) {
      builder.fail()
          << "the number of results is not the one that the file records";
      return;
    }
    for (auto [name, item] : llvm::zip_equal(*names, *items))
      bind(scope, name, {item, binding.storage, binding.version, ""});
    return;
  }
  const auto *name = output.getIf<pt2::Name>();
  if (!name)
    return;
  auto *tensor = std::get_if<Tensor>(&binding.datum.value);
  if (const pt2::TensorMeta *meta = findMeta(scope.graph, output);
      meta && tensor)
    checkRecorded(*tensor, *meta);
  if (!binding.storage)
    binding.storage = std::make_shared<Storage>();
  scope.bindings[name->text] = std::move(binding);
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

void GraphImporter::importOperator(Scope &scope, const pt2::Node &node) {
  const Operator &op = *findOperator(node);
  Call call;
  for (const auto &[name, argument] : node.inputs)
    call.arguments[name] = evaluate(scope, argument);
  pt2::Argument outputs = node.outputs.size() == 1
                              ? node.outputs.front()
                              : pt2::Argument{node.outputs};
  if (const pt2::TensorMeta *meta = findMeta(scope.graph, outputs)) {
    call.dtype = readDType(builder, *meta).value_or(call.dtype);
    call.rank = static_cast<int64_t>(meta->sizes.size());
  }
  for (const pt2::Argument &output : node.outputs) {
    const pt2::TensorMeta *meta = findMeta(scope.graph, output);
    call.dtypes.push_back(meta ? decodeDType(meta->dtype).value_or(call.dtype)
                               : call.dtype);
  }
  if (const auto *list = outputs.getIf<pt2::Argument::List>())
    call.numResults = static_cast<int64_t>(list->size());
  if (builder.hasFailed() || failed(op.bind(builder, call)))
    return;
  Binding result{op.lower(builder, call), nullptr, 0, ""};
  if (builder.hasFailed() || node.outputs.empty())
    return;

  // An in-place view operator changes a shape and no data.
  bool writes = !op.mayAlias && !OperatorTable::get().find(node.target);
  if (writes || op.mayAlias) {
    result.storage = getBinding(scope, node.inputs.front().argument).storage;
    result.version =
        writes ? ++result.storage->version : result.storage->version;
  }
  if (writes && result.storage->isExternal)
    builder.fail() << "writing to an input or a buffer is not supported";
  bind(scope, outputs, result);
  if (writes)
    bind(scope, node.inputs.front().argument, result);
}

void GraphImporter::importSubgraph(Scope &scope, const pt2::Node &node) {
  // The settings come before the graph, and its operands after it.
  ArrayRef<pt2::NamedArgument> inputs =
      ArrayRef(node.inputs).drop_until([](const pt2::NamedArgument &input) {
        return input.argument.getIf<std::shared_ptr<pt2::Graph>>() != nullptr;
      });
  const pt2::Graph *graph =
      inputs.empty()
          ? nullptr
          : inputs.front().argument.getIf<std::shared_ptr<pt2::Graph>>()->get();
  if (!graph || graph->inputs.size() + 1 != inputs.size()) {
    builder.fail() << "the operands do not match the subgraph";
    return;
  }
  Scope inner{*graph, {}};
  for (auto [name, operand] :
       llvm::zip_equal(graph->inputs, inputs.drop_front()))
    bind(inner, name, getBinding(scope, operand.argument));
  importNodes(inner);
  for (auto [name, result] : llvm::zip(node.outputs, graph->outputs))
    if (!builder.hasFailed())
      bind(scope, name, getBinding(inner, result));
}

void GraphImporter::importNodes(Scope &scope) {
  for (const pt2::Node &node : scope.graph.nodes) {
    if (builder.hasFailed())
      return;
    builder.builder.setLoc(locate(node, builder.builder.getContext()));
    if (isWrapper(node))
      importSubgraph(scope, node);
    else
      importOperator(scope, node);
  }
}

std::optional<Datum::List> GraphImporter::run(const pt2::Program &program) {
  Location file = builder.builder.getLoc();
  Scope scope{program.graph, {}};
  for (auto [input, spec] :
       llvm::zip_equal(program.graph.inputs, program.inputSpecs))
    if (const auto *name = input.getIf<pt2::Name>())
      scope.bindings[name->text] = {signature.getInputs().lookup(name->text),
                                    std::make_shared<Storage>(Storage{0, true}),
                                    0, spec.weight};
  importNodes(scope);

  builder.builder.setLoc(file);
  Datum::List results;
  for (auto [output, spec] :
       llvm::zip_equal(program.graph.outputs, program.outputSpecs)) {
    if (builder.hasFailed())
      break;
    if (spec.kind != "user_output")
      builder.fail() << "an output of the kind " << spec.kind
                     << " is not supported";
    results.push_back(evaluate(scope, output));
  }
  return builder.hasFailed() ? std::nullopt : std::optional(results);
}

} // namespace symshape
