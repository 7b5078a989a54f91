//===- Operators.h - The families of operators ------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H
#define SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H

#include "OperatorTable.h"

#include "symshape/Builder/Algorithms.h"
#include "symshape/Builder/Layers.h"

namespace symshape {

void addActivationOperators(OperatorTable &table);
void addAttentionOperators(OperatorTable &table);
void addConvolutionOperators(OperatorTable &table);
void addCreationOperators(OperatorTable &table);
void addDataSizeOperators(OperatorTable &table);
void addDiagonalOperators(OperatorTable &table);
void addEinsumOperators(OperatorTable &table);
void addIndexingOperators(OperatorTable &table);
void addJaggedOperators(OperatorTable &table);
void addLossOperators(OperatorTable &table);
void addMathOperators(OperatorTable &table);
void addMatmulOperators(OperatorTable &table);
void addNormalizationOperators(OperatorTable &table);
void addPaddingOperators(OperatorTable &table);
void addPartOperators(OperatorTable &table);
void addPointwiseOperators(OperatorTable &table);
void addPoolingOperators(OperatorTable &table);
void addRearrangingOperators(OperatorTable &table);
void addRecurrentOperators(OperatorTable &table);
void addReductionOperators(OperatorTable &table);
void addResamplingOperators(OperatorTable &table);
void addScanOperators(OperatorTable &table);
void addScatterOperators(OperatorTable &table);
void addSizeOperators(OperatorTable &table);
void addSortOperators(OperatorTable &table);
void addStatisticsOperators(OperatorTable &table);
void addViewOperators(OperatorTable &table);

/// A lowering that passes more arguments to a function.
template <typename Function, typename... Extra>
Lowering with(Function *function, Extra... extra) {
  return [=](TensorBuilder &builder, const Call &call) -> Datum {
    return function(builder, call, extra...);
  };
}

/// `torch.matmul` of two tensors of one dtype. The result has its math type.
Tensor buildMatmul(TensorBuilder &builder, Tensor lhs, Tensor rhs);

Tensor buildLinear(TensorBuilder &builder, const Tensor &input,
                   const Tensor &weight, const Tensor *bias);
/// `torch.einsum`. The result has the math type of `dtype`.
Tensor buildEinsum(TensorBuilder &builder, llvm::StringRef equation,
                   llvm::ArrayRef<Tensor> operands, DType dtype);

/// These keep the reduced dimensions, and have the math type of `dtype`.
Tensor buildLogSumExp(TensorBuilder &builder, const Tensor &input,
                      llvm::ArrayRef<int64_t> dims, DType dtype);
Tensor buildNorm(TensorBuilder &builder, const Tensor &input, double order,
                 llvm::ArrayRef<int64_t> dims, DType dtype);

/// The norm of `lhs - rhs + shift` along the last dimension, which is dropped.
Tensor buildDistance(TensorBuilder &builder, const Tensor &lhs,
                     const Tensor &rhs, double order, double shift,
                     DType dtype);

/// Guards that the part lies within the dimension. `start` may be negative.
Tensor narrow(TensorBuilder &builder, const Tensor &self, int64_t dim,
              Expr start, Expr length);
Tensor selectOne(TensorBuilder &builder, const Tensor &self, int64_t dim,
                 Expr index);

/// A negative amount crops.
Tensor padDim(TensorBuilder &builder, const Tensor &self, int64_t dim,
              Expr before, Expr after, const Operand &value);
Tensor flip(TensorBuilder &builder, const Tensor &self,
            llvm::ArrayRef<int64_t> dims);
Tensor roll(TensorBuilder &builder, const Tensor &self, int64_t dim,
            Expr shift);
/// Gives new sizes, of which one may be -1, to the dimensions from `first` up
/// to `end`.
Tensor regroup(TensorBuilder &builder, const Tensor &self, int64_t first,
               int64_t end, const Shape &sizes);
/// Makes one dimension of those from `first` up to `end`.
Tensor mergeDims(TensorBuilder &builder, const Tensor &self, int64_t first,
                 int64_t end);
Tensor repeatEach(TensorBuilder &builder, const Tensor &self, int64_t dim,
                  Expr times);
/// How a reduction combines elements, and from what start.
struct Combiner {
  CombiningKind kind;
  double identity;
};
/// By PyTorch's name, such as `sum` or `amax`. The empty name assigns.
std::optional<Combiner> findCombiner(llvm::StringRef name, DType dtype);
/// `self`, converted first if the call has a `dtype` argument.
Tensor getConverted(TensorBuilder &builder, const Call &call);
/// Guards that the dimensions have a maximum.
void requireElements(TensorBuilder &builder, const Tensor &self,
                     llvm::ArrayRef<int64_t> dims);
/// Drops the reduced dimensions, unless `keepdim` is set, and converts.
Tensor finishReduction(TensorBuilder &builder, const Call &call,
                       const Tensor &result, llvm::ArrayRef<int64_t> dims);
/// Adds dimensions as `torch.atleast_3d` and its like do.
Tensor atLeast(TensorBuilder &builder, Tensor self, int64_t rank);
/// Shapes a vector so that it broadcasts along dimension 1 of `model`.
Tensor alignChannels(TensorBuilder &builder, const Tensor &vector,
                     const Tensor &model);
/// The rows and the columns of a triangle of a matrix, as [2, count].
Tensor buildTriangleIndices(TensorBuilder &builder, Expr rows, Expr columns,
                            Expr offset, bool isUpper);
void requireNoDropout(TensorBuilder &builder, double probability);
/// `number` must have the schema type `SymFloat`.
SymFloat toSymFloat(TensorBuilder &builder, const Datum &number);
/// Refuses the sizes at which the rounding of floats could give another
/// integer.
Expr requireSure(TensorBuilder &builder, Fraction::Result result);
/// As many of the results as the node has, each in the dtype that the file
/// records.
Datum convertResults(TensorBuilder &builder, const Call &call,
                     llvm::ArrayRef<Tensor> results);

} // namespace symshape

#endif // SYMSHAPE_LIB_IMPORT_OPERATORS_OPERATORS_H
