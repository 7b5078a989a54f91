//===- Winograd.cpp - 3x3 convolutions with fewer products ----------------===//
//
// Winograd's F(2x2, 3x3). Along one dimension, two results y of four inputs d
// and three weights g take the four products
//
//   m0 = (d0 - d2) * g0                   y0 = m0 + m1 + m2
//   m1 = (d1 + d2) * (g0 + g1 + g2) / 2   y1 = m1 - m2 - m3
//   m2 = (d2 - d1) * (g0 - g1 + g2) / 2
//   m3 = (d1 - d3) * g2
//
// Along two, that is 16 products in place of 36. Summed over the channels, each
// of the 16 is a matmul. No result depends on an input outside its own window.
//
//===----------------------------------------------------------------------===//

#include "Tabulate.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Builder/Number.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_WINOGRADPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// With fewer channels or filters, the transforms cost more than they save.
constexpr int64_t kMinChannels = 128;

/// The members are loop positions.
struct Convolution {
  Contraction contraction;
  unsigned channel = 0;
  /// For each of the two dimensions of the image.
  SmallVector<unsigned, 2> placements, window;
};

/// The row loop that the window's loop is added to, with no stride or dilation.
std::optional<unsigned> findPlacement(Contraction &contraction,
                                      unsigned window) {
  AffineMap map = contraction.op.getMatchingIndexingMap(contraction.lhs);
  auto getLoop = [&](unsigned loop) {
    return getAffineDimExpr(loop, map.getContext());
  };
  auto isUsedOnce = [&](unsigned loop) {
    return llvm::count_if(map.getResults(), [&](AffineExpr part) {
             return part.isFunctionOfDim(loop);
           }) == 1;
  };
  for (unsigned row : contraction.rows)
    if (llvm::is_contained(map.getResults(), getLoop(row) + getLoop(window)) &&
        isUsedOnce(row) && isUsedOnce(window))
      return row;
  return std::nullopt;
}

std::optional<Convolution> matchConvolution(linalg::GenericOp op,
                                            ElementIndexing &indexing) {
  std::optional<Contraction> contraction = matchContraction(op);
  if (!contraction || contraction->reduced.size() != 3 ||
      !llvm::all_of(op->getOperands(), [](Value operand) {
        return getElementTypeOrSelf(operand).isF32();
      }))
    return std::nullopt;
  Convolution found{*contraction, 0, {}, {}};
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (unsigned loop : contraction->reduced) {
    if (std::optional<unsigned> row = findPlacement(*contraction, loop);
        row && extents[loop] == 3) {
      found.placements.push_back(*row);
      found.window.push_back(loop);
    } else {
      found.channel = loop;
    }
  }
  if (found.window.size() != 2 ||
      std::min(extents[found.channel], extents[contraction->column]) <
          kMinChannels)
    return std::nullopt;

  Shape loops = indexing.createLoops(indexing.getLoopExtents(op));
  auto findSource = [&](OpOperand *operand) {
    return indexing.skipViews(indexing.getOperandElement(*operand, loops));
  };
  Expr stride = getStride(indexing.getOffset(findSource(contraction->lhs)),
                          loops[found.channel]);
  if (!stride || !stride.is(1) ||
      !isWeight(findSource(contraction->rhs).tensor))
    return std::nullopt;
  return found;
}

/// Each tensor is indexed by the two numbers of its product, and then by some
/// of the convolution's loops. The placements count tiles of two.
class WinogradBuilder {
public:
  WinogradBuilder(const Convolution &convolution, SizeAnalysis &sizes,
                  ElementIndexing &indexing);

  Value build();

private:
  using Loops = SmallVector<unsigned>;

  Shape getShape(ArrayRef<unsigned> loops);
  /// The position of each of the convolution's loops; 0 if it is not given.
  Shape getPositions(ArrayRef<unsigned> loops, ArrayRef<Expr> index);
  Value transformImage(ArrayRef<unsigned> loops);
  Value transformFilters(ArrayRef<unsigned> loops);
  Value multiply();
  Expr constant(int64_t value) { return sizes.getContext().getConstant(value); }

  const Convolution &convolution;
  linalg::GenericOp op;
  SizeAnalysis &sizes;
  ElementIndexing &indexing;
  Type type;
  Shape extents;
  Loops resultLoops;
};

Number read(Formula &x, const Element &element) {
  return {&x.builder, x.read(element)};
}
Number holds(Formula &x, Expr condition) {
  return {&x.builder, x.exprs.build(condition), DType::Bool};
}
Number getSign(Number model, Number isNegative) {
  return where(isNegative, -1, model.like(1));
}

/// Applies a transform along both dimensions.
template <typename Transform>
Value alongBoth(Transform transform,
                function_ref<Number(ArrayRef<Expr>)> getTerm) {
  return transform(0,
                   [&](Expr first) {
                     return transform(1, [&](Expr second) {
                       return getTerm({first, second});
                     });
                   })
      .value;
}

WinogradBuilder::WinogradBuilder(const Convolution &convolution,
                                 SizeAnalysis &sizes, ElementIndexing &indexing)
    : convolution(convolution), op(convolution.contraction.op), sizes(sizes),
      indexing(indexing), type(getElementTypeOrSelf(op.getResult(0))),
      extents(indexing.getLoopExtents(op)) {
  AffineMap output = op.getIndexingMapsArray().back();
  for (unsigned dim : llvm::seq(output.getNumResults()))
    resultLoops.push_back(output.getDimPosition(dim));
}

Shape WinogradBuilder::getShape(ArrayRef<unsigned> loops) {
  Shape shape(2, constant(4));
  for (unsigned loop : loops)
    shape.push_back(sizes.getFacts(op).simplify(
        ceilDiv(extents[loop],
                llvm::is_contained(convolution.placements, loop) ? 2 : 1)));
  return shape;
}

