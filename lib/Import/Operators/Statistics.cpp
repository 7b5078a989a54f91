//===- Statistics.cpp - Variances, norms and distances --------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

Tensor buildNorm(TensorBuilder &builder, const Tensor &input, double order,
                 ArrayRef<int64_t> dims, DType dtype) {
  DType compute = getMathType(dtype);
  if (order < 0 || order == INFINITY)
    requireElements(builder, input, dims);
  if (std::isinf(order))
    return builder.reduce(input, dims, compute, order > 0 ? 0 : INFINITY,
                          [&](Body &x) {
                            return order > 0 ? maximum(x[1], abs(x[0]))
                                             : minimum(x[1], abs(x[0]));
                          });
  Tensor sum = builder.reduce(input, dims, compute, 0, [&](Body &x) {
    return x[1] + (order == 0 ? (x[0] != 0).to(compute)
                              : pow(order == 2 ? x[0] : abs(x[0]), order));
  });
  if (order == 0 || order == 1)
    return sum;
  return builder.map(Operand(sum), compute, compute,
                     [&](Body &x) { return pow(x[0], 1 / order); });
}

Tensor buildDistance(TensorBuilder &builder, const Tensor &lhs,
                     const Tensor &rhs, double order, double shift,
                     DType dtype) {
  DType compute = getMathType(dtype);
  // Integers are subtracted as integers, and so wrap around.
  DType common = getResultType({lhs, rhs});
  Tensor difference =
      builder.map({lhs, rhs}, isFloat(common) ? compute : common, compute,
                  [&](Body &x) { return (x[0] - x[1]).to(compute) + shift; });
  if (difference.shape.empty())
    difference = builder.unsqueeze(difference, 0);
  int64_t dim = difference.getRank() - 1;
  return builder.squeeze(buildNorm(builder, difference, order, dim, dtype),
                         dim);
}

static Datum lowerVariance(TensorBuilder &builder, const Call &call,
                           bool takesRoot) {
  const Tensor &self = call.getTensor();
  SmallVector<int64_t> dims = call.getDims();
  DType compute = getMathType(call.dtype);
  Tensor mean = builder.mean(self, dims, compute);
  Tensor squares = builder.map({self, mean}, compute, compute,
                               [](Body &x) { return raise(x[0] - x[1], 2); });
  Expr count = builder.constant(1);
  for (int64_t dim : dims)
    count = count * self.shape[dim];
  Tensor spread = builder.map(
      {builder.sum(squares, dims, compute), count,
       call.getOperand(call.has("correction") ? "correction" : "unbiased")},
      compute, compute, [&](Body &x) {
        Number variance = x[0] / maximum(x[1] - x[2], 0);
        return takesRoot ? sqrt(variance) : variance;
      });
  return convertResults(builder, call,
                        {finishReduction(builder, call, spread, dims),
                         finishReduction(builder, call, mean, dims)});
}

static Datum lowerNorm(TensorBuilder &builder, const Call &call,
                       const char *order) {
  SmallVector<int64_t> dims = call.getDims();
  return finishReduction(builder, call,
                         buildNorm(builder, call.getTensor(),
                                   call.getReal(order), dims, call.dtype),
                         dims);
}

/// Over two dimensions, an order makes it a norm of matrices.
static Datum lowerLinalgNorm(TensorBuilder &builder, const Call &call,
                             bool takesLastTwo) {
  SmallVector<int64_t> dims = call.getDims();
  if (takesLastTwo && dims.size() > 2)
    dims.erase(dims.begin(), dims.end() - 2);
  const auto *name = call.get("ord").getIf<std::string>();
  double order = call.has("ord") && !name ? call.getReal("ord") : 2;
  bool isOfMatrices =
      name ? *name != "fro" : call.has("ord") && dims.size() == 2;
  if (!isOfMatrices)
    return finishReduction(
        builder, call,
        buildNorm(builder, call.getTensor(), order, dims, call.dtype), dims);
  if (std::abs(order) != 1 && !std::isinf(order))
    return builder.fail() << "norms of singular values are not supported";
  Tensor sums = buildNorm(builder, call.getTensor(), 1, dims[std::isinf(order)],
                          call.dtype);
  return finishReduction(builder, call,
                         buildNorm(builder, sums, order * INFINITY,
                                   dims[!std::isinf(order)], call.dtype),
                         dims);
}

