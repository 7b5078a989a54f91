//===- Numerics.h - Scalar operations as kernels do them --------*- C++ -*-===//
//
// An element type has a storage type, which is what buffers hold, and a compute
// type. Half-precision values are computed in f32 and rounded after each op,
// and data of type `index` is i64, even where addresses are 32-bit.
//
// Every value here may be a scalar or a vector.
//
//===----------------------------------------------------------------------===//

#ifndef SYMSHAPE_LIB_CONVERSION_KERNEL_NUMERICS_H
#define SYMSHAPE_LIB_CONVERSION_KERNEL_NUMERICS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace symshape {

mlir::Type getStorageType(mlir::Type element);
mlir::Type getComputeType(mlir::Type element);
/// `element`, with as many lanes as `model` has.
mlir::Type withLanesOf(mlir::Value model, mlir::Type element);

mlir::Value buildZero(mlir::ImplicitLocOpBuilder &builder, mlir::Type type);
mlir::Value fromStorage(mlir::ImplicitLocOpBuilder &builder, mlir::Value stored,
                        mlir::Type element);
mlir::Value toStorage(mlir::ImplicitLocOpBuilder &builder, mlir::Value computed,
                      mlir::Type element);

/// A scalar argument travels as an i64 whose low bits are its stored form.
mlir::Value fromSlot(mlir::ImplicitLocOpBuilder &builder, mlir::Value slot,
                     mlir::Type scalar);
mlir::Value toSlot(mlir::ImplicitLocOpBuilder &builder, mlir::Value computed,
                   mlir::Type scalar);

/// Does an `arith` or `math` op on computed operands. The result is defined for
/// all operands, since masked lanes and failed checks feed it anything.
llvm::SmallVector<mlir::Value>
buildScalarOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
              llvm::SmallVector<mlir::Value> operands);

/// A reduction step, and the value that it starts from.
mlir::Value buildCombine(mlir::ImplicitLocOpBuilder &builder,
                         mlir::arith::AtomicRMWKind kind, mlir::Value lhs,
                         mlir::Value rhs);
mlir::Value buildIdentity(mlir::ImplicitLocOpBuilder &builder,
                          mlir::arith::AtomicRMWKind kind, mlir::Type scalar);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_KERNEL_NUMERICS_H