Shape WinogradBuilder::getPositions(ArrayRef<unsigned> loops,
                                    ArrayRef<Expr> index) {
  Shape positions(extents.size(), constant(0));
  for (auto [loop, position] :
       llvm::zip_equal(loops, index.take_back(loops.size())))
    positions[loop] = position;
  return positions;
}

Value WinogradBuilder::transformImage(ArrayRef<unsigned> loops) {
  return tabulate(op, sizes, getShape(loops), type, [&](Formula &x) {
    auto transform = [&](unsigned dim, function_ref<Number(Expr)> get) {
      Expr m = x.index[dim];
      Number first = get(select(eq(m, 3), constant(1), m));
      Number second =
          get(select(eq(m, 3), m, select(eq(m, 2), constant(1), constant(2))));
      return first + second * getSign(first, holds(x, ne(m, 1)));
    };
    return alongBoth(transform, [&](ArrayRef<Expr> offsets) {
      Shape positions = getPositions(loops, x.index);
      // What lies past the image goes only to a result past the last.
      for (auto [loop, offset] :
           llvm::zip_equal(convolution.placements, offsets))
        positions[loop] = min(positions[loop] * 2 + offset, extents[loop] + 1);
      return read(x, indexing.getOperandElement(*convolution.contraction.lhs,
                                                positions));
    });
  });
}

Value WinogradBuilder::transformFilters(ArrayRef<unsigned> loops) {
  return tabulate(op, sizes, getShape(loops), type, [&](Formula &x) {
    auto transform = [&](unsigned dim, function_ref<Number(Expr)> get) {
      Expr m = x.index[dim];
      Number g0 = get(constant(0)), g1 = get(constant(1)),
             g2 = get(constant(2));
      Number mixed = (g0 + g2 + g1 * getSign(g1, holds(x, eq(m, 2)))) * 0.5;
      return where(holds(x, eq(m, 0)), g0,
                   where(holds(x, eq(m, 3)), g2, mixed));
    };
    return alongBoth(transform, [&](ArrayRef<Expr> offsets) {
      Shape positions = getPositions(loops, x.index);
      for (auto [loop, offset] : llvm::zip_equal(convolution.window, offsets))
        positions[loop] = offset;
      return read(x, indexing.getOperandElement(*convolution.contraction.rhs,
                                                positions));
    });
  });
}

/// The window's loops are parallel here, and number the products.
Value WinogradBuilder::multiply() {
  Loops imageLoops(resultLoops), filterLoops(convolution.contraction.batch);
  imageLoops.back() = convolution.channel;
  filterLoops.append({convolution.contraction.column, convolution.channel});
  Value inputs[] = {transformImage(imageLoops), transformFilters(filterLoops)};
  Value zeros =
      tabulate(op, sizes, getShape(resultLoops), type, [&](Formula &x) {
        return arith::ConstantOp::create(x.builder,
                                         x.builder.getZeroAttr(type));
      });

  auto maps = llvm::map_to_vector(
      SmallVector{imageLoops, filterLoops, resultLoops}, [&](Loops loops) {
        loops.insert(loops.begin(), convolution.window.begin(),
                     convolution.window.end());
        return AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                                    op.getContext());
      });
  SmallVector<utils::IteratorType> iterators(op.getNumLoops(),
                                             utils::IteratorType::parallel);
  iterators[convolution.channel] = utils::IteratorType::reduction;
  OpBuilder builder(op);
  auto products = linalg::GenericOp::create(
      builder, op.getLoc(), zeros.getType(), inputs, zeros, maps, iterators);
  builder.cloneRegionBefore(op.getRegion(), products.getRegion(),
                            products.getRegion().end());
  return products.getResult(0);
}

Value WinogradBuilder::build() {
  Value products = multiply(), init = op.getDpsInits().front();
  Value result =
      tabulate(op, sizes, indexing.getShape(init), type, [&](Formula &x) {
        Shape positions = getPositions(resultLoops, x.index);
        auto transform = [&](unsigned dim, function_ref<Number(Expr)> get) {
          Expr y = mod(positions[convolution.placements[dim]], 2);
          Number first = get(y), second = get(y + 1), third = get(y + 2);
          return first + (second + third) * getSign(first, holds(x, eq(y, 1)));
        };
        Value sum = alongBoth(transform, [&](ArrayRef<Expr> numbers) {
          Shape index(numbers);
          for (unsigned loop : resultLoops)
            index.push_back(floorDiv(
                positions[loop],
                llvm::is_contained(convolution.placements, loop) ? 2 : 1));
          return read(x, {products, index});
        });
        return arith::AddFOp::create(x.builder, x.read({init, x.index}), sum);
      });
  OpBuilder builder(op);
  return builder.createOrFold<tensor::CastOp>(op.getLoc(), init.getType(),
                                              result);
}

struct WinogradPass : impl::WinogradPassBase<WinogradPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> candidates;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() == 3)
        candidates.push_back(op);
    });
    if (candidates.empty())
      return;
    SizeAnalysis sizes(getOperation());
    SmallVector<std::pair<linalg::GenericOp, Value>> replacements;
    for (linalg::GenericOp op : candidates) {
      ElementIndexing indexing(sizes, sizes.getFacts(op));
      if (std::optional<Convolution> convolution =
              matchConvolution(op, indexing))
        replacements.emplace_back(
            op, WinogradBuilder(*convolution, sizes, indexing).build());
    }
    for (auto [op, replacement] : replacements)
      IRRewriter(op).replaceOp(op, replacement);
  }
};

} // namespace
} // namespace symshape