static Datum lowerRenorm(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  auto dims = llvm::to_vector(llvm::seq(self.getRank()));
  llvm::erase(dims, call.getInt("dim"));
  Tensor norm = buildNorm(builder, self, call.getReal("p"), dims, call.dtype);
  return builder.map({self, norm, call.getOperand("maxnorm")}, norm.dtype,
                     call.dtype, [](Body &x) {
                       return where(x[1] > x[2], x[0] * (x[2] / (x[1] + 1e-7)),
                                    x[0]);
                     });
}

static Datum lowerCosineSimilarity(TensorBuilder &builder, const Call &call) {
  Shape shape =
      builder.broadcast(call.getTensor("x1").shape, call.getTensor("x2").shape);
  if (shape.empty())
    shape.push_back(builder.constant(1));
  int64_t dim =
      call.getInt("dim") +
      (call.getInt("dim") < 0 ? static_cast<int64_t>(shape.size()) : 0);
  if (dim < 0 || dim >= static_cast<int64_t>(shape.size()))
    return builder.fail() << "dimension " << call.getInt("dim")
                          << " is out of range";
  SmallVector<Operand> operands;
  for (StringRef name : {"x1", "x2"}) {
    Tensor vectors = builder.expand(call.getTensor(name), shape);
    operands.append({vectors, buildNorm(builder, vectors, 2, dim, call.dtype)});
  }
  DType compute = getMathType(call.dtype);
  double least = call.getReal("eps");
  Tensor terms = builder.map(operands, compute, compute, [&](Body &x) {
    return x[0] / maximum(x[1], least) * (x[2] / maximum(x[3], least));
  });
  return finishReduction(builder, call, builder.sum(terms, dim, compute), dim);
}

static Tensor buildAllDistances(TensorBuilder &builder, const Call &call,
                                const Tensor &lhs, const Tensor &rhs) {
  if (lhs.getRank() < 2 || rhs.getRank() < 2) {
    builder.fail() << "needs matrices";
    return lhs;
  }
  return builder.convert(
      buildDistance(builder, builder.unsqueeze(lhs, lhs.getRank() - 1),
                    builder.unsqueeze(rhs, rhs.getRank() - 2),
                    call.getReal("p"), 0, call.dtype),
      call.dtype);
}

static Datum lowerDistancesWithin(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor();
  if (self.getRank() != 2)
    return builder.fail() << "needs a matrix";
  Tensor all = buildAllDistances(builder, call, self, self);
  Expr rows = self.shape[0];
  Tensor pairs = buildTriangleIndices(builder, rows, rows, builder.constant(1),
                                      /*isUpper=*/true);
  Tensor first = selectOne(builder, pairs, 0, builder.constant(0)),
         second = selectOne(builder, pairs, 0, builder.constant(1));
  return builder.map({first, second}, DType::Int64, call.dtype,
                     [&](Body &x) { return x.extract(all, {x[0], x[1]}); });
}

/// With equal bounds, the bins span the data.
static Datum lowerHistogram(TensorBuilder &builder, const Call &call) {
  Tensor self = builder.flatten(call.getTensor());
  Expr bins = call.getExpr("bins");
  builder.require(ge(bins, 1), "a histogram needs a bin");
  DType compute = std::max(self.dtype, DType::Float32);
  Operand least = call.getReal("min"), greatest = call.getReal("max");
  if (call.getReal("min") == call.getReal("max")) {
    least = builder.reduce(self, 0, compute, INFINITY,
                           [](Body &x) { return minimum(x[1], x[0]); });
    greatest = builder.reduce(self, 0, compute, -INFINITY,
                              [](Body &x) { return maximum(x[1], x[0]); });
  }
  Tensor numbers = builder.map(
      {self, least, greatest, bins}, compute, DType::Int64, [](Body &x) {
        Number margin = (x[1] == x[2]).to(x[1].dtype), low = x[1] - margin,
               high = x[2] + margin;
        Number bin = minimum((x[0] - low) * x[3] / (high - low), x[3] - 1);
        return where((x[0] >= low) & (x[0] <= high), bin, -1);
      });
  return builder.convert(scatter(builder, CombiningKind::addi,
                                 builder.full(bins, 0.0, DType::Int64), numbers,
                                 builder.full(self.shape, 1.0, DType::Int64),
                                 0),
                         call.dtype);
}

