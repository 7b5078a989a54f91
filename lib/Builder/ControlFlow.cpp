//===- ControlFlow.cpp - Branches and loops over whole tensors ------------===//

#include "symshape/Builder/TensorBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace symshape {

void TensorBuilder::inBlock(Block *block, function_ref<void()> body) {
  OpBuilder::InsertionGuard position(builder);
  llvm::SaveAndRestore outerFacts(facts);
  llvm::SaveAndRestore outerValues(values);
  llvm::SaveAndRestore outerMemoized(memoized);
  builder.setInsertionPointToEnd(block);
  body();
}

Tensor TensorBuilder::memoize(Value key, function_ref<Tensor()> compute) {
  if (!memoized.contains(key)) {
    Tensor result = compute();
    memoized[key] = std::move(result);
  }
  return memoized.at(key);
}

static Value castTo(ImplicitLocOpBuilder &builder, Value tensor, Type type) {
  return tensor.getType() == type
             ? tensor
             : tensor::CastOp::create(builder, type, tensor);
}

/// The tensors as their models, but with other values.
static Tensors withValues(ArrayRef<Tensor> models, ValueRange values) {
  Tensors tensors(models);
  for (auto [tensor, value] : llvm::zip_equal(tensors, values))
    tensor.value = value;
  return tensors;
}

static SmallVector<Value> getValues(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors,
                             [](const Tensor &tensor) { return tensor.value; });
}

static bool areAlike(ArrayRef<Tensor> lhs, ArrayRef<Tensor> rhs) {
  return llvm::equal(lhs, rhs, [](const Tensor &left, const Tensor &right) {
    return left.getRank() == right.getRank() && left.dtype == right.dtype;
  });
}

Tensors TensorBuilder::branch(Expr condition, function_ref<Tensors()> onTrue,
                              function_ref<Tensors()> onFalse) {
  if (Truth truth = facts.decide(condition); truth != Truth::Unknown)
    return truth == Truth::True ? onTrue() : onFalse();
  // The result types are known only once both sides have been built.
  auto draft = scf::IfOp::create(builder, TypeRange(), build(condition),
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  Tensors sides[2];
  for (bool isElse : {false, true})
    inBlock(&draft->getRegion(isElse).front(), [&] {
      facts.assume(isElse ? logicalNot(condition) : condition);
      sides[isElse] = isElse ? onFalse() : onTrue();
    });
  if (!failed && !areAlike(sides[0], sides[1]))
    fail() << "both branches must give the same ranks and dtypes";
  if (failed)
    return {};

  SmallVector<Type> types;
  for (auto [left, right] : llvm::zip_equal(sides[0], sides[1])) {
    auto type = cast<RankedTensorType>(left.value.getType());
    SmallVector<int64_t> shape(type.getShape());
    for (auto [size, other] : llvm::zip_equal(
             shape, cast<ShapedType>(right.value.getType()).getShape()))
      size = size == other ? size : ShapedType::kDynamic;
    types.push_back(type.clone(shape));
  }
  auto op = scf::IfOp::create(builder, types, draft.getCondition(),
                              /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [region, drafted, side] :
       llvm::zip_equal(op->getRegions(), draft->getRegions(), sides)) {
    region.takeBody(drafted);
    auto atEnd =
        ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), &region.front());
    SmallVector<Value> yielded;
    for (auto [tensor, type] : llvm::zip_equal(side, types))
      yielded.push_back(castTo(atEnd, tensor.value, type));
    scf::YieldOp::create(atEnd, yielded);
  }
  draft.erase();

  Tensors results;
  auto isOuter = [&](Expr symbol) { return values.contains(symbol); };
  for (auto [result, left, right] :
       llvm::zip_equal(op.getResults(), sides[0], sides[1])) {
    results.push_back(wrap(result));
    results.back().dtype = left.dtype;
    for (auto [size, first, second] :
         llvm::zip_equal(results.back().shape, left.shape, right.shape))
      if (llvm::all_of(first.getSymbols(), isOuter) &&
          llvm::all_of(second.getSymbols(), isOuter))
        size = simplify(select(condition, first, second));
  }
  return results;
}

SmallVector<Value> TensorBuilder::carry(Carried tensors, Carried models) {
  if (!failed && !areAlike(tensors, models))
    fail() << "a loop must keep the ranks and dtypes of what it carries";
  SmallVector<Value> carried;
  for (auto [tensor, model] : llvm::zip(tensors, models)) {
    for (auto [size, wanted] : llvm::zip(tensor.shape, model.shape))
      require(eq(size, wanted),
              "a loop must keep the shapes of what it carries");
    if (!failed)
      carried.push_back(castTo(builder, tensor.value, model.value.getType()));
  }
  return carried;
}

Tensors TensorBuilder::repeat(Expr count, Carried inits,
                              function_ref<Tensors(Expr, Carried)> body) {
  if (proves(le(count, 0)))
    return Tensors(inits);
  Value bounds[] = {build(constant(0)), build(count), build(constant(1))};
  auto loop = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2],
                                 getValues(inits));
  loop.getBody()->clear();
  inBlock(loop.getBody(), [&] {
    Expr step =
        wrapScalar(loop.getInductionVar(), constant(0), simplify(count - 1));
    scf::YieldOp::create(
        builder,
        carry(body(step, withValues(inits, loop.getRegionIterArgs())), inits));
  });
  return withValues(inits, loop.getResults());
}

Tensors TensorBuilder::repeatWhile(Carried inits,
                                   function_ref<Expr(Carried)> test,
                                   function_ref<Tensors(Carried)> body) {
  SmallVector<Value> operands = getValues(inits);
  auto loop = scf::WhileOp::create(builder, ValueRange(operands).getTypes(),
                                   operands, nullptr, nullptr);
  inBlock(loop.getBeforeBody(), [&] {
    Expr goesOn = test(withValues(inits, loop.getBeforeArguments()));
    scf::ConditionOp::create(builder, build(goesOn), loop.getBeforeArguments());
  });
  inBlock(loop.getAfterBody(), [&] {
    scf::YieldOp::create(
        builder,
        carry(body(withValues(inits, loop.getAfterArguments())), inits));
  });
  return withValues(inits, loop.getResults());
}

} // namespace symshape
