//===- ModelWriter.cpp - Writes .symx and safetensors files ---------------===//

#include "ModelWriter.h"

#include "symshape/Runtime/ABI.h"

#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace symshape {

json::Value ModelWriter::addSection(StringRef data) {
  json::Object reference{{"offset", sectionBytes}, {"size", data.size()}};
  sections.push_back(data);
  sectionBytes += alignTo(data.size(), abi::kAlignment);
  return reference;
}

void ModelWriter::addExternalWeight(const json::Object &weight,
                                    StringRef data) {
  StringRef name = *weight.getArray("names")->front().getAsString();
  externalHeader[name.str()] = json::Object{
      {"dtype",
       std::string(
           abi::findDType(*weight.getString("dtype"))->safetensorsName)},
      {"shape", *weight.get("shape")},
      {"data_offsets", {externalBytes, externalBytes + data.size()}}};
  externalData.push_back(data);
  externalBytes += data.size();
}

/// Leaves no partial file, and reports a full disk instead of aborting.
static Error writeFile(StringRef path,
                       function_ref<void(raw_ostream &)> write) {
  return writeToOutput(path, [&](raw_ostream &os) -> Error {
    write(os);
    os.flush();
    if (path == "/dev/null")
      return Error::success();
    auto &file = static_cast<raw_fd_ostream &>(os);
    std::error_code error = file.error();
    file.clear_error();
    return error ? createFileError(path, error) : Error::success();
  });
}

void ModelWriter::write(raw_ostream &os, StringRef data) const {
  os << data;
  if (onWritten)
    onWritten();
}

Error ModelWriter::writeModel(StringRef path, json::Object manifest) const {
  std::string text = formatv("{0}", json::Value(std::move(manifest)));
  abi::FileHeader header{abi::kMagic, abi::kFormatVersion, text.size()};
  return writeFile(path, [&](raw_ostream &os) {
    os.write(reinterpret_cast<const char *>(&header), sizeof(header)) << text;
    for (StringRef section : sections)
      write(
          os.write_zeros(offsetToAlignment(os.tell(), Align(abi::kAlignment))),
          section);
  });
}

Error ModelWriter::writeExternalWeights(StringRef path) const {
  std::string text = formatv("{0}", json::Value(json::Object(externalHeader)));
  text.resize(alignTo(text.size(), sizeof(uint64_t)), ' ');
  return writeFile(path, [&](raw_ostream &os) {
    support::endian::write<uint64_t>(os, text.size(), endianness::little);
    os << text;
    for (StringRef data : externalData)
      write(os, data);
  });
}

} // namespace symshape
