//===- Expr.cpp - Uniquing, polynomials and traversal ---------------------===//

#include "symshape/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using symshape::detail::ExprStorage;

namespace symshape {

static bool fitsInt64(const BigInt &value) {
  return value >= INT64_MIN && value <= INT64_MAX;
}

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

ExprContext::Key::Key(ExprKind kind, ArrayRef<Expr> operands,
                      ArrayRef<Term> terms)
    : kind(kind), operands(operands), terms(terms) {
  // LLVM's general hash would take most of the time of building an expression.
  auto state = static_cast<uint64_t>(kind);
  auto mix = [&](uint64_t word) {
    state = (rotl(state, 23) ^ word) * 0x9E3779B97F4A7C15;
  };
  for (Expr operand : operands)
    mix(operand.getId());
  for (const auto &[coefficient, monomial] : terms) {
    mix(monomial.getId());
    // Upstream's hash of a large number depends on how it was computed.
    mix(static_cast<int64_t>(fitsInt64(coefficient)
                                 ? coefficient
                                 : mod(coefficient, BigInt(INT64_MAX))));
  }
  hash = state >> 32;
}

bool ExprContext::StorageInfo::isEqual(const Key &key,
                                       const ExprStorage *storage) {
  // Only polynomials are identified by their terms; they have no operands.
  return storage != getEmptyKey() && storage != getTombstoneKey() &&
         key.hash == storage->hash && key.kind == storage->kind &&
         key.operands == storage->operands &&
         (!key.operands.empty() || key.terms == storage->terms);
}

ExprContext::ExprContext() : uniqued(/*InitialReserve=*/190) {
  ExprStorage *storage = allocate({ExprKind::Constant, {}, {}});
  one = storage->self;
  storage->terms = copy(ArrayRef(Term{BigInt(1), one}));
  truths = {getNode(ExprKind::False, {}), getNode(ExprKind::True, {})};
}

ExprContext::~ExprContext() {
  for (ArrayRef<Term> terms : ownedTerms)
    std::destroy(terms.begin(), terms.end());
}

template <typename T>
ArrayRef<T> ExprContext::copy(ArrayRef<T> items) {
  return items.empty() ? ArrayRef<T>() : ArrayRef<T>(items.copy(allocator));
}

ExprStorage *ExprContext::allocate(const Key &key) {
  auto *storage = new (allocator) ExprStorage();
  storage->context = this;
  storage->kind = key.kind;
  storage->id = nextId++;
  storage->hash = key.hash;
  storage->self = Expr(storage);
  storage->operands = copy(key.operands);
  bool isMonomial = storage->self.isAtom() || key.kind == ExprKind::Product;
  storage->terms = isMonomial ? copy(ArrayRef(Term{BigInt(1), storage->self}))
                              : copy(key.terms);
  if (!key.terms.empty())
    ownedTerms.push_back(storage->terms);

  for (Expr operand : key.operands)
    storage->complexity =
        SaturatingAdd(storage->complexity, operand.getComplexity(), 1U);
  for (const Term &term : key.terms)
    storage->complexity =
        SaturatingAdd(storage->complexity, term.monomial.getComplexity(),
                      key.kind == ExprKind::Sum ? 1U : 0U);
  return storage;
}

Expr ExprContext::unique(const Key &key) {
  if (auto found = uniqued.find_as(key); found != uniqued.end())
    return Expr(*found);
  return Expr(*uniqued.insert_as(allocate(key), key).first);
}

Expr ExprContext::getNode(ExprKind kind, ArrayRef<Expr> operands) {
  return unique({kind, operands, {}});
}

Expr ExprContext::getConstant(const BigInt &value) {
  auto create = [&] {
    return value == 0 ? getOrderedSum({}) : getOrderedSum(Term{value, one});
  };
  if (value < 0 || value >= static_cast<int64_t>(smallConstants.size()))
    return create();
  Expr &cached = smallConstants[static_cast<int64_t>(value)];
  return cached ? cached : cached = create();
}

Expr ExprContext::getOrderedSum(ArrayRef<Term> terms) {
  if (terms.size() == 1 && terms.front().coefficient == 1)
    return terms.front().monomial;
  bool isConstant = terms.empty() || terms.front().monomial == one;
  return unique({isConstant ? ExprKind::Constant : ExprKind::Sum, {}, terms});
}

Expr ExprContext::getSum(ArrayRef<Term> terms) {
  SmallVector<const Term *, 8> ordered(make_pointer_range(terms));
  sort(ordered,
       [](const Term *lhs, const Term *rhs) { return leads(*lhs, *rhs); });
  SmallVector<Term, 8> merged;
  for (const Term *term : ordered) {
    if (!merged.empty() && merged.back().monomial == term->monomial)
      merged.back().coefficient += term->coefficient;
    else
      merged.push_back(*term);
  }
  erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  return getOrderedSum(merged);
}

ArrayRef<Expr> ExprContext::findSymbols(Expr expr) {
  if (expr.isSymbol())
    return expr.getFactors();
  SmallVector<Expr, 8> symbols;
  for (Expr operand : expr.getOperands())
    append_range(symbols, operand.getSymbols());
  if (expr.getKind() == ExprKind::Sum)
    for (const Term &term : expr.getTerms())
      append_range(symbols, term.monomial.getSymbols());
  sort(symbols, isOlder);
  symbols.erase(llvm::unique(symbols), symbols.end());
  return copy<Expr>(symbols);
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
  ExprStorage *storage = allocate({ExprKind::Symbol, {}, {}});
  storage->name = name.copy(allocator);
  storage->lowerBound = lower;
  storage->upperBound = upper;
  anySymbolicBound |=
      (lower && !lower.isConstant()) || (upper && !upper.isConstant());
  return storage->self;
}

Expr ExprContext::getAbbreviation(Expr sum, Expr lower, Expr upper) {
  Expr &symbol = abbreviations[sum.getStorage()];
  if (!symbol) {
    ArrayRef<Term> terms = sum.getTerms();
    symbol = createSymbol("(" + terms.front().monomial.str() + " + ... + " +
                              terms.back().monomial.str() + ")",
                          lower, upper);
    const_cast<ExprStorage *>(symbol.getStorage())->abbreviated = sum;
  }
  return symbol;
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
  if (!fitsInt64(value))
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
  return binary_search(getSymbols(), symbol, isOlder);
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
    SmallVector<Term, 8> terms;
    bool hasChanged = false;
    for (const Term &term : getTerms()) {
      auto factors = map_to_vector(term.monomial.getFactors(), map);
      if (ArrayRef(factors) == term.monomial.getFactors()) {
        terms.push_back(term);
        continue;
      }
      hasChanged = true;
      for (const Term &part : getContext().getProduct(factors).getTerms())
        terms.push_back({part.coefficient * term.coefficient, part.monomial});
    }
    return hasChanged ? getContext().getSum(terms) : *this;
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

static Expr substituteShared(Expr expr, Expr oldest,
                             DenseMap<Expr, Expr> &replaced) {
  if (isOlder(expr, oldest))
    return expr;
  if (Expr known = replaced.lookup(expr))
    return known;
  Expr result = expr.mapChildren(
      [&](Expr child) { return substituteShared(child, oldest, replaced); });
  return replaced[expr] = result;
}

Expr Expr::substitute(const DenseMap<Expr, Expr> &replacements) const {
  Expr oldest;
  for (Expr atom : replacements.keys())
    if ((!atom.isSymbol() || dependsOn(atom)) &&
        (!oldest || isOlder(atom, oldest)))
      oldest = atom;
  if (!oldest)
    return *this;
  DenseMap<Expr, Expr> replaced = replacements;
  return substituteShared(*this, oldest, replaced);
}

Expr Expr::substitute(Expr symbol, Expr replacement) const {
  return substitute({{symbol, replacement}});
}

//===----------------------------------------------------------------------===//
// Ring operations
//===----------------------------------------------------------------------===//

/// Merges two lists that are in order already.
static Expr addScaled(Expr lhs, ArrayRef<Term> added, int64_t scale) {
  if (added.empty() || scale == 0)
    return lhs;
  SmallVector<Term, 8> terms;
  ArrayRef<Term> rest = lhs.getTerms();
  for (const Term &term : added) {
    for (; !rest.empty() && rest.front().monomial != term.monomial &&
           leads(rest.front(), term);
         rest = rest.drop_front())
      terms.push_back(rest.front());
    BigInt coefficient = term.coefficient * scale;
    if (!rest.empty() && rest.front().monomial == term.monomial)
      coefficient += rest.consume_front().coefficient;
    if (coefficient != 0)
      terms.push_back({coefficient, term.monomial});
  }
  append_range(terms, rest);
  return lhs.getContext().getOrderedSum(terms);
}

Expr operator+(Expr lhs, Expr rhs) { return addScaled(lhs, rhs.getTerms(), 1); }

Expr operator*(Expr lhs, Expr rhs) {
  if (lhs.isConstant())
    return rhs * lhs.getConstantTerm();
  if (rhs.isConstant())
    return lhs * rhs.getConstantTerm();
  ExprContext &context = lhs.getContext();
  SmallVector<Term, 8> terms;
  for (const Term &left : lhs.getTerms()) {
    for (const Term &right : rhs.getTerms()) {
      SmallVector<Expr> atoms(left.monomial.getFactors());
      append_range(atoms, right.monomial.getFactors());
      terms.push_back({left.coefficient * right.coefficient,
                       context.getMonomial(std::move(atoms))});
    }
  }
  return context.getSum(terms);
}

Expr operator*(Expr lhs, const BigInt &rhs) {
  if (rhs == 1)
    return lhs;
  SmallVector<Term, 8> terms(rhs == 0 ? ArrayRef<Term>() : lhs.getTerms());
  for (Term &term : terms)
    term.coefficient *= rhs;
  return lhs.getContext().getOrderedSum(terms);
}

Expr operator*(Expr lhs, int64_t rhs) { return lhs * BigInt(rhs); }
Expr operator-(Expr operand) { return operand * -1; }
Expr operator-(Expr lhs, Expr rhs) {
  return addScaled(lhs, rhs.getTerms(), -1);
}

Expr operator+(Expr lhs, int64_t rhs) {
  return addScaled(lhs, lhs.getContext().getOne().getTerms(), rhs);
}

Expr operator-(Expr lhs, int64_t rhs) {
  return rhs == INT64_MIN ? lhs + INT64_MAX + 1 : lhs + -rhs;
}

} // namespace symshape
