//===- Matmul.cpp - Matrix products ---------------------------------------===//

#include "Operators.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {

Tensor buildLinear(TensorBuilder &builder, const Tensor &input,
                   const Tensor &weight, const Tensor *bias) {
  Tensor product = buildMatmul(
      builder, input,
      weight.getRank() == 2 ? builder.transpose(weight, 0, 1) : weight);
  if (!bias)
    return product;
  return builder.map({product, *bias}, product.dtype, product.dtype,
                     [](Body &x) { return x[0] + x[1]; });
}

Tensor buildMatmul(TensorBuilder &builder, Tensor lhs, Tensor rhs) {
  if (lhs.shape.empty() || rhs.shape.empty()) {
    builder.fail() << "cannot multiply a tensor of rank 0 as a matrix";
    return lhs;
  }
  builder.require(
      eq(lhs.shape.back(), rhs.shape[std::max<int64_t>(rhs.getRank() - 2, 0)]),
      "the inner sizes of a matrix product must agree");
  auto getBatch = [](const Tensor &operand) {
    return ArrayRef(operand.shape)
        .drop_back(std::min<int64_t>(operand.getRank(), 2));
  };
  Shape shape = builder.broadcast(getBatch(lhs), getBatch(rhs));
  Access left{lhs, builder.alignRight(getBatch(lhs), shape)};
  Access right{rhs, builder.alignRight(getBatch(rhs), shape)};
  auto addLoop = [&](Expr size) {
    shape.push_back(size);
    return builder.getLoop(static_cast<int64_t>(shape.size()) - 1);
  };
  // A vector has no rows, or no columns.
  if (lhs.getRank() > 1)
    left.index.push_back(addLoop(lhs.shape[lhs.getRank() - 2]));
  AffineExpr column =
      rhs.getRank() > 1 ? addLoop(rhs.shape.back()) : AffineExpr();
  Tensor zeros = builder.full(shape, 0.0, getMathType(lhs.dtype));
  left.index.push_back(builder.getLoop(zeros.getRank()));
  right.index.push_back(left.index.back());
  if (column)
    right.index.push_back(column);
  return buildContraction(builder, zeros.getRank() + 1, left, right,
                          builder.broadcastTo(zeros, shape));
}

/// Under autocast, the operands are wider than the result.
static Tensor multiply(TensorBuilder &builder, const Call &call,
                       const Tensor &lhs, const Tensor &rhs) {
  Tensor left = builder.convert(lhs, call.dtype);
  return buildMatmul(builder, left, builder.convert(rhs, call.dtype));
}

static Datum lowerLinear(TensorBuilder &builder, const Call &call) {
  Tensor input = builder.convert(call.getTensor("input"), call.dtype);
  Tensor weight = builder.convert(call.getTensor("weight"), call.dtype);
  return builder.convert(
      buildLinear(builder, input, weight, call.get("bias").getIf<Tensor>()),
      call.dtype);
}

static Datum lowerMultiDot(TensorBuilder &builder, const Call &call) {
  SmallVector<Tensor> factors = call.getTensors("tensors");
  if (factors.empty())
    return builder.fail() << "has nothing to multiply";
  Tensor product = factors.front();
  for (const Tensor &factor : llvm::drop_begin(factors))
    product = multiply(builder, call, product, factor);
  return builder.convert(product, call.dtype);
}

/// A mixture of experts: each run of rows is multiplied by its own matrix. The
/// host reads where each run ends. Rows past the last are 0.
static Datum lowerGroupedProduct(TensorBuilder &builder, const Call &call,
                                 const char *rowsName,
                                 const char *matricesName) {
  Tensor rows = builder.convert(call.getTensor(rowsName), call.dtype);
  Tensor matrices = builder.convert(call.getTensor(matricesName), call.dtype);
  if (!call.has("offs"))
    return builder.convert(buildMatmul(builder, rows, matrices), call.dtype);
  Tensor ends = builder.convert(call.getTensor("offs"), DType::Int64);
  if (rows.getRank() != 2 || matrices.getRank() != 3 || ends.getRank() != 1)
    return builder.fail() << "only the rows of a matrix can be grouped";
  builder.require(eq(ends.shape[0], matrices.shape[0]),
                  "each group needs one offset");
  Tensor bounds =
      padDim(builder, ends, 0, builder.constant(1), builder.constant(0), 0.0);
  Tensor zeros =
      builder.full({rows.shape[0], matrices.shape[2]}, 0.0, call.dtype);
  return builder.repeat(
      matrices.shape[0], zeros,
      [&](Expr group, ArrayRef<Tensor> result) -> Tensors {
        Expr start = builder.read(selectOne(builder, bounds, 0, group));
        Expr end = builder.read(selectOne(builder, bounds, 0, group + 1));
        builder.require(
            logicalAnd(logicalAnd(ge(start, 0), le(start, end)),
                       le(end, rows.shape[0])),
            "the offsets of groups must rise, and stay within the rows");
        Tensor product =
            multiply(builder, call, builder.slice(rows, 0, start, end - start),
                     selectOne(builder, matrices, 0, group));
        Tensor positions =
            builder.generate(product.shape, DType::Int64, {}, [&](Body &x) {
              return x.getIndex(0) + x.get(start);
            });
        return {scatter(builder, CombiningKind::assign, result[0], positions,
                        builder.convert(product, call.dtype), 0,
                        Collisions::None)};
      })[0];
}

