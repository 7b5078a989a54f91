//===- GraphImporter.cpp - Turns nodes into IR ----------------------------===//

#include "GraphImporter.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {

//===----------------------------------------------------------------------===//
// What a node is
//===----------------------------------------------------------------------===//

/// The node's target, at the innermost frame that is not PyTorch's own.
static Location locate(const pt2::Node &node, MLIRContext *context) {
  Location source = UnknownLoc::get(context);
  for (StringRef text : llvm::split(node.stackTrace, '\n')) {
    auto [file, rest] = text.ltrim().rsplit("\", line ");
    unsigned line = 0;
    if (file.consume_front("File \"") && !rest.consumeInteger(10, line) &&
        (isa<UnknownLoc>(source) || !file.contains("/torch/")))
      source = FileLineColLoc::get(context, file, line, 0);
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
  // Python's `x &= y` is `__iand__`.
  if (name.ends_with("__"))
    return name.consume_front("__i") ? ("__" + name + "." + overload).str()
                                     : "";
  if (!name.consume_back("_"))
    return "";
  return (name + (overload.empty() ? "" : ".") + overload).str();
}

static const Operator *findOperator(const pt2::Node &node) {
  const OperatorTable &table = OperatorTable::get();
  const Operator *found = table.find(node.target);
  return found ? found : table.find(getOutOfPlaceTarget(node.target));
}

static bool isLayoutQuery(const pt2::Node &node) {
  return node.target == "aten.sym_stride.int" ||
         node.target == "aten.sym_storage_offset";
}

static bool isSupported(const pt2::Node &node) {
  return isWrapper(node) || isLayoutQuery(node) || node.isCustom ||
         node.target == "higher_order.cond" ||
         node.target == "higher_order.while_loop" || findOperator(node);
}

static void findUnsupported(const pt2::Graph &graph, MLIRContext *context,
                            llvm::SetVector<Location> &unsupported) {
  for (const pt2::Node &node : graph.nodes) {
    if (!isSupported(node))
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

const pt2::TensorMeta *GraphImporter::findMeta(const pt2::Graph &graph,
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
    return {evaluate(scope, argument), nullptr, nullptr};
  auto found = scope.bindings.find(name->text);
  if (found == scope.bindings.end())
    return {builder.fail() << "'" << name->text << "' is not a known value",
            nullptr, nullptr};
  Binding &binding = found->second;
  Storage *storage = binding.storage.get();
  if (!storage)
    return binding;
  // A weight is read on first use.
  if (!storage->tensor.value)
    storage->tensor = weights.load(storage->weight).value_or(Tensor());
  if (!builder.hasFailed() &&
      (binding.version != storage->version || binding.datum.isNone()))
    binding.datum = applyView(binding.view.get(), storage->tensor);
  binding.version = storage->version;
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
  if (const auto *integer = argument.getIf<BigInt>())
    return builder.context.getConstant(*integer);
  if (const auto *real = argument.getIf<double>())
    return *real;
  if (const auto *text = argument.getIf<std::string>())
    return *text;
  if (const auto *other = argument.getIf<pt2::Unsupported>())
    return builder.fail() << "an argument of the kind " << other->kind
                          << " is not supported";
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
void GraphImporter::checkRecorded(Expr actual, const pt2::Size &size) {
  // The first node whose result has a symbol from data defines it.
  signature.solve(size.text, actual);
  std::optional<ParsedExpr> recorded = signature.parseInteger(size.text);
  if (!recorded)
    builder.fail() << "cannot compute the size " << size.text
                   << " from the inputs' sizes";
  else
    builder.require(
        logicalOr(eq(actual, recorded->value), logicalNot(recorded->isDefined)),
        "the export assumes this of the result's size");
}

void GraphImporter::checkRecorded(Tensor &tensor, const pt2::TensorMeta &meta) {
  if (tensor.shape.size() != meta.sizes.size() ||
      tensor.dtype != decodeDType(meta.dtype)) {
    builder.fail()
        << "the result does not have the rank and dtype that the file records";
    return;
  }
  for (auto [size, recorded] : llvm::zip_equal(tensor.shape, meta.sizes))
    checkRecorded(size, recorded);
  tensor.shape = builder.simplify(tensor.shape);
}

void GraphImporter::bind(Scope &scope, const pt2::Argument &output,
                         Binding binding) {
  if (builder.hasFailed())
    return;
  if (const auto *names = output.getIf<pt2::Argument::List>()) {
    const auto *items = binding.datum.getIf<Datum::List>();
    if (!items || items->size() != names->size()) {
      builder.fail()
          << "the number of results is not the one that the file records";
      return;
    }
    for (auto [name, item] : llvm::zip_equal(*names, *items))
      bind(scope, name, item);
    return;
  }
  const auto *name = output.getIf<pt2::Name>();
  // A result that inference has no use for is left unknown.
  if (!name || binding.datum.isNone())
    return;
  if (auto *tensor = std::get_if<Tensor>(&binding.datum.value)) {
    if (const pt2::TensorMeta *meta = findMeta(scope.graph, output))
      checkRecorded(*tensor, *meta);
    if (!binding.storage)
      binding.storage = std::make_shared<Storage>(Storage{*tensor, 0, "", ""});
  }
  auto recorded = scope.graph.integers.find(name->text);
  if (const auto *integer = binding.datum.getIf<Expr>();
      integer && !integer->isCondition() &&
      recorded != scope.graph.integers.end())
    signature.solve(recorded->second.text, *integer);
  scope.bindings[name->text] = std::move(binding);
}

void GraphImporter::write(const Binding &target, const Tensor &values) {
  Storage &storage = *target.storage;
  if (!storage.weight.empty() && weights.isShared(storage.weight))
    builder.fail() << "the weight '" << storage.weight
                   << "' is written to, but shares memory with another";
  if (!storage.input.empty() && storage.dependsOnStrides)
    signature.requireTracedLayout(storage.input);
  storage.tensor =
      writeThroughView(builder, target.view.get(), storage.tensor, values);
  ++storage.version;
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

Call GraphImporter::getCall(Scope &scope, const pt2::Node &node) {
  Call call;
  for (const auto &[name, argument] : node.inputs)
    call.arguments[name] = evaluate(scope, argument);
  pt2::Argument outputs = getOutputs(node);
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
  return call;
}

Datum GraphImporter::lower(const Operator &op, Call &call) {
  return builder.hasFailed() || failed(op.bind(builder, call))
             ? Datum()
             : op.lower(builder, call);
}

/// Strides count in memory, where our tensors may not lie as PyTorch's did.
void GraphImporter::requireRowMajor(Scope &scope, const pt2::Argument &tensor,
                                    bool usesOffset) {
  const pt2::TensorMeta *meta = findMeta(scope.graph, tensor);
  if (!meta || !isRowMajor(*meta)) {
    builder.fail()
        << "needs a tensor that is contiguous from the start of its storage";
    return;
  }
  Binding source = getBinding(scope, tensor);
  if (!source.storage || source.storage->input.empty())
    return;
  signature.requireTracedLayout(source.storage->input);
  if (usesOffset)
    builder.require(
        eq(signature.getLayout(source.storage->input).back(), 0),
        "the program counts from the start of this input's storage");
}

void GraphImporter::importOperator(Scope &scope, const pt2::Node &node) {
  const Operator &op = *findOperator(node);
  Call unbound = getCall(scope, node), call = unbound;
  if (StringRef(node.target).starts_with("aten.as_strided") &&
      !node.inputs.empty())
    requireRowMajor(scope, node.inputs.front().argument,
                    call.has("storage_offset"));
  if (writesToStridedCopy(node) && !node.inputs.empty())
    if (auto view = getBinding(scope, node.inputs.front().argument).view;
        view && view->mayOverlap)
      builder.fail() << "the view may hold an element twice, and PyTorch would "
                        "change both places; clone it first";
  Datum result = lower(op, call);
  if (builder.hasFailed() || node.outputs.empty())
    return;
  bind(scope, getOutputs(node), result);
  if (builder.hasFailed() || node.inputs.empty())
    return;
  // An in-place view operator, such as `t_`, changes a shape and no data.
  if (op.mayAlias)
    bindViews(scope, node, op, unbound, call);
  else if (!OperatorTable::get().find(node.target))
    writeInPlace(scope, node);
}

void GraphImporter::writeInPlace(Scope &scope, const pt2::Node &node) {
  Binding target = getBinding(scope, node.inputs.front().argument);
  const auto *name = node.outputs.front().getIf<pt2::Name>();
  if (!target.storage || !name)
    return;
  Binding &result = scope.bindings[name->text];
  const auto *values = result.datum.getIf<Tensor>();
  if (!values)
    return;
  write(target, *values);
  result = {result.datum, target.storage, target.view, target.storage->version};
}

/// Lowers the call again with another tensor in place of the one that result
/// `number` views.
Tensor GraphImporter::repeatView(const Operator &op, Call call,
                                 StringRef viewed, size_t number,
                                 const Tensor &base) {
  Datum &argument = call.arguments[viewed];
  auto *operands = std::get_if<Datum::List>(&argument.value);
  (operands ? (*operands)[number] : argument) = base;
  call.dtype = base.dtype;
  call.dtypes.assign(call.dtypes.size(), base.dtype);
  Datum views = lower(op, call);
  if (builder.hasFailed())
    return base;
  const auto *results = views.getIf<Datum::List>();
  return std::get<Tensor>((results ? (*results)[number] : views).value);
}

void GraphImporter::bindViews(Scope &scope, const pt2::Node &node,
                              const Operator &op, const Call &unbound,
                              const Call &call) {
  auto viewed =
      llvm::find_if(node.inputs, [&](const pt2::NamedArgument &input) {
        return findMeta(scope.graph, input.argument) != nullptr;
      });
  if (viewed == node.inputs.end())
    return;
  pt2::Argument outputs = getOutputs(node);
  ArrayRef<pt2::Argument> results = pt2::asList(outputs);
  const auto *operands = viewed->argument.getIf<pt2::Argument::List>();
  if (operands && operands->size() != results.size())
    return;
  for (auto [number, output] : llvm::enumerate(results)) {
    const pt2::Argument &operand =
        operands ? (*operands)[number] : viewed->argument;
    Binding source = getBinding(scope, operand);
    const pt2::TensorMeta *from = findMeta(scope.graph, operand),
                          *to = findMeta(scope.graph, output);
    const auto *name = output.getIf<pt2::Name>();
    if (!source.storage || !from || !to || !name)
      continue;
    Aliasing aliasing = findAliasing(node, *from, *to);
    if (aliasing == Aliasing::Never)
      continue;
    source.storage->dependsOnStrides |= aliasing == Aliasing::WithTheseStrides;
    auto apply = [this, &op, unbound, viewed,
                  number = number](const Tensor &base) {
      return repeatView(op, unbound, viewed->name, number, base);
    };
    View view{source.view, apply, getShiftedDim(node, call),
              (source.view && source.view->mayOverlap) ||
                  mayOverlap(builder, node, call)};
    Binding &result = scope.bindings[name->text];
    result = {result.datum, source.storage, std::make_shared<View>(view),
              source.storage->version};
  }
}

void GraphImporter::importLayoutQuery(Scope &scope, const pt2::Node &node) {
  Call call = getCall(scope, node);
  const pt2::TensorMeta *meta =
      node.inputs.empty() ? nullptr
                          : findMeta(scope.graph, node.inputs.front().argument);
  const auto *dim = call.has("dim") ? call.get("dim").getIf<Expr>() : nullptr;
  if (builder.hasFailed() || !meta ||
      meta->strides.size() != meta->sizes.size() ||
      (dim && (!dim->asInt64() || meta->strides.empty()))) {
    builder.fail() << "needs a tensor and one of its dimensions";
    return;
  }
  auto rank = static_cast<int64_t>(meta->strides.size());
  int64_t position = dim ? *mod(*dim, rank).asInt64() : rank;
  Binding source = getBinding(scope, node.inputs.front().argument);
  StringRef input = source.storage ? StringRef(source.storage->input) : "";
  if (!input.empty() && !source.view)
    return bind(scope, getOutputs(node), signature.getLayout(input)[position]);
  // Most of these queries serve only an assert that the answer is not negative.
  std::optional<ParsedExpr> recorded = signature.parseInteger(
      (dim ? meta->strides[position] : meta->offset).text);
  if (!recorded || !input.empty())
    return bind(scope, getOutputs(node),
                builder.context.createSize("the layout of a view"));
  bind(scope, getOutputs(node), recorded->value);
}

void GraphImporter::importNodes(Scope &scope) {
  for (const pt2::Node &node : scope.graph.nodes) {
    if (builder.hasFailed())
      return;
    builder.builder.setLoc(locate(node, builder.builder.getContext()));
    if (isWrapper(node))
      importWrapper(scope, node);
    else if (node.target == "higher_order.cond")
      importCond(scope, node);
    else if (node.target == "higher_order.while_loop")
      importWhileLoop(scope, node);
    else if (node.isCustom && !findOperator(node))
      importCustomCall(scope, node);
    else if (isLayoutQuery(node))
      importLayoutQuery(scope, node);
    else
      importOperator(scope, node);
  }
}

std::optional<GraphImporter::Outcome>
GraphImporter::run(const pt2::Program &program) {
  Location file = builder.builder.getLoc();
  Scope scope{program.graph, {}};
  SmallVector<std::shared_ptr<Storage>> externals;
  // What a decomposed program calls the things that it mutates.
  llvm::StringMap<pt2::Argument> mutables;
  for (auto [input, spec] :
       llvm::zip_equal(program.graph.inputs, program.inputSpecs)) {
    const auto *name = input.getIf<pt2::Name>();
    if (!name)
      continue;
    Binding &binding = scope.bindings[name->text];
    binding.datum = signature.getInputs().lookup(name->text);
    if (const auto *tensor = binding.datum.getIf<Tensor>())
      binding.storage =
          std::make_shared<Storage>(Storage{*tensor, 0, name->text, ""});
    else if (!spec.target.empty())
      binding.storage =
          std::make_shared<Storage>(Storage{{}, 0, "", spec.target});
    else if (binding.datum.isNone())
      builder.fail() << "an input of the kind " << spec.kind
                     << " is not supported";
    if (!binding.storage)
      continue;
    externals.push_back(binding.storage);
    mutables[spec.target.empty() ? "user_input_mutation " + name->text
                                 : spec.kind + "_mutation " + spec.target] =
        input;
  }
  importNodes(scope);

  builder.builder.setLoc(file);
  Outcome outcome;
  SmallVector<std::pair<Binding, Tensor>> mutations;
  for (auto [output, spec] :
       llvm::zip_equal(program.graph.outputs, program.outputSpecs)) {
    if (builder.hasFailed())
      return std::nullopt;
    Binding binding = getBinding(scope, output);
    auto target = mutables.find(spec.kind + " " + spec.target);
    if (spec.kind == "user_output") {
      outcome.outputs.push_back(binding.datum);
      if (binding.storage && !binding.storage->input.empty())
        outcome.exposedInputs.insert(binding.storage->input);
    } else if (target != mutables.end() && binding.storage) {
      mutations.emplace_back(getBinding(scope, target->second),
                             std::get<Tensor>(binding.datum.value));
    } else {
      builder.fail() << "an output of the kind " << spec.kind
                     << " is not supported";
    }
  }
  for (const auto &[target, values] : mutations)
    if (const Tensor &old = target.storage->tensor; !builder.hasFailed())
      write(target, builder.full(old.shape, values, old.dtype));
  for (const std::shared_ptr<Storage> &storage : externals) {
    if (storage->version == 0)
      continue;
    outcome.written.push_back(*storage);
    if (!storage->input.empty())
      outcome.exposedInputs.insert(storage->input);
  }
  return builder.hasFailed() ? std::nullopt : std::optional(outcome);
}

} // namespace symshape
