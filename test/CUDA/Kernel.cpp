//===- Kernel.cpp - Parses and runs a PTX kernel --------------------------===//

#include "Machine.h"

#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

namespace mock {

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

static std::vector<std::string> split(const std::string &text,
                                      const char *separators) {
  std::vector<std::string> words;
  for (size_t end = 0, start = 0;
       (start = text.find_first_not_of(separators, end)) != std::string::npos;)
    words.push_back(text.substr(
        start, (end = text.find_first_of(separators, start)) - start));
  return words;
}

static std::optional<Type> parseType(const std::string &word) {
  static const std::map<std::string, Type> kTypes = [] {
    std::map<std::string, Type> types = {{"pred", {Type::Unsigned, 1}},
                                         {"f16", {Type::Float, 16}},
                                         {"f16x2", {Type::Float, 16, true}},
                                         {"bf16", {Type::BFloat, 16}},
                                         {"bf16x2", {Type::BFloat, 16, true}},
                                         {"f32", {Type::Float, 32}},
                                         {"f64", {Type::Float, 64}}};
    for (unsigned bits : {8, 16, 32, 64})
      for (char letter : {'b', 'u', 's'})
        types[letter + std::to_string(bits)] = {
            letter == 's' ? Type::Signed : Type::Unsigned, bits};
    return types;
  }();
  auto found = kTypes.find(word);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

bool Statement::take(const std::string &modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

static constexpr const char *kSpecialRegisters[] = {
    "%tid.x", "%laneid", "%ntid.x", "%nctaid.x", "%ctaid.x"};

size_t Kernel::getRegister(const std::string &token) {
  auto [entry, isNew] = registers.try_emplace(token, initialValues.size());
  if (!isNew)
    return entry->second;
  uint64_t value = ~uint64_t{0};
  if (token.rfind("0f", 0) == 0 || token.rfind("0d", 0) == 0)
    value = std::stoull(token.substr(2), nullptr, 16);
  else if (std::isdigit(token[0]) || token[0] == '-')
    value = std::stoull(token, nullptr, 0);
  else if (entry->second >= std::size(kSpecialRegisters) &&
           token.find('.') != std::string::npos)
    throw std::runtime_error("unknown special register " + token);
  initialValues.push_back(value);
  return entry->second;
}

Statement::Operand Kernel::parseOperand(const std::string &text) {
  std::vector<std::string> words = split(text, "{}[]|+, \t");
  Statement::Operand operand;
  if (text.find('+') != std::string::npos) {
    operand.offset = std::stoll(words.back());
    words.pop_back();
  }
  for (const std::string &word : words)
    operand.registers.push_back(getRegister(word));
  return operand;
}

void Kernel::parseDirective(const std::string &text) {
  std::vector<std::string> words = split(text, "()[],; \t");
  const std::string &directive = words[0];
  if (directive == ".visible" && words.at(1) == ".entry" && name.empty()) {
    name = words.at(2);
  } else if (directive == ".param" && words.at(1) == ".u64") {
    parameters.push_back(getRegister(words.back()));
  } else if (directive == ".maxntid") {
    maxThreads = std::stoul(words.at(1));
  } else if (directive == ".shared") {
    uint64_t count = words.size() > 5 ? std::stoul(words[5]) : 1;
    // Variables lie far apart, with no more alignment than they ask for.
    Region region{((sharedVariables.size() + 1) << 20) +
                      std::stoul(words.at(2)),
                  count * parseType(words.at(3).substr(1)).value().bits / 8};
    initialValues[getRegister(words[4])] = region.address;
    sharedVariables.push_back(region);
  } else if (directive != ".reg" && directive != ".pragma" &&
             directive != ".version" && directive != ".target" &&
             directive != ".address_size") {
    throw std::runtime_error("unknown directive: " + text);
  }
}

void Kernel::parseInstruction(const std::string &text) {
  Instruction &instruction = instructions.emplace_back();
  instruction.text = text;
  std::istringstream stream(text);
  std::string opcode, rest;
  stream >> opcode;
  if (opcode[0] == '@') {
    instruction.isGuardNegated = opcode[1] == '!';
    instruction.guard = static_cast<int>(getRegister(split(opcode, "@!")[0]));
    stream >> opcode;
  }
  std::getline(stream >> std::ws, rest);

  Statement statement;
  for (const std::string &word : split(opcode, ".")) {
    if (statement.name.empty())
      statement.name = word;
    else if (std::optional<Type> type = parseType(word))
      statement.types.push_back(*type);
    else
      statement.modifiers.push_back(word);
  }
  if (statement.name == "bra") {
    instruction.kind = Instruction::Branch;
    return;
  }
  if (opcode == "ret" || (opcode == "bar.sync" && rest == "0")) {
    instruction.kind =
        opcode == "ret" ? Instruction::Return : Instruction::Barrier;
    return;
  }
  if (opcode == "exit" || opcode == "trap") {
    instruction.action = [](Warp &, Mask) {
      require(false, "a thread reaches what LLVM takes to be unreachable");
    };
    return;
  }
  bool isInList = false;
  for (char &letter : rest) {
    isInList = letter == '{' || (isInList && letter != '}');
    letter = letter == ',' && !isInList ? ';' : letter;
  }
  for (const std::string &operand : split(rest, ";"))
    statement.operands.push_back(parseOperand(operand));
  instruction.action = decodeCollective(statement);
  if (instruction.action)
    instruction.kind = Instruction::Collective;
  else
    instruction.action = decodeAccess(statement);
  if (!instruction.action)
    instruction.action = decodeArithmetic(statement);
  if (!instruction.action || !statement.modifiers.empty())
    throw std::runtime_error("unknown instruction: " + text);
}

Kernel::Kernel(const std::string &ptx) {
  for (const char *special : kSpecialRegisters)
    getRegister(special);
  std::string joined;
  for (const std::string &line : split(ptx, "\n")) {
    joined += line.substr(0, line.find("//"));
    // Only an instruction goes on past the end of its line.
    size_t start = joined.find_first_not_of(" \t");
    if (start != std::string::npos && std::isalpha(joined[start]) &&
        joined.find(';') == std::string::npos)
      continue;
    for (std::string text : split(std::exchange(joined, ""), ";")) {
      // Braces only limit the scope of a temporary register.
      text.erase(0, text.find_first_not_of("{}) \t"));
      text.erase(text.find_last_not_of(" \t") + 1);
      if (text.empty())
        continue;
      if (text.back() == ':')
        labels[text.substr(0, text.size() - 1)] = instructions.size();
      else if (text[0] == '.')
        parseDirective(text);
      else
        parseInstruction(text);
    }
  }
  for (Instruction &instruction : instructions)
    if (instruction.kind == Instruction::Branch)
      instruction.target = labels.at(split(instruction.text, " \t").back());
  uint64_t sharedBytes = 0;
  for (const Region &variable : sharedVariables)
    sharedBytes += variable.size;
  require(sharedBytes <= uint64_t{48} * 1024, "too much shared memory");
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// The lanes that are furthest behind go first, so that paths join again.
int64_t Kernel::advance(Warp &warp) const {
  auto canGo = [&](size_t at, Mask lanes) {
    return instructions.at(at).kind < Instruction::Collective ||
           lanes == warp.alive;
  };
  while (warp.alive != 0) {
    auto first = std::find_if(
        warp.waiting.begin(), warp.waiting.end(),
        [&](const auto &group) { return canGo(group.first, group.second); });
    require(first != warp.waiting.end(),
            "only part of a warp reaches a barrier or a warp-wide instruction");
    size_t at = first->first;
    Mask lanes = first->second;
    warp.waiting.erase(first);
    do {
      const Instruction &instruction = instructions[at++];
      Mask active = lanes;
      if (instruction.guard >= 0) {
        const Register &guard = warp.registers[instruction.guard];
        Mask holds = 0;
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          holds |= (guard[lane] & 1) << lane;
        active &= instruction.isGuardNegated ? ~holds : holds;
      }
      if (active == 0)
        continue;
      if (instruction.kind == Instruction::Barrier) {
        require(active == lanes, "only part of a warp reaches a barrier");
        warp.waiting[at] = lanes;
        return static_cast<int64_t>(at);
      }
      if (instruction.kind == Instruction::Return) {
        warp.alive &= ~active;
        lanes &= ~active;
      } else if (instruction.kind != Instruction::Branch) {
        try {
          instruction.action(warp, active);
        } catch (const std::runtime_error &error) {
          throw std::runtime_error(error.what() + (": " + instruction.text));
        }
      } else if (active == lanes) {
        at = instruction.target;
      } else {
        warp.waiting[instruction.target] |= active;
        lanes &= ~active;
      }
    } while (lanes != 0 && canGo(at, lanes) &&
             (warp.waiting.empty() || at < warp.waiting.begin()->first));
    if (lanes != 0)
      warp.waiting[at] |= lanes;
  }
  return -1;
}

void Kernel::run(const Memory &global, unsigned blocks, unsigned threads,
                 const std::vector<uint64_t> &arguments) const {
  std::deque<std::vector<char>> storage;
  Memory shared;
  for (Region variable : sharedVariables) {
    variable.data = storage.emplace_back(variable.size).data();
    shared[variable.address] = variable;
  }
  std::vector<uint64_t> values = initialValues;
  for (size_t number = 0; number < parameters.size(); ++number)
    values[parameters[number]] = arguments.at(number);
  values[registers.at("%ntid.x")] = threads;
  values[registers.at("%nctaid.x")] = blocks;

  // Fresh pages would take longer than most kernels do.
  static thread_local std::deque<Warp> pool;
  require(threads % kWarpSize == 0, "a block has a partial warp");
  std::vector<Warp *> warps;
  for (unsigned first = 0; first < threads; first += kWarpSize) {
    Warp &warp =
        warps.size() < pool.size() ? pool[warps.size()] : pool.emplace_back();
    warps.push_back(&warp);
    warp.global = &global;
    warp.shared = &shared;
    warp.registers.resize(std::max(warp.registers.size(), values.size()));
    for (size_t number = 0; number < values.size(); ++number)
      warp.registers[number].fill(values[number]);
    Register &thread = warp.registers[registers.at("%tid.x")],
             &position = warp.registers[registers.at("%laneid")];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      thread[lane] = first + lane;
      position[lane] = lane;
    }
  }

  for (unsigned block = blocks; block-- > 0;) {
    for (std::vector<char> &variable : storage)
      std::fill(variable.begin(), variable.end(), static_cast<char>(kPoison));
    for (Warp *warp : warps) {
      warp->registers[registers.at("%ctaid.x")].fill(block);
      warp->alive = ~Mask{0};
      warp->waiting = {{0, warp->alive}};
      for (auto &groups : warp->copies)
        groups.assign(1, {});
    }
    for (int64_t barrier = 0; barrier >= 0;) {
      barrier = advance(*warps[0]);
      for (size_t number = 1; number < warps.size(); ++number)
        require(advance(*warps[number]) == barrier,
                "the warps of a block do not meet at the same barrier");
    }
    // Either order of two warps can then show a missing barrier.
    std::reverse(warps.begin(), warps.end());
  }
}

} // namespace mock
