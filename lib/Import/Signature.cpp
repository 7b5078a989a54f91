//===- Signature.cpp - Inputs, and the conditions on them -----------------===//

#include "Signature.h"

#include "Weights.h"

#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace symshape {

llvm::Expected<ParsedExpr> Signature::parse(StringRef text) {
  if (auto known = parsed.find(text); known != parsed.end())
    return known->second;
  llvm::Expected<ParsedExpr> result =
      parseExpr(text, builder.context,
                [&](StringRef name) { return names.lookup(name); });
  if (result)
    parsed[text] = *result;
  return result;
}

void Signature::addInput(func::FuncOp function, const std::string &name,
                         ArrayRef<std::string> spellings) {
  OpBuilder &ir = builder.builder;
  auto addArgument = [&](Type type) -> Value {
    unsigned number = function.getNumArguments();
    DictionaryAttr attributes = ir.getDictionaryAttr(
        ir.getNamedAttr(kNameAttr, ir.getStringAttr(name)));
    (void)function.insertArgument(number, type, attributes, function.getLoc());
    return function.getArgument(number);
  };
  auto addName = [&](const Twine &suffix, Expr meaning) {
    for (const std::string &spelling : spellings)
      names.try_emplace((spelling + suffix).str(), meaning);
  };

  if (auto integer = program.graph.integers.find(name);
      integer != program.graph.integers.end()) {
    Expr symbol = builder.context.createSymbol(
        name, builder.constant(INT64_MIN), builder.constant(INT64_MAX));
    builder.bind(symbol, addArgument(ir.getIndexType()));
    builder.setHint(symbol, integer->second.hint);
    recordedSizes.emplace_back(symbol, integer->second.text);
    addName("", symbol);
    inputs[name] = symbol;
    return;
  }
  auto meta = program.graph.tensors.find(name);
  if (meta == program.graph.tensors.end()) {
    builder.fail() << "the input '" << name
                   << "' is not a tensor or an integer";
    return;
  }

  Tensor tensor{
      Value(), {}, readDType(builder, meta->second).value_or(DType::Bool)};
  for (const pt2::Size &size : meta->second.sizes) {
    int64_t value = 0;
    if (llvm::to_integer(size.text, value) && value >= 0) {
      tensor.shape.push_back(builder.constant(value));
      continue;
    }
    tensor.shape.push_back(builder.context.createSize(name));
    builder.setHint(tensor.shape.back(), size.hint);
    recordedSizes.emplace_back(tensor.shape.back(), size.text);
  }
  tensor.value = addArgument(builder.getType(tensor.shape, tensor.dtype));
  if (tensor.dtype == DType::UInt8)
    function.setArgAttr(function.getNumArguments() - 1, kUnsignedAttr,
                        ir.getUnitAttr());
  for (auto [dim, size] : llvm::enumerate(tensor.shape)) {
    if (size.isSymbol())
      builder.bind(size, SymSizeOp::create(builder.builder, tensor.value, dim));
    addName(".size()[" + Twine(dim) + "]", size);
    // Inputs are dense and in row-major order.
    addName(
        ".stride()[" + Twine(dim) + "]",
        builder.context.getProduct(ArrayRef(tensor.shape).drop_front(dim + 1)));
  }
  addName(".storage_offset()", builder.constant(0));
  inputs[name] = tensor;
}

void Signature::bindSymbols() {
  // A size such as `3*s0` gives its symbol only if none stands alone.
  for (bool solvesDerived : {false, true}) {
    for (auto [actual, text] : recordedSizes) {
      Expr unknown = builder.context.createSymbol("unknown");
      llvm::StringSet<> unbound;
      std::optional<ParsedExpr> recorded = expectedToOptional(
          parseExpr(text, builder.context, [&](StringRef name) {
            if (Expr known = names.lookup(name))
              return known;
            unbound.insert(name);
            return unknown;
          }));
      if (!recorded || unbound.size() != 1 || recorded->value.isCondition() ||
          (!solvesDerived && recorded->value != unknown))
        continue;
      auto [scale, rest] = dividePolynomials(recorded->value, unknown);
      if (scale.isConstant() && !scale.is(0) && !rest.dependsOn(unknown))
        names[unbound.begin()->getKey()] = floorDiv(actual - rest, scale);
    }
  }

  for (auto [actual, text] : recordedSizes) {
    llvm::Expected<ParsedExpr> recorded = parse(text);
    if (!recorded)
      builder.fail() << "cannot solve for the input size " << text << ": "
                     << toString(recorded.takeError());
    else if (recorded->value.isCondition())
      builder.fail() << "the input size " << text << " is not an integer";
    else
      builder.require(eq(actual, recorded->value),
                      "the export ties this size to a Dim");
  }
}

void Signature::guardRanges(const ImportOptions &options) {
  for (const auto &[text, range] : program.ranges) {
    // The other symbols come from data, and the graph asserts their ranges.
    std::optional<ParsedExpr> size = expectedToOptional(parse(text));
    if (!size || size->value.isCondition())
      continue;
    if (range.least && !options.deriveGuards)
      builder.require(
          ge(size->value, *range.least),
          *range.least == 2
              ? "the export records a minimum of 2, as Dim.AUTO and "
                "Dim.DYNAMIC do "
                "because a Python branch on size 0 or 1 leaves no other trace; "
                "to "
                "lift it, export under backed_size_oblivious, or compile with "
                "--derive-guards"
              : "the export records this minimum");
    if (range.greatest)
      builder.require(le(size->value, *range.greatest),
                      "the export records this maximum");
  }
}

void Signature::guardRecorded() {
  for (const std::string &text : program.guards) {
    llvm::Expected<ParsedExpr> guard = parse(text);
    if (!guard)
      builder.fail() << "cannot enforce the recorded guard " << text << ": "
                     << toString(guard.takeError());
    else
      builder.require(logicalAnd(guard->isDefined, guard->value.isCondition()
                                                       ? guard->value
                                                       : ne(guard->value, 0)),
                      "the export records the guard " + text);
  }
}

LogicalResult Signature::declare(func::FuncOp function,
                                 const ImportOptions &options) {
  size_t leaf = 0;
  for (auto [input, spec] :
       llvm::zip_equal(program.graph.inputs, program.inputSpecs)) {
    if (spec.kind != "user_input" && spec.kind != "constant_input")
      continue;
    ArrayRef<std::string> spellings;
    if (leaf < program.inputSpellings.size())
      spellings = program.inputSpellings[leaf++];
    // A constant is baked into the graph, and is not an input of ours.
    if (const auto *name = input.getIf<pt2::Name>())
      addInput(function, name->text, spellings);
    else if (const auto *constant = input.getIf<int64_t>())
      for (const std::string &spelling : spellings)
        names.try_emplace(spelling, builder.constant(*constant));
  }
  bindSymbols();
  guardRanges(options);
  if (!options.deriveGuards)
    guardRecorded();
  return failure(builder.hasFailed());
}

} // namespace symshape
