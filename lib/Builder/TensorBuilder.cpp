//===- TensorBuilder.cpp - Linalg ops from symbolic shapes ----------------===//

#include "symshape/Builder/TensorBuilder.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace symshape {

DType getResultType(ArrayRef<Operand> operands) {
  // Tensors with dimensions, tensors without, and Python numbers.
  std::optional<DType> tiers[3];
  for (const Operand &operand : operands) {
    const auto *tensor = std::get_if<Tensor>(&operand);
    const auto *expr = std::get_if<Expr>(&operand);
    DType dtype = DType::Float32;
    if (tensor)
      dtype = tensor->dtype;
    else if (expr)
      dtype = expr->isCondition() ? DType::Bool : DType::Int64;
    std::optional<DType> &tier = tiers[tensor ? tensor->shape.empty() : 2];
    tier = promote(tier.value_or(dtype), dtype);
  }
  // A lower tier counts only if it is of a higher category.
  auto category = [](DType dtype) {
    return isFloat(dtype) ? 2 : dtype != DType::Bool;
  };
  std::optional<DType> result;
  for (std::optional<DType> tier : tiers)
    if (tier && (!result || category(*tier) > category(*result)))
      result = tier;
  return result.value_or(DType::Float32);
}

double toDouble(Expr constant) {
  double real = 0;
  llvm::to_float(llvm::to_string(constant.getConstantTerm()), real);
  return real;
}

//===----------------------------------------------------------------------===//
// Body
//===----------------------------------------------------------------------===//

Number Body::getIndex(int64_t loop) {
  Value index = linalg::IndexOp::create(builder, loop);
  return {&builder,
          arith::IndexCastOp::create(builder, builder.getI64Type(), index),
          DType::Int64};
}

Number Body::get(const Operand &scalar, DType dtype) {
  Number model{&builder, Value(), dtype};
  if (const auto *real = std::get_if<double>(&scalar))
    return model.like(dtype == DType::Bool ? *real != 0 : *real);
  Expr expr = outer.simplify(std::get<Expr>(scalar));
  if (expr.isTrue() || expr.isFalse())
    return model.like(expr.isTrue());
  if (expr.isCondition())
    return Number{&builder, outer.build(expr), DType::Bool}.to(dtype);
  if (expr.isConstant() && isFloat(dtype))
    return model.like(toDouble(expr));
  // PyTorch takes constants up to 2^64, and wraps them.
  if (expr.isConstant() && !expr.asInt64())
    expr = mod(expr + INT64_MIN, outer.constant(INT64_MIN) * -2) + INT64_MIN;
  std::optional<int64_t> known = expr.asInt64();
  Value integer =
      known ? arith::ConstantIntOp::create(builder, *known, 64).getResult()
            : arith::IndexCastOp::create(builder, builder.getI64Type(),
                                         outer.build(expr));
  return Number{&builder, integer, DType::Int64}.to(dtype);
}

Number Body::extract(const Tensor &tensor, ArrayRef<Number> index) {
  auto toIndex = [&](Number position) -> Value {
    // A loop index that stays an index is proved to be in range.
    if (auto cast = position.value.getDefiningOp<arith::IndexCastOp>())
      return cast.getIn();
    return arith::IndexCastOp::create(builder, builder.getIndexType(),
                                      position.to(DType::Int64).value);
  };
  return {&builder,
          tensor::ExtractOp::create(builder, tensor.value,
                                    llvm::map_to_vector(index, toIndex)),
          tensor.dtype};
}

Number Body::check(Number condition, const Twine &reason, Number subject) {
  subject.value =
      AssertOp::create(builder, condition.value, reason, subject.value)
          .getResult(0);
  return subject;
}

