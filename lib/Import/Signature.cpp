//===- Signature.cpp - Inputs, and the conditions on them -----------------===//

#include "Signature.h"

#include "Weights.h"

#include "symshape/Dialect/SymShape.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace symshape {

/// How many sizes of an input's base a guard may name.
static constexpr int64_t kMaxBaseRank = 8;

static constexpr const char *kMinimumOfTwo =
    "the export records a minimum of 2, as Dim.AUTO and Dim.DYNAMIC do because "
    "a Python branch on size 0 or 1 leaves no other trace; to lift it, export "
    "under backed_size_oblivious, or compile with --derive-guards";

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

std::optional<ParsedExpr> Signature::parseInteger(StringRef text) {
  std::optional<ParsedExpr> result = expectedToOptional(parse(text));
  return result && !result->value.isCondition() ? result : std::nullopt;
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
  auto setExample = [&](ArrayRef<pt2::Size> sizes) {
    if (std::optional<SmallVector<int64_t>> example = pt2::getExample(sizes))
      function.setArgAttr(function.getNumArguments() - 1, kExampleAttr,
                          ir.getDenseI64ArrayAttr(*example));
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
    setExample(integer->second);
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
    recordedSizes.emplace_back(tensor.shape.back(), size.text);
  }
  tensor.value = addArgument(builder.getType(tensor.shape, tensor.dtype));
  setExample(meta->second.sizes);
  if (tensor.dtype == DType::UInt8)
    function.setArgAttr(function.getNumArguments() - 1, kUnsignedAttr,
                        ir.getUnitAttr());
  for (auto [dim, size] : llvm::enumerate(tensor.shape)) {
    if (size.isSymbol())
      builder.bind(size, SymSizeOp::create(builder.builder, tensor.value, dim));
    addName(".size()[" + Twine(dim) + "]", size);
  }
  auto addQuery = [&](const Twine &suffix, Value answer) {
    Expr symbol = builder.context.createSymbol(
        name, builder.constant(INT64_MIN), builder.constant(INT64_MAX));
    builder.bind(symbol, answer);
    addName(suffix, symbol);
    return symbol;
  };
  Shape &layout = layouts[name];
  for (int64_t dim : llvm::seq(tensor.getRank()))
    layout.push_back(
        addQuery(".stride()[" + Twine(dim) + "]",
                 SymStrideOp::create(builder.builder, tensor.value, dim)));
  layout.push_back(
      addQuery(".storage_offset()",
               SymStorageOffsetOp::create(builder.builder, tensor.value)));
  for (int64_t dim : llvm::seq(kMaxBaseRank))
    baseOwners[addQuery(
        "._base.size()[" + Twine(dim) + "]",
        SymBaseSizeOp::create(builder.builder, tensor.value, dim))] = name;
  inputs[name] = tensor;
}

void Signature::solve(StringRef text, Expr actual, bool onlyBare) {
  if (parsed.contains(text))
    return;
  Expr unknown = builder.context.createSymbol("unknown");
  llvm::StringSet<> unbound;
  std::optional<ParsedExpr> recorded =
      expectedToOptional(parseExpr(text, builder.context, [&](StringRef name) {
        if (Expr known = names.lookup(name))
          return known;
        unbound.insert(name);
        return unknown;
      }));
  if (!recorded || unbound.size() != 1 || recorded->value.isCondition() ||
      (onlyBare && recorded->value != unknown))
    return;
  auto [scale, rest] = dividePolynomials(recorded->value, unknown);
  if (scale.isConstant() && !scale.is(0) && !rest.dependsOn(unknown))
    names[unbound.begin()->getKey()] = floorDiv(actual - rest, scale);
}

void Signature::bindSymbols() {
  // A size such as `3*s0` gives its symbol only if none stands alone.
  for (bool onlyBare : {true, false})
    for (auto [actual, text] : recordedSizes)
      solve(text, actual, onlyBare);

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
    std::optional<ParsedExpr> size = parseInteger(text);
    if (!size)
      continue;
    if (range.least && !options.deriveGuards)
      builder.require(
          ge(size->value, builder.context.getConstant(*range.least)),
          *range.least == 2 ? kMinimumOfTwo
                            : "the export records this minimum");
    if (range.greatest)
      builder.require(
          le(size->value, builder.context.getConstant(*range.greatest)),
          "the export records this maximum");
  }
}

