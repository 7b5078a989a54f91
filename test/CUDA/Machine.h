//===- Machine.h - An interpreter of PTX ------------------------*- C++ -*-===//
//
// It takes the subset of PTX that LLVM emits for our kernels, and throws on
// anything else. Where the hardware has freedom, it takes the choice most
// likely to expose a bug: a warp runs alone until a barrier, an asynchronous
// copy lands only when it is waited for, and fresh memory holds NaN.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_TEST_CUDA_MACHINE_H
#define SYMSHAPE_TEST_CUDA_MACHINE_H

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace mock {

constexpr unsigned kWarpSize = 32;
constexpr int kPoison = 0xFF;
/// One bit for each lane of a warp.
using Mask = uint32_t;
/// Constants and special registers are registers too.
using Register = std::array<uint64_t, kWarpSize>;

inline void require(bool condition, const char *problem) {
  if (!condition)
    throw std::runtime_error(problem);
}

template <typename To, typename From>
To bitCast(From from) {
  return __builtin_bit_cast(To, from);
}

template <typename Body>
void forEachLane(Mask mask, Body body) {
  if (mask == ~Mask{0}) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      body(lane);
    return;
  }
  for (; mask != 0; mask &= mask - 1)
    body(__builtin_ctz(mask));
}

struct Region {
  uint64_t address = 0, size = 0;
  char *data = nullptr;

  bool holds(uint64_t start, uint64_t bytes) const {
    return start - address < size && bytes <= size - (start - address);
  }
};

/// Regions by their addresses.
struct Memory : std::map<uint64_t, Region> {
  const Region &locate(uint64_t address, uint64_t bytes) const {
    auto next = upper_bound(address);
    require(next != begin() && std::prev(next)->second.holds(address, bytes),
            "an access lies outside every allocation");
    return std::prev(next)->second;
  }
};

struct Warp {
  struct Copy {
    char *target;
    const char *source;
    uint64_t bytes, sourceBytes;
  };

  std::vector<Register> registers;
  const Memory *global, *shared;
  /// The groups of each lane's copies in flight. The last is not committed.
  std::array<std::deque<std::vector<Copy>>, kWarpSize> copies;
  /// The lanes that wait at each instruction.
  std::map<size_t, Mask> waiting;
  Mask alive = 0;
};

struct Type {
  enum Kind : uint8_t { Unsigned, Signed, Float, BFloat };
  Kind kind;
  unsigned bits;
  bool isPair = false;

  bool isInteger() const { return kind <= Signed; }
  /// The low bits of a register, widened as this type.
  uint64_t extend(uint64_t value) const {
    value <<= 64 - bits;
    return kind == Signed ? static_cast<int64_t>(value) >> (64 - bits)
                          : value >> (64 - bits);
  }
  double decode(uint64_t value) const;
  uint64_t encode(double value) const;
};

/// An instruction as it is written.
struct Statement {
  struct Operand {
    /// Several for `{a, b}` and `a|b`.
    std::vector<size_t> registers;
    /// Of an address.
    int64_t offset = 0;
  };

  /// Removes a modifier. One that is never taken makes the instruction unknown.
  bool take(const std::string &modifier);
  size_t operator[](size_t operand) const {
    return operands.at(operand).registers.at(0);
  }

  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
  std::vector<Operand> operands;
};

using Action = std::function<void(Warp &, Mask)>;
/// These return null for an instruction that they do not know.
Action decodeArithmetic(Statement &statement);
Action decodeAccess(Statement &statement);
Action decodeCollective(Statement &statement);

class Kernel {
public:
  explicit Kernel(const std::string &ptx);
  void run(const Memory &global, unsigned blocks, unsigned threads,
           const std::vector<uint64_t> &arguments) const;

  std::string name;
  size_t maxThreads = 1024;
  /// Their registers.
  std::vector<size_t> parameters;

private:
  struct Instruction {
    enum Kind : uint8_t { Plain, Branch, Return, Collective, Barrier };
    Kind kind = Plain;
    Action action;
    int guard = -1;
    bool isGuardNegated = false;
    size_t target = 0;
    std::string text;
  };

  size_t getRegister(const std::string &token);
  Statement::Operand parseOperand(const std::string &text);
  void parseDirective(const std::string &text);
  void parseInstruction(const std::string &text);
  /// Returns the barrier that the warp has passed, or -1 at its end.
  int64_t advance(Warp &warp) const;

  std::vector<Instruction> instructions;
  std::map<std::string, size_t> registers, labels;
  std::vector<uint64_t> initialValues;
  /// Without their data.
  std::vector<Region> sharedVariables;
};

} // namespace mock

#endif // SYMSHAPE_TEST_CUDA_MACHINE_H
