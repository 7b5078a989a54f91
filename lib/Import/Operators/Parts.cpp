//===- Parts.cpp - Slicing, splitting and joining -------------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {
namespace {

/// The part of a dimension that Python's `start:end:step` takes.
struct Range {
  Expr start, length;
};

Range clampRange(TensorBuilder &builder, Expr size, Expr start, Expr end,
                 int64_t step = 1) {
  Expr zero = builder.constant(0);
  auto clamp = [&](Expr bound, Expr omitted) {
    if (!bound)
      return omitted;
    return builder.simplify(
        select(lt(bound, 0), max(bound + size, zero), min(bound, size)));
  };
  start = clamp(start, zero);
  return {start,
          ceilDiv(builder.simplify(max(clamp(end, size) - start, zero)), step)};
}

std::optional<Range> getRange(TensorBuilder &builder, const Call &call) {
  if (call.getInt("step") < 1) {
    builder.fail() << "the step must be positive";
    return std::nullopt;
  }
  auto get = [&](StringRef name) {
    return call.has(name) ? call.getExpr(name) : Expr();
  };
  return clampRange(builder, call.getTensor().shape[call.getInt("dim")],
                    get("start"), get("end"), call.getInt("step"));
}

Datum lowerSlice(TensorBuilder &builder, const Call &call) {
  std::optional<Range> range = getRange(builder, call);
  if (!range)
    return {};
  return builder.slice(call.getTensor(), call.getInt("dim"), range->start,
                       range->length, call.getInt("step"));
}

/// The start of a part, counted from the front and guarded.
Expr locatePart(TensorBuilder &builder, Expr size, Expr start, Expr length) {
  start = builder.simplify(select(lt(start, 0), start + size, start));
  for (Expr fits : {ge(start, 0), ge(length, 0), le(start + length, size)})
    builder.require(fits, "the selected part must lie within its dimension");
  return start;
}

Datum lowerSliceScatter(TensorBuilder &builder, const Call &call) {
  std::optional<Range> range = getRange(builder, call);
  if (!range)
    return {};
  return builder.replaceSlice(call.getTensor(), call.getTensor("src"),
                              call.getInt("dim"), range->start, range->length,
                              call.getInt("step"));
}

Datum lowerSelectScatter(TensorBuilder &builder, const Call &call) {
  const Tensor &self = call.getTensor(), &source = call.getTensor("src");
  int64_t dim = call.getInt("dim");
  if (source.getRank() + 1 != self.getRank())
    return builder.fail() << "the source must have one dimension fewer";
  Expr one = builder.constant(1);
  return builder.replaceSlice(
      self, builder.unsqueeze(source, dim), dim,
      locatePart(builder, self.shape[dim], call.getExpr("index"), one), one);
}

Datum splitBySizes(TensorBuilder &builder, const Call &call,
                   ArrayRef<Expr> sizes) {
  const Tensor &self = call.getTensor();
  int64_t dim = call.getInt("dim");
  Datum::List parts;
  Expr start = builder.constant(0);
  for (Expr size : sizes) {
    parts.emplace_back(narrow(builder, self, dim, start, size));
    start = start + size;
  }
  builder.require(eq(start, self.shape[dim]),
                  "the parts must add up to the whole");
  return parts;
}

/// The number of parts is fixed by the trace. The last one may be short. An
/// empty dimension gives `numEmpty` parts.
Datum splitEvenly(TensorBuilder &builder, const Call &call, Expr size,
                  int64_t numEmpty) {
  if (call.numResults == 0)
    return Datum::List();
  Expr whole = call.getTensor().shape[call.getInt("dim")],
       least = builder.constant(1);
  if (call.numResults == numEmpty)
    least = min(least, whole);
  Shape sizes(call.numResults, size);
  sizes.back() = whole - size * (call.numResults - 1);
  builder.require(logicalAnd(ge(sizes.back(), builder.simplify(least)),
                             le(sizes.back(), size)),
                  "the number of parts must be the one that was traced");
  return splitBySizes(builder, call, sizes);
}

Datum lowerUnbind(TensorBuilder &builder, const Call &call) {
  int64_t dim = call.getInt("dim");
  builder.require(eq(call.getTensor().shape[dim], call.numResults),
                  "the number of parts must be the one that was traced");
  Datum::List parts;
  for (int64_t index : llvm::seq(call.numResults))
    parts.emplace_back(
        selectOne(builder, call.getTensor(), dim, builder.constant(index)));
  return parts;
}

Datum join(TensorBuilder &builder, const Call &call, SmallVector<Tensor> parts,
           int64_t dim) {
  llvm::erase_if(parts, [&](const Tensor &part) {
    if (part.getRank() == call.rank)
      return false;
    // PyTorch lets an empty vector stand in for any rank.
    builder.require(eq(builder.context.getProduct(part.shape), 0),
                    "joined tensors must have one rank");
    return true;
  });
  if (parts.empty() || dim >= call.rank)
    return builder.fail() << "has nothing to join";
  return builder.concatenate(parts, dim, call.dtype);
}

Datum lowerJoin(TensorBuilder &builder, const Call &call, bool addsDim) {
  int64_t dim = call.getInt("dim");
  SmallVector<Tensor> parts = call.getTensors("tensors");
  if (addsDim)
    for (Tensor &part : parts)
      part = builder.unsqueeze(part, std::min(dim, part.getRank()));
  return join(builder, call, parts, dim);
}

/// At the given indices, or into a number of parts that differ by at most 1.
Datum splitAt(TensorBuilder &builder, const Call &call, int64_t dim) {
  const Tensor &self = call.getTensor();
  if (dim >= self.getRank())
    return builder.fail() << "needs more dimensions";
  Expr size = self.shape[dim];
  Shape ends = call.getExprs("indices");
  if (call.has("sections")) {
    builder.require(eq(call.getExpr("sections"), call.numResults),
                    "the number of parts must be the one that was traced");
    for (int64_t part = 1; part < call.numResults; ++part)
      ends.push_back(floorDiv(size, call.numResults) * part +
                     min(mod(size, call.numResults), builder.constant(part)));
  }
  ends.emplace_back();
  Datum::List parts;
  Expr start;
  for (Expr end : ends) {
    Range range = clampRange(builder, size, std::exchange(start, end), end);
    parts.emplace_back(builder.slice(self, dim, range.start, range.length));
  }
  return parts;
}

/// `vsplit`, `hsplit` and `dsplit`.
Datum splitAlong(TensorBuilder &builder, const Call &call, int64_t dim) {
  const Tensor &self = call.getTensor();
  if (dim == 1 && self.getRank() == 1)
    dim = 0;
  if (call.has("sections") && dim < self.getRank())
    builder.require(eq(mod(self.shape[dim], call.numResults), 0),
                    "the parts must be equal");
  return splitAt(builder, call, dim);
}

enum class Stack : uint8_t { Rows, Columns, Depth, VectorsAsColumns };

Datum lowerStack(TensorBuilder &builder, const Call &call, Stack kind) {
  SmallVector<Tensor> parts = call.getTensors("tensors");
  for (Tensor &part : parts) {
    if (kind == Stack::VectorsAsColumns && part.getRank() < 2)
      part = builder.unsqueeze(builder.flatten(part), 1);
    part = atLeast(builder, part,
                   kind == Stack::Depth  ? 3
                   : kind == Stack::Rows ? 2
                                         : 1);
  }
  return join(builder, call, parts,
              kind == Stack::Depth ? 2 : kind != Stack::Rows && call.rank > 1);
}

Datum lowerPadSequences(TensorBuilder &builder, const Call &call) {
  SmallVector<Tensor> sequences = call.getTensors("sequences");
  Expr zero = builder.constant(0), longest = zero;
  for (const Tensor &sequence : sequences) {
    if (sequence.shape.empty())
      return builder.fail() << "a sequence needs a length";
    longest = builder.simplify(max(longest, sequence.shape[0]));
  }
  int64_t dim = call.getBool("batch_first") ? 0 : 1;
  bool padsLeft = call.getString("padding_side") == "left";
  for (Tensor &sequence : sequences) {
    Expr missing = longest - sequence.shape[0];
    sequence = builder.unsqueeze(
        padDim(builder, sequence, 0, padsLeft ? missing : zero,
               padsLeft ? zero : missing, call.getOperand("padding_value")),
        dim);
  }
  return join(builder, call, sequences, dim);
}

Datum lowerBlockDiagonal(TensorBuilder &builder, const Call &call) {
  SmallVector<Tensor> blocks = call.getTensors("tensors");
  Expr before = builder.constant(0), after = before;
  for (Tensor &block : blocks) {
    block = atLeast(builder, block, 2);
    after = after + block.shape[1];
  }
  for (Tensor &block : blocks) {
    Expr width = block.shape[1];
    after = after - width;
    block = padDim(builder, block, 1, std::exchange(before, before + width),
                   after, 0.0);
  }
  return join(builder, call, blocks, 0);
}

} // namespace

