//===- LoopEmitter.h - Loops, branches and memory accesses ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNEL_LOOPEMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNEL_LOOPEMITTER_H

#include "Kernel.h"

namespace symshape {

/// Builds a kernel's control flow, in which loop variables stay symbols.
///
/// A symbol is either bound to a value or defined as an expression, such as
/// `16 * block + lane`. Definitions are substituted only at a memory access,
/// where the stride along the lane decides between a scalar access, a vector
/// access and a gather.
class LoopEmitter {
public:
  using Values = llvm::SmallVector<mlir::Value>;
  using Body = llvm::function_ref<void()>;

  LoopEmitter(Kernel &kernel, mlir::Block *entry);

  Kernel &kernel;
  ElementIndexing &indexing;
  const Facts &facts;

  mlir::ImplicitLocOpBuilder &builder() { return *current->builder; }
  mlir::Value build(Expr expr) { return build(resolve(expr), facts); }
  /// Builds an expression as it stands, relying only on `known`.
  mlir::Value build(Expr expr, const Facts &known);
  mlir::Value build(int64_t value) { return build(kernel.constant(value)); }
  /// Substitutes the definitions that are in scope, and simplifies.
  Expr resolve(Expr expr);
  /// All that has been built, after substitution.
  llvm::ArrayRef<Expr> getBuiltExprs() const { return builtExprs; }

  /// These do nothing to a loop variable that is the constant 0.
  void bind(Expr symbol, mlir::Value value);
  void define(Expr symbol, Expr definition);
  /// Binds nested loop variables to the digits of one iteration number.
  void bindDigits(llvm::ArrayRef<Expr> loops, Expr iteration);
  /// The same by definition, so that dense offsets need no division.
  void defineDigits(llvm::ArrayRef<Expr> loops, Expr iteration);

  /// Runs `body` in a new scope, without control flow.
  void inScope(Body body);
  /// The same, in an `scf.execute_region` that no work moves out of.
  void inOwnRegion(Body body);
  /// Keeps work that is requested in this scope from moving out of it.
  void stopHoisting() { current->stopsHoisting = true; }
  /// Says that the threads of a workgroup may differ in reaching this scope.
  void markDivergent() { current->isDivergent = true; }
  bool isDivergent() const { return current->isDivergent; }

  using LoopBody = llvm::function_ref<Values(mlir::ValueRange carried)>;
  Values loop(Expr variable, mlir::Value begin, mlir::Value end,
              mlir::Value step, mlir::ValueRange inits, LoopBody body);
  Values loop(Expr variable, Expr begin, Expr end, mlir::ValueRange inits,
              LoopBody body);
  /// Loops over the whole extent of each variable, outermost first.
  Values loop(llvm::ArrayRef<Expr> variables, mlir::ValueRange inits,
              LoopBody body);
  void forEach(llvm::ArrayRef<Expr> variables, Body body);

  /// The results of `body` if the condition holds, or else `otherwise`.
  Values branch(mlir::Value condition, mlir::ValueRange otherwise,
                llvm::function_ref<Values()> body);
  void when(Expr condition, Body body);
  /// The same, for a scalar, or a condition that differs between lanes.
  void where(mlir::Value condition, Body body);
  /// One of two values, under a condition that may differ between lanes.
  mlir::Value choose(Expr condition, mlir::Type scalar,
                     llvm::function_ref<mlir::Value()> onTrue,
                     llvm::function_ref<mlir::Value()> onFalse);

  /// Defines `variable` as the `width` positions from `first`, in this scope.
  /// With `isMasked`, positions past its extent are switched off.
  void spreadOverLanes(Expr variable, Expr first, int64_t width, bool isMasked);
  bool hasLanes() const { return current->lanes.width != 0; }
  /// Null if all lanes are on.
  mlir::Value getMask() const { return current->lanes.mask; }
  /// Broadcasts a scalar if this scope has lanes.
  mlir::Value fillLanes(mlir::Value value);
  /// `condition`, and false on the lanes that are off.
  mlir::Value applyMask(mlir::Value condition);
  mlir::Value anyLane(mlir::Value condition);

  /// Accesses to a flat buffer, in its own element type.
  mlir::Value load(mlir::Value buffer, Expr offset);
  void store(mlir::Value value, mlir::Value buffer, Expr offset);

protected:
  struct Lanes {
    Expr lane;
    int64_t width = 0;
    mlir::Value mask;
  };

  struct Scope {
    Scope *parent = nullptr;
    /// While a nested region is open, this inserts just before its op.
    mlir::ImplicitLocOpBuilder *builder = nullptr;
    Lanes lanes;
    bool isDivergent = false;
    bool stopsHoisting = false;
    llvm::DenseMap<Expr, mlir::Value> values;
    llvm::DenseMap<Expr, Expr> definitions;
    llvm::DenseMap<mlir::Value,
                   llvm::SmallVector<std::pair<Shape, mlir::Value>, 1>>
        elements;
  };

  /// The outermost scope that can compute something from `index`.
  Scope *findHome(llvm::ArrayRef<Expr> index);

  Scope *current;

private:
  void inScope(mlir::ImplicitLocOpBuilder &builder, Body body);
  /// Fills an empty block of `op`, and ends it by yielding.
  void inRegion(mlir::Operation *op, mlir::Block *block,
                llvm::function_ref<Values()> body);
  mlir::Value lookup(Expr symbol);
  Shape getDigits(llvm::ArrayRef<Expr> loops, Expr iteration);
  bool isVarying(Expr resolved);
  /// The offset of lane 0, if the lanes are adjacent in memory.
  Expr getContiguousStart(Expr resolved);
  Expr removeLane(Expr condition);
  mlir::Value getMaskOrAllLanes();

  mlir::ImplicitLocOpBuilder entryBuilder;
  Scope entryScope;
  llvm::SmallVector<Expr, 0> builtExprs;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNEL_LOOPEMITTER_H
