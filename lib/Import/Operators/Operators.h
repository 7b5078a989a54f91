//===- Operators.h - The families of operators ------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H

#include "OperatorTable.h"

namespace symshape {

void addAttentionOperators(OperatorTable &table);
void addCreationOperators(OperatorTable &table);
void addIndexingOperators(OperatorTable &table);
void addMatmulOperators(OperatorTable &table);
void addNormalizationOperators(OperatorTable &table);
void addPointwiseOperators(OperatorTable &table);
void addReductionOperators(OperatorTable &table);
void addSizeOperators(OperatorTable &table);
void addViewOperators(OperatorTable &table);
void addDataSizeOperators(OperatorTable &table);
void addScatterOperators(OperatorTable &table);
void addSortOperators(OperatorTable &table);

/// `torch.matmul` of two tensors of one dtype. The result has its math type.
Tensor buildMatmul(TensorBuilder &builder, Tensor lhs, Tensor rhs);

/// What a softmax gives for a row in which all is minus infinity.
enum class MaskedRow : uint8_t { NaN, Zero };
Tensor buildSoftmax(TensorBuilder &builder, const Tensor &input, int64_t dim,
                    DType dtype, MaskedRow maskedRow);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H
