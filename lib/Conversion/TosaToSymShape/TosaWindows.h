//===- TosaWindows.h - Pools and convolutions -------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSAWINDOWS_H
#define SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSAWINDOWS_H

#include "mlir/IR/PatternMatch.h"

namespace symshape {

/// For the ops that upstream lowers only at a static height and width.
void populateTosaWindowPatterns(mlir::RewritePatternSet &patterns);

} // namespace symshape

#endif // SYMSHAPE_LIB_CONVERSION_TOSATOSYMSHAPE_TOSAWINDOWS_H
