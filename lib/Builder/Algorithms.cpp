//===- Algorithms.cpp - Scatters, searches and sorts ----------------------===//

#include "symshape/Builder/Algorithms.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace symshape {

/// Up to this length, comparing all pairs is quicker than merging.
static constexpr int64_t kMaxCountingSort = 256;

Tensor scatter(TensorBuilder &builder, CombiningKind kind, const Tensor &dest,
               const Tensor &indices, const Tensor &updates, int64_t dim,
               Collisions collisions) {
  Tensor result = dest;
  if (!builder.hasFailed())
    result.value = ScatterOp::create(builder.builder, dest.value.getType(),
                                     kind, dest.value, indices.value,
                                     builder.convert(updates, dest.dtype).value,
                                     dim, collisions == Collisions::None);
  return result;
}

Tensor reduceSegments(TensorBuilder &builder, CombiningKind kind,
                      const Tensor &source, const Tensor &starts,
                      const Tensor &ends) {
  Tensor result = source;
  result.shape.front() = starts.shape.front();
  result.value = SegmentReduceOp::create(
      builder.builder, builder.getType(result.shape, result.dtype), kind,
      source.value, starts.value, ends.value);
  return result;
}

Tensor accumulateCounts(TensorBuilder &builder, const Tensor &counts) {
  Tensor sums = builder.convert(counts, DType::Int64);
  sums.value =
      ScanOp::create(builder.builder, CombiningKind::addi, sums.value, 0);
  return sums;
}

Tensor pickRows(TensorBuilder &builder, const Tensor &source,
                const Tensor &positions) {
  Shape shape = positions.shape;
  llvm::append_range(shape, llvm::drop_begin(source.shape));
  return builder.generate(
      shape, source.dtype, builder.broadcastTo(positions, positions.shape),
      [&](Body &body) {
        SmallVector<Number> index{body.clamp(body[0], source.shape.front())};
        for (int64_t dim : llvm::seq<int64_t>(1, source.getRank()))
          index.push_back(body.getIndex(positions.getRank() + dim - 1));
        return body.extract(source, index);
      });
}

//===----------------------------------------------------------------------===//
// Compaction
//===----------------------------------------------------------------------===//

Tensor findTrue(TensorBuilder &builder, const Tensor &mask) {
  // PyTorch gives all uses of one mask the same size, with no assert.
  return builder.memoize(mask.value, [&] {
    Tensor flags = builder.convert(builder.flatten(mask), DType::Bool);
    // A false element gets the place -1, which the scatter skips.
    Tensor places = builder.map(
        {flags, accumulateCounts(builder, flags)}, DType::Int64, DType::Int64,
        [](Body &x) { return x[0] * x[1] - x[1].like(1); });
    Expr count = builder.readSize(builder.sum(flags, 0, DType::Int64),
                                  flags.shape.front());
    Tensor zeros = builder.full(count, 0.0, DType::Int64);
    return scatter(builder, CombiningKind::assign, zeros, places,
                   builder.iota(flags.shape, 0), 0, Collisions::None);
  });
}

Tensor findNonzero(TensorBuilder &builder, const Tensor &mask) {
  Tensor offsets = findTrue(builder, mask);
  Shape shape{offsets.shape.front(), builder.constant(mask.getRank())};
  return builder.generate(
      shape, DType::Int64, builder.broadcastTo(offsets, offsets.shape),
      [&](Body &body) {
        Number rest = body[0], picked = rest;
        for (int64_t dim = mask.getRank() - 1; dim > 0; --dim) {
          Number size = maximum(body.get(mask.shape[dim]), rest.like(1));
          Number quotient = rest / size;
          picked = where(body.getIndex(1) == rest.like(dim),
                         rest - quotient * size, picked);
          rest = quotient;
        }
        return where(body.getIndex(1) == rest.like(0), rest, picked);
      });
}

//===----------------------------------------------------------------------===//
// Searching and sorting
//===----------------------------------------------------------------------===//