Tensor narrow(TensorBuilder &builder, const Tensor &self, int64_t dim,
              Expr start, Expr length) {
  return builder.slice(
      self, dim, locatePart(builder, self.shape[dim], start, length), length);
}

Tensor selectOne(TensorBuilder &builder, const Tensor &self, int64_t dim,
                 Expr index) {
  return builder.squeeze(narrow(builder, self, dim, index, builder.constant(1)),
                         dim);
}

void addPartOperators(OperatorTable &table) {
  table.addView(
      "slice.Tensor",
      "Tensor self, Dim dim=0, SymInt? start, SymInt? end, int step=1",
      lowerSlice);
  table.addView("narrow", "Tensor self, Dim dim, SymInt start, SymInt length",
                [](TensorBuilder &builder, const Call &call) {
                  return narrow(builder, call.getTensor(), call.getInt("dim"),
                                call.getExpr("start"), call.getExpr("length"));
                });
  table.addView("select.int", "Tensor self, Dim dim, SymInt index",
                [](TensorBuilder &builder, const Call &call) {
                  return selectOne(builder, call.getTensor(),
                                   call.getInt("dim"), call.getExpr("index"));
                });
  table.addView("unbind.int", "Tensor self, Dim dim=0", lowerUnbind);
  table.addView("split.Tensor unsafe_split.Tensor",
                "Tensor self, SymInt split_size, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  return splitEvenly(builder, call, call.getExpr("split_size"),
                                     /*numEmpty=*/1);
                });
  table.addView("split_with_sizes unsafe_split_with_sizes",
                "Tensor self, SymInt[] split_sizes, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  return splitBySizes(builder, call,
                                      call.getExprs("split_sizes"));
                });
  table.addView("chunk unsafe_chunk", "Tensor self, int chunks, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  Expr size = call.getTensor().shape[call.getInt("dim")];
                  int64_t chunks = call.getInt("chunks");
                  return splitEvenly(builder, call, -floorDiv(-size, chunks),
                                     chunks);
                });
  table.addView("split.sizes", "Tensor self, SymInt[] split_size, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  return splitBySizes(builder, call,
                                      call.getExprs("split_size"));
                });
  table.addView("tensor_split.sections tensor_split.indices",
                "Tensor self, SymInt? sections, SymInt[] indices, Dim dim=0",
                [](TensorBuilder &builder, const Call &call) {
                  return splitAt(builder, call, call.getInt("dim"));
                });
  for (auto [dim, letter] : llvm::enumerate(StringRef("vhd")))
    table.addView(llvm::formatv("{0}split.int {0}split.array", letter).str(),
                  "Tensor self, SymInt? sections, SymInt[] indices",
                  with(splitAlong, static_cast<int64_t>(dim)));

  for (bool addsDim : {false, true})
    table.add(addsDim ? "stack" : "cat concat concatenate",
              "Tensor[] tensors, NewDim dim=0", with(lowerJoin, addsDim));
  table.add("vstack row_stack", "Tensor[] tensors",
            with(lowerStack, Stack::Rows));
  table.add("hstack", "Tensor[] tensors", with(lowerStack, Stack::Columns));
  table.add("dstack", "Tensor[] tensors", with(lowerStack, Stack::Depth));
  table.add("column_stack", "Tensor[] tensors",
            with(lowerStack, Stack::VectorsAsColumns));
  table.add("pad_sequence",
            "Tensor[] sequences, bool batch_first=false, "
            "float padding_value=0, str padding_side=\"right\"",
            lowerPadSequences);
  table.add("block_diag", "Tensor[] tensors", lowerBlockDiagonal);

  table.add("slice_scatter",
            "Tensor self, Tensor src, Dim dim=0, SymInt? start, "
            "SymInt? end, int step=1",
            lowerSliceScatter);
  table.add("select_scatter", "Tensor self, Tensor src, Dim dim, SymInt index",
            lowerSelectScatter);
  table.addCopiesOf(
      "narrow select.int slice.Tensor split.Tensor split_with_sizes "
      "unbind.int");
}

} // namespace symshape
