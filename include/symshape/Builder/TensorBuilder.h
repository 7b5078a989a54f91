//===- TensorBuilder.h - Linalg ops from symbolic shapes --------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_TENSORBUILDER_H
#define SYMSHAPE_BUILDER_TENSORBUILDER_H

#include "symshape/Builder/Number.h"

#include "symshape/Dialect/ExprBuilder.h"

#include <variant>

namespace symshape {

struct Tensor {
  mlir::Value value;
  Shape shape;
  DType dtype = DType::Float32;

  int64_t getRank() const { return static_cast<int64_t>(shape.size()); }
};

using Tensors = llvm::SmallVector<Tensor>;

/// What PyTorch accepts in place of a tensor: integers and bools are `Expr`.
using Operand = std::variant<Tensor, Expr, double>;

/// `torch.result_type`.
DType getResultType(llvm::ArrayRef<Operand> operands);

/// The double nearest to an integer constant of any width.
double toDouble(Expr constant);

/// A tensor, and its index in terms of an op's loops.
struct Access {
  Tensor tensor;
  llvm::SmallVector<mlir::AffineExpr> index;
};

class TensorBuilder;

/// The body of a Linalg op that is being built.
class Body {
public:
  Body(TensorBuilder &outer, mlir::ImplicitLocOpBuilder &builder)
      : outer(outer), builder(builder) {}

  /// The elements of the inputs, then the accumulators.
  llvm::SmallVector<Number> arguments;
  Number operator[](size_t position) const { return arguments[position]; }

  /// A loop's position, as an int64.
  Number getIndex(int64_t loop);
  /// `scalar` must not be a tensor.
  Number get(const Operand &scalar, DType dtype = DType::Int64);
  /// `symshape-insert-checks` adds the bounds checks.
  Number extract(const Tensor &tensor, llvm::ArrayRef<Number> index);
  /// Moves a position into a dimension that is not empty, so that it needs no
  /// bounds check.
  Number clamp(Number position, Expr size);
  /// Fails the call unless `condition` holds, and reports the int64 `subject`.
  /// Gives the subject, or 0 after a failure.
  Number check(Number condition, const llvm::Twine &reason, Number subject);

private:
  TensorBuilder &outer;
  mlir::ImplicitLocOpBuilder &builder;
};

/// Builds the ops of one function, and keeps the facts that its guards give.
class TensorBuilder {
public:
  using Formula = llvm::function_ref<Number(Body &)>;
  using Dims = llvm::ArrayRef<int64_t>;

  explicit TensorBuilder(mlir::Location loc) : builder(loc, loc.getContext()) {}

  mlir::ImplicitLocOpBuilder builder;
  ExprContext context;

  //===--------------------------------------------------------------------===//
  // Sizes
  //===--------------------------------------------------------------------===//

  Expr constant(int64_t value) { return context.getConstant(value); }
  void bind(Expr symbol, mlir::Value value) { values[symbol] = value; }
  /// A new symbol for an `index`, an integer or an `i1` that comes from data.
  Expr wrapScalar(mlir::Value value, Expr lower = {}, Expr upper = {});
  /// Gives each dynamic size a new symbol. The type must have a dtype.
  Tensor wrap(mlir::Value tensor);
  /// The one element of a tensor, read by the host.
  Number readNumber(const Tensor &tensor);
  /// The same for an integer or a bool, as a new symbol.
  Expr read(const Tensor &tensor);
  /// The same, for an int64 that is known to lie from 0 to `bound`.
  Expr readSize(const Tensor &count, Expr bound);
  /// Unlike `ExprBuilder`, these simplify first, and reuse what earlier calls
  /// have built in the region.
  mlir::Value build(Expr expr);
  llvm::SmallVector<mlir::OpFoldResult> buildMixed(llvm::ArrayRef<Expr> exprs);
  Expr simplify(Expr expr) const { return facts.simplify(expr); }
  Shape simplify(llvm::ArrayRef<Expr> exprs) const;
  bool proves(Expr condition) const { return facts.proves(condition); }
  Interval getRange(Expr expr) const { return facts.getRange(simplify(expr)); }

  /// Checks a condition unless it is proved: by a guard, or by an assert if it
  /// depends on data. One that is sure to be reached and cannot hold is an
  /// error.
  void require(Expr condition, const llvm::Twine &reason);
  void requireSizes(llvm::ArrayRef<Expr> sizes);

  /// Reports an error at the current node. The import will fail, so callers may
  /// go on to build anything that does not crash.
  mlir::InFlightDiagnostic fail();
  bool hasFailed() const { return failed; }

  //===--------------------------------------------------------------------===//
  // Loops
  //===--------------------------------------------------------------------===//

  mlir::Type getType(DType dtype) {
    return getElementType(dtype, builder.getContext());
  }
  mlir::RankedTensorType getType(llvm::ArrayRef<Expr> shape, DType dtype);
  mlir::AffineExpr getLoop(int64_t loop) {
    return builder.getAffineDimExpr(loop);
  }