static Number isLess(Number lhs, Number rhs) {
  return isFloat(lhs.dtype) ? (lhs < rhs) | (~isNaN(lhs) & isNaN(rhs))
                            : lhs < rhs;
}

/// For each element of `values`, the largest count below `2^steps` that is
/// accepted, or 0. If a count is accepted, so must all smaller ones be.
static Tensor bisect(TensorBuilder &builder, const Tensor &values, Expr steps,
                     function_ref<Number(Body &, Number count)> accepts) {
  int64_t rank = values.getRank();
  Access inputs[] = {
      builder.broadcastTo(values, values.shape),
      {builder.full(steps, 0.0, DType::Bool), {builder.getLoop(rank)}}};
  Tensor zeros = builder.full(values.shape, 0.0, DType::Int64);
  return builder.accumulate(
      rank + 1, inputs, builder.broadcastTo(zeros, zeros.shape),
      [&](Body &body) {
        Number found = body[2];
        Number next = found + found.like(1).apply<arith::ShLIOp>(
                                  body.get(steps - 1) - body.getIndex(rank));
        return SmallVector{where(accepts(body, next), next, found)};
      })[0];
}

/// An element of the line of `tensor` that the body's leading loops pick.
static Number readLine(Body &body, const Tensor &tensor, Number position) {
  SmallVector<Number> index;
  for (int64_t dim : llvm::seq(tensor.getRank() - 1))
    index.push_back(body.getIndex(dim));
  index.push_back(body.clamp(position, tensor.shape.back()));
  return body.extract(tensor, index);
}

Tensor searchSorted(TensorBuilder &builder, const Tensor &sorted,
                    const Tensor &values, bool countsEqual) {
  Expr length = sorted.shape.back(), steps = builder.constant(48);
  for (int64_t bits : {24, 16, 12, 8, 4, 0})
    steps =
        select(lt(length, int64_t{1} << bits), builder.constant(bits), steps);
  if (builder.proves(eq(length, 0)))
    return builder.full(values.shape, 0.0, DType::Int64);
  return bisect(
      builder, values, builder.simplify(steps), [&](Body &body, Number count) {
        Number element = readLine(body, sorted, count - count.like(1));
        return (count <= body.get(length)) &
               (countsEqual ? ~isLess(body[0], element)
                            : isLess(element, body[0]));
      });
}

Sorted sort(TensorBuilder &builder, const Tensor &keys, bool isDescending) {
  int64_t last = keys.getRank() - 1;
  Expr length = keys.shape.back();
  Tensor indices = builder.iota(keys.shape, last);
  auto precedes = [&](Number other, Number key, Number wasBefore) {
    if (isDescending)
      std::swap(other, key);
    return where(wasBefore, ~isLess(key, other), isLess(other, key));
  };
  auto moveTo = [&](const Tensor &places, ArrayRef<Tensor> tensors) {
    return llvm::map_to_vector(tensors, [&](const Tensor &tensor) {
      return scatter(builder, CombiningKind::assign,
                     builder.full(tensor.shape, 0.0, tensor.dtype), places,
                     tensor, last, Collisions::None);
    });
  };

  Tensors sorted;
  if (builder.proves(le(length, kMaxCountingSort))) {
    Access key = builder.broadcastTo(keys, keys.shape), other = key;
    other.index.back() = builder.getLoop(last + 1);
    Access zeros{builder.full(keys.shape, 0.0, DType::Int64), key.index};
    Tensor places =
        builder.accumulate(last + 2, {key, other}, zeros, [&](Body &x) {
          Number wasBefore = x.getIndex(last + 1) < x.getIndex(last);
          return SmallVector{x[2] +
                             precedes(x[1], x[0], wasBefore).to(DType::Int64)};
        })[0];
    sorted = moveTo(places, {keys, indices});
    return {sorted[0], sorted[1]};
  }

  // Each pass merges pairs of runs. An element moves on by the number of
  // elements that precede it in the other run.
  ImplicitLocOpBuilder &ir = builder.builder;
  Value greatest = arith::IndexCastOp::create(
      ir, ir.getI64Type(), builder.build(max(length - 1, builder.constant(0))));
  Expr passes =
      builder.constant(64) -
      builder.wrapScalar(math::CountLeadingZerosOp::create(ir, greatest),
                         builder.constant(0), builder.constant(64));
  sorted = builder.repeat(
      passes, {keys, indices}, [&](Expr pass, ArrayRef<Tensor> runs) {
        auto getWidth = [&](Body &body) {
          return body.get(builder.constant(1))
              .apply<arith::ShLIOp>(body.get(pass));
        };
        Tensor counts =
            bisect(builder, runs[0], pass + 1, [&](Body &body, Number count) {
              Number width = getWidth(body), here = body.getIndex(last);
              Number there = ((here & -width) ^ width) + count - count.like(1);
              return (count <= width) & (there < body.get(length)) &
                     precedes(readLine(body, runs[0], there), body[0],
                              there < here);
            });
        return moveTo(builder.map(Operand(counts), DType::Int64, DType::Int64,
                                  [&](Body &body) {
                                    return (body.getIndex(last) &
                                            ~getWidth(body)) +
                                           body[0];
                                  }),
                      runs);
      });
  return {sorted[0], sorted[1]};
}

