//===- InsertChecks.cpp - Checks what tensor ops leave undefined ----------===//

#include "Guards.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Analysis/Preconditions.h"
#include "symshape/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "symshape/Transforms/Passes.h.inc"

namespace {

constexpr StringLiteral kIndexReason = "an index must lie within its dimension";
constexpr StringLiteral kDivisorReason = "an integer divisor cannot be 0";

Expr isWithin(Expr index, Expr size) {
  return logicalAnd(ge(index, 0), lt(index, size));
}

Value buildIsNonZero(OpBuilder &builder, Location loc, Value value) {
  Value zero = arith::ConstantOp::create(builder, loc,
                                         builder.getZeroAttr(value.getType()));
  return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne, value,
                               zero);
}

/// Whether a check just before `division` already tests its divisor.
bool isDivisorChecked(Operation *division) {
  auto check = dyn_cast_or_null<CheckOpInterface>(division->getPrevNode());
  return check && check.getMessage() == kDivisorReason;
}

/// Two sets of facts can prove a condition. The analysis knows of branches,
/// loops and assumptions in kernels, but not of the guards that are added here;
/// the `facts` that are passed along know of those.
class CheckInserter {
public:
  explicit CheckInserter(FunctionOpInterface function) : sizes(function) {}

  void visit(Region &region, const Facts &outer);
  bool hasFailed() const { return failed; }

private:
  /// Guards `op` unless the facts prove the condition, which then joins them.
  /// `protectedOperand` is rerouted through the guard.
  void require(Operation *op, Facts &facts, Expr condition, const Twine &reason,
               OpOperand *protectedOperand = nullptr);
  void checkBody(linalg::LinalgOp op, Facts &facts);
  void checkSizeDivision(Operation *division, Facts &facts);
  void assertIndex(OpOperand &index, Expr size, const Facts &facts);
  void assertDivisor(Operation *division, const Facts &facts);

  SizeAnalysis sizes;
  bool failed = false;
};

void CheckInserter::require(Operation *op, Facts &facts, Expr condition,
                            const Twine &reason, OpOperand *protectedOperand) {
  condition = facts.simplify(condition);
  if (facts.proves(condition) || sizes.getFacts(op).proves(condition))
    return;
  if (condition.isFalse() && isSureToRun(op)) {
    op->emitError("invalid at every shape: ") << reason;
    failed = true;
    return;
  }
  OpBuilder builder(op);
  Value holds = sizes.getBuilder(builder, op->getLoc(), facts).build(condition);
  SmallVector<Value, 1> guarded;
  if (protectedOperand)
    guarded.push_back(protectedOperand->get());
  Operation *check =
      sizes.isBacked(condition)
          ? GuardOp::create(builder, op->getLoc(), holds, reason, guarded)
                .getOperation()
          : AssertOp::create(builder, op->getLoc(), holds, reason, guarded);
  if (protectedOperand)
    protectedOperand->set(check->getResult(0));
  facts.assume(condition);
}

void CheckInserter::assertIndex(OpOperand &index, Expr size,
                                const Facts &facts) {
  // The body runs only if the dimension is not empty.
  Expr isSafe =
      logicalOr(isWithin(sizes.getExpr(index.get()), size), lt(size, 1));
  if (facts.proves(isSafe) || sizes.getFacts(index.getOwner()).proves(isSafe))
    return;
  if (auto check = index.get().getDefiningOp<AssertOp>();
      check && check->getNumResults() == 1 &&
      facts.with(sizes.getExpr(check.getCondition()))
          .proves(isWithin(sizes.getExpr(check.getProtectedValues()[0]), size)))
    return;

  OpBuilder builder(index.getOwner());
  Location loc = index.getOwner()->getLoc();
  OpBuilder outside(index.getOwner()->getParentOp());
  ExprBuilder limits = sizes.getBuilder(outside, loc, facts);
  Value isAbove = arith::CmpIOp::create(
      builder, loc, arith::CmpIPredicate::sge, index.get(),
      limits.build(sizes.getContext().getConstant(0)));
  Value isBelow = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt,
                                        index.get(), limits.build(size));
  Value holds = arith::AndIOp::create(builder, loc, isAbove, isBelow);
  index.set(AssertOp::create(builder, loc, holds, kIndexReason, index.get())
                .getResult(0));
}

