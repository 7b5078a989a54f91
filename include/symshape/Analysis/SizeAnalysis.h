//===- SizeAnalysis.h - An expression for every size ------------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_SIZEANALYSIS_H
#define SYMSHAPE_ANALYSIS_SIZEANALYSIS_H

#include "symshape/Dialect/ExprBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <deque>

namespace symshape {

/// Gives an expression to each `index` and `i1` value and to each dimension in
/// a function, and says which facts hold at each op.
///
/// Symbols are born at arguments and at results that no rule covers; all else
/// is inferred. Facts come only from checks that stand strictly before an op,
/// never from the shapes that an op would need in order to be valid.
class SizeAnalysis {
public:
  /// What a symbol stands for: a value, or one of its dimensions.
  struct Origin {
    mlir::Value value;
    std::optional<unsigned> dim;
  };

  explicit SizeAnalysis(mlir::Operation *function);

  ExprContext &getContext() { return context; }
  static bool hasExpr(mlir::Value value) {
    return value.getType().isIndex() || value.getType().isInteger(1);
  }

  /// Results are simplified under the facts where the value is defined.
  Expr getExpr(mlir::OpFoldResult value);
  Shape getExprs(llvm::ArrayRef<mlir::OpFoldResult> values);
  Shape getShape(mlir::Value shaped);
  Expr getElementCount(mlir::Value shaped);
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

  /// Builds expressions out of the values that their symbols stand for.
  ExprBuilder getBuilder(mlir::OpBuilder &builder, mlir::Location loc,
                         const Facts &facts);

private:
  void visit(mlir::Region &region, const Facts *facts);
  void visit(mlir::Operation *op, const Facts &facts);
  Expr createSymbol(Origin origin, Expr lower, Expr upper);
  mlir::Value materialize(Expr symbol);

  /// Null, or nothing, where no rule applies.
  Expr inferScalar(mlir::Operation *op, const Facts &facts);
  Expr inferArithmetic(mlir::Operation *op, const Facts &facts);
  std::optional<Shape> inferShape(mlir::OpResult result);

  ExprContext context;
  llvm::DenseMap<mlir::Value, Expr> exprs;
  llvm::DenseMap<mlir::Value, Shape> shapes;
  llvm::DenseMap<Expr, Origin> origins;
  llvm::DenseMap<Expr, mlir::Value> materialized;
  std::deque<Facts> scopes;
  llvm::DenseMap<mlir::Operation *, const Facts *> factsAt;
};

/// The condition that holds after `op` if it is a check, or else null. A failed
/// check in a Linalg body does not stop the kernel, so it gives no fact.
mlir::Value getEstablishedCondition(mlir::Operation *op);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_SIZEANALYSIS_H
