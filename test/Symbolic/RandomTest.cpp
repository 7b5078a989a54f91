//===- RandomTest.cpp - Rewrites against plain evaluation -----------------===//

#include "Support.h"

#include <random>

using namespace symshape;

namespace {

/// Builds each expression along with its value at one point.
class RandomTest : public SymbolicTest {
protected:
  struct Sample {
    Expr expr;
    BigInt value;
  };

  int64_t pick(int64_t least, int64_t greatest) {
    return std::uniform_int_distribution(least, greatest)(random);
  }

  void choosePoint() {
    point.clear();
    for (const char *name : {"a", "b", "c"}) {
      int64_t ends[] = {0, 0, 0, 0, INT64_MAX, INT64_MIN};
      BigInt value = BigInt(ends[pick(0, 5)]) + pick(-3, 9);
      auto chooseBound = [&](int64_t sign) {
        int64_t distances[] = {0, 1, 7, INT64_MAX};
        return pick(0, 2) == 0
                   ? Expr()
                   : context.getConstant(value + sign * distances[pick(0, 3)]);
      };
      Expr lower = chooseBound(-1);
      symbols[name] = context.createSymbol(name, lower, chooseBound(1));
      point[symbols[name]] = context.getConstant(value);
    }
  }

  Sample makeInteger(int depth) {
    if (depth == 0 || pick(0, 5) == 0) {
      Expr leaf = pick(0, 2) == 0
                      ? context.getConstant(pick(-4, 8))
                      : parse(llvm::StringRef("abc").substr(pick(0, 2), 1));
      return {leaf, leaf.substitute(point).getConstantTerm()};
    }
    auto [lhs, left] = makeInteger(depth - 1);
    auto [rhs, right] = makeInteger(depth - 1);
    BigInt quotient = right == 0 ? BigInt(0) : llvm::floorDiv(left, right);
    switch (pick(0, 6)) {
    case 0:
      return {lhs + rhs, left + right};
    case 1:
      return {lhs - rhs, left - right};
    case 2:
      return {lhs * rhs, left * right};
    case 3:
      return {floorDiv(lhs, rhs), quotient};
    case 4:
      return {mod(lhs, rhs), left - quotient * right};
    case 5:
      return {min(lhs, rhs), std::min(left, right)};
    default:
      return {max(lhs, rhs), std::max(left, right)};
    }
  }

  Expr makeTrueCondition(int depth) {
    auto [lhs, left] = makeInteger(depth);
    auto [rhs, right] = makeInteger(depth);
    if (pick(0, 2) == 0)
      return left == right ? eq(lhs, rhs) : ne(lhs, rhs);
    return left < right ? lt(lhs, rhs) : ge(lhs, rhs);
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): failures must repeat.
  std::mt19937_64 random{1};
  llvm::DenseMap<Expr, Expr> point;
};

} // namespace

TEST_F(RandomTest, RewritesAndProofsAgreeWithEvaluation) {
  for (int trial = 0; trial < 6000; ++trial) {
    choosePoint();
    Facts facts;
    llvm::SmallVector<Expr> given;
    for (int64_t count = pick(0, 5); count > 0; --count)
      facts.assume(
          given.emplace_back(makeTrueCondition(static_cast<int>(pick(0, 2)))));
    auto [expr, value] = makeInteger(3);
    Expr expected = context.getConstant(value);
    ASSERT_EQ(expr.substitute(point), expected) << expr;
    ASSERT_EQ(facts.simplify(expr).substitute(point), expected) << expr;
    ASSERT_EQ(parse(expr.str()).substitute(point), expected) << expr;
    Interval range = facts.getRange(expr);
    ASSERT_TRUE(range.lower.value_or(value) <= value &&
                value <= range.upper.value_or(value))
        << expr;

    given.push_back(makeTrueCondition(2));
    ASSERT_FALSE(facts.proves(logicalNot(given.back()))) << given.back();
    ASSERT_NE(findExample(given, kDefaultBudget / 10).outcome,
              Search::Impossible)
        << given.back();
  }
}
