//===- Weights.cpp - Stored tensors as globals ----------------------------===//

#include "Weights.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace symshape {
namespace {

constexpr int64_t kStridedLayout = 7;

/// What a code of the export schema stands for.
template <typename T, size_t Count>
std::optional<T> decode(const std::pair<int64_t, T> (&codes)[Count],
                        int64_t code) {
  for (const auto &[known, meaning] : codes)
    if (known == code)
      return meaning;
  return std::nullopt;
}

/// Which elements of a payload a tensor has.
struct Layout {
  SmallVector<int64_t> sizes, strides;
  int64_t offset = 0;
};

std::optional<Layout> readLayout(const pt2::TensorMeta &meta) {
  bool isValid = meta.sizes.size() == meta.strides.size();
  auto read = [&](const pt2::Size &size) {
    int64_t value = 0;
    isValid &= llvm::to_integer(size.text, value) && value >= 0;
    return value;
  };
  Layout layout{llvm::map_to_vector(meta.sizes, read),
                llvm::map_to_vector(meta.strides, read), read(meta.offset)};
  return isValid ? std::optional(layout) : std::nullopt;
}

std::string describeView(const pt2::Payload &payload) {
  std::string key =
      llvm::formatv("{0} {1} {2}", payload.path, payload.meta->dtype,
                    payload.meta->offset.text);
  for (const pt2::Size &size : llvm::concat<const pt2::Size>(
           payload.meta->sizes, payload.meta->strides))
    key += " " + size.text;
  return key;
}

/// The elements in row-major order; nothing if the payload lacks some.
std::optional<AsmResourceBlob>
makeDense(AsmResourceBlob payload, const Layout &layout, int64_t itemBytes) {
  BigInt count(1), last(layout.offset);
  for (auto [size, stride] : llvm::zip_equal(layout.sizes, layout.strides)) {
    count *= size;
    last += BigInt(size - 1) * stride;
  }
  auto available = static_cast<int64_t>(payload.getData().size());
  if (count >= kSizeLimit || (count != 0 && last >= available / itemBytes))
    return std::nullopt;
  auto bytes = static_cast<int64_t>(count) * itemBytes;
  SmallVector<int64_t> dense = computeStrides(layout.sizes);
  if (bytes == available && layout.strides == dense)
    return payload;

  AsmResourceBlob copy =
      HeapAsmResourceBlob::allocate(bytes, alignof(std::max_align_t));
  for (int64_t element : llvm::seq(static_cast<int64_t>(count))) {
    int64_t source = layout.offset;
    for (auto [size, step, stride] :
         llvm::zip_equal(layout.sizes, dense, layout.strides))
      source += element / step % size * stride;
    std::memcpy(&copy.getMutableData()[element * itemBytes],
                &payload.getData()[source * itemBytes], itemBytes);
  }
  return copy;
}

} // namespace

std::optional<DType> decodeDType(int64_t code) {
  constexpr std::pair<int64_t, DType> kCodes[] = {
      {1, DType::UInt8},    {2, DType::Int8},    {3, DType::Int16},
      {4, DType::Int32},    {5, DType::Int64},   {6, DType::Float16},
      {7, DType::Float32},  {8, DType::Float64}, {12, DType::Bool},
      {13, DType::BFloat16}};
  return decode(kCodes, code);
}

std::optional<DType> readDType(TensorBuilder &builder,
                               const pt2::TensorMeta &meta) {
  std::optional<DType> dtype = decodeDType(meta.dtype);
  if (dtype && meta.layout == kStridedLayout)
    return dtype;
  constexpr std::pair<int64_t, StringLiteral> kOtherDTypes[] = {
      {9, "complex32"},        {10, "complex64"},       {11, "complex128"},
      {28, "uint16"},          {29, "float8_e4m3fn"},   {30, "float8_e5m2"},
      {31, "float8_e4m3fnuz"}, {32, "float8_e5m2fnuz"}, {33, "float8_e8m0fnu"},
      {34, "uint32"},          {35, "uint64"}};
  constexpr std::pair<int64_t, StringLiteral> kOtherLayouts[] = {
      {1, "sparse_coo"}, {2, "sparse_csr"}, {3, "sparse_csc"},
      {4, "sparse_bsr"}, {5, "sparse_bsc"}, {6, "mkldnn"}};
  auto getName = [](const auto &names, int64_t code) {
    std::optional<StringLiteral> name = decode(names, code);
    return name ? name->str() : "number " + std::to_string(code);
  };
  builder.fail() << "tensors of the "
                 << (dtype ? "layout " + getName(kOtherLayouts, meta.layout)
                           : "dtype " + getName(kOtherDTypes, meta.dtype))
                 << " are not supported";
  return std::nullopt;
}

