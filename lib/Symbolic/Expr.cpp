//===- Expr.cpp - Uniquing, polynomials and traversal ---------------------===//

#include "symshape/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using symshape::detail::ExprStorage;

namespace symshape {

/// Graded lexicographic order, which long division needs in order to end.
static bool leads(const Term &lhs, const Term &rhs) {
  ArrayRef<Expr> left = lhs.monomial.getFactors();
  ArrayRef<Expr> right = rhs.monomial.getFactors();
  if (left.size() != right.size())
    return left.size() > right.size();
  return std::lexicographical_compare(right.begin(), right.end(), left.begin(),
                                      left.end(), isOlder);
}

//===----------------------------------------------------------------------===//
// ExprContext
//===----------------------------------------------------------------------===//

unsigned ExprContext::StorageInfo::getHashValue(const ExprStorage *storage) {
  return storage->hash;
}

bool ExprContext::StorageInfo::isEqual(const ExprStorage *lhs,
                                       const ExprStorage *rhs) {
  if (lhs == rhs)
    return true;
  for (const ExprStorage *sentinel : {getEmptyKey(), getTombstoneKey()})
    if (lhs == sentinel || rhs == sentinel)
      return false;
  // Only polynomials are identified by their terms; they have no operands.
  return lhs->kind == rhs->kind && lhs->operands == rhs->operands &&
         (!lhs->operands.empty() || lhs->terms == rhs->terms);
}

ExprContext::ExprContext() {
  ExprStorage *storage = allocate({});
  one = storage->self;
  storage->terms.push_back({BigInt(1), one});
}

ExprStorage *ExprContext::allocate(ExprStorage key) {
  auto *storage = new (allocator.Allocate()) ExprStorage(std::move(key));
  storage->context = this;
  storage->id = nextId++;
  storage->self = Expr(storage);

  auto absorb = [&](Expr child, unsigned cost) {
    append_range(storage->symbols, child.getSymbols());
    storage->complexity =
        SaturatingAdd(storage->complexity, child.getComplexity(), cost);
  };
  for (Expr operand : storage->operands)
    absorb(operand, 1);
  for (const Term &term : storage->terms)
    absorb(term.monomial, storage->kind == ExprKind::Sum ? 1 : 0);
  sort(storage->symbols, isOlder);
  storage->symbols.erase(llvm::unique(storage->symbols),
                         storage->symbols.end());

  if (storage->self.isAtom() || storage->kind == ExprKind::Product)
    storage->terms.push_back({BigInt(1), storage->self});
  return storage;
}

Expr ExprContext::unique(ExprStorage key) {
  hash_code hash = hash_combine(key.kind, hash_combine_range(key.operands));
  for (const Term &term : key.terms)
    hash = hash_combine(hash, term.monomial, term.coefficient);
  key.hash = hash;
  if (auto found = uniqued.find(&key); found != uniqued.end())
    return Expr(*found);
  return Expr(*uniqued.insert(allocate(std::move(key))).first);
}

Expr ExprContext::getNode(ExprKind kind, ArrayRef<Expr> operands) {
  ExprStorage key;
  key.kind = kind;
  key.operands.assign(operands);
  return unique(std::move(key));
}

Expr ExprContext::getConstant(const BigInt &value) {
  return getSum({{value, one}});
}

Expr ExprContext::getBool(bool value) {
  return getNode(value ? ExprKind::True : ExprKind::False, {});
}

Expr ExprContext::getSum(SmallVector<Term> terms) {
  sort(terms, leads);
  ExprStorage key;
  for (const Term &term : terms) {
    if (!key.terms.empty() && key.terms.back().monomial == term.monomial)
      key.terms.back().coefficient += term.coefficient;
    else
      key.terms.push_back(term);
  }
  erase_if(key.terms, [](const Term &term) { return term.coefficient == 0; });
  if (key.terms.size() == 1 && key.terms.front().coefficient == 1)
    return key.terms.front().monomial;
  bool isConstant = key.terms.empty() || key.terms.front().monomial == one;
  key.kind = isConstant ? ExprKind::Constant : ExprKind::Sum;
  return unique(std::move(key));
}

Expr ExprContext::getProduct(ArrayRef<Expr> factors) {
  Expr product = one;
  for (Expr factor : factors)
    product = product * factor;
  return product;
}

Expr ExprContext::getMonomial(SmallVector<Expr> atoms) {
  if (atoms.size() <= 1)
    return atoms.empty() ? one : atoms.front();
  sort(reverse(atoms), isOlder);
  return getNode(ExprKind::Product, atoms);
}

Expr ExprContext::createSymbol(StringRef name, Expr lower, Expr upper) {
  ExprStorage key;
  key.kind = ExprKind::Symbol;
  key.name = name;
  key.lowerBound = lower;
  key.upperBound = upper;
  ExprStorage *storage = allocate(std::move(key));
  storage->symbols.push_back(storage->self);
  return storage->self;
}

Expr ExprContext::createSize(StringRef name) {
  return createIndex(name, getConstant(kSizeLimit));
}

Expr ExprContext::createIndex(StringRef name, Expr extent) {
  Expr zero = getConstant(0);
  return createSymbol(name, zero, extent - 1);
}

//===----------------------------------------------------------------------===//
// Expr
//===----------------------------------------------------------------------===//

Expr Term::toExpr() const { return monomial * coefficient; }

bool Expr::is(int64_t value) const {
  return isConstant() && getConstantTerm() == value;
}

std::optional<int64_t> Expr::asInt64() const {
  if (!isConstant())
    return std::nullopt;
  BigInt value = getConstantTerm();
  if (value < INT64_MIN || value > INT64_MAX)
    return std::nullopt;
  return static_cast<int64_t>(value);
}

BigInt Expr::getConstantTerm() const {
  if (getTerms().empty() || !getTerms().back().monomial.isConstant())
    return BigInt(0);
  return getTerms().back().coefficient;
}

ArrayRef<Expr> Expr::getFactors() const {
  return isAtom() ? ArrayRef(storage->self) : getOperands();
}

bool Expr::dependsOn(Expr symbol) const {
  return is_contained(getSymbols(), symbol);
}

Expr Expr::mapChildren(function_ref<Expr(Expr)> map) const {
  SmallVector<Expr, 3> operands;
  if (getKind() > ExprKind::Symbol) {
    append_range(operands, map_range(getOperands(), map));
    if (getOperands() == ArrayRef(operands))
      return *this;
  }
  auto fold = [&](Expr (*combine)(Expr, Expr)) {
    return accumulate(drop_begin(operands), operands.front(), combine);
  };

  switch (getKind()) {
  case ExprKind::Constant:
  case ExprKind::Symbol:
  case ExprKind::True:
  case ExprKind::False:
    return *this;
  case ExprKind::Product:
  case ExprKind::Sum: {
    SmallVector<Term> terms;
    for (const Term &term : getTerms()) {
      Expr product = getContext().getProduct(
          to_vector(map_range(term.monomial.getFactors(), map)));
      for (const Term &part : product.getTerms())
        terms.push_back({part.coefficient * term.coefficient, part.monomial});
    }
    return getContext().getSum(std::move(terms));
  }
  case ExprKind::FloorDiv:
    return fold(floorDiv);
  case ExprKind::Mod:
    return fold(mod);
  case ExprKind::Min:
    return fold(min);
  case ExprKind::Max:
    return fold(max);
  case ExprKind::Select:
    return select(operands[0], operands[1], operands[2]);
  case ExprKind::NonNegative:
    return ge(operands[0], 0);
  case ExprKind::Zero:
    return eq(operands[0], 0);
  case ExprKind::NonZero:
    return ne(operands[0], 0);
  case ExprKind::And:
    return fold(logicalAnd);
  case ExprKind::Or:
    return fold(logicalOr);
  }
  llvm_unreachable("unknown expression kind");
}

static Expr substituteShared(Expr expr, DenseMap<Expr, Expr> &replaced) {
  if (Expr known = replaced.lookup(expr))
    return known;
  Expr result = expr.mapChildren(
      [&](Expr child) { return substituteShared(child, replaced); });
  return replaced[expr] = result;
}

Expr Expr::substitute(const DenseMap<Expr, Expr> &replacements) const {
  DenseMap<Expr, Expr> replaced;
  for (Expr symbol : getSymbols())
    if (Expr replacement = replacements.lookup(symbol))
      replaced[symbol] = replacement;
  return replaced.empty() ? *this : substituteShared(*this, replaced);
}

Expr Expr::substitute(Expr symbol, Expr replacement) const {
  return substitute({{symbol, replacement}});
}

//===----------------------------------------------------------------------===//
// Ring operations
//===----------------------------------------------------------------------===//

Expr operator+(Expr lhs, Expr rhs) {
  SmallVector<Term> terms(lhs.getTerms());
  append_range(terms, rhs.getTerms());
  return lhs.getContext().getSum(std::move(terms));
}

Expr operator*(Expr lhs, Expr rhs) {
  if (lhs.is(1) || rhs.is(1))
    return lhs.is(1) ? rhs : lhs;
  ExprContext &context = lhs.getContext();
  SmallVector<Term> terms;
  for (const Term &left : lhs.getTerms()) {
    for (const Term &right : rhs.getTerms()) {
      SmallVector<Expr> atoms(left.monomial.getFactors());
      append_range(atoms, right.monomial.getFactors());
      terms.push_back({left.coefficient * right.coefficient,
                       context.getMonomial(std::move(atoms))});
    }
  }
  return context.getSum(std::move(terms));
}

Expr operator*(Expr lhs, const BigInt &rhs) {
  SmallVector<Term> terms(lhs.getTerms());
  for (Term &term : terms)
    term.coefficient *= rhs;
  return lhs.getContext().getSum(std::move(terms));
}

Expr operator*(Expr lhs, int64_t rhs) { return lhs * BigInt(rhs); }
Expr operator-(Expr operand) { return operand * -1; }
Expr operator-(Expr lhs, Expr rhs) { return lhs + -rhs; }

Expr operator+(Expr lhs, int64_t rhs) {
  return lhs + lhs.getContext().getConstant(rhs);
}

Expr operator-(Expr lhs, int64_t rhs) {
  return lhs - lhs.getContext().getConstant(rhs);
}

} // namespace symshape
