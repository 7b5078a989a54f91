//===- Specialize.cpp - Functions for some shapes only --------------------===//

#include "Guards.h"

#include "symshape/Analysis/Reshape.h"
#include "symshape/Symbolic/Parser.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

//===----------------------------------------------------------------------===//
// What users type
//===----------------------------------------------------------------------===//

std::string spell(StringRef argument, size_t dim) {
  return llvm::formatv("{0}.shape[{1}]", argument, dim);
}

/// Calls `visit` with each dimension of each argument, and its spelling.
void forEachDim(
    func::FuncOp function,
    function_ref<void(BlockArgument, int64_t, const std::string &)> visit) {
  for (BlockArgument argument : function.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
      for (int64_t dim : llvm::seq(type.getRank()))
        visit(argument, dim, spell(getArgumentName(argument), dim));
}

SmallVector<Attribute> getDimNames(BlockArgument argument) {
  SmallVector<Attribute> names;
  if (auto given = dyn_cast_if_present<ArrayAttr>(
          getArgumentAttr(argument, kDimNamesAttr)))
    llvm::append_range(names, given);
  names.resize(cast<ShapedType>(argument.getType()).getRank(),
               StringAttr::get(argument.getContext()));
  return names;
}

LogicalResult nameDim(func::FuncOp function, StringRef text) {
  StringRef name = text.split('=').first.trim(),
            target = text.split('=').second.trim();
  bool isFound = false;
  forEachDim(function, [&](BlockArgument argument, int64_t dim,
                           const std::string &spelling) {
    if (spelling != target)
      return;
    Builder builder(function);
    SmallVector<Attribute> names = getDimNames(argument);
    names[dim] = builder.getStringAttr(name);
    function.setArgAttr(argument.getArgNumber(), kDimNamesAttr,
                        builder.getArrayAttr(names));
    isFound = true;
  });
  if (!isFound || name.empty())
    return emitError(function.getLoc())
           << "'" << text
           << "' must name a dimension of an input, as in 'seq=ids.shape[1]'";
  return success();
}

LogicalResult guardAtEntry(func::FuncOp function, StringRef text) {
  SizeAnalysis sizes(function);
  llvm::MapVector<std::string, Expr, llvm::StringMap<unsigned>> names;
  for (BlockArgument argument : function.getArguments())
    if (SizeAnalysis::hasExpr(argument))
      names.try_emplace(getArgumentName(argument), sizes.getExpr(argument));
  forEachDim(function, [&](BlockArgument argument, int64_t dim,
                           const std::string &spelling) {
    Expr size = sizes.getShape(argument)[dim];
    if (auto name = dyn_cast<StringAttr>(getDimNames(argument)[dim]);
        name && !name.empty())
      names.try_emplace(name.str(), size);
    names.try_emplace(spelling, size);
  });
  llvm::Expected<ParsedExpr> parsed =
      parseExpr(text, sizes.getContext(),
                [&](StringRef name) { return names.lookup(name.str()); });
  if (!parsed)
    return emitError(function.getLoc())
           << "cannot read '" << text << "': " << toString(parsed.takeError())
           << "; the sizes are "
           << llvm::join(llvm::make_first_range(names), ", ");
  if (!parsed->value.isCondition())
    return emitError(function.getLoc())
           << "'" << text << "' is not a condition";
  OpBuilder builder(&function.front().front());
  buildGuard(builder, builder.getUnknownLoc(), sizes,
             logicalAnd(parsed->isDefined, parsed->value),
             "the model was specialized to " + text);
  return success();
}

/// The conditions, such as `x.shape[0] == 2`, that one example meets.
FailureOr<SmallVector<std::string>> readExample(func::FuncOp function,
                                                StringRef text) {
  SmallVector<std::string> conditions;
  SmallVector<StringRef> items;
  llvm::SplitString(text, items);
  for (StringRef item : items) {
    StringRef name = item.split('=').first;
    const BlockArgument *argument =
        llvm::find_if(function.getArguments(), [&](BlockArgument each) {
          return getArgumentName(each) == name;
        });
    if (argument == function.getArguments().end())
      return emitError(function.getLoc())
             << "the example '" << text << "' names no input '" << name << "'";
    SmallVector<StringRef> sizes;
    item.split('=').second.split(sizes, 'x', /*MaxSplit=*/-1,
                                 /*KeepEmpty=*/false);
    auto type = dyn_cast<RankedTensorType>(argument->getType());
    bool fits = std::ptrdiff_t(sizes.size()) == (type ? type.getRank() : 1);
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      int64_t value = 0;
      fits = fits && llvm::to_integer(size, value, 10) &&
             (!type || (value >= 0 && (type.isDynamicDim(dim) ||
                                       type.getDimSize(dim) == value)));
      if (fits && (!type || type.isDynamicDim(dim)))
        conditions.push_back(llvm::formatv(
            "{0} == {1}", type ? spell(name, dim) : name.str(), value));
    }
    if (!fits)
      return emitError(function.getLoc())
             << "the example '" << item << "' does not fit the type "
             << argument->getType();
  }
  return conditions;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

/// A size that the guards fix moves into the signature, and is checked there.
void refineArguments(func::FuncOp function) {
  SizeAnalysis sizes(function);
  Facts facts;
  for (CheckOpInterface check : getEntryChecks(function, sizes))
    facts.assume(sizes.getExpr(Value(check.getCondition())));
  OpBuilder builder(&function.front().front());
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type)
      continue;
    Shape shape = sizes.getShape(argument);
    for (Expr &size : shape)
      if (std::optional<BigInt> value =
              facts.getRange(facts.simplify(size)).asPoint())
        size = sizes.getContext().getConstant(*value);
    argument.setType(
        RankedTensorType::Builder(type).setShape(getStaticShape(shape)));
    if (auto example = dyn_cast_if_present<DenseI64ArrayAttr>(
            getArgumentAttr(argument, kExampleAttr));
        example && failed(verifyCompatibleShape(example.asArrayRef(),
                                                getStaticShape(shape))))
      function.removeArgAttr(argument.getArgNumber(),
                             builder.getStringAttr(kExampleAttr));
    if (Value cast =
            castTo(builder, function.getLoc(), argument, type.getShape());
        cast != argument)
      argument.replaceAllUsesExcept(cast, cast.getDefiningOp());
  }
  updateType(function);
}

