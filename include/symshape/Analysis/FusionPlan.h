//===- FusionPlan.h - Which tensors are stored in memory --------*- C++ -*-===//

#ifndef SYMSHAPE_ANALYSIS_FUSIONPLAN_H
#define SYMSHAPE_ANALYSIS_FUSIONPLAN_H

#include "symshape/Analysis/SizeAnalysis.h"

namespace symshape {

/// Picks, among the tensor ops between two barriers, those whose results are
/// stored. Each is the root of one kernel, which recomputes all other ops that
/// it depends on.
///
/// A kernel holds elementwise work and views, and besides either one
/// contraction whose elements map one to one to the root's, or reductions that
/// are each read at one index, fixed by the same leading dimensions of the
/// root.
///
/// The ops must pass `verifyKernelOp`, and `facts` must hold wherever the
/// kernels will run. The roots are in program order.
llvm::SetVector<mlir::Operation *>
planFusion(llvm::ArrayRef<mlir::Operation *> ops, SizeAnalysis &sizes,
           const Facts &facts);

} // namespace symshape

#endif // SYMSHAPE_ANALYSIS_FUSIONPLAN_H