Sorted selectFirst(TensorBuilder &builder, const Tensor &keys, Expr count,
                   bool isDescending) {
  int64_t last = keys.getRank() - 1;
  Expr length = keys.shape.back(), zero = builder.constant(0);
  auto takeFirst = [&](const Tensor &tensor, Expr number) {
    return builder.slice(tensor, last, zero, number);
  };
  if (builder.proves(le(length, kMaxCountingSort)) ||
      !builder.proves(le(count, kMaxCountingSort))) {
    Sorted sorted = sort(builder, keys, isDescending);
    return {takeFirst(sorted.values, count), takeFirst(sorted.indices, count)};
  }

  // With the keys in rows, those that come first are all in the columns whose
  // own first keys come first. Past its end, a line has keys that come last.
  constexpr int64_t kRows = 32;
  double worst = isDescending          ? -INFINITY
                 : isFloat(keys.dtype) ? NAN
                                       : INFINITY;
  auto readKey = [&](Body &body, Number position) {
    return where(position < body.get(length), readLine(body, keys, position),
                 worst);
  };
  Expr width = builder.simplify(ceilDiv(length, kRows));
  Shape shape = keys.shape;
  shape.back() = width;
  Tensor firsts = builder.accumulate(
      last + 2,
      {{builder.full(builder.constant(kRows), 0.0, DType::Bool),
        {builder.getLoop(last + 1)}}},
      builder.broadcastTo(builder.full(shape, worst, keys.dtype), shape),
      [&](Body &x) {
        Number key =
            readKey(x, x.getIndex(last + 1) * x.get(width) + x.getIndex(last));
        return SmallVector{where(
            isDescending ? isLess(x[1], key) : isLess(key, x[1]), key, x[1])};
      })[0];
  // In their first order, the candidates keep those fillers at the end.
  Expr kept = builder.simplify(min(count, width));
  Tensor columns =
      sort(builder,
           takeFirst(sort(builder, firsts, isDescending).indices, kept),
           /*isDescending=*/false)
          .values;
  auto locate = [&](Body &body, Number candidate) {
    Number divisor = body.get(max(kept, builder.constant(1))),
           row = candidate / divisor;
    return row * body.get(width) +
           readLine(body, columns, candidate - row * divisor);
  };
  shape.back() = kept * kRows;
  Sorted best =
      sort(builder,
           builder.generate(shape, keys.dtype, {},
                            [&](Body &x) {
                              return readKey(x, locate(x, x.getIndex(last)));
                            }),
           isDescending);
  return {takeFirst(best.values, count),
          builder.map(Operand(takeFirst(best.indices, count)), DType::Int64,
                      DType::Int64, [&](Body &x) { return locate(x, x[0]); })};
}

} // namespace symshape
