//===- Program.cpp - An exported program, as its JSON has it --------------===//

#include "Program.h"

#include "symshape/Support/JSON.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace symshape::pt2 {

/// Earlier minor versions do not record guards.
static constexpr int64_t kSchemaMajor = 8, kLeastSchemaMinor = 14;
static constexpr size_t kMaxDigits = 1000;
/// Each named level of an input doubles the ways in which a guard may spell it.
static constexpr size_t kMaxSpellings = 1024;

namespace {
/// A union is an object with one key.
struct Union {
  StringRef tag;
  const json::Value *content = nullptr;
};

/// The nesting of Python containers around the inputs.
struct Tree {
  std::optional<std::string> type;
  /// For a dictionary, its keys as JSON. For a named tuple, its class's name.
  json::Value context = nullptr;
  std::vector<Tree> children;
};
} // namespace

// LLVM's JSON mappers find these by argument-dependent lookup.
// NOLINTBEGIN(misc-use-internal-linkage)
bool fromJSON(const json::Value &json, Graph &graph, json::Path path);

static std::optional<Union> readUnion(const json::Value &json,
                                      json::Path path) {
  const json::Object *object = json.getAsObject();
  if (!object || object->size() != 1) {
    path.report("expected an object with one key");
    return std::nullopt;
  }
  return Union{object->begin()->first, &object->begin()->second};
}

/// The value at a path of keys, or null.
static const json::Value &lookup(const json::Value &json,
                                 ArrayRef<StringRef> keys) {
  static const json::Value kMissing(nullptr);
  const json::Value *value = &json;
  for (StringRef key : keys) {
    const json::Object *object = value->getAsObject();
    value = object ? object->get(key) : nullptr;
    if (!value)
      return kMissing;
  }
  return *value;
}

/// One that is past 64 bits is a string, by `quoteWideIntegers`.
static bool readInteger(const json::Value &json, BigInt &integer,
                        json::Path path) {
  if (std::optional<int64_t> narrow = json.getAsInteger()) {
    integer = BigInt(*narrow);
    return true;
  }
  StringRef digits = json.getAsString().value_or("");
  bool isNegative = digits.consume_front("-");
  APInt magnitude;
  if (digits.size() > kMaxDigits || digits.getAsInteger(10, magnitude)) {
    path.report("expected an integer of at most 1000 digits");
    return false;
  }
  integer = BigInt(magnitude.zext(magnitude.getBitWidth() + 1));
  if (isNegative)
    integer = -integer;
  return true;
}

static bool readFloat(const json::Value &json, Argument &argument,
                      json::Path path) {
  double &number = argument.value.emplace<double>();
  // Infinities and NaN are strings.
  if (std::optional<StringRef> text = json.getAsString())
    if (to_float(*text, number))
      return true;
  return fromJSON(json, number, path);
}

static bool readArgument(StringRef tag, const json::Value &json,
                         Argument &argument, json::Path path) {
  const json::Array *items = json.getAsArray();
  if (items && (items->empty() || !items->front().getAsArray())) {
    auto &list = argument.value.emplace<Argument::List>(items->size());
    tag.consume_back("s");
    return all_of(enumerate(*items), [&](auto item) {
      return readArgument(tag, item.value(), list[item.index()],
                          path.index(item.index()));
    });
  }
  if (is_contained({"as_none", "as_device", "as_layout", "as_memory_format"},
                   tag))
    return true;
  if (tag == "as_tensor" || tag == "as_name")
    return fromJSON(tag == "as_name" ? json : lookup(json, {"name"}),
                    argument.value.emplace<Name>().text, path);
  if (tag == "as_float")
    return readFloat(json, argument, path);
  if (tag == "as_int" || tag == "as_scalar_type")
    return readInteger(json, argument.value.emplace<BigInt>(), path);
  if (tag == "as_bool")
    return fromJSON(json, argument.value.emplace<bool>(), path);
  if (tag == "as_string")
    return fromJSON(json, argument.value.emplace<std::string>(), path);
  if (tag == "as_graph")
    return fromJSON(lookup(json, {"graph"}),
                    *argument.value.emplace<std::shared_ptr<Graph>>(
                        std::make_shared<Graph>()),
                    path);
  if (tag.starts_with("as_sym_") || tag == "as_optional_tensor") {
    std::optional<Union> inner = readUnion(json, path);
    return inner && readArgument(inner->tag, *inner->content, argument, path);
  }
  argument.value = Unsupported{tag.str()};
  return true;
}

