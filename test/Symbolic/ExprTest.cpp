//===- ExprTest.cpp - Normal forms ----------------------------------------===//

#include "Support.h"

using namespace symshape;
using ExprTest = SymbolicTest;

TEST_F(ExprTest, EqualFormsAreOneExpression) {
  for (auto [lhs, rhs] : {std::pair("(a + b) * (a - b)", "a*a - b*b"),
                          {"(4*a + 6) // 2", "2*a + 3"},
                          {"a // 2 // 3", "a // 6"},
                          {"(8*a + b) % 4", "b % 4"},
                          {"a % 8 % 2", "a % 2"},
                          {"min(a, b)", "min(b, a)"},
                          {"max(a + 1, a)", "a + 1"},
                          {"2*a > 3", "a >= 2"},
                          {"not (a < b or b != 0)", "b == 0 and a >= b"},
                          {"2*a == 3", "False"}})
    EXPECT_EQ(parse(lhs), parse(rhs)) << lhs;
}

TEST_F(ExprTest, AFactorThatMayBeZeroIsNotCancelled) {
  EXPECT_NE(parse("a * b // b"), parse("a"));
  EXPECT_NE(parse("a * b == a * c"), parse("b == c"));
}

TEST_F(ExprTest, DivisionRoundsDown) {
  EXPECT_EQ(parse("-7 // 2"), parse("-4"));
  EXPECT_EQ(parse("-7 % 2"), parse("1"));
  EXPECT_EQ(parse("7 % -2"), parse("-1"));
}

TEST_F(ExprTest, ConstantsDoNotOverflow) {
  Expr huge = parse("9223372036854775807 * 9223372036854775807");
  EXPECT_FALSE(huge.asInt64());
  EXPECT_EQ(parse("-a == 9223372036854775808"),
            parse("a == -9223372036854775808"));
  EXPECT_EQ(floorDiv(huge, INT64_MAX).asInt64(), INT64_MAX);
}

TEST_F(ExprTest, HugeCoefficientsDoNotCollide) {
  EXPECT_NE(parse("2**40 * 2**40 * a").getStorage()->hash,
            parse("2**40 * 2**41 * a").getStorage()->hash);
  EXPECT_EQ(parse("(2**64 * 2**64 + 2**64) // 2**64 * a"),
            parse("(2**64 + 1) * a"));
}

TEST_F(ExprTest, PrintsAsPython) {
  EXPECT_EQ(parse("-n + 8").str(), "8 - n");
  EXPECT_EQ(parse("128 - n >= 0").str(), "n <= 128");
  EXPECT_EQ(parse("3 * ((n + 1) // 2)").str(), "3 * ((n + 1) // 2)");
}