void addStatisticsOperators(OperatorTable &table) {
  constexpr StringLiteral kVariance =
      "Tensor self, Dim[] dim, Scalar? correction, "
      "bool unbiased=true, bool keepdim=false";
  table.add(
      "var var.dim var.correction var_mean var_mean.dim var_mean.correction",
      kVariance, with(lowerVariance, /*takesRoot=*/false));
  table.add(
      "std std.dim std.correction std_mean std_mean.dim std_mean.correction",
      kVariance, with(lowerVariance, /*takesRoot=*/true));

  table.add("linalg_vector_norm",
            "Tensor self, float ord=2, Dim[] dim, bool keepdim=false",
            with(lowerNorm, "ord"));
  table.add("norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype "
            "norm.ScalarOpt_dim_dtype frobenius_norm.dim",
            "Tensor self, float p=2, Dim[] dim, bool keepdim=false",
            with(lowerNorm, "p"));
  table.add("linalg_norm",
            "Tensor self, float? ord, Dim[] dim, bool keepdim=false",
            with(lowerLinalgNorm, /*takesLastTwo=*/false));
  table.add("linalg_norm.ord_str",
            "Tensor self, str ord, Dim[] dim, bool keepdim=false",
            with(lowerLinalgNorm, /*takesLastTwo=*/false));
  table.add("linalg_matrix_norm",
            "Tensor self, float ord, Dim[] dim, bool keepdim=false",
            with(lowerLinalgNorm, /*takesLastTwo=*/true));
  table.add("linalg_matrix_norm.str_ord",
            "Tensor self, str ord=\"fro\", Dim[] dim, bool keepdim=false",
            with(lowerLinalgNorm, /*takesLastTwo=*/true));
  table.add("histc", "Tensor self, SymInt bins=100, float min=0, float max=0",
            lowerHistogram);
  table.add("renorm", "Tensor self, float p, Dim dim, Scalar maxnorm",
            lowerRenorm);

  table.add("cosine_similarity",
            "Tensor x1, Tensor x2, int dim=1, float eps=1e-8",
            lowerCosineSimilarity);
  table.add(
      "dist", "Tensor self, Tensor other, float p=2",
      [](TensorBuilder &builder, const Call &call) {
        Shape shape = builder.broadcast(call.getTensor().shape,
                                        call.getTensor("other").shape);
        auto get = [&](StringRef name) {
          return builder.flatten(builder.expand(call.getTensor(name), shape));
        };
        return builder.convert(buildDistance(builder, get("self"), get("other"),
                                             call.getReal("p"), 0, call.dtype),
                               call.dtype);
      });
  table.add(
      "pairwise_distance",
      "Tensor x1, Tensor x2, float p=2, float eps=1e-6, bool keepdim=false",
      [](TensorBuilder &builder, const Call &call) {
        Tensor result = builder.convert(
            buildDistance(builder, call.getTensor("x1"), call.getTensor("x2"),
                          call.getReal("p"), call.getReal("eps"), call.dtype),
            call.dtype);
        return result.getRank() < call.rank
                   ? builder.unsqueeze(result, result.getRank())
                   : result;
      });
  table.add("cdist _cdist_forward _euclidean_dist",
            "Tensor x1, Tensor x2, float p=2, Any compute_mode",
            [](TensorBuilder &builder, const Call &call) {
              return buildAllDistances(builder, call, call.getTensor("x1"),
                                       call.getTensor("x2"));
            });
  table.add("pdist _pdist_forward", "Tensor self, float p=2",
            lowerDistancesWithin);
}

} // namespace symshape