bool Weights::isShared(const std::string &name) const {
  return llvm::count_if(llvm::make_second_range(program.payloads),
                        [&](const pt2::Payload &other) {
                          return other.path == program.payloads.at(name).path;
                        }) > 1;
}

ml_program::GlobalOp Weights::addGlobal(const std::string &name,
                                        RankedTensorType type,
                                        AsmResourceBlob data) {
  const pt2::Payload &payload = program.payloads.at(name);
  SmallVector<StringRef> names;
  for (const auto &[otherName, other] : program.payloads)
    if (other.isInStateDict && other.meta && other.path == payload.path &&
        describeView(other) == describeView(payload))
      names.push_back(otherName);
  Operation *function = builder.builder.getBlock()->getParentOp();
  // A name from the file never becomes a symbol.
  std::string symbol =
      "weight_" +
      std::to_string(function->getBlock()->getOperations().size() - 1);
  OpBuilder outside(function);
  auto global = ml_program::GlobalOp::create(
      outside, outside.getUnknownLoc(), symbol, type, /*is_mutable=*/false,
      DenseResourceElementsAttr::get(type, symbol, std::move(data)),
      outside.getStringAttr("private"));
  global->setAttr(kWeightNamesAttr, outside.getStrArrayAttr(names));
  return global;
}

std::optional<Tensor> Weights::load(const std::string &name) {
  auto fail = [&](const Twine &reason) {
    builder.fail() << "the weight '" << name << "' " << reason;
    return std::nullopt;
  };
  auto found = program.payloads.find(name);
  if (found == program.payloads.end())
    return fail("is not in the archive");
  const pt2::Payload &payload = found->second;
  if (payload.isPickled || !payload.meta)
    return fail("is pickled, and pickles are never loaded");
  std::string view = describeView(payload);
  if (auto known = loaded.find(view); known != loaded.end())
    return known->second;

  std::optional<DType> dtype = readDType(builder, *payload.meta);
  if (!dtype)
    return std::nullopt;
  std::optional<Layout> layout = readLayout(*payload.meta);
  if (!layout)
    return fail("has invalid sizes or strides");
  llvm::Expected<AsmResourceBlob> stored = archive.read(payload.path);
  if (!stored)
    return fail("is damaged: " + toString(stored.takeError()));
  auto type = RankedTensorType::get(layout->sizes, builder.getType(*dtype));
  std::optional<AsmResourceBlob> data = makeDense(
      std::move(*stored), *layout, getStorageBytes(type.getElementType()));
  if (!data)
    return fail(
        "has less data than its shape needs; was it on the meta device?");

  ml_program::GlobalOp global = globals.lookup(name);
  if (!global || global.getType() != type ||
      cast<DenseResourceElementsAttr>(global.getValueAttr()).getData() !=
          data->getData()) {
    if (global && payload.isInStateDict)
      return fail("differs between the files, so they are not of one model");
    global = globals[name] = addGlobal(name, type, std::move(*data));
  }
  if (*dtype == DType::UInt8)
    global->setAttr(kUnsignedAttr, builder.builder.getUnitAttr());

  Value value = ml_program::GlobalLoadConstOp::create(
      builder.builder, type, SymbolRefAttr::get(global));
  Shape shape = llvm::map_to_vector(
      layout->sizes, [&](int64_t size) { return builder.constant(size); });
  return loaded[view] = Tensor{value, shape, *dtype};
}

} // namespace symshape