static void addProduct(OperatorTable &table, StringRef targets,
                       StringRef schema, StringRef other) {
  table.add(targets, schema, [=](TensorBuilder &builder, const Call &call) {
    return builder.convert(
        multiply(builder, call, call.getTensor(), call.getTensor(other)),
        call.dtype);
  });
}

static void addProductAndSum(OperatorTable &table, StringRef target,
                             StringRef schema, StringRef equation) {
  table.add(target, schema, [=](TensorBuilder &builder, const Call &call) {
    // The factors are the second and the third parameter.
    SmallVector<Tensor> factors;
    for (StringRef parameter : llvm::drop_begin(llvm::split(schema, ", ")))
      if (parameter.consume_front("Tensor "))
        factors.push_back(call.getTensor(parameter));
    Tensor product = buildEinsum(builder, equation, factors, call.dtype);
    return builder.map({product, call.getOperand("alpha"), call.getTensor(),
                        call.getOperand("beta")},
                       product.dtype, call.dtype, [](Body &x) {
                         // With a beta of 0, not even NaN is taken from the
                         // addend.
                         return x[0] * x[1] + where(x[3], x[2] * x[3], x[3]);
                       });
  });
}

void addMatmulOperators(OperatorTable &table) {
  table.add("linear", "Tensor input, Tensor weight, Tensor? bias", lowerLinear);
  addProduct(table, "matmul linalg_matmul vdot", "Tensor self, Tensor other",
             "other");
  addProduct(table, "mm bmm", "Tensor self, Tensor mat2", "mat2");
  addProduct(table, "mv", "Tensor self, Tensor vec", "vec");
  addProduct(table, "dot", "Tensor self, Tensor tensor", "tensor");
  addProductAndSum(
      table, "addmm",
      "Tensor self, Tensor mat1, Tensor mat2, Operand beta=1, Operand alpha=1",
      "ik,kj->ij");
  addProductAndSum(table, "baddbmm",
                   "Tensor self, Tensor batch1, Tensor batch2, Operand beta=1, "
                   "Operand alpha=1",
                   "bik,bkj->bij");
  addProductAndSum(table, "addbmm",
                   "Tensor self, Tensor batch1, Tensor batch2, Operand beta=1, "
                   "Operand alpha=1",
                   "bik,bkj->ij");
  addProductAndSum(
      table, "addmv",
      "Tensor self, Tensor mat, Tensor vec, Operand beta=1, Operand alpha=1",
      "ik,k->i");
  addProductAndSum(
      table, "addr",
      "Tensor self, Tensor vec1, Tensor vec2, Operand beta=1, Operand alpha=1",
      "i,j->ij");
  table.add("_grouped_mm",
            "Tensor self, Tensor mat2, Tensor? offs, Any out_dtype",
            with(lowerGroupedProduct, "self", "mat2"));
  table.add("transformers.grouped_mm_fallback",
            "Tensor input, Tensor weight, Tensor offs",
            with(lowerGroupedProduct, "input", "weight"));
  table.add("linalg_multi_dot", "Tensor[] tensors", lowerMultiDot);
  table.add("outer ger", "Tensor self, Tensor vec2",
            [](TensorBuilder &builder, const Call &call) {
              const Tensor &self = call.getTensor();
              return builder.map({builder.unsqueeze(self, self.getRank()),
                                  call.getTensor("vec2")},
                                 getMathType(call.dtype), call.dtype,
                                 [](Body &x) { return x[0] * x[1]; });
            });
}

} // namespace symshape
