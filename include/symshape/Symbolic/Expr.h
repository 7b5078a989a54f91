//===- Expr.h - Canonical size expressions ----------------------*- C++ -*-===//
//
// Expressions are over mathematical integers, with Python's `//` and `%`.
// Division is total: `x // 0` is 0 and `x % 0` is x, so that
// `x == d * (x // d) + x % d` always holds. Whoever introduces a division is
// responsible for refusing a zero divisor.
//
// Constructors apply only identities that hold for every assignment. Anything
// that needs a range, such as cancelling a factor, belongs to `Facts`.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_SYMBOLIC_EXPR_H
#define SYMSHAPE_SYMBOLIC_EXPR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Allocator.h"

#include <optional>
#include <string>

namespace symshape {

using BigInt = llvm::DynamicAPInt;

/// Every size and element count is below this; compiled models check it.
inline constexpr int64_t kSizeLimit = int64_t{1} << 48;

enum class ExprKind : uint8_t {
  // Polynomials over atoms.
  Constant,
  Product,
  Sum,
  // Atoms.
  Symbol,
  FloorDiv,
  Mod,
  Min,
  Max,
  Select,
  // Conditions. Negation is pushed down to the comparisons.
  True,
  False,
  NonNegative,
  Zero,
  NonZero,
  And,
  Or,
};

class ExprContext;
struct Term;
namespace detail {
struct ExprStorage;
} // namespace detail

/// An integer or a condition, uniqued in its context: expressions with the same
/// normal form compare equal as pointers.
class Expr {
public:
  Expr() = default;
  explicit Expr(const detail::ExprStorage *storage) : storage(storage) {}

  explicit operator bool() const { return storage != nullptr; }
  bool operator==(Expr other) const { return storage == other.storage; }
  bool operator!=(Expr other) const { return storage != other.storage; }
  const detail::ExprStorage *getStorage() const { return storage; }

  ExprContext &getContext() const;
  ExprKind getKind() const;
  /// Creation order: an expression is younger than everything inside it.
  unsigned getId() const;

  bool isCondition() const { return getKind() >= ExprKind::True; }
  bool isAtom() const {
    return getKind() >= ExprKind::Symbol && !isCondition();
  }
  bool isSymbol() const { return getKind() == ExprKind::Symbol; }
  bool isConstant() const { return getKind() == ExprKind::Constant; }
  bool isTrue() const { return getKind() == ExprKind::True; }
  bool isFalse() const { return getKind() == ExprKind::False; }
  bool is(int64_t value) const;
  /// The value of a constant that fits in 64 bits.
  std::optional<int64_t> asInt64() const;

  /// An integer as a polynomial: highest degree first, the constant last.
  llvm::ArrayRef<Term> getTerms() const;
  BigInt getConstantTerm() const;
  /// The atoms of a monomial, youngest first, with repeats for powers.
  llvm::ArrayRef<Expr> getFactors() const;
  /// The operands of a condition or of an atom other than a symbol.
  llvm::ArrayRef<Expr> getOperands() const;
  Expr getOperand(unsigned index) const { return getOperands()[index]; }

  llvm::StringRef getName() const;
  /// The inclusive bounds that a symbol was declared with; null if none.
  Expr getLowerBound() const;
  Expr getUpperBound() const;

  /// The sum that a symbol stands for; null if it stands for nothing.
  Expr getAbbreviated() const;

  /// The symbols inside, oldest first.
  llvm::ArrayRef<Expr> getSymbols() const;
  bool dependsOn(Expr symbol) const;
  /// The number of operations in the expression written as a tree, saturating.
  unsigned getComplexity() const;

  /// Rebuilds the expression with `map` applied to its direct children: the
  /// atoms of a polynomial, or the operands of anything else.
  Expr mapChildren(llvm::function_ref<Expr(Expr)> map) const;
  /// Replaces atoms, all at once.
  Expr substitute(const llvm::DenseMap<Expr, Expr> &replacements) const;
  Expr substitute(Expr symbol, Expr replacement) const;

  /// Prints Python syntax.
  void print(llvm::raw_ostream &os) const;
  std::string str() const;

private:
  const detail::ExprStorage *storage = nullptr;
};

/// A nonzero multiple of a monomial. The monomial of a constant is 1.
struct Term {
  BigInt coefficient;
  Expr monomial;

