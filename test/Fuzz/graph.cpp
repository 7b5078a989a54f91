//===- graph.cpp - Fuzzes the reader of exported graphs -------------------===//
//
// An input is a JSON object of an archive's entries. A number stands for a
// payload of that many zeros, and a string for its text.
//
//===----------------------------------------------------------------------===//

#include "symshape/Import/Import.h"
#include "symshape/Support/JSON.h"

#include "llvm/Support/FormatVariadic.h"

#include <zip.h>

#include <deque>
#include <random>

using namespace llvm;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

static std::optional<json::Value> read(const uint8_t *data, size_t size) {
  return expectedToOptional(
      symshape::parseJSON({reinterpret_cast<const char *>(data), size}));
}

static std::unique_ptr<MemoryBuffer> zipEntries(const json::Object &entries) {
  zip_source_t *memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  std::deque<std::string> contents;
  for (const auto &[name, value] : entries) {
    const std::string &content = contents.emplace_back(
        value.getAsUINT64()   ? std::string(*value.getAsUINT64() % 65536, '\0')
        : value.getAsString() ? value.getAsString()->str()
                              : formatv("{0}", value).str());
    zip_source_t *source =
        zip_source_buffer(archive, content.data(), content.size(), 0);
    zip_int64_t index = zip_file_add(archive, name.str().c_str(), source, 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  zip_close(archive);
  zip_stat_t status;
  zip_source_stat(memory, &status);
  auto file = WritableMemoryBuffer::getNewMemBuffer(status.size);
  zip_source_open(memory);
  zip_source_read(memory, file->getBufferStart(), status.size);
  zip_source_free(memory);
  return file;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::optional<json::Value> input = read(data, size);
  if (!input || !input->getAsObject() || input->getAsObject()->empty())
    return -1;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  symshape::importExportedPrograms(zipEntries(*input->getAsObject()), &context);
  return 0;
}

/// A value, and the key that it lies under.
using Place = std::pair<StringRef, json::Value *>;

static void collect(StringRef key, json::Value &value,
                    std::vector<Place> &places) {
  places.emplace_back(key, &value);
  if (json::Object *object = value.getAsObject())
    for (auto &[name, member] : *object)
      collect(name, member, places);
  else if (json::Array *array = value.getAsArray())
    for (json::Value &element : *array)
      collect(key, element, places);
}

/// Changes one value, since a change of bytes seldom leaves valid JSON.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  std::optional<json::Value> input = read(data, size);
  if (!input)
    return size;
  std::minstd_rand random(seed);
  auto pick = [&](const auto &items) {
    return items[random() % std::size(items)];
  };
  std::vector<Place> places;
  collect("", *input, places);
  Place place = pick(places);
  json::Value &value = *place.second;
  json::Array *array = value.getAsArray();
  constexpr int64_t kNumbers[] = {INT64_MIN, -5, -2, -1, 0,         1,        2,
                                  3,         5,  7,  12, INT32_MAX, INT64_MAX};
  bool isCopied = random() % 2 == 0;
  if (!isCopied && value.getAsInteger()) {
    value = pick(kNumbers);
  } else if (!isCopied && value.getAsString()) {
    std::string text = value.getAsString()->str();
    size_t length = text.size();
    text.resize(length + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()),
                                 length, text.size()));
    value = json::isUTF8(text) ? text : json::fixUTF8(text);
  } else if (!isCopied && array && !array->empty()) {
    if (random() % 2 == 0)
      array->pop_back();
    else
      array->push_back(pick(*array));
  } else {
    erase_if(places, [&](Place other) { return other.first != place.first; });
    value = json::Value(*pick(places).second);
  }
  std::string text = formatv("{0}", *input);
  return text.size() > maxSize ? size : copy(text, data) - data;
}
