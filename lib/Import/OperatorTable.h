//===- OperatorTable.h - PyTorch operators and their arguments --*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H
#define SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H

#include "symshape/Builder/TensorBuilder.h"

#include "llvm/ADT/StringMap.h"

namespace symshape {

/// A value that flows through the graph. The first alternative is `None`.
struct Datum {
  using List = std::vector<Datum>;
  std::variant<std::monostate, Tensor, Expr, double, std::string, List> value;

  Datum() = default;
  Datum(Tensor tensor) : value(std::move(tensor)) {}
  Datum(Expr expr) : value(expr) {}
  Datum(double real) : value(real) {}
  Datum(std::string text) : value(std::move(text)) {}
  Datum(List list) : value(std::move(list)) {}
  /// Lets an operator `return builder.fail() << ...`.
  Datum(const mlir::InFlightDiagnostic &) {}

  bool isNone() const { return value.index() == 0; }
  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(&value);
  }
};

/// The arguments of one node, already checked against the operator's schema.
class Call {
public:
  llvm::StringMap<Datum> arguments;
  /// What the file records for the first result, if that is a tensor.
  DType dtype = DType::Float32;
  int64_t rank = 0;
  /// The length of the list that the node returns, if it returns one.
  int64_t numResults = 0;

  const Datum &get(llvm::StringRef name) const { return arguments.at(name); }
  bool has(llvm::StringRef name) const {
    return arguments.contains(name) && !get(name).isNone();
  }
  const Tensor &getTensor(llvm::StringRef name = "self") const;
  Operand getOperand(llvm::StringRef name) const;
  Expr getExpr(llvm::StringRef name) const;
  int64_t getInt(llvm::StringRef name) const;
  bool getBool(llvm::StringRef name) const { return getExpr(name).isTrue(); }
  llvm::StringRef getString(llvm::StringRef name) const;

  /// `None` is an empty list, and a single value a list of one.
  llvm::ArrayRef<Datum> getList(llvm::StringRef name) const;
  llvm::SmallVector<Tensor> getTensors(llvm::StringRef name) const;
  Shape getExprs(llvm::StringRef name) const;
  llvm::SmallVector<int64_t> getInts(llvm::StringRef name) const;
};

/// Several results are a list.
using Lowering = std::function<Datum(TensorBuilder &, const Call &)>;

struct Operator {
  struct Parameter {
    llvm::StringRef type, name, defaultValue;
    bool isList = false, isOptional = false;
  };

  llvm::SmallVector<Parameter> parameters;
  Lowering lower;
  /// Whether the result may share memory with the first argument.
  bool mayAlias = false;

  /// Fills in defaults, checks types and counts dimensions from the front.
  mlir::LogicalResult bind(TensorBuilder &builder, Call &call) const;
};

/// A schema lists parameters as `type name` or `type name=default`, with the
/// default in JSON. `[]` after a type makes a list, and `?` allows `None`.
///
///   Tensor, SymInt, SymBool, bool, str
///   Scalar     a number, which may be symbolic
///   Operand    a Tensor or a Scalar
///   int        a constant
///   Dim        a dimension of the first argument
///   NewDim     a dimension of the result
///   Any        accepted and ignored
///
/// Devices, layouts and dtypes are always ignored: the file records each
/// result's dtype.
class OperatorTable {
public:
  static const OperatorTable &get();

  const Operator *find(llvm::StringRef target) const;

  /// `targets` are separated by spaces. Those with no namespace are in `aten`.
  void add(llvm::StringRef targets, llvm::StringRef schema, Lowering lower,
           bool mayAlias = false);
  void addView(llvm::StringRef targets, llvm::StringRef schema,
               Lowering lower) {
    add(targets, schema, std::move(lower), /*mayAlias=*/true);
  }

private:
  llvm::StringMap<Operator> operators;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H
