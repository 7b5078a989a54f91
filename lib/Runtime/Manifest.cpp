//===- Manifest.cpp - The contents of a .symx file ------------------------===//

#include "Manifest.h"

#include <nlohmann/json.hpp>

using nlohmann::json;

namespace symshape::runtime {

std::optional<size_t> TensorType::countBytes(const int64_t *sizes) const {
  const int64_t *end = sizes + shape.size();
  if (std::any_of(sizes, end, [](int64_t size) {
        return size < 0 || size >= abi::kSizeLimit;
      }))
    return std::nullopt;
  if (std::find(sizes, end, 0) != end)
    return 0;
  int64_t count = 1;
  for (const int64_t *size = sizes; size != end; ++size)
    if (__builtin_mul_overflow(count, *size, &count) ||
        count >= abi::kSizeLimit)
      return std::nullopt;
  return count * dtype->bytes;
}

std::string TensorType::str() const {
  std::string text = std::string(dtype->name) + "[";
  for (const int64_t &size : shape) {
    text += &size == shape.data() ? "" : ", ";
    text += size < 0 ? "?" : std::to_string(size);
  }
  return text + "]";
}

static TensorType readType(const json &entry) {
  const abi::DType *dtype =
      abi::findDType(entry.at("dtype").get<std::string>());
  if (!dtype)
    throw std::runtime_error("unknown dtype " + entry.at("dtype").dump());
  return {dtype, entry.at("shape")};
}

template <typename Reader>
static auto readEach(const json &entries, Reader read) {
  std::vector<decltype(read(entries))> items;
  for (const json &entry : entries)
    items.push_back(read(entry));
  return items;
}

static Input readInput(const json &entry) {
  return {entry.at("name"), readType(entry), entry.at("scalar")};
}

static Implicit readImplicit(const json &entry) {
  static const std::map<std::string, Implicit::Kind> kKinds = {
      {"stride", Implicit::Stride},
      {"offset", Implicit::Offset},
      {"base_size", Implicit::BaseSize},
      {"state", Implicit::State}};
  return {kKinds.at(entry.at("kind")), entry.at("source"), entry.at("dim")};
}

static Result readResult(const json &entry) {
  auto readNumber = [&](const char *key) {
    return entry.contains(key) ? std::optional(entry[key].get<size_t>())
                               : std::nullopt;
  };
  return {readType(entry), readNumber("writes"), readNumber("state")};
}

static Sequence readSequence(const json &entries) {
  return readEach(entries, [](const json &entry) {
    return Launch{entry.at("kernel"),       entry.at("checks").at(0),
                  entry.at("checks").at(1), entry.at("tasks"),
                  entry.at("work"),         entry.at("arguments"),
                  entry.at("waits")};
  });
}

Manifest::Manifest(const MappedFile &file) try {
  std::string_view magic(abi::kMagic.data(), abi::kMagic.size());
  if (file.getBytes().substr(0, magic.size()) != magic)
    throw std::runtime_error(
        file.getPath() + " is not a .symx file; make one with shape-compile");
  auto header = file.readStart<abi::FileHeader>();
  if (header.version != abi::kFormatVersion)
    throw std::runtime_error(file.getPath() + " has format version " +
                             std::to_string(header.version) +
                             ", but this runtime reads version " +
                             std::to_string(abi::kFormatVersion));
  json root = json::parse(file.slice(sizeof(header), header.manifestBytes));
  uint64_t base =
      (sizeof(header) + header.manifestBytes + abi::kAlignment - 1) /
      abi::kAlignment * abi::kAlignment;
  auto readSection = [&](const json &section) {
    return file.slice(base + section.at("offset").get<uint64_t>(),
                      section.at("size"));
  };

  target = root.at("target");
  cpu = root.at("cpu");
  library = readSection(root.at("library"));
  explanation = root.at("explanation");
  signature = root.value("signature", json()).dump();
  inputs = readEach(root.at("inputs"), readInput);
  implicit = readEach(root.at("implicit"), readImplicit);
  versions = readEach(root.at("versions"), [](const json &entry) {
    return Version{entry.at("purpose"),
                   readEach(entry.at("results"), readResult),
                   entry.at("updates_in_place")};
  });
  for (const Version &version : versions) {
    numOutputs = 0;
    for (const Result &result : version.results) {
      numOutputs += !result.writes && !result.state;
      if (result.writes)
        inputs.at(*result.writes).isWritten = true;
    }
  }
  initializer.results = readEach(root.at("derived"), readResult);
  numValues = root.at("values");
  kernelChecks = root.at("kernel_checks");
  sequences = readEach(root.at("sequences"), readSequence);
  operators = readEach(root.at("operators"), [](const json &entry) {
    return OperatorCall{entry.at("name"), entry.at("source"),
                        readEach(entry.at("arguments"), readInput),
                        readEach(entry.at("results"), readType),
                        entry.value("absent", json::object())};
  });
  for (const json &weight : root.at("weights"))
    weights.push_back({readType(weight), weight.at("names"),
                       weight.contains("data")
                           ? std::optional(readSection(weight["data"]))
                           : std::nullopt,
                       weight.at("only_derived_from")});
  checks = readEach(root.at("checks"), [](const json &entry) {
    return Check{entry.at("reason"), entry.at("condition"),
                 entry.at("subjects"), entry.at("chooses")};
  });
  auto readWorkgroup = [](const json &entry) {
    return Workgroup{entry.value("threads", 0U),
                     entry.value("shared_bytes", 0U)};
  };
  auto readVariant = [&](const json &entry) {
    return Variant{entry.at("matrix_size"), entry.at("subgroup_size"),
                   readSection(entry.at("spirv")), readWorkgroup(entry)};
  };
  kernels = readEach(root.at("kernels"), [&](const json &entry) {
    auto readCode = [&](const char *key) {
      return entry.contains(key) ? readSection(entry[key]) : std::string_view();
    };
    return Kernel{entry.at("name"),
                  entry.at("source"),
                  readCode("spirv"),
                  readEach(entry.value("variants", json::array()), readVariant),
                  readCode("ptx"),
                  readWorkgroup(entry)};
  });
} catch (const json::exception &error) {
  throw std::runtime_error(file.getPath() + " is damaged: " + error.what());
} catch (const std::out_of_range &) {
  throw std::runtime_error(file.getPath() +
                           " is damaged: it refers to something that it lacks");
}

std::string Manifest::describe() const {
  return "target: " + target + " (" + cpu + "), " +
         std::to_string(kernels.size()) + " kernels\n" + explanation;
}

} // namespace symshape::runtime
