//===- LinearSystem.cpp - Linear constraints over the integers ------------===//

#include "LinearSystem.h"

#include "symshape/Symbolic/Interval.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;

namespace symshape {

BigInt Row::evaluate(ArrayRef<BigInt> values) const {
  BigInt sum = constant;
  for (auto [coefficient, value] : zip(coefficients, values))
    if (coefficient != 0)
      sum += value * coefficient;
  return sum;
}

namespace {

using Rows = std::vector<Row>;
constexpr size_t kMaxRows = 600;

/// Sets `row` to `scale * row + factor * other`. False on overflow.
bool combine(Row &row, int64_t scale, const Row &other, int64_t factor) {
  bool overflows = false;
  for (auto [target, source] :
       zip_equal(row.coefficients, other.coefficients)) {
    int64_t left = 0, right = 0;
    overflows |= MulOverflow(target, scale, left) |
                 MulOverflow(source, factor, right) |
                 AddOverflow(left, right, target) | (target == INT64_MIN);
  }
  row.constant = row.constant * scale + other.constant * factor;
  row.reasons |= other.reasons;
  return !overflows;
}

/// Opposite rows get opposite values.
uint64_t fingerprint(const Row &row) {
  uint64_t hash = 0;
  for (int64_t coefficient : row.coefficients)
    hash = hash * 0x9E3779B97F4A7C15 + coefficient;
  return hash;
}

bool areOpposite(const Row &lhs, const Row &rhs) {
  return equal(lhs.coefficients, rhs.coefficients,
               [](int64_t left, int64_t right) { return left == -right; });
}

class OmegaTest {
public:
  OmegaTest(MutableArrayRef<BigInt> values, int64_t &budget)
      : values(values), budget(budget) {}

  Verdict solve(Rows rows);

private:
  /// Returns the reasons for a contradiction, if it meets one.
  std::optional<Reasons> tidy(Rows &rows);
  Verdict solveEquality(Rows rows, Row equality);
  std::optional<size_t> chooseVariable(const Rows &rows);
  Verdict eliminate(Rows rows, size_t variable);
  Verdict solveShadow(Rows rest, const Rows &bounds, size_t variable,
                      bool isDark);
  bool assign(const Rows &bounds, size_t variable);
  Verdict solveSplinters(const Rows &rest, const Rows &bounds, size_t variable,
                         Reasons reasons);