void CheckInserter::assertDivisor(Operation *division, const Facts &facts) {
  Value divisor = division->getOperand(1);
  if (matchPattern(divisor, m_NonZero()) || isDivisorChecked(division) ||
      (SizeAnalysis::hasExpr(divisor) && !divisor.getType().isInteger(1) &&
       facts.proves(ne(sizes.getExpr(divisor), 0))))
    return;
  OpBuilder builder(division);
  Location loc = division->getLoc();
  AssertOp::create(builder, loc, buildIsNonZero(builder, loc, divisor),
                   kDivisorReason);
}

void CheckInserter::checkSizeDivision(Operation *division, Facts &facts) {
  OpOperand &operand = division->getOpOperand(1);
  Expr dividend = sizes.getExpr(division->getOperand(0)),
       divisor = sizes.getExpr(operand.get());
  require(division, facts, ne(divisor, 0), kDivisorReason, &operand);
  if (isa<arith::DivSIOp, arith::FloorDivSIOp, arith::CeilDivSIOp>(division))
    require(division, facts,
            logicalOr(ge(dividend, -INT64_MAX), ne(divisor, -1)),
            "a size must fit in 64 bits", &operand);
}

void CheckInserter::checkBody(linalg::LinalgOp op, Facts &facts) {
  Expr isIdle = eq(sizes.getContext().getProduct(sizes.getLoopExtents(op)), 0);
  for (Operation &nested : *op.getBlock()) {
    if (isIntegerDivision(&nested))
      assertDivisor(&nested, facts);
    auto extract = dyn_cast<tensor::ExtractOp>(nested);
    if (!extract)
      continue;
    for (auto [index, size] :
         llvm::zip_equal(extract.getIndicesMutable(),
                         sizes.getShape(extract.getTensor()))) {
      // After a failed assert the kernel reads position 0, which must exist.
      require(op, facts, logicalOr(ge(size, 1), isIdle),
              "an empty dimension cannot be indexed");
      assertIndex(index, size, facts);
    }
  }
}

void CheckInserter::visit(Region &region, const Facts &outer) {
  for (Block &block : region) {
    Facts facts = outer;
    for (Operation &op : block) {
      if (!sizes.contains(&op))
        continue;
      forEachPrecondition(&op, sizes, [&](Expr condition, const Twine &reason) {
        require(&op, facts, condition, reason);
      });
      if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
        checkBody(linalgOp, facts);
      } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
        for (auto [index, size] :
             llvm::zip_equal(extract.getIndicesMutable(),
                             sizes.getShape(extract.getTensor())))
          require(&op, facts, isWithin(sizes.getExpr(index.get()), size),
                  kIndexReason, &index);
      } else if (isIntegerDivision(&op)) {
        if (op.getResult(0).getType().isIndex())
          checkSizeDivision(&op, facts);
        else if (op.getResult(0).getType().isInteger())
          assertDivisor(&op, facts);
      } else if (Value condition = getEstablishedCondition(&op)) {
        facts.assume(sizes.getExpr(condition));
      } else if (!isa<tensor::GenerateOp, tensor::PadOp>(op)) {
        // Those two are checked once they have become Linalg ops.
        for (Region &nested : op.getRegions())
          visit(nested, facts);
      }
    }
  }
}

struct InsertChecksPass : impl::InsertChecksPassBase<InsertChecksPass> {
  void runOnOperation() override {
    getOperation()->walk(
        [&](FunctionOpInterface function) { runOn(function); });
  }

  void runOn(FunctionOpInterface function) {
    CheckInserter inserter(function);
    inserter.visit(function.getFunctionBody(), Facts());
    if (inserter.hasFailed())
      signalPassFailure();
  }
};

} // namespace
} // namespace symshape
