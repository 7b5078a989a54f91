//===- MatrixUnit.cpp - What multiplies small matrices --------------------===//

#include "MatrixUnit.h"

#include "GPUEmitter.h"
#include "Kernel/Numerics.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {
namespace {

class ScalarUnit : public MatrixUnit {
public:
  ScalarUnit(LoopEmitter &emitter, Type sum)
      : MatrixUnit(emitter, sum, sum, 1, 1) {}

  Values buildZero() override {
    return {symshape::buildZero(emitter.builder(), sum)};
  }
  Values load(Side, const SharedTile &tile, Expr across, Expr step,
              Expr) override {
    return {emitter.load(tile.buffer, tile.getOffset(across, step))};
  }
  Values multiply(ValueRange left, ValueRange right, ValueRange sums) override {
    return {math::FmaOp::create(emitter.builder(), left[0], right[0], sums[0])};
  }
  void store(ValueRange sums, Value buffer, Expr offset, int64_t,
             Expr) override {
    emitter.store(sums[0], buffer, offset);
  }
};

class CooperativeUnit : public MatrixUnit {
public:
  CooperativeUnit(LoopEmitter &emitter, int64_t size, int64_t subgroupSize)
      : MatrixUnit(emitter, emitter.builder().getF16Type(),
                   emitter.builder().getF32Type(), size, subgroupSize) {}

  /// Vulkan does not say which threads form a subgroup.
  Expr getWorker(Expr) override {
    Expr worker = emitter.indexing.createLoop(
        emitter.kernel.constant(kLargeWorkgroup / workerThreads));
    emitter.bind(worker,
                 gpu::SubgroupIdOp::create(emitter.builder(), IntegerAttr()));
    return worker;
  }
  Values buildZero() override {
    return {gpu::SubgroupMmaConstantMatrixOp::create(
        emitter.builder(), getType(sum, "COp"),
        symshape::buildZero(emitter.builder(), sum))};
  }
  Values load(Side side, const SharedTile &tile, Expr across, Expr step,
              Expr) override {
    ImplicitLocOpBuilder &builder = emitter.builder();
    bool isTransposed = tile.isAlongDepth == (side == Side::Right);
    return {gpu::SubgroupMmaLoadMatrixOp::create(
        builder, getType(element, side == Side::Left ? "AOp" : "BOp"),
        tile.buffer, emitter.build(tile.getOffset(across, step)),
        builder.getIndexAttr(tile.getPitch()),
        isTransposed ? builder.getUnitAttr() : UnitAttr())};
  }
  Values multiply(ValueRange left, ValueRange right, ValueRange sums) override {
    return {gpu::SubgroupMmaComputeOp::create(
        emitter.builder(), left[0], right[0], sums[0], UnitAttr(), UnitAttr())};
  }
  void store(ValueRange sums, Value buffer, Expr offset, int64_t pitch,
             Expr) override {
    gpu::SubgroupMmaStoreMatrixOp::create(
        emitter.builder(), sums[0], buffer, emitter.build(offset),
        emitter.builder().getIndexAttr(pitch), UnitAttr());
  }

private:
  Type getType(Type scalar, StringRef use) const {
    return gpu::MMAMatrixType::get({size, size}, scalar, use);
  }
};

/// A 16x16 product is two of the shape m16n8k16, each of four or two 8x8
/// blocks.
class WarpUnit : public MatrixUnit {
public:
  WarpUnit(LoopEmitter &emitter, Type element)
      : MatrixUnit(emitter, element, emitter.builder().getF32Type(), 16, 32) {}

  Values buildZero() override {
    return Values(2, symshape::buildZero(emitter.builder(),
                                         VectorType::get({2, 2}, sum)));
  }

  Values load(Side side, const SharedTile &tile, Expr across, Expr step,
              Expr thread) override {
    // Each group of eight lanes gives the lines of one block.
    Expr low = mod(floorDiv(thread, 8), 2) * 8,
         high = mod(floorDiv(thread, 16), 2) * 8;
    auto loadBlocks = [&](int64_t count, Expr blockAcross, Expr blockStep) {
      ImplicitLocOpBuilder &builder = emitter.builder();
      Expr offset = tile.getOffset(across + blockAcross, step + blockStep) +
                    mod(thread, 8) * tile.getPitch();
      Value blocks = nvgpu::LdMatrixOp::create(
          builder, VectorType::get({count, 2}, getStorageType(element)),
          tile.buffer, emitter.build(offset), /*transpose=*/!tile.isAlongDepth,
          count);
      return builder.createOrFold<arith::BitcastOp>(
          VectorType::get({count, 2}, element), blocks);
    };
    if (side == Side::Left)
      return {loadBlocks(4, low, high)};
    return {loadBlocks(2, emitter.kernel.constant(0), low),
            loadBlocks(2, emitter.kernel.constant(8), low)};
  }

  Values multiply(ValueRange left, ValueRange right, ValueRange sums) override {
    return llvm::map_to_vector(llvm::seq(2), [&](int half) -> Value {
      return nvgpu::MmaSyncOp::create(emitter.builder(), left[0], right[half],
                                      sums[half], ArrayRef<int64_t>{16, 8, 16});
    });
  }

  void store(ValueRange sums, Value buffer, Expr offset, int64_t pitch,
             Expr thread) override {
    offset = offset + mod(floorDiv(thread, 4), 8) * pitch + mod(thread, 4) * 2;
    for (int64_t half : {0, 1})
      for (int64_t row : {0, 1})
        for (int64_t column : {0, 1})
          emitter.store(vector::ExtractOp::create(emitter.builder(), sums[half],
                                                  ArrayRef{row, column}),
                        buffer, offset + row * 8 * pitch + half * 8 + column);
  }
};

} // namespace

std::unique_ptr<MatrixUnit> createScalarUnit(LoopEmitter &emitter, Type sum) {
  return std::make_unique<ScalarUnit>(emitter, sum);
}

std::unique_ptr<MatrixUnit> createCooperativeUnit(LoopEmitter &emitter,
                                                  int64_t size,
                                                  int64_t subgroupSize) {
  return std::make_unique<CooperativeUnit>(emitter, size, subgroupSize);
}

std::unique_ptr<MatrixUnit> createWarpUnit(LoopEmitter &emitter, Type element) {
  return std::make_unique<WarpUnit>(emitter, element);
}

} // namespace symshape
