//===- ElementIndexing.h - Which element an op reads ------------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_ELEMENTINDEXING_H
#define SYMSHAPE_ANALYSIS_ELEMENTINDEXING_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// One element of a tensor.
struct Element {
  mlir::Value tensor;
  Shape index;

  bool operator==(const Element &other) const {
    return tensor == other.tensor && index == other.index;
  }
};

/// Consecutive dimensions of two shapes that hold equally many elements.
struct ReshapeGroup {
  llvm::ArrayRef<Expr> from, to;
};

/// Splits a reshape into the smallest groups that are proved independent.
/// Neither shape may have rank 0.
llvm::SmallVector<ReshapeGroup> groupDimensions(llvm::ArrayRef<Expr> from,
                                                llvm::ArrayRef<Expr> to,
                                                const Facts &facts);

/// Follows symbolic indices through tensor ops. Fusion uses it to decide, and
/// kernel generation to address memory, so both see through views alike.
class ElementIndexing {
public:
  /// An operand element that an op reads.
  struct Read {
    mlir::Value tensor;
    /// Absent if the op's body computes it.
    std::optional<Shape> index;
    /// Whether the index may be out of range, and the element then unread.
    bool isConditional = false;
    /// Whether the op pairs this operand's elements with its result's.
    bool isOneToOne = false;
  };

  /// Where an element of an `insert_slice` comes from.
  struct Insertion {
    Expr isInside;
    Shape sourceIndex;
  };

  ElementIndexing(SizeAnalysis &sizes, const Facts &facts)
      : sizes(sizes), context(sizes.getContext()), facts(facts) {}

  Shape getShape(mlir::Value tensor);
  Shape getLoopExtents(mlir::linalg::GenericOp op);
  /// A new loop variable in [0, extent), or 0 if the extent is 1.
  Expr createLoop(Expr extent);
  Shape createLoops(llvm::ArrayRef<Expr> extents);
  /// The trip count of a result of `createLoop`.
  Expr getExtent(Expr loop);
  Expr getTripCount(llvm::ArrayRef<Expr> loops);

  /// Row-major offsets. The index or offset must be within the shape.
  Expr linearize(llvm::ArrayRef<Expr> index, llvm::ArrayRef<Expr> shape);
  Shape delinearize(Expr offset, llvm::ArrayRef<Expr> shape);
  Expr getOffset(const Element &element);

  /// The loop variables of `op` at an element of a result. Reduction loops get
  /// new variables.
  Shape getLoops(const Element &result);
  Element getOperandElement(mlir::OpOperand &operand,
                            llvm::ArrayRef<Expr> loops);
  /// The element that a view op's result element is a copy of.
  Element getViewedElement(const Element &result);
  /// The element that this one is a copy of, past all view ops.
  Element skipViews(Element element);
  Insertion getInsertion(mlir::tensor::InsertSliceOp op,
                         llvm::ArrayRef<Expr> index);

  /// What the op that defines an element reads to compute it. `loops` receives
  /// the variables of the loops that this takes.
  llvm::SmallVector<Read> getReads(const Element &result, Shape &loops);

  /// Where an op in a Linalg body reads. Parts that depend on data are null.
  Shape getExtractedIndex(mlir::tensor::ExtractOp op,
                          llvm::ArrayRef<Expr> loops);

  bool isOneToOne(mlir::OpOperand &operand);
  /// The result element that depends on an element of a one-to-one operand.
  Element getResultElement(mlir::OpOperand &operand,
                           llvm::ArrayRef<Expr> index);

private:
  Shape simplify(Shape exprs);
  Shape reshape(llvm::ArrayRef<Expr> index, mlir::Value from, mlir::Value to);

  SizeAnalysis &sizes;
  ExprContext &context;
  const Facts &facts;
};

/// The variables among an op's `loops` that it reduces over.
Shape getReducedLoops(mlir::linalg::GenericOp op, llvm::ArrayRef<Expr> loops);

/// How far an expression moves when `loop` grows by 1; null if that varies.
Expr getStride(Expr expr, Expr loop);

/// The length of the shortest prefix of `loops` that `index` depends on alone.
unsigned getDepth(llvm::ArrayRef<Expr> index, llvm::ArrayRef<Expr> loops);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_ELEMENTINDEXING_H