/// A model that pads to whole windows, as Swin does, nests divisions ever
/// deeper. If the guards make a size a multiple of 16, they all cancel once it
/// is spelt `16 * q`.
bool Signature::factorSizes() {
  constexpr unsigned kSmall = 32, kLarge = 256;
  Facts recorded;
  bool hasLarge = false;
  for (const std::string &text : program.guards) {
    std::optional<ParsedExpr> guard = expectedToOptional(parse(text));
    if (!guard || !guard->value.isCondition())
      continue;
    hasLarge |= guard->value.getComplexity() > kLarge;
    if (guard->value.getComplexity() <= kSmall &&
        guard->value.getSymbols().size() == 1)
      recorded.assume(guard->value);
  }
  if (!hasLarge)
    return false;
  DenseMap<Expr, Expr> multiples;
  for (const auto &[size, text] : recordedSizes) {
    Expr factor = builder.context.getConstant(recorded.getKnownDivisor(size));
    if (factor.is(0) || factor.is(1) || !builder.proves(ge(size, 0)))
      continue;
    builder.require(eq(mod(size, factor), 0), "the export's guards imply this");
    Expr quotient = builder.context.createSize(size.getName());
    builder.bind(quotient, builder.build(floorDiv(size, factor)));
    multiples[size] = quotient * factor;
  }
  if (multiples.empty())
    return false;
  parsed.clear();
  auto respell = [&](Expr &size) {
    size = builder.simplify(size).substitute(multiples);
  };
  for (auto &name : names)
    respell(name.second);
  for (auto &input : inputs)
    if (auto *tensor = std::get_if<Tensor>(&input.second.value))
      llvm::for_each(tensor->shape, respell);
  return true;
}

void Signature::guardRecorded(const std::string &text) {
  llvm::Expected<ParsedExpr> guard = parse(text);
  if (!guard)
    builder.fail() << "cannot enforce the recorded guard "
                   << text.substr(0, 200) << ": "
                   << toString(guard.takeError());
  else
    builder.require(logicalAnd(guard->isDefined, guard->value.isCondition()
                                                     ? guard->value
                                                     : ne(guard->value, 0)),
                    "the export records this guard");
}

void Signature::requireTracedLayout(StringRef input) {
  const pt2::TensorMeta &meta = program.graph.tensors.at(input.str());
  Shape shape = inputs.at(input).getIf<Tensor>()->shape;
  for (auto [size, actual, stride] :
       llvm::zip(shape, getLayout(input), meta.strides))
    if (std::optional<ParsedExpr> traced = parseInteger(stride.text))
      builder.require(logicalOr(le(size, 1), eq(actual, traced->value)),
                      "the program depends on the strides that were traced");
}

void Signature::declareJagged(StringRef text) {
  SmallVector<Tensor *> parts;
  for (StringRef name : llvm::split(text, ':')) {
    auto found = inputs.find(name.trim());
    parts.push_back(found == inputs.end()
                        ? nullptr
                        : std::get_if<Tensor>(&found->second.value));
    if (!parts.back()) {
      builder.fail() << "'" << name << "' in '" << text
                     << "' is not a tensor input; the inputs are "
                     << llvm::join(inputs.keys(), ", ");
      return;
    }
  }
  if (parts.size() < 2 || parts.size() > 3 || parts[0]->shape.empty() ||
      llvm::any_of(llvm::drop_begin(parts), [](Tensor *part) {
        return part->getRank() != 1 || isFloat(part->dtype) ||
               isUnsigned(part->dtype);
      })) {
    builder.fail() << "'" << text
                   << "' must be values:offsets or values:offsets:lengths, "
                      "with vectors of integers after the values";
    return;
  }
  Tensor offsets = builder.convert(*parts[1], DType::Int64);
  Value total = builder.build(parts[0]->shape.front());
  Value lengths = parts.size() == 3
                      ? builder.convert(*parts[2], DType::Int64).value
                      : Value();
  offsets.value =
      RaggedOp::create(builder.builder, builder.builder.getType<RaggedType>(),
                       offsets.value.getType(), offsets.value, total, lengths)
          .getChecked();
  *parts[1] = builder.convert(offsets, parts[1]->dtype);
}

void Signature::finish(func::FuncOp function,
                       const llvm::StringSet<> &exposedInputs) {
  for (const std::string &text : baseGuards) {
    std::optional<ParsedExpr> guard = expectedToOptional(parse(text));
    if (!guard || llvm::any_of(guard->value.getSymbols(), [&](Expr symbol) {
          return exposedInputs.contains(baseOwners.lookup(symbol));
        }))
      guardRecorded(text);
  }
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (!isa<SymStrideOp, SymStorageOffsetOp, SymBaseSizeOp>(op))
      continue;
    if (op.use_empty())
      op.erase();
    else
      function.setArgAttr(cast<BlockArgument>(op.getOperand(0)).getArgNumber(),
                          kStridedAttr, builder.builder.getUnitAttr());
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
    else if (const auto *constant = input.getIf<BigInt>())
      for (const std::string &spelling : spellings)
        names.try_emplace(spelling, builder.context.getConstant(*constant));
  }
  bindSymbols();
  guardRanges(options);
  if (!options.deriveGuards && factorSizes())
    guardRanges(options);
  for (const std::string &text : options.deriveGuards
                                     ? ArrayRef<std::string>()
                                     : ArrayRef(program.guards)) {
    if (StringRef(text).contains("._base"))
      baseGuards.push_back(text);
    else
      guardRecorded(text);
  }
  for (const std::string &text : options.jagged)
    declareJagged(text);
  return failure(builder.hasFailed());
}

} // namespace symshape
