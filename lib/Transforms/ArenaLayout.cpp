//===- ArenaLayout.cpp - Offsets for buffers of symbolic size -------------===//
//
// A layout is an order: each buffer lies on top of the earlier ones that it
// meets in time. Any order is valid at every size, so sample sizes may choose
// it. Each candidate is a tight packing at one sample, and the one that wastes
// least at its worst sample wins.
//
//===----------------------------------------------------------------------===//

#include "ArenaLayout.h"

#include "symshape/Runtime/ABI.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace symshape {
namespace {

using Order = SmallVector<size_t>;
/// The size of each buffer at one choice of the symbols. None is 0.
using Sample = SmallVector<double>;

constexpr int64_t kSampleValues[] = {4, 48, 500};

class ArenaPlanner {
public:
  ArenaPlanner(ArrayRef<Lifetime> buffers, const Facts &facts);

  ArenaLayout run();

private:
  /// Stands for the greatest of its members.
  using Maximum = SmallVector<Expr, 2>;

  Order pack(const Sample &sample, function_ref<double(size_t)> priority) const;
  double measure(ArrayRef<size_t> order, const Sample &sample) const;
  Order chooseOrder() const;

  bool isAtMost(Expr lhs, Expr rhs);
  void include(Maximum &maximum, Expr member);

  ArrayRef<Lifetime> buffers;
  const Facts &facts;
  Expr zero;
  /// In whole units of the alignment.
  SmallVector<Expr> sizes;
  /// For each buffer, those that it meets in time.
  SmallVector<Order> neighbours;
  std::vector<Assignment> assignments;
  DenseMap<Expr, bool> isNonNegative;
};

ArenaPlanner::ArenaPlanner(ArrayRef<Lifetime> buffers, const Facts &facts)
    : buffers(buffers), facts(facts),
      zero(buffers.front().bytes.getContext().getConstant(0)),
      neighbours(buffers.size()) {
  Order live;
  DenseSet<Expr> symbols;
  for (auto [number, buffer] : enumerate(buffers)) {
    sizes.push_back(facts.simplify(ceilDiv(buffer.bytes, abi::kAlignment)));
    symbols.insert_range(sizes.back().getSymbols());
    size_t step = buffer.first;
    erase_if(live, [&](size_t other) { return buffers[other].last < step; });
    for (size_t other : live)
      neighbours[other].push_back(number);
    neighbours[number] = live;
    live.push_back(number);
  }
  for (int64_t wanted : kSampleValues) {
    Assignment &assignment = assignments.emplace_back();
    for (Expr symbol : symbols) {
      Interval range = facts.getRange(symbol);
      BigInt value(wanted);
      assignment.set(symbol,
                     std::max(range.lower.value_or(value),
                              std::min(range.upper.value_or(value), value)));
    }
  }
}

/// Puts each buffer in the lowest gap that holds it, highest priority first.
Order ArenaPlanner::pack(const Sample &sample,
                         function_ref<double(size_t)> priority) const {
  Order order = to_vector(seq(buffers.size()));
  stable_sort(order, [&](size_t lhs, size_t rhs) {
    return priority(lhs) > priority(rhs);
  });
  Sample offsets(buffers.size(), -1);
  auto isLower = [&](size_t lhs, size_t rhs) {
    return offsets[lhs] < offsets[rhs];
  };
  for (size_t buffer : order) {
    Order others = neighbours[buffer];
    sort(others, isLower);
    double offset = 0;
    for (size_t other : others)
      if (offsets[other] >= 0 && offsets[other] < offset + sample[buffer])
        offset = std::max(offset, offsets[other] + sample[other]);
    offsets[buffer] = offset;
  }
  stable_sort(order, isLower);
  return order;
}

double ArenaPlanner::measure(ArrayRef<size_t> order,
                             const Sample &sample) const {
  Sample ends(buffers.size(), 0);
  for (size_t buffer : order) {
    for (size_t other : neighbours[buffer])
      ends[buffer] = std::max(ends[buffer], ends[other]);
    ends[buffer] += sample[buffer];
  }
  return *max_element(ends);
}

Order ArenaPlanner::chooseOrder() const {
  SmallVector<Sample> samples;
  SmallVector<Order> candidates;
  for (const Assignment &assignment : assignments) {
    Sample &sample = samples.emplace_back();
    for (Expr size : sizes)
      sample.push_back(static_cast<double>(static_cast<int64_t>(std::clamp(
          assignment.evaluate(size), BigInt(1), BigInt(kSizeLimit)))));
    auto getSize = [&](size_t buffer) { return sample[buffer]; };
    auto getLife = [&](size_t buffer) {
      return static_cast<double>(buffers[buffer].last - buffers[buffer].first +
                                 1);
    };
    auto getArea = [&](size_t buffer) {
      return getSize(buffer) * getLife(buffer);
    };
    candidates.append(
        {pack(sample, getSize), pack(sample, getLife), pack(sample, getArea)});
  }

  SmallVector<double> wastes(candidates.size(), 0);
  for (const Sample &sample : samples) {
    auto totals = map_to_vector(
        candidates, [&](const Order &order) { return measure(order, sample); });
    double best = *min_element(totals);
    for (auto [waste, total] : zip_equal(wastes, totals))
      waste = std::max(waste, total / best);
  }
  return candidates[min_element(wastes) - wastes.begin()];
}

bool ArenaPlanner::isAtMost(Expr lhs, Expr rhs) {
  Expr room = rhs - lhs;
  auto [known, isNew] = isNonNegative.try_emplace(room);
  // Most pairs differ at a sample, which spares the search for a proof.
  if (isNew)
    known->second = all_of(assignments,
                           [&](const Assignment &assignment) {
                             return assignment.evaluate(room) >= 0;
                           }) &&
                    facts.proves(ge(room, 0));
  return known->second;
}

Expr getGreatest(ArrayRef<Expr> members) {
  return accumulate(members.drop_front(), members.front(),
                    [](Expr lhs, Expr rhs) { return max(lhs, rhs); });
}

void ArenaPlanner::include(Maximum &maximum, Expr member) {
  constexpr size_t kMaxMembers = 8;
  if (any_of(maximum, [&](Expr other) { return isAtMost(member, other); }))
    return;
  erase_if(maximum, [&](Expr other) { return isAtMost(other, member); });
  maximum.push_back(member);
  if (maximum.size() > kMaxMembers)
    maximum = {getGreatest(maximum)};
}

ArenaLayout ArenaPlanner::run() {
  ArenaLayout layout{SmallVector<Expr>(buffers.size()), {}, {}};
  SmallVector<Maximum> ends(buffers.size());
  Maximum top, live;
  for (size_t buffer : chooseOrder()) {
    Maximum start;
    for (size_t other : neighbours[buffer])
      for (Expr end : ends[other])
        include(start, end);
    if (start.empty())
      start = {zero};
    layout.offsets[buffer] = getGreatest(start) * abi::kAlignment;
    for (Expr member : start)
      include(top, ends[buffer].emplace_back(member + sizes[buffer]));
  }
  for (size_t buffer : seq(buffers.size())) {
    Expr total = sizes[buffer];
    for (size_t other : neighbours[buffer])
      if (other < buffer)
        total = total + sizes[other];
    include(live, total);
  }
  layout.bytes = getGreatest(top) * abi::kAlignment;
  layout.liveBytes = getGreatest(live) * abi::kAlignment;
  return layout;
}

} // namespace

ArenaLayout layOutArena(ArrayRef<Lifetime> buffers, const Facts &facts) {
  return ArenaPlanner(buffers, facts).run();
}

} // namespace symshape
