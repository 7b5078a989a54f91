//===- Loss.cpp - Loss functions ------------------------------------------===//

#include "Formula.h"
#include "Point.h"

using namespace mlir;

namespace symshape {
namespace {

enum Reduction : uint8_t { None, Mean, Sum };

/// The mean is weighted if `weights` is given.
Tensor reduceLosses(TensorBuilder &builder, const Call &call, Tensor losses,
                    const Tensor *weights = nullptr) {
  auto dims = llvm::to_vector(llvm::seq(losses.getRank()));
  DType compute = losses.dtype;
  if (call.getInt("reduction") == None)
    return builder.convert(losses, call.dtype);
  if (call.getInt("reduction") == Sum)
    losses = builder.sum(losses, dims, compute);
  else if (!weights)
    losses = builder.mean(losses, dims, compute);
  else
    losses = builder.map({builder.sum(losses, dims, compute),
                          builder.sum(*weights, dims, compute)},
                         compute, compute, [](Body &x) { return x[0] / x[1]; });
  return finishReduction(builder, call, losses, dims);
}

void addLoss(OperatorTable &table, StringRef target, StringRef operands,
             Formula formula) {
  table.add(target, (operands + ", int reduction=1").str(),
            [=](TensorBuilder &builder, const Call &call) {
              return reduceLosses(builder, call,
                                  applyFormula(builder, call, operands, formula,
                                               getMathType(call.dtype)));
            });
}

Number smoothL1(Number error, Number beta) {
  return where(abs(error) < beta, error * error * 0.5 / beta,
               abs(error) - beta * 0.5);
}

int64_t getClassDim(const Tensor &scores) { return scores.getRank() > 1; }

/// The element that `target` names along the classes. Ignored targets read
/// class 0.
Tensor pickClass(TensorBuilder &builder, const Tensor &scores,
                 const Tensor &target, Expr ignored) {
  return tabulate(
      builder, target.shape, scores.dtype,
      [&](Point &point) {
        auto position = point.getAll(point.index);
        Number picked = point.body[0].to(DType::Int64);
        position.insert(position.begin() + getClassDim(scores),
                        ignored ? where(picked == point.get(ignored), 0, picked)
                                : picked);
        return point.body.extract(scores, position);
      },
      target);
}

/// `target`, with the shape of the scores less their classes.
Tensor getTarget(TensorBuilder &builder, const Call &call,
                 const Tensor &scores) {
  Shape shape = scores.shape;
  shape.erase(shape.begin() + getClassDim(scores));
  const Tensor &target = call.getTensor("target");
  return shape.empty() ? regroup(builder, target, 0, target.getRank(), {})
                       : builder.expand(target, shape);
}

/// The weight of each class, along the classes of the scores.
Tensor getClassWeights(TensorBuilder &builder, const Call &call,
                       const Tensor &scores) {
  DType compute = getMathType(call.dtype);
  if (!call.has("weight"))
    return builder.full(scores.shape, 1.0, compute);
  Tensor weight = builder.convert(call.getTensor("weight"), compute);
  return builder.expand(
      scores.getRank() > 1 ? alignChannels(builder, weight, scores) : weight,
      scores.shape);
}

Datum lowerLikelihood(TensorBuilder &builder, const Call &call,
                      bool takesLogits) {
  Tensor scores = call.getTensor();
  if (scores.shape.empty())
    return builder.fail() << "needs a dimension of classes";
  int64_t dim = getClassDim(scores);
  DType compute = getMathType(call.dtype);
  auto map = [&](ArrayRef<Operand> operands, TensorBuilder::Formula formula) {
    return builder.map(operands, compute, compute, formula);
  };
  auto sumClasses = [&](const Tensor &terms) {
    return builder.squeeze(builder.sum(terms, dim, compute), dim);
  };
  if (takesLogits)
    scores = buildLogSoftmax(builder, scores, dim, compute);
  Tensor weights = getClassWeights(builder, call, scores);
  Tensor costs = map({scores, weights}, [](Body &x) { return -x[0] * x[1]; });
  double smoothing = call.getReal("label_smoothing");
  Expr classes = scores.shape[dim];
  if (isFloat(call.getTensor("target").dtype))
    return reduceLosses(
        builder, call,
        sumClasses(
            map({costs, call.getTensor("target"), classes}, [&](Body &x) {
              return x[0] * (x[1] * (1 - smoothing) + smoothing / x[2]);
            })));

  Tensor target = getTarget(builder, call, scores);
  if (builder.hasFailed())
    return {};
  Expr ignored = call.getExpr("ignore_index");
  Tensor counts = builder.map({target, ignored}, DType::Int64, DType::Bool,
                              [](Body &x) { return x[0] != x[1]; });
  auto mask = [&](const Tensor &values) {
    return map({counts, values}, [](Body &x) { return where(x[0], x[1], 0); });
  };
  Tensor losses = pickClass(builder, costs, target, ignored);
  if (smoothing != 0)
    losses = map({losses, sumClasses(costs), classes}, [&](Body &x) {
      return x[0] * (1 - smoothing) + x[1] * smoothing / x[2];
    });
  Tensor total = mask(pickClass(builder, weights, target, ignored));
  return reduceLosses(builder, call, mask(losses), &total);
}

Datum lowerMultiMargin(TensorBuilder &builder, const Call &call) {
  Tensor scores = call.getTensor();
  if (scores.shape.empty())
    scores = builder.unsqueeze(scores, 0);
  int64_t dim = getClassDim(scores);
  Tensor target = getTarget(builder, call, scores);
  if (builder.hasFailed())
    return {};
  DType compute = getMathType(call.dtype);
  auto pick = [&](const Tensor &values) {
    return builder.unsqueeze(pickClass(builder, values, target, Expr()), dim);
  };
  Tensor terms = builder.map(
      {scores, pick(scores), pick(getClassWeights(builder, call, scores)),
       builder.unsqueeze(target, dim)},
      compute, compute, [&](Body &x) {
        Number term = pow(maximum(x[0] - x[1] + call.getReal("margin"), 0),
                          call.getReal("p")) *
                      x[2];
        return where(x.getIndex(dim).to(compute) == x[3], 0, term);
      });
  Tensor losses = builder.squeeze(builder.mean(terms, dim, compute), dim);
  return reduceLosses(
      builder, call,
      losses.getRank() < call.rank ? builder.unsqueeze(losses, 0) : losses);
}

/// Each row of `target` lists classes, up to its first negative element.
Datum lowerMultiLabelMargin(TensorBuilder &builder, const Call &call) {
  Tensor scores = atLeast(builder, call.getTensor(), 1);
  Tensor target = builder.expand(atLeast(builder, call.getTensor("target"), 1),
                                 scores.shape);
  int64_t dim = scores.getRank() - 1;
  Expr classes = scores.shape[dim];
  DType compute = getMathType(call.dtype);
  Tensor count =
      builder.reduce(target, dim, DType::Int64, INFINITY, [&](Body &x) {
        return minimum(x[1], where(x[0] < 0, x.getIndex(dim), x.get(classes)));
      });
  Tensor labels =
      builder.map({target, count}, DType::Int64, DType::Int64, [&](Body &x) {
        return where(x.getIndex(dim) < x[1], x[0], -1);
      });
  Tensor picked = tabulate(
      builder, scores.shape, compute,
      [&](Point &point) {
        auto position = point.getAll(point.index);
        position[dim] = maximum(point.body[0], 0);
        return point.body.extract(scores, position);
      },
      labels);
  // Pairs are [label, class].
  Tensor column = builder.unsqueeze(labels, dim + 1);
  Tensor isLabel = builder.sum(
      builder.map({column, builder.iota(classes, 0)}, DType::Int64, DType::Bool,
                  [](Body &x) { return x[0] == x[1]; }),
      dim, DType::Bool);
  Tensor terms =
      builder.map({builder.unsqueeze(picked, dim + 1),
                   builder.unsqueeze(scores, dim), column, isLabel, classes},
                  compute, compute, [](Body &x) {
                    return where((x[2] >= 0) & (x[3] == 0),
                                 maximum(1 - x[0] + x[1], 0) / x[4], 0);
                  });
  return reduceLosses(
      builder, call,
      builder.squeeze(builder.sum(terms, {dim, dim + 1}, compute),
                      {dim, dim + 1}));
}

Datum lowerMarginRanking(TensorBuilder &builder, const Call &call) {
  Operand operands[] = {call.getTensor("input1"), call.getTensor("input2"),
                        call.getTensor("target")};
  DType compute = getMathType(call.dtype);
  return reduceLosses(
      builder, call,
      builder.map(operands, getMathType(getResultType(operands)), compute,
                  [&](Body &x) {
                    return maximum((-x[2] * (x[0] - x[1])).to(compute) +
                                       call.getReal("margin"),
                                   0);
                  }));
}

Datum lowerTriplet(TensorBuilder &builder, const Call &call) {
  auto measure = [&](StringRef from, StringRef to) {
    return buildDistance(builder, call.getTensor(from), call.getTensor(to),
                         call.getReal("p"), call.getReal("eps"), call.dtype);
  };
  DType compute = getMathType(call.dtype);
  Tensor far = measure("anchor", "negative");
  return reduceLosses(
      builder, call,
      builder.map(
          {measure("anchor", "positive"), far,
           call.getBool("swap") ? measure("positive", "negative") : far},
          compute, compute, [&](Body &x) {
            return maximum(x[0] - minimum(x[1], x[2]) + call.getReal("margin"),
                           0);
          }));
}

Datum lowerCosineEmbedding(TensorBuilder &builder, const Call &call) {
  DType compute = getMathType(call.dtype);
  auto dot = [&](StringRef lhs, StringRef rhs) {
    return buildEinsum(builder, "...i,...i->...",
                       {call.getTensor(lhs), call.getTensor(rhs)}, compute);
  };
  return reduceLosses(
      builder, call,
      builder.map(
          {dot("input1", "input2"), dot("input1", "input1"),
           dot("input2", "input2"), call.getTensor("target")},
          compute, compute, [&](Body &x) {
            Number cosine = x[0] / sqrt((x[1] + 1e-12) * (x[2] + 1e-12));
            return where(x[3] == 1, 1 - cosine,
                         where(x[3] == -1,
                               maximum(cosine - call.getReal("margin"), 0), 0));
          }));
}

} // namespace

void addLossOperators(OperatorTable &table) {
  constexpr StringLiteral kPair = "Tensor self, Tensor target";
  addLoss(table, "mse_loss", kPair,
          [](Body &x) { return raise(x[0] - x[1], 2); });
  addLoss(table, "l1_loss", kPair, [](Body &x) { return abs(x[0] - x[1]); });
  addLoss(table, "smooth_l1_loss", "Tensor self, Tensor target, Scalar beta=1",
          [](Body &x) { return smoothL1(x[0] - x[1], x[2]); });
  addLoss(table, "huber_loss", "Tensor self, Tensor target, Scalar delta=1",
          [](Body &x) { return smoothL1(x[0] - x[1], x[2]) * x[2]; });
  addLoss(table, "soft_margin_loss", kPair,
          [](Body &x) { return softplus(-x[0] * x[1]); });
  addLoss(table, "binary_cross_entropy",
          "Tensor self, Tensor target, Operand weight=1", [](Body &x) {
            return ((x[1] - 1) * maximum(log1p(-x[0]), -100) -
                    x[1] * maximum(log(x[0]), -100)) *
                   x[2];
          });
  addLoss(table, "binary_cross_entropy_with_logits",
          "Tensor self, Tensor target, Operand weight=1, Operand pos_weight=1",
          [](Body &x) {
            return ((1 - x[1]) * x[0] +
                    ((x[3] - 1) * x[1] + 1) * softplus(-x[0])) *
                   x[2];
          });
  addLoss(table, "kl_div", "Tensor self, Tensor target, bool log_target=false",
          [](Body &x) {
            return where(x[2], exp(x[1]) * (x[1] - x[0]),
                         xlogy(x[1], x[1]) - x[1] * x[0]);
          });
  addLoss(table, "poisson_nll_loss",
          "Tensor input, Tensor target, bool log_input, bool full, Scalar eps",
          [](Body &x) {
            Number stirling = x[1] * log(x[1]) - x[1] +
                              log(x[1] * (2 * llvm::numbers::pi)) * 0.5;
            return where(x[2], exp(x[0]) - x[1] * x[0],
                         x[0] - x[1] * log(x[0] + x[4])) +
                   where((x[3] != 0) & (x[1] > 1), stirling, 0);
          });
  addLoss(table, "hinge_embedding_loss",
          "Tensor self, Tensor target, Scalar margin=1", [](Body &x) {
            return where(x[1] != 1, maximum(x[2] - x[0], 0), 0) +
                   where(x[1] != -1, x[0], 0);
          });
  table.add("margin_ranking_loss",
            "Tensor input1, Tensor input2, Tensor target, float margin=0, "
            "int reduction=1",
            lowerMarginRanking);

  constexpr StringLiteral kLikelihood =
      "Tensor self, Tensor target, Tensor? weight, int reduction=1, "
      "SymInt ignore_index=-100, float label_smoothing=0";
  table.add("nll_loss nll_loss2d nll_loss_nd", kLikelihood,
            with(lowerLikelihood, /*takesLogits=*/false));
  table.add("cross_entropy_loss", kLikelihood,
            with(lowerLikelihood, /*takesLogits=*/true));
  table.add("multi_margin_loss",
            "Tensor self, Tensor target, float p=1, float margin=1, "
            "Tensor? weight, int reduction=1",
            lowerMultiMargin);
  table.add("multilabel_margin_loss",
            "Tensor self, Tensor target, int reduction=1",
            lowerMultiLabelMargin);
  table.add("triplet_margin_loss",
            "Tensor anchor, Tensor positive, Tensor negative, "
            "float margin=1, float p=2, float eps=1e-6, bool swap=false, "
            "int reduction=1",
            lowerTriplet);
  table.add("cosine_embedding_loss",
            "Tensor input1, Tensor input2, Tensor target, float margin=0, "
            "int reduction=1",
            lowerCosineEmbedding);
}

} // namespace symshape
