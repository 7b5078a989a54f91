//===- Relaxation.cpp - Polynomial constraints, taken as linear -----------===//

#include "Relaxation.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace symshape {

static constexpr size_t kMaxVariables = 512;
/// These keep the sum of two `Variable::exponents` from carrying.
static constexpr size_t kMaxDegree = 6;
static constexpr unsigned kMaxMultipliedAtoms = 15;
static constexpr int64_t kLargestModestBound = 1 << 16;
static constexpr size_t kMaxBridges = 12;
static constexpr size_t kProductsPerRound = 2;

static std::optional<int64_t> toCoefficient(const BigInt &value) {
  if (value <= INT64_MIN || value > INT64_MAX)
    return std::nullopt;
  return static_cast<int64_t>(value);
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

size_t Relaxation::getVariable(Expr monomial) {
  if (auto found = positions.find(monomial); found != positions.end())
    return found->second;
  if (monomial.getKind() != ExprKind::Select)
    for (Expr operand : monomial.getOperands())
      for (const Term &term : operand.getTerms())
        if (!term.monomial.isConstant())
          getVariable(term.monomial);
  // The definition of a quotient among the factors may have needed it already.
  auto [entry, isNew] = positions.try_emplace(monomial, variables.size());
  size_t position = entry->second;
  if (!isNew)
    return position;
  variables.push_back({monomial, ranges->get(monomial)});
  addDefinition(monomial);
  return position;
}

/// The part of an atom's meaning that needs no case split.
void Relaxation::addDefinition(Expr atom) {
  if (atom.getKind() == ExprKind::Min || atom.getKind() == ExprKind::Max) {
    for (Expr operand : atom.getOperands())
      addRow(atom.getKind() == ExprKind::Min ? operand - atom : atom - operand,
             0, false);
  } else if (atom.getKind() == ExprKind::FloorDiv &&
             ranges->get(atom.getOperand(1)).isAtLeast(1)) {
    Expr remainder = atom.getOperand(0) - atom.getOperand(1) * atom;
    addRow(remainder, 0, false);
    addRow(atom.getOperand(1) - 1 - remainder, 0, false);
  }
}

Row Relaxation::getBound(size_t variable, int64_t sign,
                         const BigInt &limit) const {
  Row row;
  row.coefficients.resize(variable + 1);
  row.coefficients.back() = sign;
  row.constant = limit * -sign;
  return row;
}

void Relaxation::addRow(Row row) {
  for (auto [position, coefficient] : enumerate(row.coefficients)) {
    Variable &variable = variables[position];
    if (coefficient != 0 && !std::exchange(variable.isUsed, true) &&
        variable.range.lower)
      rows.push_back(getBound(position, 1, *variable.range.lower));
  }
  rows.push_back(std::move(row));
}

void Relaxation::addRow(Expr polynomial, Reasons reasons, bool isEquality) {
  Row row{{}, polynomial.getConstantTerm(), reasons, isEquality};
  for (const Term &term : polynomial.getTerms()) {
    if (term.monomial.isConstant())
      continue;
    // Leaving a row out only relaxes further.
    std::optional<int64_t> coefficient = toCoefficient(term.coefficient);
    if (!coefficient || variables.size() >= kMaxVariables)
      return;
    size_t position = getVariable(term.monomial);
    row.coefficients.resize(std::max(row.coefficients.size(), position + 1));
    row.coefficients[position] = *coefficient;
  }
  addRow(std::move(row));
}

void Relaxation::add(Expr comparison, Reasons reasons) {
  addRow(comparison.getOperand(0), reasons,
         comparison.getKind() == ExprKind::Zero);
}

//===----------------------------------------------------------------------===//
// Solutions
//===----------------------------------------------------------------------===//

Verdict Relaxation::solve(int64_t &budget) {
  values.resize(variables.size());
  for (size_t numRows = ~size_t{0}; numRows != rows.size();) {
    numRows = rows.size();
    Verdict verdict = solveLinear(rows, values, budget);
    if (verdict.outcome != Search::Found)
      return verdict;
    for (auto [position, variable] : enumerate(variables))
      if (variable.isUsed && variable.range.upper &&
          values[position] > *variable.range.upper &&
          !std::exchange(variable.hasUpperRow, true))
        rows.push_back(getBound(position, -1, *variable.range.upper));
  }
  for (auto [variable, value] : zip_equal(variables, values))
    if (variable.isUsed && variable.monomial.isSymbol())
      point.set(variable.monomial, value);
  for (auto [variable, value] : zip_equal(variables, values))
    if (!variable.isUsed)
      value = point.evaluate(variable.monomial);
  return {Search::Found};
}

bool Relaxation::isWithinBounds() const {
  return all_of(variables, [&](const Variable &variable) {
    BigInt value = point.evaluate(variable.monomial);
    return variable.range.lower.value_or(value) <= value &&
           value <= variable.range.upper.value_or(value);
  });
}

BigInt Relaxation::getRelaxedValue(Expr polynomial) const {
  BigInt sum(0);
  for (const Term &term : polynomial.getTerms()) {
    auto found = positions.find(term.monomial);
    sum += term.coefficient * (found == positions.end()
                                   ? point.evaluate(term.monomial)
                                   : values[found->second]);
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Products of rows
//===----------------------------------------------------------------------===//

/// Gives each product's divisors a variable, and all of them their exponents.
void Relaxation::prepareProducts() {
  for (; numPrepared < variables.size(); ++numPrepared) {
    ArrayRef<Expr> factors = variables[numPrepared].monomial.getFactors();
    if (factors.size() < 2 || factors.size() > kMaxDegree ||
        numMultipliedAtoms + factors.size() > kMaxMultipliedAtoms)
      continue;
    uint64_t exponents = 0;
    for (auto [skipped, atom] : enumerate(factors)) {
      uint64_t &unit = variables[positions.at(atom)].exponents;
      if (unit == 0)
        unit = uint64_t{1} << 4 * numMultipliedAtoms++;
      exponents += unit;
      SmallVector<Expr> others(factors);
      others.erase(others.begin() + skipped);
      getVariable(atom.getContext().getMonomial(std::move(others)));
    }
    variables[numPrepared].exponents = exponents;
    byExponents[exponents] = numPrepared;
  }
  while (values.size() < variables.size())
    values.push_back(point.evaluate(variables[values.size()].monomial));
}

/// False if the product would need a new variable, or overflows.
bool Relaxation::multiply(const Row &lhs, const Row &rhs, Row &product) const {
  product.coefficients.assign(variables.size(), 0);
  auto add = [&](size_t position, const BigInt &amount) {
    std::optional<int64_t> sum =
        toCoefficient(amount + product.coefficients[position]);
    product.coefficients[position] = sum.value_or(0);
    return sum.has_value();
  };
  for (auto [left, leftCoefficient] : enumerate(lhs.coefficients)) {
    if (leftCoefficient == 0)
      continue;
    for (auto [right, rightCoefficient] : enumerate(rhs.coefficients)) {
      if (rightCoefficient == 0)
        continue;
      auto found = byExponents.find(variables[left].exponents +
                                    variables[right].exponents);
      if (found == byExponents.end() ||
          !add(found->second, BigInt(leftCoefficient) * rightCoefficient))
        return false;
    }
  }
  for (auto [row, other] : {std::pair(&lhs, &rhs), std::pair(&rhs, &lhs)})
    for (auto [position, coefficient] : enumerate(row->coefficients))
      if (coefficient != 0 && !add(position, other->constant * coefficient))
        return false;
  product.constant = lhs.constant * rhs.constant;
  product.reasons = lhs.reasons | rhs.reasons;
  product.isEquality = lhs.isEquality || rhs.isEquality;
  return true;
}

bool Relaxation::widen() {
  if (!std::exchange(hasBridges, true) && addBridges())
    return true;
  return !std::exchange(hasTriedHugeBounds, true);
}

/// Adds the products that lead from a wrong one to others, as `a*d` lies
/// between `a*c` and `b*d`.
bool Relaxation::addBridges() {
  SmallSetVector<Expr, 8> bridges;
  for (auto [variable, value] : zip(variables, values)) {
    Expr product = variable.monomial;
    if (product.getKind() != ExprKind::Product ||
        value == point.evaluate(product))
      continue;
    // Swap one factor for an atom that a linear row relates it to.
    for (Expr factor : product.getFactors()) {
      size_t position = positions.at(factor);
      for (const Row &row : rows) {
        if (position >= row.coefficients.size() ||
            row.coefficients[position] == 0 ||
            any_of(zip(row.coefficients, variables), [](const auto &entry) {
              return std::get<0>(entry) != 0 &&
                     !std::get<1>(entry).monomial.isAtom();
            }))
          continue;
        for (auto [coefficient, other] : zip(row.coefficients, variables))
          if (coefficient != 0)
            bridges.insert(dividePolynomials(product, factor).quotient *
                           other.monomial);
      }
    }
  }
  size_t numBefore = variables.size();
  for (Expr bridge : bridges)
    if (variables.size() < numBefore + kMaxBridges)
      getVariable(bridge);
  return variables.size() != numBefore;
}

/// Tries `(x - y)^2` and `(x + y)^2`, with `y` an atom or the value of `x`.
bool Relaxation::addViolatedSquare() {
  SmallVector<size_t> squared;
  for (auto [position, variable] : enumerate(variables))
    if (variable.monomial.isAtom() && variable.exponents != 0 &&
        byExponents.contains(2 * variable.exponents))
      squared.push_back(position);
  for (size_t x : squared) {
    for (size_t y : squared) {
      for (int64_t sign : {-1, 1}) {
        Row base = getBound(x, 1, x == y ? values[x] : BigInt(0)), square;
        if (y < x)
          base.coefficients[y] = sign;
        if (y <= x && multiply(base, base, square) &&
            square.evaluate(values) < 0) {
          addRow(std::move(square));
          return true;
        }
      }
    }
  }
  return false;
}

bool Relaxation::addViolatedProducts(int64_t &budget) {
  prepareProducts();
  std::vector<Row> bounds;
  for (auto [position, variable] : enumerate(variables)) {
    if (variable.exponents == 0)
      continue;
    if (variable.range.lower && !variable.isUsed)
      bounds.push_back(getBound(position, 1, *variable.range.lower));
    // A huge bound seldom helps, and draws solutions toward itself.
    if (variable.range.upper && !variable.hasUpperRow &&
        (hasTriedHugeBounds || variable.range.isAtMost(kLargestModestBound)))
      bounds.push_back(getBound(position, -1, *variable.range.upper));
  }
  // Any variable, even an unbounded one, may multiply an equality.
  size_t numSigned = bounds.size();
  if (any_of(rows, [](const Row &row) { return row.isEquality; }))
    for (auto [position, variable] : enumerate(variables))
      if (variable.exponents != 0 && !variable.range.lower)
        bounds.push_back(getBound(position, 1, BigInt(0)));

  SmallVector<const Row *, 32> factors;
  for (const Row &row : concat<const Row>(rows, bounds))
    if (all_of(zip(row.coefficients, variables), [](const auto &entry) {
          return std::get<0>(entry) == 0 || std::get<1>(entry).exponents != 0;
        }))
      factors.push_back(&row);
  size_t firstUnsigned = factors.size() - (bounds.size() - numSigned);
  budget -= static_cast<int64_t>(factors.size() * factors.size() / 2);

  std::vector<Row> violated;
  Row product;
  for (size_t second = 0; second < factors.size(); ++second) {
    for (const Row *first : ArrayRef(factors).take_front(second + 1)) {
      if (violated.size() == kProductsPerRound || budget < 0)
        break;
      if ((second >= firstUnsigned && !first->isEquality) ||
          !multiply(*first, *factors[second], product))
        continue;
      BigInt value = product.evaluate(values);
      if (product.isEquality ? value != 0 : value < 0)
        violated.push_back(product);
    }
    // Products of bounds that no row has yet are a last resort.
    if (!violated.empty() && second + 1 == factors.size() - bounds.size())
      break;
  }
  if (violated.empty())
    return addViolatedSquare();
  for (Row &row : violated)
    addRow(std::move(row));
  return true;
}

} // namespace symshape
