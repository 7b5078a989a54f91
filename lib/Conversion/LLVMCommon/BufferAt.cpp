//===- BufferAt.cpp - Addresses as memref descriptors ---------------------===//

#include "BufferAt.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace symshape {

void lowerBuffersAt(Operation *root, const LLVMTypeConverter &converter) {
  root->walk([&](BufferAtOp op) {
    IRRewriter rewriter(op);
    Location loc = op.getLoc();
    MemRefType type = op.getType();
    Value pointer = LLVM::IntToPtrOp::create(
        rewriter, loc,
        LLVM::LLVMPointerType::get(op.getContext(), type.getMemorySpaceAsInt()),
        op.getAddress());
    // Nothing reads the size.
    Value descriptor = MemRefDescriptor::fromStaticShape(
        rewriter, loc, converter, type.clone(ArrayRef<int64_t>{1}), pointer);
    rewriter.replaceOpWithNewOp<UnrealizedConversionCastOp>(op, type,
                                                            descriptor);
  });
}

} // namespace symshape
