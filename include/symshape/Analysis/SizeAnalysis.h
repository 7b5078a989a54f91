//===- SizeAnalysis.h - An expression for every size ------------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_SIZEANALYSIS_H
#define SYMSHAPE_ANALYSIS_SIZEANALYSIS_H

#include "symshape/Dialect/SizeEnvironment.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <deque>

namespace symshape {

/// Gives an expression to each integer and each dimension under an op, and says
/// which facts hold at each op. It looks into the functions that lie under the
/// same op, and no others. An `index` has 64 bits.
///
/// Symbols are born at arguments and at results that no rule covers; all else
/// is inferred. Facts come only from branches, loop bounds, and checks that
/// stand strictly before an op, never from the shapes that an op would need in
/// order to be valid.
class SizeAnalysis final : public SizeEnvironment {
public:
  /// What a symbol stands for: a value, or one of its dimensions.
  struct Origin {
    mlir::Value value;
    std::optional<unsigned> dim;
  };

  explicit SizeAnalysis(mlir::Operation *root);

  static bool hasExpr(mlir::Value value);
  static bool isRanked(mlir::Value value) {
    return mlir::isa<mlir::RankedTensorType, mlir::MemRefType>(value.getType());
  }
  /// The values of an integer type, read as signed.
  static Interval getLimits(mlir::Type type);

  ExprContext &getContext() override { return context; }
  /// Results are simplified under the facts where the value is defined.
  Expr getExpr(mlir::OpFoldResult value) override;
  Shape getShape(mlir::Value shaped) override;
  /// The elements of a vector of sizes, such as `shape.shape_of` gives.
  std::optional<Shape> getExtents(mlir::Value vector);
  /// A condition that a `!shape.witness` implies; null if none is known.
  Expr getWitnessed(mlir::Value witness) const { return exprs.lookup(witness); }
  /// The trip count of each loop, taken from the outputs where they give it.
  Shape getLoopExtents(mlir::linalg::LinalgOp op);
  /// The value of an affine expression; its symbols follow its dimensions.
  Expr evaluate(mlir::AffineExpr expr, llvm::ArrayRef<Expr> operands,
                unsigned numDims);

  /// False for an op that was added after the analysis ran.
  bool contains(mlir::Operation *op) const { return factsAt.contains(op); }
  /// The facts that hold just before `op`, which must have been analysed.
  const Facts &getFacts(mlir::Operation *op) const { return *factsAt.at(op); }
  /// Null for a symbol that was not made by the analysis.
  Origin getOrigin(Expr symbol) const { return origins.lookup(symbol); }

  /// Whether `holds` for each value that the symbols in `expr` stand for.
  bool allOrigins(Expr expr, llvm::function_ref<bool(mlir::Value)> holds) const;
  /// Whether all symbols are read from a function's arguments, and none from
  /// data.
  bool isBacked(Expr expr) const;
  /// The constant that `expr` is in the example call; null if that is unknown.
  /// It may steer a heuristic. A result may depend on it only under a guard.
  Expr getHint(Expr expr);

  /// Builds expressions out of the values that their symbols stand for.
  ExprBuilder getBuilder(mlir::OpBuilder &builder, mlir::Location loc,
                         const Facts &facts);

private:
  void setExpr(mlir::Value result, Expr expr) override;
  void setShape(mlir::Value result, Shape shape) override;
  Expr createUnbacked(mlir::Value result, std::optional<unsigned> dim,
                      Expr bound) override;
  Expr condense(Expr expr);
  void assume(Expr condition);
  void forget(mlir::Value value);
  Expr createSymbol(Origin origin, Expr lower, Expr upper);
  mlir::Value materialize(Expr symbol);
  void visit(mlir::Region &region, Expr assumption = {});
  void visit(mlir::Operation *op);

  // Each is null, or does nothing, where no rule applies.

  // ScalarRules.cpp
  Expr inferScalar(mlir::Operation *op);
  Expr inferArithmetic(mlir::Operation *op);
  Expr inferCast(mlir::Operation *op);
  Shape evaluate(mlir::AffineMap map, mlir::ValueRange operands);

  // ShapeRules.cpp
  std::optional<Shape> inferShape(mlir::OpResult result);
  void reifyShapes(mlir::Operation *op);

  // ExtentRules.cpp
  void inferExtents(mlir::Operation *op);
  Expr inferFromExtents(mlir::Operation *op);

  // ControlFlowRules.cpp
  void visitRegions(mlir::Operation *op);
  void visitFunction(mlir::Operation *function);
  void visitCall(mlir::CallOpInterface call);
  void visitBranch(mlir::Operation *op, Expr condition);
  void visitLoop(mlir::LoopLikeOpInterface loop);
  Expr bindInductionVariables(mlir::LoopLikeOpInterface loop);
  bool isDefinedOutside(Expr expr, mlir::Operation *op) const;
  /// An integer's expression, or a tensor's sizes; nothing for other values.
  Shape getParts(mlir::Value value);
  /// Null parts become new symbols.
  void setParts(mlir::Value value, Shape parts);

  mlir::Operation *root;
  ExprContext context;
  llvm::DenseMap<mlir::Value, Expr> exprs;
  llvm::DenseMap<mlir::Value, Shape> shapes, extents;
  llvm::DenseMap<Expr, Origin> origins;
  unsigned numUnnamed = 0, callDepth = 0;
  llvm::DenseMap<Expr, mlir::Value> materialized;
  std::deque<Facts> scopes;
  /// The facts at the op that is being visited.
  const Facts *facts;
  llvm::DenseMap<mlir::Operation *, const Facts *> factsAt;
  mlir::SymbolTableCollection symbolTables;
  /// For each function that has been entered, whether it is finished.
  llvm::DenseMap<mlir::Operation *, bool> functions;
  /// The parts of loop-carried values that are known to change.
  llvm::DenseSet<std::pair<mlir::Value, size_t>> varying;
};

/// The condition that holds after `op` if it is a check, or else null. A failed
/// check in a Linalg body does not stop the kernel, so it gives no fact.
mlir::Value getEstablishedCondition(mlir::Operation *op);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_SIZEANALYSIS_H
