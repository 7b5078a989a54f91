//===- DType.h - PyTorch's element types ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_DTYPE_H
#define SYMSHAPE_BUILDER_DTYPE_H

#include "mlir/IR/Types.h"

namespace symshape {

/// In order of promotion.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

mlir::Type getElementType(DType dtype, mlir::MLIRContext *context);

inline bool isFloat(DType dtype) { return dtype >= DType::Float16; }
inline bool isUnsigned(DType dtype) { return dtype <= DType::UInt8; }
/// The type that PyTorch computes in: halves are widened.
inline DType getMathType(DType dtype) {
  return isFloat(dtype) ? std::max(dtype, DType::Float32) : dtype;
}

/// The greatest finite value of a float dtype.
double getLargest(DType dtype);

/// `torch.promote_types`.
DType promote(DType lhs, DType rhs);

} // namespace symshape

#endif // SYMSHAPE_BUILDER_DTYPE_H
