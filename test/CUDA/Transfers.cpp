//===- Transfers.cpp - PTX instructions on memory and across lanes --------===//

#include "Machine.h"

namespace mock {
namespace {

/// An address operand, while one instruction runs.
class Accessor {
public:
  Accessor(const Warp &warp, const Memory &memory,
           const Statement::Operand &operand)
      : memory(memory), base(warp.registers[operand.registers[0]]),
        offset(operand.offset) {}

  char *find(unsigned lane, uint64_t bytes, uint64_t alignment) {
    uint64_t address = base[lane] + offset;
    require((address & (alignment - 1)) == 0, "an access is misaligned");
    if (!last.holds(address, bytes))
      last = memory.locate(address, bytes);
    return last.data + (address - last.address);
  }

private:
  const Memory &memory;
  const Register &base;
  int64_t offset;
  Region last;
};

template <typename Element>
Action buildTransfer(const Statement &statement, bool isShared) {
  bool isLoad = statement.name == "ld";
  Statement::Operand address = statement.operands.at(isLoad ? 1 : 0);
  std::vector<size_t> values = statement.operands.at(isLoad ? 0 : 1).registers;
  Type type = statement.types[0];
  return [=](Warp &warp, Mask mask) {
    Accessor accessor(warp, isShared ? *warp.shared : *warp.global, address);
    uint64_t bytes = values.size() * sizeof(Element);
    forEachLane(mask, [&](unsigned lane) {
      char *data = accessor.find(lane, bytes, bytes);
      for (size_t number : values) {
        uint64_t &value = warp.registers[number][lane];
        auto element = static_cast<Element>(value);
        if (isLoad) {
          std::memcpy(&element, data, sizeof(element));
          value = type.extend(element);
        } else {
          std::memcpy(data, &element, sizeof(element));
        }
        data += sizeof(element);
      }
    });
  };
}

Action decodeTransfer(Statement &statement) {
  bool isShared = statement.take("shared");
  if (!isShared && !statement.take("global"))
    return nullptr;
  for (const char *modifier : {"nc", "v2", "v4"})
    statement.take(modifier);
  switch (statement.types.at(0).bits) {
  case 8:
    return buildTransfer<uint8_t>(statement, isShared);
  case 16:
    return buildTransfer<uint16_t>(statement, isShared);
  case 32:
    return buildTransfer<uint32_t>(statement, isShared);
  default:
    return buildTransfer<uint64_t>(statement, isShared);
  }
}

/// Until a copy lands, its target is undefined.
Action startCopies(const Statement &statement) {
  return [=](Warp &warp, Mask mask) {
    Accessor target(warp, *warp.shared, statement.operands.at(0)),
        source(warp, *warp.global, statement.operands.at(1));
    forEachLane(mask, [&](unsigned lane) {
      uint64_t bytes = warp.registers[statement[2]][lane];
      auto given = static_cast<uint32_t>(
          warp.registers[statement[statement.operands.size() - 1]][lane]);
      require(given <= bytes, "the source of a copy exceeds its target");
      char *data = target.find(lane, bytes, bytes);
      std::memset(data, kPoison, bytes);
      warp.copies[lane].back().push_back(
          {data, given == 0 ? data : source.find(lane, given, bytes), bytes,
           given});
    });
  };
}

Action waitForCopies(size_t groupsLeft) {
  return [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      auto &groups = warp.copies[lane];
      for (; groups.size() > 1 + warp.registers[groupsLeft][lane];
           groups.pop_front()) {
        for (const Warp::Copy &copy : groups.front()) {
          std::memset(copy.target, 0, copy.bytes);
          std::memmove(copy.target, copy.source, copy.sourceBytes);
        }
      }
    });
  };
}

Action decodeCopy(Statement &statement) {
  if (statement.take("commit_group"))
    return [](Warp &warp, Mask mask) {
      forEachLane(mask,
                  [&](unsigned lane) { warp.copies[lane].emplace_back(); });
    };
  if (statement.take("wait_group"))
    return waitForCopies(statement[0]);
  if ((statement.take("ca") || statement.take("cg")) &&
      statement.take("shared") && statement.take("global"))
    return startCopies(statement);
  return nullptr;
}

bool takeAll(Statement &statement,
             std::initializer_list<const char *> modifiers) {
  for (const char *modifier : modifiers)
    if (!statement.take(modifier))
      return false;
  return true;
}