  bool operator==(const Term &other) const {
    return monomial == other.monomial && coefficient == other.coefficient;
  }
  Expr toExpr() const;
};

namespace detail {
struct ExprStorage {
  ExprContext *context = nullptr;
  ExprKind kind = ExprKind::Constant;
  unsigned id = 0;
  unsigned hash = 0;
  unsigned complexity = 0;
  /// The expression itself, for the one-element lists of an atom.
  Expr self;
  llvm::ArrayRef<Term> terms;
  llvm::ArrayRef<Expr> operands;
  /// Found on first use.
  mutable std::optional<llvm::ArrayRef<Expr>> symbols;
  llvm::StringRef name;
  Expr lowerBound, upperBound, abbreviated;
};
} // namespace detail

/// Owns and uniques expressions. Not thread-safe.
class ExprContext {
public:
  ExprContext();
  ExprContext(const ExprContext &) = delete;
  ExprContext &operator=(const ExprContext &) = delete;
  ~ExprContext();

  Expr getConstant(const BigInt &value);
  Expr getConstant(int64_t value) { return getConstant(BigInt(value)); }
  Expr getOne() const { return one; }
  Expr getBool(bool value) const { return truths[value]; }
  /// The sum of terms given in any order.
  Expr getSum(llvm::ArrayRef<Term> terms);
  /// The same, for distinct nonzero terms in the order of `Expr::getTerms`.
  Expr getOrderedSum(llvm::ArrayRef<Term> terms);
  Expr getProduct(llvm::ArrayRef<Expr> factors);
  /// The product of atoms given in any order.
  Expr getMonomial(llvm::SmallVector<Expr> atoms);

  /// A new symbol, distinct from all others whatever its name. The bounds are
  /// inclusive, and must hold wherever the symbol has a value.
  Expr createSymbol(llvm::StringRef name, Expr lower = {}, Expr upper = {});
  /// A new symbol in [0, kSizeLimit).
  Expr createSize(llvm::StringRef name);
  /// A new symbol in [0, extent).
  Expr createIndex(llvm::StringRef name, Expr extent);

  /// The one symbol that stands for `sum`, made with these bounds if it is new.
  Expr getAbbreviation(Expr sum, Expr lower, Expr upper);

  /// Whether any symbol has a bound that is not a constant.
  bool hasSymbolicBounds() const { return anySymbolicBound; }

  /// The node with exactly these operands. For the canonicalizing constructors.
  Expr getNode(ExprKind kind, llvm::ArrayRef<Expr> operands);

private:
  friend class Expr;

  struct Key {
    Key(ExprKind kind, llvm::ArrayRef<Expr> operands,
        llvm::ArrayRef<Term> terms);

    ExprKind kind;
    llvm::ArrayRef<Expr> operands;
    llvm::ArrayRef<Term> terms;
    unsigned hash;
  };

  struct StorageInfo : llvm::DenseMapInfo<const detail::ExprStorage *> {
    using DenseMapInfo::isEqual;
    static unsigned getHashValue(const Key &key) { return key.hash; }
    static unsigned getHashValue(const detail::ExprStorage *storage) {
      return storage->hash;
    }
    static bool isEqual(const Key &key, const detail::ExprStorage *storage);
  };

  Expr unique(const Key &key);
  detail::ExprStorage *allocate(const Key &key);
  template <typename T>
  llvm::ArrayRef<T> copy(llvm::ArrayRef<T> items);
  llvm::ArrayRef<Expr> findSymbols(Expr expr);

