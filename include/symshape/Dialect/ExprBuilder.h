//===- ExprBuilder.h - Expressions as IR ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_DIALECT_EXPRBUILDER_H
#define SYMSHAPE_DIALECT_EXPRBUILDER_H

#include "symshape/Symbolic/Facts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace symshape {

/// One expression for each dimension of a tensor: its sizes, or an index.
using Shape = llvm::SmallVector<Expr>;

/// Constant sizes as they are, and all others as `ShapedType::kDynamic`.
llvm::SmallVector<int64_t> getStaticShape(llvm::ArrayRef<Expr> shape);

inline bool isVector(mlir::Value value) {
  return mlir::isa<mlir::VectorType>(value.getType());
}

/// Broadcasts the scalars among `values` if any of them is a vector.
void matchLanes(mlir::OpBuilder &builder, mlir::Location loc,
                llvm::MutableArrayRef<mlir::Value> values);

/// Builds `arith` ops that compute expressions. No op that it builds can trap,
/// wherever it is later hoisted to. Symbols may stand for vectors.
class ExprBuilder {
public:
  /// Size arithmetic on the host is `nsw`: it is exact, or the call is refused.
  /// Index arithmetic in a kernel may wrap on lanes that are masked off.
  enum class Overflow : uint8_t { Refuses, Wraps };
  using SymbolValues = std::function<mlir::Value(Expr)>;

  ExprBuilder(mlir::OpBuilder &builder, mlir::Location loc, const Facts &facts,
              SymbolValues getSymbolValue,
              Overflow overflow = Overflow::Refuses)
      : builder(builder), loc(loc), facts(facts),
        getSymbolValue(std::move(getSymbolValue)), overflow(overflow) {}

  /// An `index`, or an `i1` for a condition.
  mlir::Value build(Expr expr);
  /// Attributes for the constants, and values for the others.
  llvm::SmallVector<mlir::OpFoldResult> buildMixed(llvm::ArrayRef<Expr> exprs);
  /// A `tensor.empty` of the given shape.
  mlir::Value buildEmpty(llvm::ArrayRef<Expr> shape, mlir::Type element);
  /// The same, for a type that may leave constant sizes dynamic.
  mlir::Value buildEmpty(llvm::ArrayRef<Expr> shape,
                         mlir::RankedTensorType type);

private:
  mlir::Value buildUncached(Expr expr);
  mlir::Value buildConstant(const BigInt &value);
  mlir::Value buildSum(Expr sum);
  mlir::Value buildDivision(Expr division);
  mlir::Value buildComparison(mlir::arith::CmpIPredicate predicate,
                              Expr difference);
  template <typename Op>
  mlir::Value combine(mlir::Value lhs, mlir::Value rhs);
  template <typename Op>
  mlir::Value combineAll(llvm::ArrayRef<Expr> operands);

  mlir::OpBuilder &builder;
  mlir::Location loc;
  const Facts &facts;
  SymbolValues getSymbolValue;
  Overflow overflow;
  llvm::DenseMap<Expr, mlir::Value> built;
};

} // namespace symshape

#endif // SYMSHAPE_DIALECT_EXPRBUILDER_H