bool fromJSON(const json::Value &json, Argument &argument, json::Path path) {
  std::optional<Union> choice = readUnion(json, path);
  return choice && readArgument(choice->tag, *choice->content, argument, path);
}

bool fromJSON(const json::Value &json, NamedArgument &named, json::Path path) {
  json::ObjectMapper object(json, path);
  return object && object.map("name", named.name) &&
         object.map("arg", named.argument);
}

bool fromJSON(const json::Value &json, Size &size, json::Path path) {
  if (std::optional<int64_t> value = lookup(json, {"as_int"}).getAsInteger()) {
    size = {std::to_string(*value), value};
    return true;
  }
  if (const json::Value &wide = lookup(json, {"as_int"}); wide.getAsString())
    return fromJSON(wide, size.text, path);
  size.hint = lookup(json, {"as_expr", "hint", "as_int"}).getAsInteger();
  return fromJSON(lookup(json, {"as_expr", "expr_str"}), size.text, path);
}

bool fromJSON(const json::Value &json, TensorMeta &meta, json::Path path) {
  meta.device = lookup(json, {"device"});
  json::ObjectMapper object(json, path);
  return object && object.map("dtype", meta.dtype) &&
         object.map("layout", meta.layout) && object.map("sizes", meta.sizes) &&
         object.map("strides", meta.strides) &&
         object.map("storage_offset", meta.offset);
}

bool fromJSON(const json::Value &json, Node &node, json::Path path) {
  json::ObjectMapper object(json, path);
  if (!object || !object.map("target", node.target))
    return false;
  StringRef target = node.target;
  node.isCustom =
      target.consume_front("torch.ops.") &&
      !is_contained({"aten", "higher_order", "prims"}, target.split('.').first);
  target.consume_back(".default");
  node.target = target.str();
  node.stackTrace =
      lookup(json, {"metadata", "stack_trace"}).getAsString().value_or("");
  return object.map("inputs", node.inputs) &&
         object.map("outputs", node.outputs);
}

bool fromJSON(const json::Value &json, Graph &graph, json::Path path) {
  json::ObjectMapper object(json, path);
  return object && object.map("inputs", graph.inputs) &&
         object.map("outputs", graph.outputs) &&
         object.map("nodes", graph.nodes) &&
         object.map("tensor_values", graph.tensors) &&
         object.map("sym_int_values", graph.integers);
}

bool fromJSON(const json::Value &json, Spec &spec, json::Path path) {
  std::optional<Union> choice = readUnion(json, path);
  if (!choice)
    return false;
  spec.kind = choice->tag;
  StringRef subject = choice->tag;
  subject.consume_back("_mutation");
  spec.target = lookup(*choice->content, {subject.str() + "_name"})
                    .getAsString()
                    .value_or("");
  return true;
}

bool fromJSON(const json::Value &json, Range &range, json::Path path) {
  auto read = [&](StringRef name, std::optional<BigInt> &bound) {
    const json::Value &value = lookup(json, name);
    return value.getAsNull() ||
           readInteger(value, bound.emplace(), path.field(name));
  };
  return json::ObjectMapper(json, path) && read("min_val", range.least) &&
         read("max_val", range.greatest);
}

bool fromJSON(const json::Value &json, Payload &payload, json::Path path) {
  json::ObjectMapper object(json, path);
  return object && object.map("path_name", payload.path) &&
         object.map("use_pickle", payload.isPickled) &&
         object.map("tensor_meta", payload.meta);
}

namespace {
bool fromJSON(const json::Value &json, Tree &tree, json::Path path) {
  if (std::optional<StringRef> text = lookup(json, {"context"}).getAsString())
    tree.context = expectedToOptional(parseJSON(*text)).value_or(text->str());
  json::ObjectMapper object(json, path);
  return object && object.map("type", tree.type) &&
         object.map("children_spec", tree.children);
}
} // namespace
// NOLINTEND(misc-use-internal-linkage)

static const json::Array *getKeys(const Tree &tree,
                                  const json::Value &namedTuples) {
  if (std::optional<StringRef> name = tree.context.getAsString())
    return lookup(namedTuples, {*name, "field_names"}).getAsArray();
  const json::Array *keys = tree.context.getAsArray();
  // A dataclass lists its fields, and then those that are None.
  return keys && !keys->empty() && keys->front().getAsArray()
             ? keys->front().getAsArray()
             : keys;
}

