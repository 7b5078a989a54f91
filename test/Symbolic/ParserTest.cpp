//===- ParserTest.cpp - Expression text -----------------------------------===//

#include "Support.h"

#include <cmath>

using namespace symshape;
using ParserTest = SymbolicTest;

TEST_F(ParserTest, ReadsSymPy) {
  EXPECT_EQ(parse("Mul(Integer(2), Symbol('s6', positive=True, integer=True))"),
            parse("2 * s6"));
  EXPECT_EQ(parse("FloorDiv(Add(Symbol('n'), Integer(-1)), Integer(2))"),
            parse("(n - 1) // 2"));
  EXPECT_EQ(parse("GreaterThan(Symbol('n'), Integer(3))"), parse("n >= 3"));
}

TEST_F(ParserTest, ReadsGuards) {
  Expr guard = parse("(L['x'].size()[0] % 3) == 0");
  EXPECT_EQ(guard, eq(mod(symbols.at("L['x'].size()[0]"), 3), 0));
  EXPECT_EQ(parse("torch.sym_max(1, a)"), parse("max(a, 1)"));
}

TEST_F(ParserTest, TracksDivisionByZero) {
  EXPECT_EQ(llvm::cantFail(tryParse("a // b == 1")).isDefined, parse("b != 0"));
  EXPECT_TRUE(Facts().proves(
      llvm::cantFail(tryParse("b != 0 and a // b == 1")).isDefined));
}

TEST_F(ParserTest, ReadsFloatsThatBecomeIntegers) {
  EXPECT_EQ(parse("TruncToInt(Mul(Float('2.0', precision=53), ToFloat(n)))"),
            parse("2 * n"));
  EXPECT_EQ(parse("math.floor(1.5 * torch.sym_float(n))"), parse("3 * n // 2"));
  EXPECT_EQ(parse("math.ceil(n / 3)"), parse("-(-n // 3)"));
  EXPECT_EQ(parse("n / 4 >= 0.5"), parse("n >= 2"));
  EXPECT_EQ(parse("torch.sym_float(n) ** 0.5 * 2 > 0.0"), parse("n > 0"));
}

TEST_F(ParserTest, IsNeverSureOfAnIntegerThatRoundingChanges) {
  int sure = 0;
  for (int percent = 1; percent < 200; ++percent) {
    for (int size : {7, 10, 25, 50, 90, 100, 180, 300}) {
      double factor = percent / 100.0;
      std::string product =
          std::to_string(size) + " * " + std::to_string(factor);
      for (bool isUp : {false, true}) {
        ParsedExpr parsed = llvm::cantFail(
            tryParse((isUp ? "math.ceil(" : "int(") + product + ")"));
        if (!parsed.isDefined.isTrue())
          continue;
        ++sure;
        EXPECT_EQ(parsed.value.asInt64(),
                  isUp ? std::ceil(size * factor) : std::trunc(size * factor))
            << product;
      }
    }
  }
  EXPECT_GT(sure, 2800);
}

TEST_F(ParserTest, RejectsWhatItCannotRead) {
  std::string deep = std::string(100000, '(') + "1" + std::string(100000, ')');
  for (llvm::StringRef text :
       {"", "a +", "(a", "a b", "undefined", "open(a)", "a / 2", "a ** 0.5 > 2",
        "int(a ** 0.5)", "1e+400", deep.c_str()})
    EXPECT_TRUE(llvm::errorToBool(tryParse(text).takeError()))
        << text.take_front(9).str();
}
