//===- ElementEmitter.h - Code for one element of a tensor ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNEL_ELEMENTEMITTER_H
#define SYMSHAPE_LIB_CONVERSION_KERNEL_ELEMENTEMITTER_H

#include "LoopEmitter.h"

namespace symshape {

/// Computes any element of any tensor in a kernel, on demand, from the ops that
/// define it. That is all there is to fusion. An element is computed once, in
/// the outermost scope that fixes its index, so the maximum and the sum of a
/// softmax leave the loop over the row by themselves.
///
/// A target adds the loops over the root, and ways to share out a reduction.
class ElementEmitter : public LoopEmitter {
public:
  /// `arguments` is the address of the slots that `Runtime/ABI.h` describes.
  ElementEmitter(Kernel &kernel, mlir::Block *entry, mlir::Value arguments);
  virtual ~ElementEmitter() = default;

  /// In the element's compute type.
  mlir::Value emit(const Element &element);
  /// A scalar of the kernel's function.
  mlir::Value emitOuterScalar(mlir::Value scalar);
  void storeResult(unsigned number, const Shape &index, mlir::Value value);

  /// Computes and stores the element of each result at an index of the first.
  void storeRoot(const Shape &index);
  /// Runs the ops after the kernel's matmul on a finished sum of products.
  void storeMatmul(mlir::Value sum);
  /// Runs the whole of the kernel's ordered loop.
  void storeLine();

  mlir::Value getBuffer(mlir::Value argument) { return buffers.at(argument); }
  mlir::Value getStatusAddress() const { return statusAddress; }
  /// The number of asserts in the kernel.
  unsigned getNumChecks() const { return checkNumbers.size(); }
  /// Records a failed check, and the offending i64 if there is one.
  void reportFailure(unsigned check, mlir::Value offender = {});

protected:
  struct Reduction {
    mlir::arith::AtomicRMWKind kind;
    mlir::Type type;
    /// Computes what is to be combined, once the loop variables have values.
    llvm::function_ref<mlir::Value()> element;
  };

  /// Combines all elements over loops that are not empty. By default, in order.
  virtual mlir::Value reduce(const Reduction &reduction,
                             llvm::ArrayRef<Expr> loops);
  mlir::Value reduceInOrder(const Reduction &reduction,
                            llvm::ArrayRef<Expr> loops);

  /// Combines the elements from `begin` up to `end` along `dim`, in order.
  mlir::Value reduceRange(mlir::arith::AtomicRMWKind kind, mlir::Value source,
                          Shape index, unsigned dim, Expr begin, Expr end);
  /// Stores part of a line of a scan, given what precedes that part.
  void storeScan(Expr begin, Expr end, mlir::Value start);

private:
  mlir::Value buildBuffer(mlir::Value address, mlir::Type storage);
  void readArgument(mlir::BlockArgument argument, mlir::Value slot);
  void remember(const Element &element, mlir::Value value);

  void storeUpdate(ScatterOp op, const Shape &index);

  mlir::Value compute(const Element &element);
  mlir::Value computeSegment(SegmentReduceOp op, Shape index);
  Values computeGeneric(mlir::linalg::GenericOp op, const Shape &loops);
  /// Computes `wanted`, which are values of the body or from outside it.
  Values emitBody(mlir::linalg::GenericOp op, const Shape &loops,
                  mlir::ValueRange accumulators, mlir::ValueRange wanted);

  /// A new symbol for a computed position, which must be below `size`.
  Expr bindPosition(mlir::Value position, Expr size);
  mlir::Value emitExtract(mlir::tensor::ExtractOp op, const Shape &loops,
                          mlir::ValueRange indices);
  Values emitAssert(AssertOp check, const Values &operands);
  mlir::Value toData(mlir::Value index);

  llvm::DenseMap<mlir::Value, mlir::Value> buffers, scalars;
  Values outputs;
  mlir::Value statusAddress, matmulResult;
  llvm::DenseMap<mlir::Operation *, unsigned> checkNumbers;
};

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNEL_ELEMENTEMITTER_H
