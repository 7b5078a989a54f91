//===- FactsTest.cpp - Reasoning under assumptions ------------------------===//

#include "Support.h"

using namespace symshape;
using FactsTest = SymbolicTest;

TEST_F(FactsTest, Decides) {
  struct Row {
    const char *facts, *question;
    Truth answer;
  };
  for (Row row : {Row{"a >= 2", "a * a > a", Truth::True},
                  {"0 <= i < m and 0 <= j < n", "i*n + j < m*n", Truth::True},
                  {"2*b == a", "a % 2 == 0", Truth::True},
                  {"a <= b and b <= c", "a > c", Truth::False},
                  {"a >= 0 and a != 0", "a >= 1", Truth::True},
                  {"a >= 0 and b >= 0", "a * b >= a", Truth::Unknown},
                  {"a >= 0", "a // 2 * 2 == a", Truth::Unknown}})
    EXPECT_EQ(assume(row.facts).decide(parse(row.question)), row.answer)
        << row.question;
}

TEST_F(FactsTest, Simplifies) {
  for (auto [facts, before, after] : {std::tuple("b >= 1", "a * b // b", "a"),
                                      {"0 <= j < n", "(i*n + j) // n", "i"},
                                      {"0 <= j < n", "(i*n + j) % n", "j"},
                                      {"n >= 5", "min(n, 5)", "5"},
                                      {"n % 4 == 0", "n // 4 * 4", "n"}})
    EXPECT_EQ(assume(facts).simplify(parse(before)), parse(after)) << before;
}

TEST_F(FactsTest, FindsDivisors) {
  for (auto [facts, expr, divisor] :
       {std::tuple("a % 6 == 0 and b % 4 == 0", "a + 3*b", 6),
        {"a % 3 == 0", "a * a", 9},
        {"a >= 0", "a * (a + 1)", 2},
        {"a >= 0", "a + 4", 1}})
    EXPECT_EQ(assume(facts).getKnownDivisor(parse(expr)), divisor) << expr;
}

TEST_F(FactsTest, FindsWhatMattersAmongManyFacts) {
  Facts facts = assume("a <= b and b <= 9");
  for (int number = 0; number < 500; ++number)
    facts.assume(parse("x" + std::to_string(number) + " >= b"));
  Facts sibling = facts.with(parse("a >= 5"));
  EXPECT_TRUE(sibling.proves(parse("x250 >= 5")));
  EXPECT_TRUE(
      facts.with(parse("b >= 0")).proves(parse("a <= 9 and x250 >= a")));
  EXPECT_EQ(facts.with(parse("b >= 0")).decide(parse("a >= 5")),
            Truth::Unknown);
}

TEST_F(FactsTest, AScopedFactDoesNotLeak) {
  Facts outer = assume("a >= 0");
  EXPECT_TRUE(outer.with(parse("a >= 5")).proves(parse("a > 1")));
  EXPECT_EQ(outer.decide(parse("a > 1")), Truth::Unknown);
}
