//===- DType.cpp - PyTorch's element types --------------------------------===//

#include "symshape/Builder/DType.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace symshape {

Type getElementType(DType dtype, MLIRContext *context) {
  Builder builder(context);
  switch (dtype) {
  case DType::Bool:
    return builder.getI1Type();
  case DType::UInt8:
  case DType::Int8:
    return builder.getI8Type();
  case DType::Int16:
    return builder.getI16Type();
  case DType::Int32:
    return builder.getI32Type();
  case DType::Int64:
    return builder.getI64Type();
  case DType::Float16:
    return builder.getF16Type();
  case DType::BFloat16:
    return builder.getBF16Type();
  case DType::Float32:
    return builder.getF32Type();
  case DType::Float64:
    return builder.getF64Type();
  }
  llvm_unreachable("unknown dtype");
}

double getLargest(DType dtype) {
  return APFloat::getLargest(dtype == DType::Float16    ? APFloat::IEEEhalf()
                             : dtype == DType::BFloat16 ? APFloat::BFloat()
                             : dtype == DType::Float32  ? APFloat::IEEEsingle()
                                                        : APFloat::IEEEdouble())
      .convertToDouble();
}

DType promote(DType lhs, DType rhs) {
  auto [low, high] = std::minmax(lhs, rhs);
  if (low == DType::UInt8 && high == DType::Int8)
    return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16)
    return DType::Float32;
  return high;
}

} // namespace symshape
