//===- Diagonals.cpp - Taking and replacing diagonals ---------------------===//

#include "Point.h"

using namespace mlir;

namespace symshape {
namespace {

/// A diagonal of the plane of two dimensions. A positive offset is above the
/// main one.
struct Diagonal {
  int64_t rows, columns;
  Expr offset;

  Expr getFirstRow() const { return max(-offset, offset * 0); }
  Expr getFirstColumn() const { return max(offset, offset * 0); }
  /// The other sizes, and then the length.
  Shape getShape(ArrayRef<Expr> whole) const {
    Shape shape = dropPlane(whole);
    shape.push_back(
        max(min(whole[rows] - getFirstRow(), whole[columns] - getFirstColumn()),
            offset * 0));
    return shape;
  }
  Shape dropPlane(ArrayRef<Expr> all) const {
    Shape others;
    for (int64_t dim : llvm::seq(static_cast<int64_t>(all.size())))
      if (dim != rows && dim != columns)
        others.push_back(all[dim]);
    return others;
  }
};

Tensor takeDiagonal(TensorBuilder &builder, Tensor self, Diagonal diagonal) {
  Shape shape = diagonal.getShape(self.shape);
  self = builder.slice(self, diagonal.rows,
                       min(diagonal.getFirstRow(), self.shape[diagonal.rows]),
                       shape.back());
  self = builder.slice(
      self, diagonal.columns,
      min(diagonal.getFirstColumn(), self.shape[diagonal.columns]),
      shape.back());
  Access source{self, {}};
  int64_t next = 0;
  for (int64_t dim : llvm::seq(self.getRank()))
    source.index.push_back(builder.getLoop(
        dim == diagonal.rows || dim == diagonal.columns ? self.getRank() - 2
                                                        : next++));
  return builder.copy(shape, source);
}

Tensor replaceDiagonal(TensorBuilder &builder, const Tensor &self,
                       Tensor source, Diagonal diagonal) {
  source = builder.full(diagonal.getShape(self.shape), source, self.dtype);
  if (builder.hasFailed())
    return self;
  // Every element reads the source, so that must not be empty.
  if (!builder.proves(ge(source.shape.back(), 1)))
    source = padDim(builder, source, source.getRank() - 1, builder.constant(0),
                    builder.constant(1), 0.0);
  return tabulate(
      builder, self.shape, self.dtype,
      [&](Point &point) {
        Expr row = point.index[diagonal.rows],
             column = point.index[diagonal.columns];
        Shape position = diagonal.dropPlane(point.index);
        position.push_back(min(min(row, column), source.shape.back() - 1));
        return where(point.get(eq(column - row, diagonal.offset), DType::Bool),
                     point.read(source, position), point.body[0]);
      },
      self);
}

Tensor embedDiagonal(TensorBuilder &builder, const Tensor &source,
                     Diagonal diagonal) {
  Shape shape = source.shape;
  Expr side =
      shape.pop_back_val() + diagonal.getFirstRow() + diagonal.getFirstColumn();
  shape.insert(shape.begin() + std::min(diagonal.rows, diagonal.columns), side);
  shape.insert(shape.begin() + std::max(diagonal.rows, diagonal.columns), side);
  return replaceDiagonal(builder, builder.full(shape, 0.0, source.dtype),
                         source, diagonal);
}

/// With `wrap`, the diagonal of a tall matrix starts again after a blank row.
Datum lowerFillDiagonal(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  if (self.getRank() < 2)
    return builder.fail() << "needs at least two dimensions";
  return tabulate(
      builder, self.shape, self.dtype,
      [&](Point &point) {
        Expr row = call.getBool("wrap") ? mod(point.index[0], self.shape[1] + 1)
                                        : point.index[0];
        Expr isOn = builder.context.getBool(true);
        for (Expr position : llvm::drop_begin(point.index))
          isOn = logicalAnd(isOn, eq(position, row));
        return where(point.get(isOn, DType::Bool),
                     point.body.get(call.getOperand("fill_value"), self.dtype),
                     point.body[0]);
      },
      self);
}

Lowering onDiagonal(Datum (*lower)(TensorBuilder &, const Call &, Diagonal)) {
  return [=](TensorBuilder &builder, const Call &call) -> Datum {
    Diagonal diagonal{call.getInt("dim1"), call.getInt("dim2"),
                      call.getExpr("offset")};
    if (diagonal.rows == diagonal.columns)
      return builder.fail() << "needs two different dimensions";
    return lower(builder, call, diagonal);
  };
}

} // namespace

void addDiagonalOperators(OperatorTable &table) {
  Lowering take = onDiagonal([](TensorBuilder &builder, const Call &call,
                                Diagonal diagonal) -> Datum {
    return takeDiagonal(builder, call.getTensor(call.has("A") ? "A" : "self"),
                        diagonal);
  });
  table.addView("diagonal",
                "Tensor self, SymInt offset=0, Dim dim1=0, Dim dim2=1", take);
  table.addView("linalg_diagonal",
                "Tensor A, SymInt offset=0, Dim dim1=-2, Dim dim2=-1", take);
  table.add("diagonal_scatter",
            "Tensor self, Tensor src, SymInt offset=0, Dim dim1=0, Dim dim2=1",
            onDiagonal([](TensorBuilder &builder, const Call &call,
                          Diagonal diagonal) -> Datum {
              return replaceDiagonal(builder, call.getTensor(),
                                     call.getTensor("src"), diagonal);
            }));
  table.add("diag_embed",
            "Tensor self, SymInt offset=0, NewDim dim1=-2, NewDim dim2=-1",
            onDiagonal([](TensorBuilder &builder, const Call &call,
                          Diagonal diagonal) -> Datum {
              if (call.getTensor().getRank() + 1 != call.rank)
                return builder.fail() << "must add one dimension";
              return embedDiagonal(builder, call.getTensor(), diagonal);
            }));
  table.add("diag", "Tensor self, SymInt diagonal=0",
            [](TensorBuilder &builder, const Call &call) {
              const Tensor &self = call.getTensor();
              Diagonal diagonal{0, 1, call.getExpr("diagonal")};
              return self.getRank() == 2
                         ? takeDiagonal(builder, self, diagonal)
                         : embedDiagonal(builder, builder.flatten(self),
                                         diagonal);
            });
  table.add("fill_diagonal", "Tensor self, Scalar fill_value, bool wrap=false",
            lowerFillDiagonal);
  table.add("diagflat", "Tensor self, SymInt offset=0",
            [](TensorBuilder &builder, const Call &call) {
              return embedDiagonal(builder, builder.flatten(call.getTensor()),
                                   {0, 1, call.getExpr("offset")});
            });
  table.add("trace", "Tensor self, SymInt offset=0, Dim dim1=0, Dim dim2=1",
            onDiagonal([](TensorBuilder &builder, const Call &call,
                          Diagonal diagonal) -> Datum {
              Tensor elements =
                  takeDiagonal(builder, call.getTensor(), diagonal);
              return finishReduction(
                  builder, call,
                  builder.sum(elements, 0, getMathType(call.dtype)), 0);
            }));
  table.addCopiesOf("diagonal");
}

} // namespace symshape
