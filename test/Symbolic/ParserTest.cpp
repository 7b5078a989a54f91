//===- ParserTest.cpp - Expression text -----------------------------------===//

#include "Support.h"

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

TEST_F(ParserTest, RejectsWhatItCannotRead) {
  std::string deep = std::string(100000, '(') + "1" + std::string(100000, ')');
  for (llvm::StringRef text :
       {"", "a +", "(a", "a b", "undefined", "open(a)", deep.c_str()})
    EXPECT_TRUE(llvm::errorToBool(tryParse(text).takeError()))
        << text.take_front(9).str();
}
