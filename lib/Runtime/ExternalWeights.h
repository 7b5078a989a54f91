//===- ExternalWeights.h - Weights that a model file lacks ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_EXTERNALWEIGHTS_H
#define SYMSHAPE_LIB_RUNTIME_EXTERNALWEIGHTS_H

#include "Manifest.h"

#include "symshape/Runtime/Runtime.h"

namespace symshape::runtime {

/// Points each weight that has no data at the tensor of its name, or throws.
void resolveWeights(std::vector<Weight> &weights,
                    const MappedFile &safetensors);
void resolveWeights(std::vector<Weight> &weights,
                    const SymShapeNamedTensor *tensors, size_t count);

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_EXTERNALWEIGHTS_H
