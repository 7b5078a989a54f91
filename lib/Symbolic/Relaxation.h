//===- Relaxation.h - Polynomial constraints, taken as linear ---*- C++ -*-===//

#ifndef SYMSHAPE_LIB_SYMBOLIC_RELAXATION_H
#define SYMSHAPE_LIB_SYMBOLIC_RELAXATION_H

#include "LinearSystem.h"

#include "symshape/Symbolic/Ranges.h"

namespace symshape {

/// A linear system with a variable for each atom and each product. It has all
/// the solutions of the constraints that it was given, and possibly more.
class Relaxation {
public:
  struct Variable {
    Expr monomial;
    Interval range;
    /// Whether a row mentions it. If none does, it has its true value.
    bool isUsed = false;
    /// Most upper bounds are huge, so each is left out until it is broken.
    bool hasUpperRow = false;
    /// The exponent of each atom that some product has, four bits each.
    uint64_t exponents = 0;
  };

  /// `ranges` bounds atoms, and must outlive this.
  explicit Relaxation(const Ranges &ranges) : ranges(&ranges) {}

  /// Takes `x >= 0` or `x == 0`, in which no remainder may appear.
  void add(Expr comparison, Reasons reasons);
  /// On success, `getPoint` has the values of the symbols.
  Verdict solve(int64_t &budget);
  /// Adds products of two rows that the solution breaks; false if there is
  /// none.
  bool addViolatedProducts(int64_t &budget);
  /// Lets `addViolatedProducts` choose among more; false if there is no more.
  bool widen();

  /// Each comes after those that it contains.
  llvm::ArrayRef<Variable> getVariables() const { return variables; }
  const Assignment &getPoint() const { return point; }
  /// False only where a bound was lost to overflow.
  bool isWithinBounds() const;
  /// What the solution makes of a polynomial, which need not be its true value.
  BigInt getRelaxedValue(Expr polynomial) const;

private:
  size_t getVariable(Expr monomial);
  void addRow(Expr polynomial, Reasons reasons, bool isEquality);
  void addRow(Row row);
  void addDefinition(Expr atom);
  Row getBound(size_t variable, int64_t sign, const BigInt &limit) const;
  void prepareProducts();
  bool addBridges();
  bool addViolatedSquare();
  bool multiply(const Row &lhs, const Row &rhs, Row &product) const;

  const Ranges *ranges;
  llvm::SmallVector<Variable, 0> variables;
  llvm::SmallDenseMap<Expr, size_t, 16> positions;
  std::vector<Row> rows;
  llvm::SmallVector<BigInt, 16> values;
  Assignment point;

  llvm::DenseMap<uint64_t, size_t> byExponents;
  bool hasBridges = false, hasTriedHugeBounds = false;
  size_t numPrepared = 0;
  unsigned numMultipliedAtoms = 0;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_SYMBOLIC_RELAXATION_H
