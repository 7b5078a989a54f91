//===- Reduction.cpp - Operators that combine along dimensions ------------===//

#include "Operators.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace symshape {
namespace {

using Dims = ArrayRef<int64_t>;
using Reducer =
    std::function<Tensor(TensorBuilder &, const Tensor &, Dims, DType)>;

constexpr StringLiteral kSchema = "Tensor self, Dim[] dim, bool keepdim=false";

void addReduction(OperatorTable &table, StringRef targets,
                  const Reducer &reducer) {
  table.add(targets, kSchema, [=](TensorBuilder &builder, const Call &call) {
    SmallVector<int64_t> dims = call.getDims();
    Tensor self = getConverted(builder, call);
    return finishReduction(
        builder, call, reducer(builder, self, dims, getMathType(call.dtype)),
        dims);
  });
}

Reducer makeReducer(double init, Number (*combine)(Number, Number)) {
  return
      [=](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        return builder.reduce(self, dims, dtype, init,
                              [&](Body &x) { return combine(x[1], x[0]); });
      };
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
        return builder.reduce(
            self, dims, dtype, getWorst(dtype, isMax), [&](Body &x) {
              return isMax ? maximum(x[1], x[0]) : minimum(x[1], x[0]);
            });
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
    self = builder.flatten(self);
  }
  // Two plain reductions can be reordered, and so share out among lanes.
  Tensor extreme =
      makeExtreme(isMax)(builder, self, dim, getMathType(self.dtype));
  Tensor places =
      builder.map({self, extreme}, extreme.dtype, DType::Int64, [&](Body &x) {
        return where((x[0] == x[1]) | isNaN(x[0]), x.getIndex(dim),
                     x.get(self.shape[dim] - 1));
      });
  Datum::List results;
  for (const Tensor &result :
       {builder.convert(extreme, self.dtype),
        makeExtreme(/*isMax=*/false)(builder, places, dim, DType::Int64)})
    results.emplace_back(call.getBool("keepdim")
                             ? builder.reshape(result, kept)
                             : builder.squeeze(result, dim));
  return results;
}

/// Unlike the other reductions, these take an empty list to mean no dimension.
Datum lowerTruth(TensorBuilder &builder, const Call &call, bool isAll) {
  SmallVector<int64_t> dims =
      call.has("dim") ? call.getInts("dim") : call.getDims();
  Reducer reducer = makeReducer(isAll, isAll ? operator& : operator|);
  return finishReduction(builder, call,
                         reducer(builder, call.getTensor(), dims, DType::Bool),
                         dims);
}

Datum lowerBothExtremes(TensorBuilder &builder, const Call &call) {
  SmallVector<int64_t> dims = call.getDims();
  Datum::List results;
  for (bool isMax : {false, true})
    results.emplace_back(
        finishReduction(builder, call,
                        makeExtreme(isMax)(builder, call.getTensor(), dims,
                                           getMathType(call.dtype)),
                        dims));
  return results;
}

Tensor zeroNaNs(TensorBuilder &builder, const Tensor &self) {
  DType wide = getMathType(self.dtype);
  return builder.map(Operand(self), wide, wide,
                     [](Body &x) { return where(isNaN(x[0]), 0, x[0]); });
}

/// NaNs are dropped before a `dtype` argument can turn them into integers.
Datum lowerNanSum(TensorBuilder &builder, const Call &call) {
  SmallVector<int64_t> dims = call.getDims();
  Tensor numbers =
      builder.convert(zeroNaNs(builder, call.getTensor()), call.dtype);
  return finishReduction(
      builder, call, builder.sum(numbers, dims, getMathType(call.dtype)), dims);
}

Tensor averageNumbers(TensorBuilder &builder, const Tensor &self, Dims dims,
                      DType dtype) {
  Tensor counts = builder.reduce(self, dims, dtype, 0, [&](Body &x) {
    return x[1] + (~isNaN(x[0])).to(dtype);
  });
  return builder.map(
      {builder.sum(zeroNaNs(builder, self), dims, dtype), counts}, dtype, dtype,
      [](Body &x) { return x[0] / x[1]; });
}

Datum lowerSumToSize(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  Shape shape = call.getExprs("size");
  if (shape.size() > self.shape.size())
    return builder.fail() << "cannot sum to more dimensions";
  Shape padded(self.shape.size() - shape.size(), builder.constant(1));
  padded.append(shape);
  SmallVector<int64_t> dims;
  for (int64_t dim : llvm::seq(self.getRank())) {
    if (padded[dim].is(1))
      dims.push_back(dim);
    else
      builder.require(eq(padded[dim], self.shape[dim]),
                      "a size that is not summed must stay");
  }
  return builder.convert(
      builder.reshape(builder.sum(self, dims, getMathType(call.dtype)), shape),
      call.dtype);
}

