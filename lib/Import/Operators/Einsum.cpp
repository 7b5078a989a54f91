//===- Einsum.cpp - Products over named dimensions ------------------------===//

#include "Operators.h"

#include <map>

using namespace mlir;

namespace symshape {
namespace {

/// A letter, or a negative number for a dimension of the ellipsis, counted from
/// its end.
using Labels = SmallVector<int64_t>;

struct Labeled {
  Tensor tensor;
  Labels labels;
};

/// Multiplies one or two operands, and sums over all labels but `kept`. A size
/// of 1 broadcasts, and a label that an operand repeats takes a diagonal.
Labeled contract(TensorBuilder &builder, ArrayRef<Labeled> operands,
                 const Labels &kept, DType dtype) {
  Labels loops = kept;
  DenseMap<int64_t, Expr> sizes;
  for (const Labeled &operand : operands) {
    for (auto [label, size] :
         llvm::zip_equal(operand.labels, operand.tensor.shape)) {
      Expr &known = sizes[label];
      known = known ? builder.broadcast(known, size).front() : size;
      if (!llvm::is_contained(loops, label))
        loops.push_back(label);
    }
  }
  auto getSizes = [&](const Labels &labels) {
    return llvm::map_to_vector(labels,
                               [&](int64_t label) { return sizes[label]; });
  };
  auto accesses = llvm::map_to_vector(operands, [&](const Labeled &operand) {
    Access access{builder.expand(operand.tensor, getSizes(operand.labels)), {}};
    for (int64_t label : operand.labels)
      access.index.push_back(
          builder.getLoop(llvm::find(loops, label) - loops.begin()));
    return access;
  });

  Shape shape = getSizes(kept);
  DType compute = getMathType(dtype);
  if (loops.size() == kept.size())
    return {builder.generate(shape, compute, accesses,
                             [&](Body &x) {
                               return operands.size() == 1
                                          ? x[0]
                                          : x[0].to(compute) * x[1].to(compute);
                             }),
            kept};
  auto numLoops = static_cast<int64_t>(loops.size());
  Access sums = builder.broadcastTo(builder.full(shape, 0.0, compute), shape);
  if (operands.size() == 2)
    return {buildContraction(builder, numLoops, accesses[0], accesses[1], sums),
            kept};
  return {builder.accumulate(
              numLoops, accesses, sums,
              [&](Body &x) { return SmallVector{x[1] + x[0].to(compute)}; })[0],
          kept};
}

/// From left to right, summing over each label as soon as nothing later has it.
Tensor contractAll(TensorBuilder &builder, ArrayRef<Labeled> operands,
                   const Labels &result, DType dtype) {
  Labeled product = operands.front();
  if (operands.size() == 1)
    return contract(builder, product, result, dtype).tensor;
  for (size_t next = 1; next + 1 < operands.size(); ++next) {
    llvm::SetVector<int64_t> kept;
    for (int64_t label :
         llvm::concat<const int64_t>(product.labels, operands[next].labels))
      if (llvm::is_contained(result, label) ||
          llvm::any_of(operands.drop_front(next + 1),
                       [&](const Labeled &later) {
                         return llvm::is_contained(later.labels, label);
                       }))
        kept.insert(label);
    product = contract(builder, {product, operands[next]},
                       Labels(kept.getArrayRef()), dtype);
  }
  return contract(builder, {product, operands.back()}, result, dtype).tensor;
}

Labels parseLabels(StringRef text, int64_t ellipsisRank) {
  Labels labels;
  while (!text.empty()) {
    if (text.consume_front("...")) {
      llvm::append_range(
          labels, llvm::seq<int64_t>(-std::max<int64_t>(ellipsisRank, 0), 0));
      continue;
    }
    if (text.front() != ' ')
      labels.push_back(static_cast<unsigned char>(text.front()));
    text = text.drop_front();
  }
  return labels;
}

/// Keeps the dimensions of both operands that are not paired, in order.
Tensor contractPairs(TensorBuilder &builder, const Call &call,
                     ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
  Labeled lhs{call.getTensor(), {}}, rhs{call.getTensor("other"), {}};
  int64_t lhsRank = lhs.tensor.getRank(), rhsRank = rhs.tensor.getRank();
  llvm::append_range(lhs.labels, llvm::seq(lhsRank));
  llvm::append_range(rhs.labels, llvm::seq(lhsRank, lhsRank + rhsRank));
  auto kept = llvm::to_vector(llvm::seq(lhsRank + rhsRank));
  for (auto [first, second] : llvm::zip(left, right)) {
    int64_t paired = second < 0 ? second + rhsRank : second;
    if (paired < 0 || paired >= rhsRank || left.size() != right.size()) {
      builder.fail() << "the dimensions do not pair up";
      return lhs.tensor;
    }
    llvm::erase(kept, first);
    llvm::erase(kept, std::exchange(rhs.labels[paired], first));
  }
  return builder.convert(contract(builder, {lhs, rhs}, kept, call.dtype).tensor,
                         call.dtype);
}

Datum lowerInner(TensorBuilder &builder, const Call &call) {
  int64_t rank = call.getTensor().getRank();
  if (rank == 0 || call.getTensor("other").shape.empty())
    return contractPairs(builder, call, {}, {});
  return contractPairs(builder, call, rank - 1, -1);
}

Datum lowerKronecker(TensorBuilder &builder, const Call &call) {
  const Tensor &lhs = call.getTensor(), &rhs = call.getTensor("other");
  Shape outer, inner, merged;
  Expr one = builder.constant(1);
  for (size_t left = std::max(lhs.shape.size(), rhs.shape.size()); left > 0;
       --left) {
    auto getSize = [&](const Shape &shape) {
      return left > shape.size() ? one : shape[shape.size() - left];
    };
    outer.append({getSize(lhs.shape), one});
    inner.append({one, getSize(rhs.shape)});
    merged.push_back(getSize(lhs.shape) * getSize(rhs.shape));
  }
  return builder.reshape(
      builder.map({builder.reshape(lhs, outer), builder.reshape(rhs, inner)},
                  getMathType(call.dtype), call.dtype,
                  [](Body &x) { return x[0] * x[1]; }),
      merged);
}

Datum lowerBilinear(TensorBuilder &builder, const Call &call) {
  Tensor product =
      buildEinsum(builder, "...i,oij,...j->...o",
                  {call.getTensor("input1"), call.getTensor("weight"),
                   call.getTensor("input2")},
                  call.dtype);
  return builder.map({product, call.getOperand("bias")}, product.dtype,
                     call.dtype, [](Body &x) { return x[0] + x[1]; });
}

/// Each operand lacks the dimensions that its `expand` lists.
Datum lowerTrilinear(TensorBuilder &builder, const Call &call) {
  int64_t rank = call.getTensor("i1").getRank() +
                 static_cast<int64_t>(call.getList("expand1").size());
  auto getOthers = [&](const Twine &name) {
    auto labels = llvm::to_vector(llvm::seq(rank));
    for (int64_t dim : call.getInts(name.str()))
      llvm::erase(labels, dim);
    return labels;
  };
  SmallVector<Labeled, 3> operands;
  for (StringRef number : {"1", "2", "3"}) {
    operands.push_back(
        {call.getTensor(("i" + number).str()), getOthers("expand" + number)});
    if (operands.back().labels.size() != operands.back().tensor.shape.size())
      return builder.fail() << "the operands do not expand to one rank";
  }
  Labels kept = getOthers("sumdim");
  for (int64_t label : kept)
    if (llvm::none_of(operands, [&](const Labeled &operand) {
          return llvm::is_contained(operand.labels, label);
        }))
      return builder.fail() << "no operand has dimension " << label;
  return builder.convert(contractAll(builder, operands, kept, call.dtype),
                         call.dtype);
}

Datum lowerCross(TensorBuilder &builder, const Call &call) {
  const Tensor &lhs = call.getTensor(), &rhs = call.getTensor("other");
  // By default it is the first dimension of size 3.
  int64_t dim = call.has("dim") ? call.getInt("dim") : 0;
  for (; !call.has("dim") && dim + 1 < lhs.getRank() &&
         !builder.proves(eq(lhs.shape[dim], 3));
       ++dim)
    builder.require(ne(lhs.shape[dim], 3),
                    "the cross product was traced along a later dimension");
  if (lhs.shape.empty() || lhs.getRank() != rhs.getRank())
    return builder.fail() << "the operands must have one rank";
  builder.require(logicalAnd(eq(lhs.shape[dim], 3), eq(rhs.shape[dim], 3)),
                  "a cross product needs vectors of size 3");
  auto turn = [&](const Tensor &tensor, int64_t by) {
    return roll(builder, tensor, dim, builder.constant(-by));
  };
  return builder.map({turn(lhs, 1), turn(rhs, 2), turn(lhs, 2), turn(rhs, 1)},
                     getMathType(call.dtype), call.dtype,
                     [](Body &x) { return x[0] * x[1] - x[2] * x[3]; });
}

Datum lowerVectorDot(TensorBuilder &builder, const Call &call) {
  DType compute = getMathType(call.dtype);
  Tensor products =
      builder.map({call.getTensor("x"), call.getTensor("y")}, compute, compute,
                  [](Body &x) { return x[0] * x[1]; });
  int64_t dim =
      call.getInt("dim") + (call.getInt("dim") < 0 ? products.getRank() : 0);
  return builder.convert(
      builder.squeeze(builder.sum(products, dim, compute), dim), call.dtype);
}

} // namespace

Tensor buildEinsum(TensorBuilder &builder, StringRef equation,
                   ArrayRef<Tensor> tensors, DType dtype) {
  auto [inputs, output] = equation.split("->");
  auto reject = [&] {
    builder.fail() << "the equation " << equation
                   << " does not fit the operands";
    return builder.full({}, 0.0, dtype);
  };
  if (inputs.count(',') + 1 != tensors.size())
    return reject();
  SmallVector<Labeled> operands;
  std::map<int64_t, int> counts;
  for (const Tensor &tensor : tensors) {
    StringRef text;
    std::tie(text, inputs) = inputs.split(',');
    Labels labels = parseLabels(
        text,
        tensor.getRank() - static_cast<int64_t>(parseLabels(text, 0).size()));
    if (labels.size() != tensor.shape.size())
      return reject();
    for (int64_t label : labels)
      ++counts[label];
    // Under autocast, the operands are wider than the result.
    operands.push_back({builder.convert(tensor, dtype), labels});
  }

  Labels result =
      parseLabels(output, counts.empty() ? 0 : -counts.begin()->first);
  if (!equation.contains("->"))
    for (auto [label, count] : counts)
      if (label < 0 || count == 1)
        result.push_back(label);
  if (llvm::any_of(result, [&](int64_t label) {
        return !counts.count(label) || llvm::count(result, label) > 1;
      }))
    return reject();
  return contractAll(builder, operands, result, dtype);
}

void addEinsumOperators(OperatorTable &table) {
  table.addView("einsum", "str equation, Tensor[] tensors, Any path",
                [](TensorBuilder &builder, const Call &call) {
                  return builder.convert(
                      buildEinsum(builder, call.getString("equation"),
                                  call.getTensors("tensors"), call.dtype),
                      call.dtype);
                });
  table.add("tensordot",
            "Tensor self, Tensor other, Dim[] dims_self, int[] dims_other",
            [](TensorBuilder &builder, const Call &call) {
              return contractPairs(builder, call, call.getInts("dims_self"),
                                   call.getInts("dims_other"));
            });
  table.add("inner", "Tensor self, Tensor other", lowerInner);
  table.add("kron", "Tensor self, Tensor other", lowerKronecker);
  table.add("bilinear",
            "Tensor input1, Tensor input2, Tensor weight, Operand bias=0",
            lowerBilinear);
  table.add("_trilinear",
            "Tensor i1, Tensor i2, Tensor i3, int[] expand1, "
            "int[] expand2, int[] expand3, int[] sumdim, Any unroll_dim",
            lowerTrilinear);
  table.add("cross", "Tensor self, Tensor other, Dim? dim", lowerCross);
  table.add("linalg_cross", "Tensor self, Tensor other, Dim dim=-1",
            lowerCross);
  table.add("linalg_vecdot", "Tensor x, Tensor y, int dim=-1", lowerVectorDot);
}

} // namespace symshape