Action decodeShuffle(Statement &statement) {
  bool isUp = statement.take("up"), isDown = statement.take("down"),
       isButterfly = statement.take("bfly");
  if (!isUp && !isDown && !isButterfly && !statement.take("idx"))
    return nullptr;
  return [=](Warp &warp, Mask mask) {
    std::vector<Register> &all = warp.registers;
    Register values = all[statement[1]];
    forEachLane(mask, [&](int lane) {
      require(static_cast<Mask>(all[statement[4]][lane]) == mask,
              "a shuffle names other lanes than those that run it");
      int operand = static_cast<int>(all[statement[2]][lane] & 31);
      int limits = static_cast<int>(all[statement[3]][lane]);
      int segment = limits >> 8 & 31, first = lane & segment,
          bound = first | (limits & 31 & ~segment);
      int source = isUp          ? lane - operand
                   : isDown      ? lane + operand
                   : isButterfly ? lane ^ operand
                                 : first | (operand & ~segment);
      bool isValid = isUp ? source >= bound : source <= bound;
      all[statement[0]][lane] = values[isValid ? source : lane];
      if (statement.operands[0].registers.size() == 2)
        all[statement.operands[0].registers[1]][lane] = isValid;
    });
  };
}

/// Eight lanes give the rows of each 8x8 matrix. A lane then gets two adjacent
/// elements of one row, or of one column if it is transposed.
Action decodeLoadMatrix(Statement &statement) {
  bool isTransposed = statement.take("trans");
  std::vector<size_t> results = statement.operands.at(0).registers;
  statement.take("x" + std::to_string(results.size()));
  return [=](Warp &warp, Mask mask) {
    require(mask == ~Mask{0}, "only part of a warp loads a matrix");
    Accessor rows(warp, *warp.shared, statement.operands.at(1));
    for (unsigned number = 0; number < results.size(); ++number) {
      uint16_t matrix[8][8];
      for (unsigned row = 0; row < 8; ++row)
        std::memcpy(matrix[row], rows.find(number * 8 + row, 16, 16), 16);
      forEachLane(mask, [&](unsigned lane) {
        auto get = [&](unsigned column) -> uint32_t {
          return isTransposed ? matrix[column][lane / 4]
                              : matrix[lane / 4][column];
        };
        warp.registers[results[number]][lane] =
            get(lane % 4 * 2) | get(lane % 4 * 2 + 1) << 16;
      });
    }
  };
}

/// The layouts are those of "Matrix Fragments for mma.m16n8k16 with floating
/// point type" in the PTX manual.
Action decodeMultiply(const Statement &statement) {
  Type sum = statement.types.at(0), half = statement.types.at(1);
  if (sum.bits != 32 || half.bits != 16)
    return nullptr;
  return [=](Warp &warp, Mask mask) {
    require(mask == ~Mask{0}, "only part of a warp multiplies matrices");
    auto get = [&](size_t operand, unsigned number, unsigned lane) -> auto & {
      return warp
          .registers[statement.operands[operand].registers[number]][lane];
    };
    double a[16][16], b[8][16];
    forEachLane(mask, [&](unsigned lane) {
      unsigned group = lane / 4, pair = lane % 4 * 2;
      for (unsigned i = 0; i < 8; ++i)
        a[group + (i & 2) * 4][pair + (i & 1) + (i & 4) * 2] =
            half.decode(get(1, i / 2, lane) >> (i & 1) * 16);
      for (unsigned i = 0; i < 4; ++i)
        b[group][pair + (i & 1) + (i & 2) * 4] =
            half.decode(get(2, i / 2, lane) >> (i & 1) * 16);
    });
    forEachLane(mask, [&](unsigned lane) {
      double totals[4];
      for (unsigned i = 0; i < 4; ++i) {
        unsigned row = lane / 4 + (i & 2) * 4, column = lane % 4 * 2 + (i & 1);
        totals[i] = sum.decode(get(3, i, lane));
        for (unsigned step = 0; step < 16; ++step)
          totals[i] += a[row][step] * b[column][step];
      }
      for (unsigned i = 0; i < 4; ++i)
        get(0, i, lane) = sum.encode(totals[i]);
    });
  };
}

} // namespace

Action decodeAccess(Statement &statement) {
  if (statement.name == "ld" || statement.name == "st")
    return decodeTransfer(statement);
  if (statement.name == "cp" && statement.take("async"))
    return decodeCopy(statement);
  return nullptr;
}

Action decodeCollective(Statement &statement) {
  if (statement.name == "shfl" && statement.take("sync"))
    return decodeShuffle(statement);
  if (statement.name == "ldmatrix" &&
      takeAll(statement, {"sync", "aligned", "m8n8", "shared"}))
    return decodeLoadMatrix(statement);
  if (statement.name == "mma" &&
      takeAll(statement, {"sync", "aligned", "m16n8k16", "row", "col"}))
    return decodeMultiply(statement);
  return nullptr;
}

} // namespace mock
