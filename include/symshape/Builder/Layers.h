//===- Layers.h - Contractions, softmax and attention -----------*- C++ -*-===//

#ifndef SYMSHAPE_BUILDER_LAYERS_H
#define SYMSHAPE_BUILDER_LAYERS_H

#include "symshape/Builder/TensorBuilder.h"

namespace symshape {

/// Adds the products of two operands to `sums`, in the form that is compiled to
/// a matmul kernel.
Tensor buildContraction(TensorBuilder &builder, int64_t numLoops,
                        const Access &lhs, const Access &rhs,
                        const Access &sums);

/// What a softmax gives for a row in which all is minus infinity.
enum class MaskedRow : uint8_t { NaN, Zero };
Tensor buildSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                    DType dtype, MaskedRow maskedRow);
Tensor buildLogSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                       DType dtype);

/// What `symshape.attention` takes the softmax of, in the math type. The sizes
/// of the operands must be known to agree.
Tensor buildScores(TensorBuilder &builder, const Tensor &query,
                   const Tensor &key, mlir::Value scale,
                   const std::optional<Tensor> &bias, bool isCausal);

/// The values, weighted by the softmax of the scores.
Tensor attend(TensorBuilder &builder, const Tensor &scores,
              const Tensor &value);

} // namespace symshape

#endif // SYMSHAPE_BUILDER_LAYERS_H