void refineResults(func::FuncOp function) {
  SizeAnalysis sizes(function);
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    if (isa<RankedTensorType>(result.get().getType()))
      result.set(castTo(builder, function.getLoc(), result.get(),
                        getStaticShape(sizes.getShape(result.get()))));
  updateType(function);
}

struct SpecializePass : impl::SpecializePassBase<SpecializePass> {
  using Base::Base;

  LogicalResult addGuards(func::FuncOp function) {
    if (!function.getBody().hasOneBlock() ||
        !function.symbolKnownUseEmpty(getOperation()))
      return function.emitOpError(
          "must have one block and no callers to be specialized");
    for (StringRef name : names)
      if (failed(nameDim(function, name)))
        return failure();
    SmallVector<std::string> conditions;
    for (auto [number, example] : llvm::enumerate(examples)) {
      FailureOr<SmallVector<std::string>> met = readExample(function, example);
      if (failed(met))
        return failure();
      if (number == 0)
        conditions = *met;
      llvm::erase_if(conditions, [&](const std::string &condition) {
        return !llvm::is_contained(*met, condition);
      });
    }
    llvm::append_range(conditions, required);
    if (!conditions.empty() && !function->hasAttr(kVersionAttr))
      function->setAttr(kVersionAttr, StringAttr::get(&getContext()));
    for (StringRef condition : llvm::reverse(conditions))
      if (failed(guardAtEntry(function, condition)))
        return failure();
    for (StringRef condition : versions)
      if (failed(guardAtEntry(addVersion(function, condition), condition)))
        return failure();
    return success();
  }

  /// The function's checks must all have been inserted.
  LogicalResult fold(func::FuncOp function) {
    OpPassManager simplify(func::FuncOp::getOperationName());
    simplify.addPass(createSimplifyPass());
    // Checks now read only the arguments' sizes, so folding cannot lose one.
    OpPassManager canonicalize = simplify;
    canonicalize.addPass(createCanonicalizerPass(
        GreedyRewriteConfig().setRegionSimplificationLevel(
            GreedySimplifyRegionLevel::Disabled)));
    refineArguments(function);
    refineResults(function);
    return success(succeeded(runPipeline(canonicalize, function)) &&
                   succeeded(runPipeline(simplify, function)));
  }

  void runOnOperation() override {
    OpPassManager check(ModuleOp::getOperationName()), prune = check;
    check.addPass(createInsertChecksPass());
    prune.addPass(createPruneVersionsPass());
    if (failed(runPipeline(check, getOperation())))
      return signalPassFailure();
    for (func::FuncOp function : getVersions(getOperation()))
      if (failed(addGuards(function)))
        return signalPassFailure();
    if (required.empty() && examples.empty() && versions.empty())
      return;
    if (failed(runPipeline(prune, getOperation())))
      return signalPassFailure();
    for (func::FuncOp function : getVersions(getOperation()))
      if (failed(fold(function)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace symshape