Number Body::clamp(Number position, Expr size) {
  return maximum(minimum(position, get(size - 1)), position.like(0));
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

ExprBuilder TensorBuilder::getExprBuilder() {
  return {builder, builder.getLoc(), facts, [this](Expr symbol) -> Value {
            if (Value value = values.lookup(symbol))
              return value;
            fail() << "needs " << symbol.getName()
                   << ", which the file does not record";
            return arith::ConstantIndexOp::create(builder, 0);
          }};
}

Expr TensorBuilder::wrapScalar(Value value, Expr lower, Expr upper) {
  bool isBool = value.getType().isInteger(1);
  Expr symbol = context.createSymbol("u", lower ? lower : constant(INT64_MIN),
                                     upper ? upper : constant(INT64_MAX));
  unbacked.insert(symbol);
  Type index = builder.getIndexType();
  bind(symbol, isBool ? arith::IndexCastUIOp::create(builder, index, value)
                      : getValueOrCreateCastToIndexLike(
                            builder, builder.getLoc(), index, value));
  return isBool ? ge(symbol, 1) : symbol;
}

Tensor TensorBuilder::wrap(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Tensor wrapped{tensor, {}, DType::Float64};
  while (wrapped.dtype != DType::Bool &&
         getType(wrapped.dtype) != type.getElementType())
    wrapped.dtype = static_cast<DType>(llvm::to_underlying(wrapped.dtype) - 1);
  if (getType(wrapped.dtype) != type.getElementType())
    fail() << "elements of the type " << type.getElementType()
           << " are not supported";
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    wrapped.shape.push_back(
        ShapedType::isStatic(size)
            ? constant(size)
            : wrapScalar(SymSizeOp::create(builder, tensor, dim), constant(0),
                         constant(kSizeLimit - 1)));
  return wrapped;
}

Number TensorBuilder::readNumber(const Tensor &tensor) {
  require(eq(context.getProduct(tensor.shape), 1),
          "only a tensor of one element can be read as a number");
  Body host(*this, builder);
  return failed ? host.get(0.0, tensor.dtype)
                : host.extract(reshape(tensor, {}), {});
}

Expr TensorBuilder::read(const Tensor &tensor) {
  Number number = readNumber(tensor);
  return wrapScalar(
      (tensor.dtype == DType::Bool ? number : number.to(DType::Int64)).value);
}

Expr TensorBuilder::readSize(const Tensor &count, Expr bound) {
  Value source = reshape(count, {}).value;
  Expr size = wrapScalar(ReadSizeOp::create(builder, source, build(bound)),
                         constant(0), simplify(bound));
  // It counts elements that exist. PyTorch's own bounds may not fit in 64 bits.
  facts.assume(lt(size, kSizeLimit));
  return size;
}

Value TensorBuilder::build(Expr expr) {
  expr = simplify(expr);
  if (Value known = values.lookup(expr))
    return known;
  Value value = getExprBuilder().build(expr);
  return values[expr] = value;
}

SmallVector<OpFoldResult> TensorBuilder::buildMixed(ArrayRef<Expr> exprs) {
  SmallVector<OpFoldResult> results;
  for (auto [expr, size] :
       llvm::zip_equal(exprs, getStaticShape(simplify(exprs))))
    results.push_back(ShapedType::isDynamic(size) ? OpFoldResult(build(expr))
                                                  : builder.getIndexAttr(size));
  return results;
}

Shape TensorBuilder::simplify(ArrayRef<Expr> exprs) const {
  return llvm::map_to_vector(exprs, [&](Expr expr) { return simplify(expr); });
}

void TensorBuilder::require(Expr condition, const Twine &reason) {
  Truth truth = facts.decide(condition);
  if (truth == Truth::True)
    return;
  if (truth == Truth::False &&
      isa<func::FuncOp>(builder.getBlock()->getParentOp())) {
    fail() << "invalid at every shape: " << reason;
    return;
  }
  if (llvm::any_of(simplify(condition).getSymbols(),
                   [&](Expr symbol) { return unbacked.contains(symbol); }))
    AssertOp::create(builder, build(condition), reason);
  else
    GuardOp::create(builder, build(condition), reason);
  if (truth == Truth::Unknown)
    facts.assume(condition);
}

void TensorBuilder::requireSizes(ArrayRef<Expr> sizes) {
  for (Expr size : sizes)
    require(ge(size, 0), "a size cannot be negative");
}

InFlightDiagnostic TensorBuilder::fail() {
  failed = true;
  InFlightDiagnostic error = builder.emitError();
  if (auto node = dyn_cast<NameLoc>(builder.getLoc()))
    error << node.getName().strref() << ": ";
  return error;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

RankedTensorType TensorBuilder::getType(ArrayRef<Expr> shape, DType dtype) {
  return RankedTensorType::get(getStaticShape(simplify(shape)), getType(dtype));
}

Shape TensorBuilder::broadcast(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs) {
  constexpr StringLiteral kReason =
      "sizes must be equal, or one of them 1, to broadcast";
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Shape shape = simplify(lhs);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(rhs))) {
    Expr left = size, right = simplify(other);
    if (left == right || right.is(1))
      continue;
    if (left.is(1)) {
      size = right;
      continue;
    }
    // An equality is a fact that later sizes can be simplified by.
    if (proves(logicalAnd(ne(left, 1), ne(right, 1)))) {
      require(eq(left, right), kReason);
      continue;
    }
    require(logicalOr(eq(left, right), logicalOr(eq(left, 1), eq(right, 1))),
            kReason);
    if (!proves(logicalOr(ne(left, 1), eq(right, 1))))
      size = proves(logicalOr(ne(right, 1), eq(left, 1)))
                 ? right
                 : simplify(select(eq(left, 1), right, left));
  }
  return shape;
}

