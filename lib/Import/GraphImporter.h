//===- GraphImporter.h - Turns nodes into IR --------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H
#define SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H

#include "Signature.h"
#include "Weights.h"

namespace symshape {

/// Reports each operator that cannot be imported, once for each source line.
mlir::LogicalResult checkOperators(const pt2::Graph &graph,
                                   mlir::MLIRContext *context);

class GraphImporter {
public:
  GraphImporter(TensorBuilder &builder, Signature &signature, Weights &weights)
      : builder(builder), signature(signature), weights(weights) {}

  /// The user outputs of the program, in order. Its operators must be known.
  std::optional<Datum::List> run(const pt2::Program &program);

private:
  /// Memory that several names may view.
  struct Storage {
    /// Counts the writes.
    unsigned version = 0;
    /// Whether it outlives the call, as inputs and weights do.
    bool isExternal = false;
  };

  struct Binding {
    Datum datum;
    std::shared_ptr<Storage> storage;
    /// The storage's version when `datum` was computed.
    unsigned version = 0;
    /// Set for a weight, which is read on first use.
    std::string weight;
  };

  struct Scope {
    const pt2::Graph &graph;
    llvm::StringMap<Binding> bindings;
  };

  void importNodes(Scope &scope);
  void importOperator(Scope &scope, const pt2::Node &node);
  void importSubgraph(Scope &scope, const pt2::Node &node);
  Datum evaluate(Scope &scope, const pt2::Argument &argument);
  Binding getBinding(Scope &scope, const pt2::Argument &argument);
  void bind(Scope &scope, const pt2::Argument &output, Binding binding);
  void checkRecorded(Tensor &tensor, const pt2::TensorMeta &meta);

  TensorBuilder &builder;
  Signature &signature;
  Weights &weights;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_GRAPHIMPORTER_H