static void spellLeaves(const Tree &tree, std::vector<std::string> spellings,
                        const json::Value &namedTuples, Program &program) {
  if (!tree.type)
    return program.inputSpellings.push_back(std::move(spellings));
  const json::Array *keys = getKeys(tree, namedTuples);
  for (auto [position, child] : enumerate(tree.children)) {
    std::vector<std::string> steps{formatv("[{0}]", position)};
    if (keys && keys->size() == tree.children.size()) {
      const json::Value &key = (*keys)[position];
      if (std::optional<StringRef> name = key.getAsString())
        steps = {formatv("['{0}']", *name), formatv(".{0}", *name)};
      else
        steps = {formatv("[{0}]", key)};
    }
    if (spellings.size() > kMaxSpellings)
      steps.resize(1);
    std::vector<std::string> longer;
    for (const std::string &spelling : spellings)
      for (const std::string &step : steps)
        longer.push_back(spelling + step);
    spellLeaves(child, std::move(longer), namedTuples, program);
  }
}

/// The tree is `(args, kwargs)`, whose children have the names of `forward`.
static bool spellInputs(const json::Value &signature,
                        const json::Value &namedTuples, Program &program,
                        json::Path path) {
  std::optional<std::vector<std::string>> names;
  std::string text;
  if (!fromJSON(lookup(signature, {"forward_arg_names"}), names, path) ||
      !fromJSON(lookup(signature, {"in_spec"}), text, path))
    return false;
  json::Value spec = expectedToOptional(parseJSON(text)).value_or(nullptr);
  const json::Array *versioned = spec.getAsArray();
  Tree tree;
  if (!versioned || versioned->empty() ||
      !fromJSON(versioned->back(), tree, path))
    return false;

  size_t position = 0;
  for (const Tree &group : tree.children) {
    for (const Tree &argument : group.children) {
      std::string name =
          names && position < names->size() ? (*names)[position] : "";
      ++position;
      std::vector<std::string> spellings{formatv("L['{0}']", name),
                                         formatv("L['kwargs']['{0}']", name)};
      // An element of `*args` is named `args_0`.
      auto [variadic, number] = StringRef(name).rsplit('_');
      if (!number.empty() && all_of(number, isDigit))
        spellings.push_back(formatv("L['{0}'][{1}]", variadic, number));
      spellLeaves(argument, std::move(spellings), namedTuples, program);
    }
  }
  return true;
}

/// What one leaf of the inputs or outputs is, given its form in the graph.
static json::Value describeLeaf(const json::Value &argument) {
  auto [tag, content] = *argument.getAsObject()->begin();
  if (tag == "as_tensor")
    return "tensor";
  if (StringRef(tag).starts_with("as_sym_"))
    return "number";
  return argument;
}

static json::Value describeSignature(const json::Value &graph,
                                     const json::Value &signature,
                                     const Program &program) {
  auto getLeaves = [&](StringRef side, ArrayRef<Spec> specs) {
    json::Array leaves;
    for (auto [leaf, spec] :
         zip_equal(*lookup(graph, {side}).getAsArray(), specs))
      if (is_contained({"user_input", "constant_input", "user_output"},
                       StringRef(spec.kind)))
        leaves.push_back(leaf);
    return leaves;
  };
  json::Array inputs = getLeaves("inputs", program.inputSpecs),
              outputs = getLeaves("outputs", program.outputSpecs), returned;
  for (auto [number, output] : enumerate(outputs)) {
    if (describeLeaf(output) == "tensor") {
      if (auto input = find(inputs, output); input != inputs.end())
        returned.push_back({number, input - inputs.begin()});
      output = "tensor";
    } else if (!output.getAsObject()->get("as_none")) {
      // What is a constant in one version may be computed in another.
      output = "number";
    }
  }
  return json::Object{
      {"names", lookup(signature, {"forward_arg_names"})},
      {"in_spec", lookup(signature, {"in_spec"})},
      {"out_spec", lookup(signature, {"out_spec"})},
      {"inputs", json::Array(map_to_vector(inputs, describeLeaf))},
      {"outputs", std::move(outputs)},
      {"returned", std::move(returned)}};
}

json::Value mergeSignatures(json::Value lhs, json::Value rhs) {
  if (lhs.getAsNull())
    return nullptr;
  json::Array &left = *lhs.getAsObject()->getArray("returned"),
              &right = *rhs.getAsObject()->getArray("returned");
  left = right =
      json::Array(make_filter_range(left, [&](const json::Value &pair) {
        return is_contained(right, pair);
      }));
  return lhs == rhs ? lhs : nullptr;
}

