//===- RegisterTile.cpp - The part of a matmul in registers ---------------===//

#include "symshape/Analysis/RegisterTile.h"

using namespace mlir;

namespace symshape {

LogicalResult verifyVectorBits(Operation *root, unsigned vectorBits) {
  if (llvm::is_contained({128U, 256U, 512U}, vectorBits))
    return success();
  return emitError(root->getLoc(), "vector-bits must be 128, 256 or 512");
}

RegisterTile chooseRegisterTile(const Contraction &contraction,
                                unsigned vectorBits) {
  auto type = cast<ShapedType>(contraction.op->getResult(0).getType());
  // AVX-512 has 32 registers, and narrower x86 vectors 16.
  RegisterTile tile{6, vectorBits >= 512 ? 4 : 2,
                    vectorBits / type.getElementTypeBitWidth()};
  int64_t columns = type.getShape().back();
  if (ShapedType::isStatic(columns))
    tile.vectors = std::clamp<int64_t>(
        llvm::divideCeilSigned(columns, tile.lanes), 1, tile.vectors);
  return tile;
}

} // namespace symshape
