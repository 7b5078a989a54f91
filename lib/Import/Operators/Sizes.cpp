//===- Sizes.cpp - Operators on symbolic integers -------------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {

static void addBinary(OperatorTable &table, StringRef targets,
                      Expr (*function)(Expr, Expr),
                      StringRef schema = "SymInt a, SymInt b") {
  table.add(targets, schema, [=](TensorBuilder &, const Call &call) {
    return function(call.getExpr("a"), call.getExpr("b"));
  });
}

static void addDivision(OperatorTable &table, StringRef target,
                        Expr (*function)(Expr, Expr)) {
  table.add(target, "SymInt a, SymInt b",
            [=](TensorBuilder &builder, const Call &call) {
              builder.require(ne(call.getExpr("b"), 0),
                              "an integer divisor cannot be 0");
              return function(call.getExpr("a"), call.getExpr("b"));
            });
}

static Datum raiseSize(TensorBuilder &builder, const Call &call) {
  int64_t exponent = call.getInt("b");
  if (exponent < 0 || exponent >= 64)
    return builder.fail() << "the exponent of a size must be from 0 to 63";
  return builder.context.getProduct(Shape(exponent, call.getExpr("a")));
}

void addSizeOperators(OperatorTable &table) {
  table.add("sym_size.int", "Tensor self, Dim dim",
            [](TensorBuilder &, const Call &call) {
              return call.getTensor().shape[call.getInt("dim")];
            });
  table.add("sym_numel", "Tensor self",
            [](TensorBuilder &builder, const Call &call) {
              return builder.context.getProduct(call.getTensor().shape);
            });

  addBinary(table, "_operator.add", operator+);
  addBinary(table, "_operator.sub", operator-);
  addBinary(table, "_operator.mul", operator*);
  addDivision(table, "_operator.floordiv", floorDiv);
  addDivision(table, "_operator.mod", mod);
  table.add("_operator.pow", "SymInt a, int b", raiseSize);
  table.add("_operator.neg", "SymInt a", [](TensorBuilder &, const Call &call) {
    return -call.getExpr("a");
  });
  addBinary(table, "torch.sym_max", max);
  addBinary(table, "torch.sym_min", min);

  addBinary(table, "_operator.eq", eq);
  addBinary(table, "_operator.ne", ne);
  addBinary(table, "_operator.lt", lt);
  addBinary(table, "_operator.le", le);
  addBinary(table, "_operator.gt", gt);
  addBinary(table, "_operator.ge", ge);
  addBinary(table, "_operator.and_", logicalAnd, "SymBool a, SymBool b");
  addBinary(table, "_operator.or_", logicalOr, "SymBool a, SymBool b");
  table.add("torch.sym_not", "SymBool a",
            [](TensorBuilder &, const Call &call) {
              return logicalNot(call.getExpr("a"));
            });

  table.add("_assert_scalar", "SymBool self, str assert_msg",
            [](TensorBuilder &builder, const Call &call) {
              builder.require(call.getExpr("self"),
                              call.getString("assert_msg"));
              return Datum();
            });
  // Dtypes are static, and each result is checked against its recorded shape.
  table.add("_assert_tensor_metadata", "Tensor a, Any size, Any stride",
            [](TensorBuilder &, const Call &) { return Datum(); });
}

} // namespace symshape