SmallVector<AffineExpr> TensorBuilder::alignRight(ArrayRef<Expr> sizes,
                                                  ArrayRef<Expr> shape) {
  SmallVector<AffineExpr> index;
  auto loop = static_cast<int64_t>(shape.size() - sizes.size());
  for (Expr size : simplify(sizes)) {
    bool isStretched = size != simplify(shape[loop]) && proves(eq(size, 1));
    index.push_back(isStretched ? builder.getAffineConstantExpr(0)
                                : getLoop(loop));
    ++loop;
  }
  return index;
}

Access TensorBuilder::broadcastTo(const Tensor &tensor, ArrayRef<Expr> shape) {
  Tensor stretched = tensor;
  for (auto [size, target] :
       llvm::zip(llvm::reverse(stretched.shape), llvm::reverse(shape)))
    if (simplify(size) != simplify(target) && !proves(eq(size, 1)) &&
        !proves(eq(size, target)))
      size = target;
  if (stretched.shape != tensor.shape)
    stretched.value =
        BroadcastOp::create(builder, tensor.value, buildMixed(stretched.shape));
  return {stretched, alignRight(stretched.shape, shape)};
}

SmallVector<Tensor>
TensorBuilder::accumulate(int64_t numLoops, ArrayRef<Access> inputs,
                          ArrayRef<Access> inits,
                          function_ref<SmallVector<Number>(Body &)> step) {
  // The body comes first, since it may need sizes that are built outside it.
  auto block = std::make_unique<Block>();
  auto nested =
      ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), builder.getBlock());
  nested.setInsertionPointToEnd(block.get());
  Body body(*this, nested);
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (const auto &[tensor, index] :
       llvm::concat<const Access>(inputs, inits)) {
    operands.push_back(tensor.value);
    maps.push_back(AffineMap::get(numLoops, 0, index, builder.getContext()));
    body.arguments.push_back(
        {&nested, block->addArgument(getType(tensor.dtype), builder.getLoc()),
         tensor.dtype});
  }
  SmallVector<Value> yielded;
  for (auto [number, init] : llvm::zip_equal(step(body), inits))
    yielded.push_back(number.to(init.tensor.dtype).value);
  linalg::YieldOp::create(nested, yielded);

  auto iterators = llvm::map_to_vector(llvm::seq(numLoops), [&](int64_t loop) {
    return maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                             : utils::IteratorType::reduction;
  });
  ValueRange outputs = ValueRange(operands).take_back(inits.size());
  auto op = linalg::GenericOp::create(
      builder, outputs.getTypes(),
      ValueRange(operands).take_front(inputs.size()), outputs, maps, iterators);
  op.getRegion().push_back(block.release());
  SmallVector<Tensor> results;
  for (auto [result, init] : llvm::zip_equal(op.getResults(), inits))
    results.push_back({result, init.tensor.shape, init.tensor.dtype});
  return results;
}

Tensor TensorBuilder::generate(ArrayRef<Expr> shape, DType dtype,
                               ArrayRef<Access> inputs, Formula formula) {
  Tensor empty{
      tensor::EmptyOp::create(builder, buildMixed(shape), getType(dtype)),
      simplify(shape), dtype};
  return accumulate(empty.getRank(), inputs, broadcastTo(empty, shape),
                    [&](Body &body) { return SmallVector{formula(body)}; })[0];
}

