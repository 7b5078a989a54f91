//===- Program.h - An exported program, as its JSON has it ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_PROGRAM_H
#define SYMSHAPE_LIB_IMPORT_PROGRAM_H

#include "Archive.h"

#include "symshape/Symbolic/Expr.h"

#include "llvm/Support/JSON.h"

#include <map>
#include <variant>

namespace symshape::pt2 {

struct Graph;

/// A reference to an input or to a node's output.
struct Name {
  std::string text;
};

/// A kind of argument that has no meaning here, such as `as_complex`.
struct Unsupported {
  std::string kind;
};

/// `None` also stands for a device, a layout or a memory format, since what is
/// recorded of the results says all that matters of them.
struct Argument {
  using List = std::vector<Argument>;
  std::variant<std::monostate, Name, bool, BigInt, double, std::string, List,
               std::shared_ptr<Graph>, Unsupported>
      value;

  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(&value);
  }
};

/// The elements of a list; anything else as a list of one.
inline llvm::ArrayRef<Argument> asList(const Argument &argument) {
  const auto *list = argument.getIf<Argument::List>();
  return list ? llvm::ArrayRef(*list) : llvm::ArrayRef(argument);
}

/// An integer or a SymPy expression, as text.
struct Size {
  std::string text;
  /// The value in the traced example, if the file gives it.
  std::optional<int64_t> hint;
};

/// The sizes in the traced example; nothing if one depends on data.
std::optional<llvm::SmallVector<int64_t>>
getExample(llvm::ArrayRef<Size> sizes);

struct TensorMeta {
  int64_t dtype = 0;
  int64_t layout = 0;
  /// Only to tell a copy between devices from a view.
  llvm::json::Value device = nullptr;
  std::vector<Size> sizes, strides;
  Size offset;
};

struct NamedArgument {
  std::string name;
  Argument argument;
};

struct Node {
  /// Without `torch.ops.` and `.default`.
  std::string target;
  /// Whether it is from a library other than PyTorch's own.
  bool isCustom = false;
  std::vector<NamedArgument> inputs;
  Argument::List outputs;
  std::string stackTrace;
};

struct Graph {
  Argument::List inputs, outputs;
  std::vector<Node> nodes;
  std::map<std::string, TensorMeta> tensors;
  std::map<std::string, Size> integers;
};

/// What one input or output of the graph is.
struct Spec {
  /// Such as `user_input`, `parameter` or `buffer_mutation`.
  std::string kind;
  /// The name of a weight in the model, or of an input that is mutated.
  std::string target;
};

struct Range {
  std::optional<BigInt> least, greatest;
};

struct Payload {
  /// Within the archive.
  std::string path;
  bool isPickled = false;
  /// False for constants and for buffers that are not persistent.
  bool isInStateDict = false;
  std::optional<TensorMeta> meta;
};

struct Program {
  Graph graph;
  std::vector<Spec> inputSpecs, outputSpecs;
  std::map<std::string, Range> ranges;
  std::vector<std::string> guards;
  /// For each user input, how guards may spell it, such as `L['x'][0]`.
  std::vector<std::vector<std::string>> inputSpellings;
  std::map<std::string, Payload> payloads;
  /// The `signature` of docs/format.md.
  llvm::json::Value signature = nullptr;
};

llvm::Expected<Program> readProgram(const Archive &archive);

/// What holds of two versions. Null if they differ in their nesting, so that
/// they can only be called with flat lists.
llvm::json::Value mergeSignatures(llvm::json::Value lhs, llvm::json::Value rhs);

} // namespace symshape::pt2

#endif // SYMSHAPE_LIB_IMPORT_PROGRAM_H
