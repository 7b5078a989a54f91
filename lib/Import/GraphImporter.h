//===- GraphImporter.h - Walks the nodes of a graph -------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H
#define SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H

#include "Aliases.h"
#include "Signature.h"
#include "Weights.h"

namespace symshape {

/// Reports each operator that cannot be imported, once for each source line.
mlir::LogicalResult checkOperators(const pt2::Graph &graph,
                                   mlir::MLIRContext *context);

/// A saved program may write to tensors, and our IR cannot. So each name is a
/// view of a `Storage`: a write gives the storage a new value, and a name whose
/// storage has changed takes its view again when it is next read.
class GraphImporter {
public:
  GraphImporter(TensorBuilder &builder, Signature &signature, Weights &weights)
      : builder(builder), signature(signature), weights(weights) {}

  struct Outcome {
    /// The user outputs, in order.
    Datum::List outputs;
    /// The inputs and weights that the program writes to, as it leaves them.
    std::vector<Storage> written;
    /// The inputs that it writes to or returns a view of.
    llvm::StringSet<> exposedInputs;
  };

  /// The program's operators must be known.
  std::optional<Outcome> run(const pt2::Program &program);

private:
  struct Binding {
    Datum datum;
    /// Null unless it is a tensor.
    std::shared_ptr<Storage> storage;
    std::shared_ptr<const View> view;
    /// The storage's version when `datum` was computed.
    unsigned version = 0;
  };
  struct Scope {
    const pt2::Graph &graph;
    llvm::StringMap<Binding> bindings;
  };

  // GraphImporter.cpp
  void importNodes(Scope &scope);
  void requireRowMajor(Scope &scope, const pt2::Argument &tensor,
                       bool usesOffset);
  void importOperator(Scope &scope, const pt2::Node &node);
  /// These follow the binding of the node's results. They make a result name
  /// the memory of an argument, and not memory of its own.
  void writeInPlace(Scope &scope, const pt2::Node &node);
  void bindViews(Scope &scope, const pt2::Node &node, const Operator &op,
                 const Call &unbound, const Call &call);
  Tensor repeatView(const Operator &op, Call call, llvm::StringRef viewed,
                    size_t number, const Tensor &base);
  void importLayoutQuery(Scope &scope, const pt2::Node &node);
  /// The call, with its arguments evaluated and not yet bound.
  Call getCall(Scope &scope, const pt2::Node &node);
  Datum lower(const Operator &op, Call &call);
  Datum evaluate(Scope &scope, const pt2::Argument &argument);
  Binding getBinding(Scope &scope, const pt2::Argument &argument);
  void bind(Scope &scope, const pt2::Argument &output, Binding binding);
  void bind(Scope &scope, const pt2::Argument &output, Datum datum) {
    bind(scope, output, Binding{std::move(datum), nullptr, nullptr});
  }
  void checkRecorded(Expr actual, const pt2::Size &recorded);
  void checkRecorded(Tensor &tensor, const pt2::TensorMeta &meta);
  void write(const Binding &target, const Tensor &values);

  // Subgraphs.cpp
  void importWrapper(Scope &scope, const pt2::Node &node);
  void importCond(Scope &scope, const pt2::Node &node);
  void importWhileLoop(Scope &scope, const pt2::Node &node);
  /// Runs a graph that writes to none of its operands.
  Datum::List callGraph(const pt2::Argument &graph,
                        llvm::ArrayRef<Datum> operands);
  Expr toCondition(const Datum &predicate);
  Tensors toTensors(const Datum::List &list);

  // CustomCalls.cpp
  void importCustomCall(Scope &scope, const pt2::Node &node);

  static const pt2::TensorMeta *findMeta(const pt2::Graph &graph,
                                         const pt2::Argument &value);
  /// One value, or a list of several.
  static pt2::Argument getOutputs(const pt2::Node &node) {
    return node.outputs.size() == 1 ? node.outputs.front()
                                    : pt2::Argument{node.outputs};
  }

  TensorBuilder &builder;
  Signature &signature;
  Weights &weights;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H
