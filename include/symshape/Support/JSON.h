//===- JSON.h - Reads JSON that needs no trust ------------------*- C++ -*-===//

#ifndef SYMSHAPE_SUPPORT_JSON_H
#define SYMSHAPE_SUPPORT_JSON_H

#include "llvm/Support/JSON.h"

namespace symshape {

inline constexpr int kMaxJSONNesting = 256;

/// LLVM's parser recurses without limit, and so would overflow the stack.
inline llvm::Expected<llvm::json::Value> parseJSON(llvm::StringRef text) {
  int depth = 0;
  bool isInString = false;
  for (size_t position = 0; position < text.size(); ++position) {
    char next = text[position];
    position += next == '\\';
    isInString ^= next == '"';
    if (!isInString)
      depth += (next == '[' || next == '{') - (next == ']' || next == '}');
    if (depth > kMaxJSONNesting)
      return llvm::createStringError("the JSON nests more than %d levels deep",
                                     kMaxJSONNesting);
  }
  return llvm::json::parse(text);
}

} // namespace symshape

#endif // SYMSHAPE_SUPPORT_JSON_H
