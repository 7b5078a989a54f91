//===- Subgraphs.cpp - Nodes that run other graphs ------------------------===//

#include "GraphImporter.h"

using namespace mlir;

namespace symshape {

static const pt2::Graph *getGraph(const pt2::Argument &argument) {
  const auto *graph = argument.getIf<std::shared_ptr<pt2::Graph>>();
  return graph ? graph->get() : nullptr;
}

static Datum::List toList(const Datum &datum) {
  const auto *list = datum.getIf<Datum::List>();
  return list ? *list : Datum::List();
}

/// A node with one output gives it bare.
static Datum toResults(const pt2::Node &node, ArrayRef<Tensor> tensors) {
  if (tensors.size() == 1 && node.outputs.size() == 1 &&
      !node.outputs.front().getIf<pt2::Argument::List>())
    return tensors.front();
  return Datum::List(tensors.begin(), tensors.end());
}

void GraphImporter::importWrapper(Scope &scope, const pt2::Node &node) {
  // The settings come before the graph, and its operands after it.
  ArrayRef<pt2::NamedArgument> inputs =
      ArrayRef(node.inputs).drop_until([](const pt2::NamedArgument &input) {
        return getGraph(input.argument) != nullptr;
      });
  const pt2::Graph *graph =
      inputs.empty() ? nullptr : getGraph(inputs.front().argument);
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

Datum::List GraphImporter::callGraph(const pt2::Argument &argument,
                                     ArrayRef<Datum> operands) {
  const pt2::Graph *graph = getGraph(argument);
  if (!graph || graph->inputs.size() != operands.size()) {
    builder.fail() << "the operands do not match the subgraph";
    return {};
  }
  Location node = builder.builder.getLoc();
  Scope inner{*graph, {}};
  for (auto [name, operand] : llvm::zip_equal(graph->inputs, operands))
    bind(inner, name, operand);
  auto given = llvm::map_to_vector(
      inner.bindings, [](const auto &entry) { return entry.second.storage; });
  importNodes(inner);
  builder.builder.setLoc(node);
  if (llvm::any_of(given, [](const std::shared_ptr<Storage> &storage) {
        return storage && storage->version != 0;
      }))
    builder.fail() << "a branch or a loop cannot write to its operands";
  Datum::List results;
  for (const pt2::Argument &output : graph->outputs)
    if (!builder.hasFailed())
      results.push_back(evaluate(inner, output));
  return results;
}

Expr GraphImporter::toCondition(const Datum &predicate) {
  if (const auto *tensor = predicate.getIf<Tensor>())
    return builder.read(builder.convert(*tensor, DType::Bool));
  if (const auto *expr = predicate.getIf<Expr>())
    return expr->isCondition() ? *expr : ne(*expr, 0);
  builder.fail() << "the condition must be a bool or a tensor";
  return builder.context.getBool(false);
}

Tensors GraphImporter::toTensors(const Datum::List &list) {
  Tensors tensors;
  for (const Datum &item : list) {
    if (const auto *tensor = item.getIf<Tensor>())
      tensors.push_back(*tensor);
    else
      builder.fail() << "a branch or a loop can give only tensors";
  }
  return tensors;
}

void GraphImporter::importCond(Scope &scope, const pt2::Node &node) {
  if (node.inputs.size() != 4) {
    builder.fail() << "needs a condition, two graphs and their operands";
    return;
  }
  Datum::List operands = toList(evaluate(scope, node.inputs[3].argument));
  Expr condition = toCondition(evaluate(scope, node.inputs[0].argument));
  if (builder.hasFailed())
    return;
  auto side = [&](size_t graph) {
    return toTensors(callGraph(node.inputs[graph].argument, operands));
  };
  bind(scope, getOutputs(node),
       toResults(node, builder.branch(
                           condition, [&] { return side(1); },
                           [&] { return side(2); })));
}

void GraphImporter::importWhileLoop(Scope &scope, const pt2::Node &node) {
  if (node.inputs.size() != 4) {
    builder.fail()
        << "needs two graphs, what they carry, and their other operands";
    return;
  }
  Tensors inits = toTensors(toList(evaluate(scope, node.inputs[2].argument)));
  Datum::List others = toList(evaluate(scope, node.inputs[3].argument));
  if (builder.hasFailed())
    return;
  auto run = [&](size_t graph, ArrayRef<Tensor> carried) {
    Datum::List operands(carried.begin(), carried.end());
    llvm::append_range(operands, others);
    return callGraph(node.inputs[graph].argument, operands);
  };
  auto test = [&](ArrayRef<Tensor> carried) {
    Datum::List results = run(0, carried);
    return builder.hasFailed()
               ? builder.context.getBool(false)
               : toCondition(results.empty() ? Datum() : results.front());
  };
  bind(scope, getOutputs(node),
       toResults(node, builder.repeatWhile(inits, test,
                                           [&](ArrayRef<Tensor> carried) {
                                             return toTensors(run(1, carried));
                                           })));
}

} // namespace symshape