  MutableArrayRef<BigInt> values;
  int64_t &budget;
};

/// Divides each row by its content, which rounds, and merges parallel rows.
std::optional<Reasons> OmegaTest::tidy(Rows &rows) {
  SmallVector<uint64_t, 32> fingerprints;
  for (Row &row : rows) {
    int64_t content = 0;
    for (int64_t coefficient : row.coefficients)
      if (coefficient != 0 && content != 1)
        content = std::gcd(content, coefficient);
    if (content == 0) {
      if (row.isEquality ? row.constant != 0 : row.constant < 0)
        return row.reasons;
      continue;
    }
    if (content != 1) {
      if (row.isEquality && row.constant % content != 0)
        return row.reasons;
      for (int64_t &coefficient : row.coefficients)
        coefficient /= content;
      row.constant = llvm::floorDiv(row.constant, BigInt(content));
    }

    uint64_t hash = fingerprint(row);
    Row *slot = nullptr;
    bool isNeeded = true;
    for (auto [kept, keptHash] : zip(rows, fingerprints)) {
      if ((keptHash != hash && keptHash != -hash) || row.isEquality ||
          kept.isEquality)
        continue;
      if (kept.coefficients == row.coefficients) {
        slot = &kept;
        isNeeded = row.constant < kept.constant;
      } else if (areOpposite(kept, row) && kept.constant + row.constant <= 0) {
        row.reasons |= kept.reasons;
        if (kept.constant + row.constant < 0)
          return row.reasons;
        row.isEquality = true;
      }
    }
    if (!slot) {
      slot = &rows[fingerprints.size()];
      fingerprints.push_back(hash);
    }
    if ((isNeeded || row.isEquality) && slot != &row)
      *slot = std::move(row);
  }
  rows.resize(fingerprints.size());
  return std::nullopt;
}

/// With no coefficient of 1, a change of variable does a step of Euclid's
/// algorithm on the equality.
Verdict OmegaTest::solveEquality(Rows rows, Row equality) {
  int64_t *pivot =
      min_element(equality.coefficients, [](int64_t lhs, int64_t rhs) {
        return lhs != 0 && (rhs == 0 || std::abs(lhs) < std::abs(rhs));
      });
  size_t variable = pivot - equality.coefficients.begin();
  int64_t divisor = *pivot;
  // The variable is replaced by itself minus `shift`.
  Row shift = equality;
  for (int64_t &coefficient : shift.coefficients)
    coefficient = divideFloorSigned(coefficient, divisor);
  shift.constant = llvm::floorDiv(shift.constant, BigInt(divisor));
  bool isSolved = std::abs(divisor) == 1;
  if (!isSolved) {
    shift.coefficients[variable] = 0;
    shift.reasons = 0;
  }
  erase_if(rows, [&](Row &row) {
    int64_t factor = row.coefficients[variable];
    return factor != 0 && !combine(row, 1, shift, -factor);
  });
  Verdict verdict = solve(std::move(rows));
  if (verdict.outcome == Search::Found)
    values[variable] -= shift.evaluate(values);
  return verdict;
}

/// Prefers an elimination that is exact, and then one that adds few rows.
std::optional<size_t> OmegaTest::chooseVariable(const Rows &rows) {
  std::optional<size_t> best;
  std::pair<bool, int64_t> lowestCost;
  for (size_t variable = values.size(); variable-- > 0;) {
    int64_t counts[2] = {};
    bool isScaled[2] = {};
    for (const Row &row : rows) {
      if (int64_t coefficient = row.coefficients[variable]) {
        ++counts[coefficient > 0];
        isScaled[coefficient > 0] |= std::abs(coefficient) != 1;
      }
    }
    std::pair cost(isScaled[0] && isScaled[1],
                   counts[0] * counts[1] - counts[0] - counts[1]);
    if (counts[0] + counts[1] == 0)
      continue;
    if (counts[0] * counts[1] == 0)
      return variable;
    if (!best || cost < lowestCost)
      best = variable, lowestCost = cost;
  }
  return best;
}

/// Every solution lies over the real shadow, and over each point of the dark
/// shadow lies a solution.
Verdict OmegaTest::solveShadow(Rows rest, const Rows &bounds, size_t variable,
                               bool isDark) {
  for (const Row &lower : bounds) {
    for (const Row &upper : bounds) {
      int64_t below = lower.coefficients[variable],
              above = -upper.coefficients[variable];
      if (below <= 0 || above <= 0)
        continue;
      if (rest.size() == kMaxRows)
        return {Search::GaveUp};
      Row &row = rest.emplace_back(lower);
      if (!combine(row, above, upper, below))
        rest.pop_back();
      else if (isDark)
        row.constant -= BigInt(above - 1) * (below - 1);
    }
  }
  return solve(std::move(rest));
}

bool OmegaTest::assign(const Rows &bounds, size_t variable) {
  values[variable] = BigInt(0);
  Interval range;
  for (const Row &row : bounds) {
    BigInt coefficient(row.coefficients[variable]),
        others = row.evaluate(values);
    range = intersect(range,
                      coefficient > 0
                          ? Interval{llvm::ceilDiv(-others, coefficient), {}}
                          : Interval{{}, llvm::floorDiv(others, -coefficient)});
  }
  if (range.isAtLeast(0))
    values[variable] = *range.lower;
  else if (range.isAtMost(0))
    values[variable] = *range.upper;
  return !range.lower || !range.upper || *range.lower <= *range.upper;
}

/// A solution outside the dark shadow is close to one of the lower bounds.
Verdict OmegaTest::solveSplinters(const Rows &rest, const Rows &bounds,
                                  size_t variable, Reasons reasons) {
  int64_t steepest = 1;
  for (const Row &row : bounds) {
    steepest = std::max(steepest, -row.coefficients[variable]);
    reasons |= row.reasons;
  }
  for (const Row &lower : bounds) {
    int64_t slope = lower.coefficients[variable];
    int64_t count = slope <= 0 ? 0 : slope - divideCeilSigned(slope, steepest);
    for (int64_t distance = 0; distance < count; ++distance) {
      Rows rows = rest;
      append_range(rows, bounds);
      Row &splinter = rows.emplace_back(lower);
      splinter.constant -= distance;
      splinter.isEquality = true;
      Verdict verdict = solve(std::move(rows));
      if (verdict.outcome != Search::Impossible)
        return verdict;
      reasons |= verdict.reasons;
    }
  }
  return {Search::Impossible, reasons};
}

Verdict OmegaTest::eliminate(Rows rows, size_t variable) {
  auto involved = std::partition(rows.begin(), rows.end(), [&](const Row &row) {
    return row.coefficients[variable] == 0;
  });
  Rows bounds(std::make_move_iterator(involved),
              std::make_move_iterator(rows.end()));
  rows.erase(involved, rows.end());
  auto hasScaled = [&](int64_t sign) {
    return any_of(bounds, [&](const Row &row) {
      return row.coefficients[variable] * sign > 1;
    });
  };
  bool isExact = !hasScaled(1) || !hasScaled(-1);
  Rows rest = isExact ? Rows() : rows;
  Verdict verdict =
      solveShadow(std::move(rows), bounds, variable, /*isDark=*/false);
  if (verdict.outcome != Search::Found || assign(bounds, variable) || isExact)
    return verdict;

  verdict = solveShadow(rest, bounds, variable, /*isDark=*/true);
  if (verdict.outcome == Search::Impossible)
    return solveSplinters(rest, bounds, variable, verdict.reasons);
  assign(bounds, variable);
  return verdict;
}

Verdict OmegaTest::solve(Rows rows) {
  budget -= static_cast<int64_t>(rows.size() *
                                 (1 + (values.size() + rows.size()) / 32));
  if (budget < 0)
    return {Search::GaveUp};
  if (std::optional<Reasons> reasons = tidy(rows))
    return {Search::Impossible, *reasons};
  auto equality = find_if(rows, [](const Row &row) { return row.isEquality; });
  if (equality != rows.end()) {
    Row chosen = *equality;
    return solveEquality(std::move(rows), std::move(chosen));
  }
  if (std::optional<size_t> variable = chooseVariable(rows))
    return eliminate(std::move(rows), *variable);
  fill(values, BigInt(0));
  return {Search::Found};
}

} // namespace

Verdict solveLinear(std::vector<Row> rows, MutableArrayRef<BigInt> values,
                    int64_t &budget) {
  for (Row &row : rows)
    row.coefficients.resize(values.size());
  return OmegaTest(values, budget).solve(std::move(rows));
}

} // namespace symshape
