//===- Reduction.cpp - Operators that combine along dimensions ------------===//

#include "Operators.h"

#include "symshape/Dialect/SymShape.h"

using namespace mlir;

namespace symshape {
namespace {

using Dims = ArrayRef<int64_t>;
using Reducer =
    std::function<Tensor(TensorBuilder &, const Tensor &, Dims, DType)>;

constexpr StringLiteral kSchema = "Tensor self, Dim[] dim, bool keepdim=false";

/// No dimension means all of them.
void addReduction(OperatorTable &table, StringRef targets,
                  const Reducer &reducer) {
  table.add(targets, kSchema, [=](TensorBuilder &builder, const Call &call) {
    const Tensor &self = call.getTensor();
    SmallVector<int64_t> dims = call.getInts("dim");
    if (dims.empty())
      dims = llvm::to_vector(llvm::seq(self.getRank()));
    Tensor result = builder.convert(
        reducer(builder, self, dims, getMathType(call.dtype)), call.dtype);
    return call.getBool("keepdim") ? result : builder.squeeze(result, dims);
  });
}

Reducer makeReducer(double init, Number (*combine)(Number, Number)) {
  return
      [=](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        return builder.reduce(self, dims, dtype, init,
                              [&](Body &x) { return combine(x[1], x[0]); });
      };
}

void requireElements(TensorBuilder &builder, const Tensor &self, Dims dims) {
  for (int64_t dim : dims)
    builder.require(ge(self.shape[dim], 1),
                    "an empty dimension has no extreme");
}

double getWorst(DType dtype, bool isMax) {
  if (!isMax)
    return INFINITY;
  return dtype == DType::Bool ? 0 : -INFINITY;
}

Reducer makeExtreme(bool isMax) {
  return
      [=](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        requireElements(builder, self, dims);
        return makeReducer(getWorst(dtype, isMax), isMax ? maximum : minimum)(
            builder, self, dims, dtype);
      };
}

/// The extreme and the first position that has it. NaN beats every number.
Datum::List findExtreme(TensorBuilder &builder, const Call &call, bool isMax) {
  Tensor self = call.getTensor();
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  Shape kept(self.shape.size(), builder.constant(1));
  if (call.has("dim")) {
    kept = self.shape;
    kept[dim] = builder.constant(1);
  } else {
    self = builder.reshape(self, builder.context.getProduct(self.shape));
  }
  requireElements(builder, self, dim);

  Access input = builder.broadcastTo(self, self.shape);
  Shape shape = self.shape;
  SmallVector<AffineExpr> index = input.index;
  shape.erase(shape.begin() + dim);
  index.erase(index.begin() + dim);
  Access inits[] = {
      {builder.full(shape, getWorst(self.dtype, isMax), self.dtype), index},
      {builder.full(shape, 0.0, DType::Int64), index}};
  Datum::List results;
  for (const Tensor &result :
       builder.accumulate(self.getRank(), input, inits, [&](Body &x) {
         Number wins =
             (isMax ? x[0] > x[1] : x[0] < x[1]) | (isNaN(x[0]) & ~isNaN(x[1]));
         return SmallVector{where(wins, x[0], x[1]),
                            where(wins, x.getIndex(dim), x[2])};
       }))
    results.emplace_back(call.getBool("keepdim") ? builder.reshape(result, kept)
                                                 : result);
  return results;
}

Datum lowerScan(TensorBuilder &builder, const Call &call,
                arith::AtomicRMWKind forFloats,
                arith::AtomicRMWKind forIntegers) {
  Tensor source = builder.convert(call.getTensor(), getMathType(call.dtype));
  source.value = ScanOp::create(builder.builder,
                                isFloat(call.dtype) ? forFloats : forIntegers,
                                source.value, call.getInt("dim"));
  return builder.convert(source, call.dtype);
}

Datum lowerDiff(TensorBuilder &builder, const Call &call) {
  int64_t dim = call.getInt("dim");
  SmallVector<Tensor> parts;
  for (StringRef name : {"prepend", "self", "append"})
    if (call.has(name))
      parts.push_back(call.getTensor(name));
  if (parts.front().getRank() != call.rank)
    return builder.fail() << "joined tensors must have one rank";
  Tensor result = builder.concatenate(parts, dim, call.dtype);
  for (int64_t order = call.getInt("n"); order > 0 && !builder.hasFailed();
       --order) {
    Expr length = max(result.shape[dim] - 1, builder.constant(0));
    Tensor later = builder.slice(result, dim, builder.constant(1), length);
    Tensor earlier = builder.slice(result, dim, builder.constant(0), length);
    result =
        builder.map({later, earlier}, call.dtype, call.dtype, [&](Body &x) {
          return call.dtype == DType::Bool ? x[0] ^ x[1] : x[0] - x[1];
        });
  }
  return result;
}

} // namespace

void addReductionOperators(OperatorTable &table) {
  addReduction(table, "sum sum.dim_IntList", &TensorBuilder::sum);
  addReduction(table, "mean mean.dim", &TensorBuilder::mean);
  addReduction(table, "prod prod.dim_int", makeReducer(1, operator*));
  addReduction(
      table, "any any.dim any.dims",
      [](TensorBuilder &builder, const Tensor &self, Dims dims, DType) {
        return makeReducer(0, operator|)(builder, self, dims, DType::Bool);
      });
  addReduction(
      table, "all all.dim all.dims",
      [](TensorBuilder &builder, const Tensor &self, Dims dims, DType) {
        return makeReducer(1, operator&)(builder, self, dims, DType::Bool);
      });
  for (bool isMax : {false, true}) {
    constexpr StringLiteral kOneDim =
        "Tensor self, Dim? dim, bool keepdim=false";
    addReduction(table, isMax ? "max amax" : "min amin", makeExtreme(isMax));
    table.add(isMax ? "max.dim" : "min.dim", kOneDim,
              [=](TensorBuilder &builder, const Call &call) {
                return findExtreme(builder, call, isMax);
              });
    table.add(isMax ? "argmax" : "argmin", kOneDim,
              [=](TensorBuilder &builder, const Call &call) {
                return findExtreme(builder, call, isMax).back();
              });
  }

  using Kind = arith::AtomicRMWKind;
  table.add("cumsum", "Tensor self, Dim dim",
            [](TensorBuilder &builder, const Call &call) {
              return lowerScan(builder, call, Kind::addf, Kind::addi);
            });
  table.add("cumprod", "Tensor self, Dim dim",
            [](TensorBuilder &builder, const Call &call) {
              return lowerScan(builder, call, Kind::mulf, Kind::muli);
            });
  table.add("diff",
            "Tensor self, int n=1, Dim dim=-1, Tensor? prepend, Tensor? append",
            lowerDiff);
}

} // namespace symshape
