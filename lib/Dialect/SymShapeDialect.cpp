//===- SymShapeDialect.cpp - The dialect, and names for messages ----------===//

#include "symshape/Dialect/SymShape.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace symshape;

#include "symshape/Dialect/SymShapeDialect.cpp.inc"
#include "symshape/Dialect/SymShapeInterfaces.cpp.inc"

namespace {
struct SymShapeInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void SymShapeDialect::initialize() {
  addInterfaces<SymShapeInliner>();
  addOperations<
#define GET_OP_LIST
#include "symshape/Dialect/SymShapeOps.cpp.inc"
      >();
}

Operation *SymShapeDialect::materializeConstant(OpBuilder &builder,
                                                Attribute value, Type type,
                                                Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

SmallVector<func::FuncOp> symshape::getHostFunctions(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return !function.isExternal() && !function->hasAttr(kKernelAttr);
      });
}

int64_t symshape::getStorageBytes(Type element) {
  return element.isIndex() ? 8 : (element.getIntOrFloatBitWidth() + 7) / 8;
}

std::string symshape::getArgumentName(BlockArgument argument) {
  unsigned position = argument.getArgNumber();
  Block *block = argument.getOwner();
  auto function = dyn_cast<FunctionOpInterface>(block->getParentOp());
  if (function && block->isEntryBlock())
    if (auto name = function.getArgAttrOfType<StringAttr>(position, kNameAttr))
      return name.str();
  return llvm::formatv("arg{0}", position);
}

std::string symshape::describeSource(Location loc) {
  auto position = loc->findInstanceOf<FileLineColLoc>();
  if (!position)
    return "";
  return llvm::formatv("{0}:{1}", position.getFilename().strref(),
                       position.getLine());
}

std::string symshape::describeCheck(CheckOpInterface check) {
  std::string text = check.getMessage().str();
  if (auto name = dyn_cast<NameLoc>(check.getLoc()))
    text += ", in " + name.getName().str();
  if (std::string source = describeSource(check.getLoc()); !source.empty())
    text += ", at " + source;
  return text;
}
