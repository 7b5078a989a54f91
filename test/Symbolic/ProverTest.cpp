//===- ProverTest.cpp - The search, and its explanations ------------------===//

#include "Support.h"

using namespace symshape;
using ProverTest = SymbolicTest;

TEST_F(ProverTest, FindsIntegersWhereRationalsWouldMislead) {
  // Pugh's example has rational solutions and no integer one.
  EXPECT_EQ(
      findExample(parse("27 <= 11*x + 13*y <= 45 and -10 <= 7*x - 9*y <= 4"))
          .outcome,
      Search::Impossible);
  Expr condition = parse("x % 7 == 3 and x % 11 == 5 and x > 100");
  Search search = findExample(condition);
  ASSERT_EQ(search.outcome, Search::Found);
  EXPECT_EQ(search.example.evaluate(parse("x % 77")), 38);
}

TEST_F(ProverTest, AnExhaustedBudgetIsUnknown) {
  Expr facts = parse("0 <= a <= b and 0 <= c <= d"),
       question = parse("a * c <= b * d");
  EXPECT_EQ(decide(facts, question), Truth::True);
  EXPECT_EQ(decide(facts, question, /*budget=*/10), Truth::Unknown);
}

TEST_F(ProverTest, ContradictoryRangesDoNotDivideByZero) {
  EXPECT_EQ(findExample({parse("a // b == 7"), parse("b >= 1"), parse("b <= 0"),
                         parse("0 <= a <= 5")})
                .outcome,
            Search::Impossible);
}