Datum lowerIsIn(TensorBuilder &builder, const Call &call) {
  auto get = [&](StringRef name, StringRef scalarName) {
    if (call.has(name))
      return call.getTensor(name);
    Operand scalar = call.getOperand(scalarName);
    return builder.full({}, scalar, getResultType(scalar));
  };
  if (call.has("elements") == call.has("element") ||
      call.has("test_elements") == call.has("test_element"))
    return builder.fail() << "needs elements, and others to find them among";
  Tensor elements = get("elements", "element");
  int64_t dim = elements.getRank();
  Operand pairs[] = {builder.unsqueeze(elements, dim),
                     builder.flatten(get("test_elements", "test_element"))};
  Tensor matches = builder.map(pairs, getResultType(pairs), DType::Bool,
                               [](Body &x) { return x[0] == x[1]; });
  Tensor found = builder.squeeze(builder.sum(matches, dim, DType::Bool), dim);
  return builder.map({found, call.getOperand("invert")}, DType::Bool,
                     DType::Bool, [](Body &x) { return x[0] ^ x[1]; });
}

} // namespace

std::optional<Combiner> findCombiner(StringRef name, DType dtype) {
  using Kind = CombiningKind;
  auto choose = [&](Kind forFloats, Kind forSigned, Kind forUnsigned,
                    Kind forBools) {
    if (dtype == DType::Bool)
      return forBools;
    return isFloat(dtype)      ? forFloats
           : isUnsigned(dtype) ? forUnsigned
                               : forSigned;
  };
  return llvm::StringSwitch<std::optional<Combiner>>(name)
      .Case("", Combiner{Kind::assign, 0})
      .Cases({"add", "sum", "mean"},
             Combiner{choose(Kind::addf, Kind::addi, Kind::addi, Kind::ori), 0})
      .Cases(
          {"multiply", "prod"},
          Combiner{choose(Kind::mulf, Kind::muli, Kind::muli, Kind::andi), 1})
      .Case("amax",
            Combiner{choose(Kind::maximumf, Kind::maxs, Kind::maxu, Kind::ori),
                     getWorst(dtype, /*isMax=*/true)})
      .Case("amin",
            Combiner{choose(Kind::minimumf, Kind::mins, Kind::minu, Kind::andi),
                     getWorst(dtype, /*isMax=*/false)})
      .Default(std::nullopt);
}

Tensor getConverted(TensorBuilder &builder, const Call &call) {
  return call.has("dtype") ? builder.convert(call.getTensor(), call.dtype)
                           : call.getTensor();
}

void requireElements(TensorBuilder &builder, const Tensor &self, Dims dims) {
  for (int64_t dim : dims)
    builder.require(ge(self.shape[dim], 1),
                    "an empty dimension has no extreme");
}

Tensor finishReduction(TensorBuilder &builder, const Call &call,
                       const Tensor &result, Dims dims) {
  Tensor converted = builder.convert(result, call.dtype);
  return call.has("keepdim") && call.getBool("keepdim")
             ? converted
             : builder.squeeze(converted, dims);
}

Tensor buildLogSumExp(TensorBuilder &builder, const Tensor &input, Dims dims,
                      DType dtype) {
  DType compute = getMathType(dtype);
  Tensor shift = builder.map(
      Operand(makeReducer(-INFINITY, maximum)(builder, input, dims, compute)),
      compute, compute,
      [](Body &x) { return where(isInfinite(x[0]), 0, x[0]); });
  Tensor terms = builder.map({input, shift}, compute, compute,
                             [](Body &x) { return exp(x[0] - x[1]); });
  return builder.map({builder.sum(terms, dims, compute), shift}, compute,
                     compute, [](Body &x) { return log(x[0]) + x[1]; });
}

void addReductionOperators(OperatorTable &table) {
  addReduction(table, "sum sum.dim_IntList", &TensorBuilder::sum);
  addReduction(table, "mean mean.dim", &TensorBuilder::mean);
  addReduction(table, "prod prod.dim_int", makeReducer(1, operator*));
  table.add("nansum", kSchema, lowerNanSum);
  addReduction(table, "nanmean", averageNumbers);
  addReduction(table, "logsumexp special_logsumexp", buildLogSumExp);
  addReduction(
      table, "count_nonzero count_nonzero.dim_IntList",
      [](TensorBuilder &builder, const Tensor &self, Dims dims, DType dtype) {
        return builder.sum(builder.convert(self, DType::Bool), dims, dtype);
      });
  table.add("sum_to_size", "Tensor self, SymInt[] size", lowerSumToSize);
  table.add("any any.dim any.dims", kSchema, with(lowerTruth, /*isAll=*/false));
  table.add("all all.dim all.dims", kSchema, with(lowerTruth, /*isAll=*/true));
  table.add("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor",
            "Tensor? elements, Scalar? element, Tensor? test_elements, "
            "Scalar? test_element, Any assume_unique, bool invert=false",
            lowerIsIn);
  table.add("aminmax", kSchema, lowerBothExtremes);
  for (bool isMax : {false, true}) {
    constexpr StringLiteral kOneDim =
        "Tensor self, Dim? dim, bool keepdim=false";
    addReduction(table, isMax ? "max amax" : "min amin", makeExtreme(isMax));
    table.add(isMax ? "max.dim" : "min.dim", kOneDim, with(findExtreme, isMax));
    table.add(isMax ? "argmax" : "argmin", kOneDim,
              [=](TensorBuilder &builder, const Call &call) {
                return findExtreme(builder, call, isMax).back();
              });
  }
}

} // namespace symshape