static bool readModel(const json::Value &json, Program &program,
                      json::Path path) {
  auto read = [&](ArrayRef<StringRef> keys, auto &field) {
    return fromJSON(lookup(json, keys), field, path.field(keys.back()));
  };
  const json::Array *modules =
      lookup(json, {"graph_module", "module_call_graph"}).getAsArray();
  bool isValid =
      read({"graph_module", "graph"}, program.graph) &&
      read({"graph_module", "signature", "input_specs"}, program.inputSpecs) &&
      read({"graph_module", "signature", "output_specs"},
           program.outputSpecs) &&
      read({"range_constraints"}, program.ranges) &&
      read({"guards_code"}, program.guards) && modules && !modules->empty() &&
      spellInputs(lookup(modules->front(), {"signature"}),
                  lookup(json, {"graph_module", "treespec_namedtuple_fields"}),
                  program, path.field("module_call_graph")) &&
      program.inputSpecs.size() == program.graph.inputs.size() &&
      program.outputSpecs.size() == program.graph.outputs.size();
  if (isValid)
    program.signature =
        describeSignature(lookup(json, {"graph_module", "graph"}),
                          lookup(modules->front(), {"signature"}), program);
  return isValid;
}

/// Python's integers have no limit, and LLVM's parser would round those past 64
/// bits to doubles. As strings, they keep their digits.
static std::string quoteWideIntegers(StringRef text) {
  std::string quoted;
  size_t copied = 0;
  bool isInString = false;
  for (size_t position = 0; position < text.size(); ++position) {
    char next = text[position];
    position += next == '\\';
    isInString ^= next == '"';
    if (isInString || (next != '-' && !isDigit(next)))
      continue;
    StringRef number = text.substr(position).take_while([](char each) {
      return isDigit(each) || StringRef("+-.eE").contains(each);
    });
    if (int64_t narrow = 0; all_of(number.drop_front(), isDigit) &&
                            !to_integer(number, narrow, 10)) {
      quoted += (text.slice(copied, position) + "\"" + number + "\"").str();
      copied = position + number.size();
    }
    position += number.size() - 1;
  }
  return quoted.append(text.substr(copied));
}

static Expected<json::Value> readJSON(const Archive &archive,
                                      const Twine &path) {
  Expected<mlir::AsmResourceBlob> blob = archive.read(path);
  if (!blob)
    return blob.takeError();
  Expected<json::Value> json = parseJSON(quoteWideIntegers(
      StringRef(blob->getData().data(), blob->getData().size())));
  if (!json)
    return createFileError(path, json.takeError());
  return json;
}

std::optional<SmallVector<int64_t>> getExample(ArrayRef<Size> sizes) {
  if (!all_of(sizes, [](const Size &size) { return size.hint; }))
    return std::nullopt;
  return map_to_vector(sizes, [](const Size &size) { return *size.hint; });
}

Expected<Program> readProgram(const Archive &archive) {
  Expected<json::Value> model = readJSON(archive, Archive::kGraphPath);
  if (!model)
    return model.takeError();
  const json::Value &major = lookup(*model, {"schema_version", "major"}),
                    &minor = lookup(*model, {"schema_version", "minor"});
  if (major != kSchemaMajor || minor.getAsInteger() < kLeastSchemaMinor)
    return createStringError(
        formatv("the file has export schema {0}.{1}, but only schema {2} from "
                "{2}.{3} on (PyTorch 2.9 and later) can be read",
                major, minor, kSchemaMajor, kLeastSchemaMinor));

  Program program;
  json::Path::Root root("model.json");
  if (!readModel(*model, program, root))
    return root.getError();
  for (StringRef kind : {"weights", "constants"}) {
    std::string folder = formatv("data/{0}/", kind);
    Expected<json::Value> config =
        readJSON(archive, folder + "model_" + kind + "_config.json");
    if (!config)
      return config.takeError();
    std::map<std::string, Payload> payloads;
    json::Path::Root configRoot(kind);
    if (!fromJSON(lookup(*config, {"config"}), payloads, configRoot))
      return configRoot.getError();
    for (auto &[name, payload] : payloads) {
      payload.path.insert(0, folder);
      payload.isInStateDict = kind == "weights";
    }
    program.payloads.merge(payloads);
  }
  return program;
}

} // namespace symshape::pt2