  llvm::BumpPtrAllocator allocator;
  /// A coefficient beyond 64 bits owns memory, and so must be destroyed.
  llvm::SmallVector<llvm::ArrayRef<Term>, 64> ownedTerms;
  llvm::DenseSet<const detail::ExprStorage *, StorageInfo> uniqued;
  llvm::SmallDenseMap<const detail::ExprStorage *, Expr, 1> abbreviations;
  unsigned nextId = 0;
  bool anySymbolicBound = false;
  Expr one;
  std::array<Expr, 2> truths;
  std::array<Expr, 17> smallConstants;
};

/// Orders expressions the same way in every run, unlike their addresses.
inline bool isOlder(Expr lhs, Expr rhs) { return lhs.getId() < rhs.getId(); }

Expr operator+(Expr lhs, Expr rhs);
Expr operator+(Expr lhs, int64_t rhs);
Expr operator-(Expr operand);
Expr operator-(Expr lhs, Expr rhs);
Expr operator-(Expr lhs, int64_t rhs);
Expr operator*(Expr lhs, Expr rhs);
Expr operator*(Expr lhs, const BigInt &rhs);
Expr operator*(Expr lhs, int64_t rhs);

struct DivMod {
  Expr quotient, remainder;
};

/// Floor division and its remainder.
DivMod divMod(Expr dividend, Expr divisor);
Expr floorDiv(Expr dividend, Expr divisor);
Expr floorDiv(Expr dividend, int64_t divisor);
Expr ceilDiv(Expr dividend, int64_t divisor);
Expr mod(Expr dividend, Expr divisor);
Expr mod(Expr dividend, int64_t divisor);
/// Long division of polynomials: `dividend == quotient * divisor + remainder`
/// identically, with no promise about the range of the remainder.
DivMod dividePolynomials(Expr dividend, Expr divisor);
/// The greatest common divisor of the coefficients, without the constant term.
BigInt getContent(Expr expr);

Expr min(Expr lhs, Expr rhs);
Expr max(Expr lhs, Expr rhs);
Expr select(Expr condition, Expr onTrue, Expr onFalse);

Expr eq(Expr lhs, Expr rhs);
Expr ge(Expr lhs, Expr rhs);
Expr logicalNot(Expr condition);
Expr logicalAnd(Expr lhs, Expr rhs);
Expr logicalOr(Expr lhs, Expr rhs);
inline Expr ne(Expr lhs, Expr rhs) { return logicalNot(eq(lhs, rhs)); }
inline Expr gt(Expr lhs, Expr rhs) { return ge(lhs, rhs + 1); }
inline Expr le(Expr lhs, Expr rhs) { return ge(rhs, lhs); }
inline Expr lt(Expr lhs, Expr rhs) { return gt(rhs, lhs); }
Expr eq(Expr lhs, int64_t rhs);
Expr ge(Expr lhs, int64_t rhs);
inline Expr ne(Expr lhs, int64_t rhs) { return logicalNot(eq(lhs, rhs)); }
inline Expr lt(Expr lhs, int64_t rhs) { return logicalNot(ge(lhs, rhs)); }
inline Expr le(Expr lhs, int64_t rhs) { return ge(-lhs + rhs, 0); }

inline llvm::raw_ostream &operator<<(llvm::raw_ostream &os, Expr expr) {
  expr.print(os);
  return os;
}

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing hook.
inline llvm::hash_code hash_value(Expr expr) {
  return llvm::hash_value(expr.getStorage());
}

inline ExprContext &Expr::getContext() const { return *storage->context; }
inline ExprKind Expr::getKind() const { return storage->kind; }
inline unsigned Expr::getId() const { return storage->id; }
inline llvm::ArrayRef<Term> Expr::getTerms() const { return storage->terms; }
inline llvm::ArrayRef<Expr> Expr::getOperands() const {
  return storage->operands;
}
inline llvm::StringRef Expr::getName() const { return storage->name; }
inline Expr Expr::getLowerBound() const { return storage->lowerBound; }
inline Expr Expr::getAbbreviated() const { return storage->abbreviated; }
inline Expr Expr::getUpperBound() const { return storage->upperBound; }
inline llvm::ArrayRef<Expr> Expr::getSymbols() const {
  if (!storage->symbols)
    storage->symbols = getContext().findSymbols(*this);
  return *storage->symbols;
}
inline unsigned Expr::getComplexity() const { return storage->complexity; }

} // namespace symshape

template <>
struct llvm::DenseMapInfo<symshape::Expr> {
  using Base = DenseMapInfo<const symshape::detail::ExprStorage *>;
  static symshape::Expr getEmptyKey() {
    return symshape::Expr(Base::getEmptyKey());
  }
  static symshape::Expr getTombstoneKey() {
    return symshape::Expr(Base::getTombstoneKey());
  }
  static unsigned getHashValue(symshape::Expr expr) {
    return Base::getHashValue(expr.getStorage());
  }
  static bool isEqual(symshape::Expr lhs, symshape::Expr rhs) {
    return lhs == rhs;
  }
};

#endif // SYMSHAPE_SYMBOLIC_EXPR_H
