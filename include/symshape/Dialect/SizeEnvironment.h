//===- SizeEnvironment.h - What an op's size rule works with ----*- C++ -*-===//

#ifndef SYMSHAPE_DIALECT_SIZEENVIRONMENT_H
#define SYMSHAPE_DIALECT_SIZEENVIRONMENT_H

#include "symshape/Dialect/ExprBuilder.h"

namespace symshape {

/// Given to `InferSizesOpInterface::inferSizes`. A result that the rule leaves
/// unset gets new symbols.
class SizeEnvironment {
public:
  virtual ~SizeEnvironment() = default;

  virtual ExprContext &getContext() = 0;
  /// An `i1` is a condition, and other integers are read as signed.
  virtual Expr getExpr(mlir::OpFoldResult value) = 0;
  virtual Shape getShape(mlir::Value shaped) = 0;
  virtual void setExpr(mlir::Value result, Expr expr) = 0;
  virtual void setShape(mlir::Value result, Shape shape) = 0;

  /// A new symbol from 0 to `bound`, for an integer result or for one of a
  /// result's dimensions. It is yet to be set.
  virtual Expr createUnbacked(mlir::Value result, std::optional<unsigned> dim,
                              Expr bound) = 0;

  Shape getExprs(llvm::ArrayRef<mlir::OpFoldResult> values) {
    return llvm::map_to_vector(
        values, [&](mlir::OpFoldResult value) { return getExpr(value); });
  }
  Expr getElementCount(mlir::Value shaped) {
    return getContext().getProduct(getShape(shaped));
  }
};

} // namespace symshape

#endif // SYMSHAPE_DIALECT_SIZEENVIRONMENT_H
