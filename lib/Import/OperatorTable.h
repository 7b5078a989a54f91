//===- OperatorTable.h - PyTorch operators and their arguments --*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H
#define SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H

#include "symshape/Builder/TensorBuilder.h"
#include "symshape/Symbolic/Fraction.h"

#include "llvm/ADT/StringSet.h"

namespace symshape {

/// A Python float that the host computes from sizes.
struct SymFloat {
  Number number;
  /// Absent after a root, or anything else that no size can come from.
  std::optional<Fraction> fraction;
};

/// A value that flows through the graph. The first alternative is `None`.
struct Datum {
  using List = std::vector<Datum>;
  std::variant<std::monostate, Tensor, Expr, double, SymFloat, std::string,
               List>
      value;

  Datum() = default;
  Datum(Tensor tensor) : value(std::move(tensor)) {}
  Datum(Expr expr) : value(expr) {}
  Datum(double real) : value(real) {}
  Datum(SymFloat real) : value(real) {}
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
  /// The dtype of every result.
  llvm::SmallVector<DType> dtypes;
  /// The length of the list that the node returns, if it returns one.
  int64_t numResults = 0;

  const Datum &get(llvm::StringRef name) const { return arguments.at(name); }
  bool has(llvm::StringRef name) const {
    return arguments.contains(name) && !get(name).isNone();
  }
  /// Whether it is a float, or an integer that is not symbolic.
  bool isConstant(llvm::StringRef name) const;
  const Tensor &getTensor(llvm::StringRef name = "self") const;
  Operand getOperand(llvm::StringRef name) const;
  Expr getExpr(llvm::StringRef name) const;
  int64_t getInt(llvm::StringRef name) const;
  double getReal(llvm::StringRef name) const;
  bool getBool(llvm::StringRef name) const { return getExpr(name).isTrue(); }
  llvm::StringRef getString(llvm::StringRef name) const;

  /// `None` is an empty list, and a single value a list of one.
  llvm::ArrayRef<Datum> getList(llvm::StringRef name) const;
  llvm::SmallVector<Tensor> getTensors(llvm::StringRef name) const;
  Shape getExprs(llvm::StringRef name) const;
  llvm::SmallVector<int64_t> getInts(llvm::StringRef name) const;
  llvm::SmallVector<double> getReals(llvm::StringRef name) const;
  /// No dimension means all those of `self`.
  llvm::SmallVector<int64_t> getDims(llvm::StringRef name = "dim") const;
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
  /// Whether the result may be a view of the first tensor argument. If that is
  /// a list, each result may be a view of its own element.
  bool mayAlias = false;

  /// Fills in defaults, checks types and counts dimensions from the front.
  mlir::LogicalResult bind(TensorBuilder &builder, Call &call) const;
};

/// A schema lists parameters as `type name` or `type name=default`, with the
/// default in JSON. `[]` after a type makes a list, and `?` allows `None`.
///
///   Tensor, SymInt, SymBool, bool, str
///   Scalar     a constant, or a symbolic integer or bool
///   SymFloat   a Scalar, or a symbolic float
///   Operand    a Tensor or a SymFloat; a symbolic float becomes a tensor
///   int, float a constant
///   Dim        a dimension of the first argument. If that has rank 0, the
///              operator sees each tensor of rank 0 as a vector
///   NewDim     a dimension of the result
///   Any        accepted and ignored
///
/// A schema need not list devices, layouts and dtypes: the file records each
/// result's dtype.
class OperatorTable {
public:
  static const OperatorTable &get();

  const Operator *find(llvm::StringRef target) const;
  /// Lists the operators as a Markdown table.
  void print(llvm::raw_ostream &os) const;

  /// `targets` are separated by spaces. Those with no namespace are in `aten`.
  void add(llvm::StringRef targets, llvm::StringRef schema, Lowering lower,
           bool mayAlias = false);
  void addView(llvm::StringRef targets, llvm::StringRef schema,
               Lowering lower) {
    add(targets, schema, std::move(lower), /*mayAlias=*/true);
  }
  /// More names for an operator that has been added.
  void addAlias(llvm::StringRef targets, llvm::StringRef original);
  /// For each view, such as `select.int`, the form that copies:
  /// `select_copy.int`.
  void addCopiesOf(llvm::StringRef views);

private:
  llvm::StringMap<Operator> operators;
  /// The text that parameters refer to.
  llvm::StringSet<> schemas;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORTABLE_H