Tensor TensorBuilder::copy(ArrayRef<Expr> shape, const Access &source) {
  return generate(shape, source.tensor.dtype, source,
                  [](Body &x) { return x[0]; });
}

//===----------------------------------------------------------------------===//
// Whole tensors
//===----------------------------------------------------------------------===//

Tensor TensorBuilder::full(ArrayRef<Expr> shape, const Operand &value,
                           DType dtype) {
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return expand(convert(*tensor, dtype), shape);
  return generate(shape, dtype, {},
                  [&](Body &body) { return body.get(value, dtype); });
}

Tensor TensorBuilder::iota(ArrayRef<Expr> shape, int64_t dim) {
  return generate(shape, DType::Int64, {},
                  [&](Body &body) { return body.getIndex(dim); });
}

Tensor TensorBuilder::map(ArrayRef<Operand> operands, DType compute,
                          DType result, Formula formula) {
  Shape shape;
  for (const Operand &operand : operands)
    if (const auto *tensor = std::get_if<Tensor>(&operand))
      shape = broadcast(shape, tensor->shape);
  SmallVector<Access> inputs;
  for (const Operand &operand : operands)
    if (const auto *tensor = std::get_if<Tensor>(&operand))
      inputs.push_back(broadcastTo(*tensor, shape));
  return generate(shape, result, inputs, [&](Body &body) {
    const Number *element = body.arguments.begin();
    body.arguments = llvm::map_to_vector(operands, [&](const Operand &operand) {
      return std::holds_alternative<Tensor>(operand)
                 ? (element++)->to(compute)
                 : body.get(operand, compute);
    });
    return formula(body);
  });
}

Tensor TensorBuilder::convert(const Tensor &tensor, DType dtype) {
  if (tensor.dtype == dtype)
    return tensor;
  return map(Operand(tensor), dtype, dtype, [](Body &x) { return x[0]; });
}

Tensor TensorBuilder::reduce(const Tensor &tensor, Dims dims, DType dtype,
                             double init, Formula step) {
  Shape kept, withOnes = tensor.shape;
  SmallVector<AffineExpr> index;
  for (int64_t dim : llvm::seq(tensor.getRank())) {
    if (llvm::is_contained(dims, dim)) {
      withOnes[dim] = constant(1);
      continue;
    }
    kept.push_back(tensor.shape[dim]);
    index.push_back(getLoop(dim));
  }
  Access result{full(kept, init, dtype), index};
  return reshape(accumulate(tensor.getRank(), broadcastTo(tensor, tensor.shape),
                            result,
                            [&](Body &body) {
                              body.arguments[0] = body[0].to(dtype);
                              return SmallVector{step(body)};
                            })[0],
                 withOnes);
}

Tensor TensorBuilder::sum(const Tensor &tensor, Dims dims, DType dtype) {
  return reduce(tensor, dims, dtype, 0, [](Body &x) { return x[1] + x[0]; });
}

Tensor TensorBuilder::mean(const Tensor &tensor, Dims dims, DType dtype) {
  Expr count = constant(1);
  for (int64_t dim : dims)
    count = count * tensor.shape[dim];
  return map({sum(tensor, dims, dtype), count}, dtype, dtype,
             [](Body &x) { return x[0] / x[1]; });
}

Tensor TensorBuilder::reshape(const Tensor &tensor, ArrayRef<Expr> shape) {
  if (simplify(shape) == simplify(tensor.shape))
    return tensor;
  return {ViewOp::create(builder, tensor.value, buildMixed(shape)),
          simplify(shape), tensor.dtype};
}

Tensor TensorBuilder::unsqueeze(const Tensor &tensor, int64_t dim) {
  Shape shape = tensor.shape;
  shape.insert(shape.begin() + dim, constant(1));
  return reshape(tensor, shape);
}

Tensor TensorBuilder::squeeze(const Tensor &tensor, Dims dims) {
  Shape shape;
  for (int64_t dim : llvm::seq(tensor.getRank()))
    if (!llvm::is_contained(dims, dim))
      shape.push_back(tensor.shape[dim]);
  return reshape(tensor, shape);
}