  /// The shape that two broadcast to. Each pair of sizes is guarded to be
  /// equal, or to include a 1.
  Shape broadcast(llvm::ArrayRef<Expr> lhs, llvm::ArrayRef<Expr> rhs);
  /// Indexes `sizes` by the last of the loops over `shape`, broadcasting.
  llvm::SmallVector<mlir::AffineExpr> alignRight(llvm::ArrayRef<Expr> sizes,
                                                 llvm::ArrayRef<Expr> shape);
  /// The same for a tensor, whose sizes may also turn out to be 1 at run time.
  Access broadcastTo(const Tensor &tensor, llvm::ArrayRef<Expr> shape);

  /// One loop for each dimension. The formula's value is converted to `dtype`.
  Tensor generate(llvm::ArrayRef<Expr> shape, DType dtype,
                  llvm::ArrayRef<Access> inputs, Formula formula);
  /// The same, for elements that only move.
  Tensor copy(llvm::ArrayRef<Expr> shape, const Access &source);
  /// Updates `inits`. Loops that do not index them are reductions.
  llvm::SmallVector<Tensor>
  accumulate(int64_t numLoops, llvm::ArrayRef<Access> inputs,
             llvm::ArrayRef<Access> inits,
             llvm::function_ref<llvm::SmallVector<Number>(Body &)> step);

  //===--------------------------------------------------------------------===//
  // Whole tensors
  //===--------------------------------------------------------------------===//

  /// A tensor as the value is broadcast.
  Tensor full(llvm::ArrayRef<Expr> shape, const Operand &value, DType dtype);
  /// An elementwise op. The body gets each operand, converted to `compute`.
  Tensor map(llvm::ArrayRef<Operand> operands, DType compute, DType result,
             Formula formula);
  Tensor convert(const Tensor &tensor, DType dtype);
  /// Keeps the reduced dimensions, with size 1. The body gets the element, in
  /// `dtype`, and the accumulator.
  Tensor reduce(const Tensor &tensor, Dims dims, DType dtype, double init,
                Formula step);
  Tensor sum(const Tensor &tensor, Dims dims, DType dtype);
  Tensor mean(const Tensor &tensor, Dims dims, DType dtype);

  Tensor reshape(const Tensor &tensor, llvm::ArrayRef<Expr> shape);
  Tensor unsqueeze(const Tensor &tensor, int64_t dim);
  /// The dimensions must have size 1.
  Tensor squeeze(const Tensor &tensor, Dims dims);
  Tensor expand(const Tensor &tensor, llvm::ArrayRef<Expr> shape);
  Tensor permute(const Tensor &tensor, Dims order);
  Tensor transpose(const Tensor &tensor, int64_t first, int64_t second);
  /// The slice must be known to lie within the dimension.
  Tensor slice(const Tensor &tensor, int64_t dim, Expr start, Expr length,
               int64_t step = 1);
  /// A copy of `tensor` with `source` broadcast to that slice.
  Tensor replaceSlice(const Tensor &tensor, const Tensor &source, int64_t dim,
                      Expr start, Expr length, int64_t step = 1);
  Tensor concatenate(llvm::ArrayRef<Tensor> tensors, int64_t dim, DType dtype);

  /// Each element's position along `dim`, as an int64.
  Tensor iota(llvm::ArrayRef<Expr> shape, int64_t dim);
  Tensor flatten(const Tensor &tensor) {
    return reshape(tensor, context.getProduct(tensor.shape));
  }

  //===--------------------------------------------------------------------===//
  // Control flow on the host. Facts stay in the region that checks them.
  //===--------------------------------------------------------------------===//

  /// Both sides must give the same ranks and dtypes. Sizes may differ.
  Tensors branch(Expr condition, llvm::function_ref<Tensors()> onTrue,
                 llvm::function_ref<Tensors()> onFalse);

  /// The tensors that a loop carries must keep their shapes.
  using Carried = llvm::ArrayRef<Tensor>;
  Tensors repeat(Expr count, Carried inits,
                 llvm::function_ref<Tensors(Expr step, Carried)> body);
  Tensors repeatWhile(Carried inits, llvm::function_ref<Expr(Carried)> test,
                      llvm::function_ref<Tensors(Carried)> body);

  /// The result of `compute`, which is called once for each key in a region.
  Tensor memoize(mlir::Value key, llvm::function_ref<Tensor()> compute);

private:
  ExprBuilder getExprBuilder();
  /// Calls `body` with the insertion point at the end of `block`.
  void inBlock(mlir::Block *block, llvm::function_ref<void()> body);
  /// The values that a loop's body yields for `tensors`.
  llvm::SmallVector<mlir::Value> carry(Carried tensors, Carried models);

  Facts facts;
  llvm::DenseMap<Expr, mlir::Value> values;
  llvm::DenseMap<mlir::Value, Tensor> memoized;
  llvm::DenseSet<Expr> unbacked;
  bool failed = false;
};

} // namespace symshape

#endif // SYMSHAPE_BUILDER_TENSORBUILDER_H
