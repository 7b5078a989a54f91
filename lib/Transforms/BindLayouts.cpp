//===- BindLayouts.cpp - Strides and bases as arguments -------------------===//

#include "symshape/Dialect/SymShape.h"
#include "symshape/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_BINDLAYOUTSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

/// What an op asks of a layout.
struct Query {
  /// The runtime's name for it, and the end of the user's.
  StringRef kind;
  std::string suffix;
  uint64_t dim = 0;
};

std::optional<Query> getQuery(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Query>>(op)
      .Case([](SymStrideOp stride) {
        return Query{"stride", llvm::formatv(".strides[{0}]", stride.getDim()),
                     stride.getDim()};
      })
      .Case([](SymBaseSizeOp size) {
        return Query{"base_size",
                     llvm::formatv(".base.shape[{0}]", size.getDim()),
                     size.getDim()};
      })
      .Case([](SymStorageOffsetOp) { return Query{"offset", ".offset"}; })
      .Default(std::nullopt);
}

void bindLayouts(func::FuncOp function) {
  Builder builder(function);
  DenseMap<Attribute, Value> bound;
  function.walk([&](Operation *op) {
    std::optional<Query> query = getQuery(op);
    if (!query || !getArgumentAttr(op->getOperand(0), kStridedAttr))
      return;
    auto view = cast<BlockArgument>(op->getOperand(0));
    DictionaryAttr layout = builder.getDictionaryAttr(
        {builder.getNamedAttr("kind", builder.getStringAttr(query->kind)),
         builder.getNamedAttr("input",
                              builder.getI64IntegerAttr(view.getArgNumber())),
         builder.getNamedAttr("dim", builder.getI64IntegerAttr(query->dim))});
    Value &argument = bound[layout];
    if (!argument) {
      DictionaryAttr attributes = builder.getDictionaryAttr(
          {builder.getNamedAttr(kLayoutAttr, layout),
           builder.getNamedAttr(
               kNameAttr,
               builder.getStringAttr(getArgumentName(view) + query->suffix))});
      (void)function.insertArgument(function.getNumArguments(),
                                    builder.getIndexType(), attributes,
                                    op->getLoc());
      argument = function.getArguments().back();
    }
    op->getResult(0).replaceAllUsesWith(argument);
    op->erase();
  });
}

struct BindLayoutsPass : impl::BindLayoutsPassBase<BindLayoutsPass> {
  void runOnOperation() override {
    llvm::for_each(getVersions(getOperation()), bindLayouts);
  }
};

} // namespace
} // namespace symshape