Tensor TensorBuilder::expand(const Tensor &tensor, ArrayRef<Expr> shape) {
  if (simplify(shape) == simplify(tensor.shape))
    return tensor;
  if (shape.size() < tensor.shape.size()) {
    fail() << "cannot expand to fewer dimensions";
    return tensor;
  }
  for (auto [size, target] :
       llvm::zip(llvm::reverse(tensor.shape), llvm::reverse(shape)))
    require(proves(ne(size, 1)) ? eq(size, target)
                                : logicalOr(eq(size, 1), eq(size, target)),
            "only a size of 1 can be expanded");
  return copy(shape, broadcastTo(tensor, shape));
}

Tensor TensorBuilder::permute(const Tensor &tensor, Dims order) {
  Access source{tensor, {}};
  for (int64_t loop : invertPermutationVector(order))
    source.index.push_back(getLoop(loop));
  return copy(applyPermutation(tensor.shape, order), source);
}

Tensor TensorBuilder::transpose(const Tensor &tensor, int64_t first,
                                int64_t second) {
  if (first == second)
    return tensor;
  auto order = llvm::to_vector(llvm::seq(tensor.getRank()));
  std::swap(order[first], order[second]);
  return permute(tensor, order);
}

namespace {
struct SliceOperands {
  SliceOperands(TensorBuilder &builder, ArrayRef<Expr> shape, int64_t dim,
                Expr start, int64_t step)
      : offsets(shape.size(), builder.builder.getIndexAttr(0)),
        strides(shape.size(), builder.builder.getIndexAttr(1)) {
    offsets[dim] = builder.buildMixed(start).front();
    sizes = builder.buildMixed(shape);
    strides[dim] = builder.builder.getIndexAttr(step);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};
} // namespace

Tensor TensorBuilder::slice(const Tensor &tensor, int64_t dim, Expr start,
                            Expr length, int64_t step) {
  Shape shape = simplify(tensor.shape);
  if (step == 1 && simplify(start).is(0) && simplify(length) == shape[dim])
    return tensor;
  shape[dim] = simplify(length);
  // Upstream rejects an empty slice that starts at the end.
  if (llvm::is_contained(shape, constant(0)))
    return full(shape, 0.0, tensor.dtype);
  auto [offsets, sizes, strides] =
      SliceOperands(*this, shape, dim, start, step);
  return {tensor::ExtractSliceOp::create(builder, tensor.value, offsets, sizes,
                                         strides),
          shape, tensor.dtype};
}

Tensor TensorBuilder::replaceSlice(const Tensor &tensor, const Tensor &source,
                                   int64_t dim, Expr start, Expr length,
                                   int64_t step) {
  Shape shape = tensor.shape;
  shape[dim] = length;
  Tensor part = full(shape, source, tensor.dtype);
  if (failed || llvm::is_contained(simplify(shape), constant(0)))
    return tensor;
  auto [offsets, sizes, strides] =
      SliceOperands(*this, shape, dim, start, step);
  Value fitted = builder.createOrFold<tensor::CastOp>(
      getType(shape, tensor.dtype), part.value);
  return {tensor::InsertSliceOp::create(builder, fitted, tensor.value, offsets,
                                        sizes, strides),
          tensor.shape, tensor.dtype};
}

Tensor TensorBuilder::concatenate(ArrayRef<Tensor> tensors, int64_t dim,
                                  DType dtype) {
  Shape shape = tensors.front().shape;
  Expr total = constant(0);
  SmallVector<Value> inputs;
  for (const Tensor &tensor : tensors) {
    if (tensor.shape.size() != shape.size()) {
      fail() << "joined tensors must have one rank";
      return tensor;
    }
    shape[dim] = tensor.shape[dim];
    for (auto [size, other] : llvm::zip_equal(shape, tensor.shape))
      require(eq(size, other), "joined tensors must agree in size");
    total = total + tensor.shape[dim];
    if (!simplify(tensor.shape[dim]).is(0))
      inputs.push_back(convert(tensor, dtype).value);
  }
  shape[dim] = total;
  shape = simplify(shape);
  if (llvm::is_contained(shape, constant(0)))
    return full(shape, 0.0, dtype);
  if (inputs.size() == 1)
    return {inputs.front(), shape, dtype};
  return {tensor::ConcatOp::create(builder, getType(shape, dtype), dim, inputs),
          shape, dtype};
}

} // namespace symshape
