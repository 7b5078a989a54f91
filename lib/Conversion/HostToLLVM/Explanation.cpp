//===- Explanation.cpp - A model in words ---------------------------------===//

#include "Explanation.h"

#include "Manifest.h"

#include "symshape/Analysis/OpClasses.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace symshape {

std::string describeSymbol(Expr symbol, SizeAnalysis &sizes) {
  auto [value, dim] = sizes.getOrigin(symbol);
  if (!sizes.isBacked(symbol))
    return symbol.getName().str() + " (" +
           describeAt("from data", value.getLoc()) + ")";
  std::string input = getArgumentName(cast<BlockArgument>(value));
  if (!dim)
    return isImplicit(value) ? input : "input '" + input + "'";
  std::string text = llvm::formatv("input '{0}' dimension {1}", input, *dim);
  return symbol.getName().starts_with(input + ".shape[")
             ? text
             : symbol.getName().str() + " (" + text + ")";
}

namespace {

class Explainer {
public:
  Explainer(func::FuncOp version, SizeAnalysis &sizes)
      : version(version), sizes(sizes) {}

  std::string run();

private:
  /// Lines in the order of their first mention, each with a count.
  using Section =
      llvm::MapVector<std::string, unsigned, llvm::StringMap<unsigned>>;

  std::string print(Expr expr);
  Expr getLongExpr(Value bytes);
  std::string printType(Value value, bool isUnsigned);
  void visit(Operation *op);

  func::FuncOp version;
  SizeAnalysis &sizes;
  llvm::SetVector<Expr> symbols;
  DenseMap<Value, Expr> longExprs;
  Section guards, laterChecks, memory;
  bool hasStarted = false, acceptsExample = true;
};

std::string Explainer::print(Expr expr) {
  symbols.insert_range(expr.getSymbols());
  return expr.str();
}

/// The analysis gives up on a long formula, but not on its parts.
Expr Explainer::getLongExpr(Value bytes) {
  if (Expr known = longExprs.lookup(bytes))
    return known;
  Operation *op = bytes.getDefiningOp();
  Expr expr = sizes.getExpr(bytes);
  if (isa_and_present<arith::AddIOp, arith::MulIOp, arith::MaxSIOp>(op) &&
      !sizes.isBacked(expr)) {
    Expr lhs = getLongExpr(op->getOperand(0));
    Expr rhs = getLongExpr(op->getOperand(1));
    expr = isa<arith::AddIOp>(op)   ? lhs + rhs
           : isa<arith::MulIOp>(op) ? lhs * rhs
                                    : max(lhs, rhs);
  }
  return longExprs[bytes] = expr;
}

std::string Explainer::printType(Value value, bool isUnsigned) {
  SmallVector<std::string> shape;
  if (SizeAnalysis::isRanked(value))
    for (Expr size : sizes.getShape(value))
      shape.push_back(print(size));
  else if (SizeAnalysis::hasExpr(value))
    print(sizes.getExpr(value));
  return getDTypeName(getElementTypeOrSelf(value), isUnsigned) +
         llvm::interleaved_array(shape).str();
}

void Explainer::visit(Operation *op) {
  if (isa<GuardOp, AssertOp>(op)) {
    auto check = cast<CheckOpInterface>(op);
    Expr hint = sizes.getHint(sizes.getExpr(Value(check.getCondition())));
    acceptsExample &= !hint || !hint.isFalse();
    ++(hasStarted ? laterChecks
                  : guards)[print(sizes.getExpr(Value(check.getCondition()))) +
                            ": " + describeCheck(check)];
  }
  if (auto dispatch = dyn_cast<DispatchOp>(op);
      dispatch && dispatch.getChecks())
    for (StringRef reason :
         dispatch.getChecksAttr().getAsValueRange<StringAttr>())
      ++laterChecks["in a kernel: " + reason.str()];
  hasStarted |= isa<DispatchOp>(op) || isBarrier(op);

  auto buffer = dyn_cast<memref::AllocOp>(op);
  if (!buffer || llvm::any_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>))
    return;
  if (!op->hasAttr(kArenaAttr)) {
    ++memory["from the pool: " +
             print(sizes.getElementCount(buffer) *
                   getStorageBytes(buffer.getType().getElementType()))];
    return;
  }
  Expr total = getLongExpr(buffer.getDynamicSizes().front());
  std::string text = "the arena: " + print(total);
  if (Expr hint = sizes.getHint(total); hint && hint != total && acceptsExample)
    text += ", which is " + hint.str() + " in the example";
  ++memory[text];
  if (auto live = op->getAttrOfType<StringAttr>(kArenaAttr))
    ++memory["of which in use at one time, at most: " + live.str()];
}

std::string Explainer::run() {
  Section inputs, outputs, meanings;
  for (BlockArgument argument : version.getArguments())
    if (!getArgumentAttr(argument, kLayoutAttr))
      ++inputs[getArgumentName(argument) + ": " +
               printType(argument,
                         getArgumentAttr(argument, kUnsignedAttr) != nullptr) +
               (isImplicit(argument) ? ", kept between calls" : "")];
  for (Operation &top : version.getOps())
    top.walk<WalkOrder::PreOrder>([&](Operation *op) { visit(op); });
  unsigned number = 0;
  for (OpOperand &result : version.front().getTerminator()->getOpOperands()) {
    auto writes = version.getResultAttrOfType<IntegerAttr>(
        result.getOperandNumber(), kWritesAttr);
    ++outputs[writes
                  ? "writes to " +
                        getArgumentName(version.getArgument(writes.getInt()))
                  : std::to_string(number++) + ": " +
                        printType(result.get(), version.getResultAttr(
                                                    result.getOperandNumber(),
                                                    kUnsignedAttr) != nullptr)];
  }
  for (Expr symbol : symbols) {
    if (Expr sum = symbol.getAbbreviated()) {
      ++meanings[symbol.str() + " = " + sum.str()];
      continue;
    }
    std::string text = describeSymbol(symbol, sizes);
    if (!StringRef(text).starts_with(symbol.getName()))
      text = (symbol.str() + " (" + Twine(text) + ")").str();
    Expr hint = sizes.getHint(symbol);
    ++meanings[hint && acceptsExample
                   ? text + ", " + hint.str() + " in the example"
                   : text];
  }

  std::string text = describeVersion(version) + "\n";
  for (auto [title, section] : {std::pair("inputs", &inputs),
                                {"symbols", &meanings},
                                {"guards", &guards},
                                {"checks at run time", &laterChecks},
                                {"outputs", &outputs},
                                {"memory, in bytes", &memory}}) {
    text +=
        llvm::formatv("  {0}:{1}\n", title, section->empty() ? " none" : "");
    for (auto [line, count] : *section)
      text += "    " + line +
              (count > 1 ? llvm::formatv(" ({0} times)", count).str() : "") +
              "\n";
  }
  return text;
}

} // namespace

std::string explainVersion(func::FuncOp version, SizeAnalysis &sizes) {
  return Explainer(version, sizes).run();
}

} // namespace symshape
