//===- ModelWriter.cpp - Writes .symx and safetensors files ---------------===//

#include "ModelWriter.h"

#include "OutputFile.h"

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

void ModelWriter::write(raw_ostream &os, StringRef data) const {
  os << data;
  if (onWritten)
    onWritten();
}

void ModelWriter::writeModel(raw_ostream &os, json::Object manifest) const {
  std::string text = formatv("{0}", json::Value(std::move(manifest)));
  abi::FileHeader header{abi::kMagic, abi::kFormatVersion, text.size()};
  os.write(reinterpret_cast<const char *>(&header), sizeof(header)) << text;
  uint64_t previous = sizeof(header) + text.size();
  for (StringRef section : sections) {
    write(os.write_zeros(offsetToAlignment(previous, Align(abi::kAlignment))),
          section);
    previous = section.size();
  }
}

void ModelWriter::writeExternalWeights(raw_ostream &os) const {
  std::string text = formatv("{0}", json::Value(json::Object(externalHeader)));
  text.resize(alignTo(text.size(), sizeof(uint64_t)), ' ');
  support::endian::write<uint64_t>(os, text.size(), endianness::little);
  os << text;
  for (StringRef data : externalData)
    write(os, data);
}

Error ModelWriter::writeFiles(StringRef path, StringRef weightsPath,
                              json::Object manifest) const {
  OutputFile model(path);
  writeModel(model.getStream(), std::move(manifest));
  if (Error error = model.flush())
    return error;
  if (!weightsPath.empty()) {
    OutputFile weights(weightsPath);
    writeExternalWeights(weights.getStream());
    if (Error error = weights.keep())
      return error;
  }
  return model.keep();
}

} // namespace symshape
