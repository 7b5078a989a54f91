//===- SymShapeDialect.cpp - The dialect, and names for messages ----------===//

#include "symshape/Dialect/SymShape.h"

#include "ValueBounds.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace symshape;

#include "symshape/Dialect/SymShapeDialect.cpp.inc"
#include "symshape/Dialect/SymShapeInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "symshape/Dialect/SymShapeTypes.cpp.inc"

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
  addTypes<RaggedType>();
  addOperations<
#define GET_OP_LIST
#include "symshape/Dialect/SymShapeOps.cpp.inc"
      >();
  attachValueBoundsModels(*getContext());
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

SmallVector<func::FuncOp> symshape::getVersions(ModuleOp module) {
  return llvm::filter_to_vector(
      getHostFunctions(module), [](func::FuncOp function) {
        return function.isPublic() && !function->hasAttr(kInitializerAttr);
      });
}

func::FuncOp symshape::addVersion(func::FuncOp function, const Twine &purpose) {
  Builder builder(function);
  if (!function->hasAttrOfType<StringAttr>(kVersionAttr))
    function->setAttr(kVersionAttr, builder.getStringAttr(""));
  StringRef general = function->getAttrOfType<StringAttr>(kVersionAttr);
  func::FuncOp copy = function.clone();
  copy->setAttr(
      kVersionAttr,
      builder.getStringAttr(general + (general.empty() ? "" : ", ") + purpose));
  SymbolTable(function->getParentOp()).insert(copy, function->getIterator());
  return copy;
}

std::string symshape::describeVersion(func::FuncOp version) {
  auto purpose = version->getAttrOfType<StringAttr>(kVersionAttr);
  return purpose && !purpose.empty() ? "the version for " + purpose.str()
                                     : "the general version";
}

void symshape::updateType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

Attribute symshape::getArgumentAttr(Value value, StringRef name) {
  auto argument = dyn_cast_if_present<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return {};
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  return function ? function.getArgAttr(argument.getArgNumber(), name)
                  : Attribute();
}

int64_t symshape::getStorageBytes(Type element) {
  return element.isIndex() ? 8 : (element.getIntOrFloatBitWidth() + 7) / 8;
}

std::string symshape::getArgumentName(BlockArgument argument) {
  if (auto name =
          dyn_cast_if_present<StringAttr>(getArgumentAttr(argument, kNameAttr)))
    return name.str();
  return llvm::formatv("arg{0}", argument.getArgNumber());
}

std::string symshape::describeSource(Location loc) {
  auto position = loc->findInstanceOf<FileLineColLoc>();
  if (!position)
    return "";
  return llvm::formatv("{0}:{1}", position.getFilename().strref(),
                       position.getLine());
}

std::string symshape::describeAt(StringRef subject, Location loc) {
  std::string text = subject.str();
  if (auto name = dyn_cast<NameLoc>(loc))
    text += ", in " + name.getName().str();
  if (std::string source = describeSource(loc); !source.empty())
    text += ", at " + source;
  return text;
}

std::string symshape::describeCheck(CheckOpInterface check) {
  return describeAt(check.getMessage(), check.getLoc());
}
