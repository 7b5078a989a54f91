//===- GPUToNVVM.cpp - Kernels as NVVM for CUDA ---------------------------===//

#include "LLVMCommon/BufferAt.h"
#include "Math/Elementary.h"

#include "symshape/Conversion/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTGPUTONVVMKERNELSPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kGlobalSpace = 1;
/// What `ldmatrix` and the widest `cp.async` need.
constexpr int64_t kSharedAlignment = 16;
/// The most that a kernel can declare.
constexpr int64_t kMaxSharedBytes = 49152;

/// `build` returns null to keep the op.
template <typename Op, typename Build>
void replaceEach(Operation *root, Build build) {
  root->walk([&](Op op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    if (Value replacement = build(builder, op)) {
      op->replaceAllUsesWith(ValueRange(replacement));
      op.erase();
    }
  });
}

//===----------------------------------------------------------------------===//
// Math
//===----------------------------------------------------------------------===//

Value scaleBy(ImplicitLocOpBuilder &builder, Value value, float factor) {
  return arith::MulFOp::create(
      builder, value,
      createScalarOrSplatConstant(builder, builder.getLoc(), value.getType(),
                                  APFloat(factor)));
}

/// Upstream would call libdevice, which is part of the CUDA toolkit.
LogicalResult expandMath(gpu::GPUModuleOp module) {
  if (failed(expandElementaryFunctions(module)))
    return failure();
  // The instruction for a logarithm loses its relative accuracy near 1.
  replaceEach<math::LogOp>(module, [](auto &builder, math::LogOp op) {
    if (!op.getType().isF32())
      return Value();
    auto binary = math::Log2Op::create(builder, op.getOperand());
    Value natural = scaleBy(builder, binary, llvm::numbers::ln2f);
    expandElementaryFunction(binary);
    return natural;
  });
  replaceEach<math::ExpOp>(module, [](auto &builder, math::ExpOp op) -> Value {
    if (!getElementTypeOrSelf(op.getType()).isF32())
      return {};
    return math::Exp2Op::create(
        builder, scaleBy(builder, op.getOperand(), llvm::numbers::log2ef));
  });

  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    using namespace math;
    if (!isa<MathDialect>(op->getDialect()) && !isa<arith::RemFOp>(op))
      return success();
    if (isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CountLeadingZerosOp,
            CountTrailingZerosOp, CtPopOp, Exp2Op, FloorOp, FmaOp, IsFiniteOp,
            IsNaNOp, RoundEvenOp, RoundOp, RsqrtOp, SqrtOp>(op))
      return success();
    return op->emitOpError("cannot be computed on CUDA for ")
           << op->getResult(0).getType();
  });
  return failure(result.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

/// A graph's grids are fixed. With a second argument, the address of the number
/// of tasks, a kernel acts as if its grid were no larger than that number. In
/// particular an empty launch does nothing, though its sizes may break the
/// facts that the kernel was compiled with.
void limitGrid(gpu::GPUFuncOp function) {
  Block *entry = &function.front(), *body = entry->splitBlock(entry->begin());
  auto builder = ImplicitLocOpBuilder::atBlockEnd(function.getLoc(), entry);
  Type i64 = builder.getI64Type(), index = builder.getIndexType();
  Value address = entry->insertArgument(1, i64, function.getLoc());
  function.setType(builder.getFunctionType({i64, i64}, {}));
  Value tasks = memref::LoadOp::create(
      builder,
      BufferAtOp::create(builder, MemRefType::get(ShapedType::kDynamic, i64),
                         address),
      ValueRange(arith::ConstantIndexOp::create(builder, 0)));
  Value launched = arith::IndexCastOp::create(
      builder, i64, gpu::GridDimOp::create(builder, gpu::Dimension::x));
  Value used = arith::IndexCastOp::create(
      builder, index, arith::MinSIOp::create(builder, tasks, launched));
  Value hasWork = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::slt,
      gpu::BlockIdOp::create(builder, gpu::Dimension::x), used);
  Block &exit = function.getBody().emplaceBlock();
  cf::CondBranchOp::create(builder, hasWork, body, &exit);
  builder.setInsertionPointToEnd(&exit);
  gpu::ReturnOp::create(builder);
  replaceEach<gpu::GridDimOp>(function, [&](auto &, gpu::GridDimOp op) {
    return op->getBlock() == entry ? Value() : used;
  });
}

/// Warps are made of consecutive threads.
void lowerSubgroupPositions(gpu::GPUFuncOp function) {
  auto constant = [](ImplicitLocOpBuilder &builder, int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  replaceEach<gpu::NumSubgroupsOp>(function, [&](auto &builder, auto) {
    return constant(
        builder, llvm::divideCeilSigned(function.getKnownBlockSize()->front(),
                                        kWarpSize));
  });
  replaceEach<gpu::SubgroupIdOp>(function, [&](auto &builder, auto) -> Value {
    Value thread = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
    return arith::DivUIOp::create(builder, thread,
                                  constant(builder, kWarpSize));
  });
}

//===----------------------------------------------------------------------===//
// The conversion
//===----------------------------------------------------------------------===//

/// Otherwise the driver would be the first to notice, at load.
LogicalResult checkSharedMemory(gpu::GPUFuncOp function) {
  uint64_t bytes = 0;
  for (BlockArgument shared : function.getWorkgroupAttributions()) {
    auto type = cast<MemRefType>(shared.getType());
    bytes += llvm::alignTo(type.getNumElements() *
                               getStorageBytes(type.getElementType()),
                           kSharedAlignment);
  }
  if (bytes <= kMaxSharedBytes)
    return success();
  return function.emitOpError("needs ")
         << bytes << " bytes of shared memory, but CUDA allows "
         << kMaxSharedBytes;
}

/// Upstream's pattern knows every type but bf16.
struct ConvertBFloatMultiply : ConvertOpToLLVMPattern<nvgpu::MmaSyncOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(nvgpu::MmaSyncOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!op.getMatrixA().getType().getElementType().isBF16())
      return failure();
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    // Each operand is an array of pairs.
    auto getPairs = [&](Value array, Type type) {
      SmallVector<Value> pairs;
      for (int64_t row : llvm::seq<int64_t>(
               cast<LLVM::LLVMArrayType>(array.getType()).getNumElements()))
        pairs.push_back(LLVM::BitcastOp::create(
            builder, type, LLVM::ExtractValueOp::create(builder, array, row)));
      return pairs;
    };
    auto constant = [&](int64_t value) {
      return LLVM::ConstantOp::create(builder, builder.getI32Type(), value);
    };
    Type word = builder.getI32Type(), real = builder.getF32Type();
    SmallVector<Value> rows = getPairs(adaptor.getMatrixC(),
                                       VectorType::get(2, real)),
                       sums;
    for (Value row : rows)
      for (int64_t column : {0, 1})
        sums.push_back(
            LLVM::ExtractElementOp::create(builder, row, constant(column)));
    Value product = NVVM::MmaOp::create(
        builder,
        LLVM::LLVMStructType::getLiteral(op.getContext(),
                                         SmallVector<Type>(sums.size(), real)),
        getPairs(adaptor.getMatrixA(), word),
        getPairs(adaptor.getMatrixB(), word), sums, op.getMmaShapeAsArray(),
        /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
        std::array{NVVM::MMATypes::bf16, NVVM::MMATypes::bf16},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    Value result = adaptor.getMatrixC();
    for (int64_t row : llvm::seq<int64_t>(rows.size())) {
      for (int64_t column : {0, 1})
        rows[row] = LLVM::InsertElementOp::create(
            builder, rows[row],
            LLVM::ExtractValueOp::create(builder, product, row * 2 + column),
            constant(column));
      result = LLVM::InsertValueOp::create(builder, result, rows[row], row);
    }
    rewriter.replaceOp(op, result);
    return success();
  }
};

LogicalResult lowerVectorsAndReductions(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateGpuLowerSubgroupReduceToShufflePatterns(patterns, kWarpSize);
  vector::populateVectorBitCastLoweringPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorFromElementsUnrollPatterns(patterns);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorToElementsUnrollPatterns(patterns);
  return applyPatternsGreedily(module, std::move(patterns));
}

LogicalResult convertToLLVM(gpu::GPUModuleOp module, unsigned indexBits) {
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(indexBits);
  LLVMTypeConverter converter(context, options);
  configureGpuToNVVMTypeConverter(converter);
  converter.addConversion([](nvgpu::DeviceAsyncTokenType type) -> Type {
    return IntegerType::get(type.getContext(), 32);
  });
  module.walk([](BufferAtOp op) {
    op.getResult().setType(MemRefType(
        MemRefType::Builder(op.getType())
            .setMemorySpace(Builder(op).getI64IntegerAttr(kGlobalSpace))));
  });
  lowerBuffersAt(module, converter);

  RewritePatternSet patterns(context);
  // Upstream's patterns for the GPU dialect include the calls to libdevice,
  // which this benefit puts last.
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
  patterns.add<ConvertBFloatMultiply>(converter, /*benefit=*/2);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateNVGPUToNVVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp, UnrealizedConversionCastOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();

  // Upstream's asynchronous copy assumes 64-bit indices and generic pointers.
  module.walk([](Operation *op) {
    if (isa<LLVM::TruncOp, LLVM::AddrSpaceCastOp>(op) &&
        op->getOperandTypes() == op->getResultTypes()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
  for (auto shared : module.getOps<LLVM::GlobalOp>())
    shared.setAlignment(kSharedAlignment);
  return success();
}

struct ConvertGPUToNVVMKernelsPass
    : impl::ConvertGPUToNVVMKernelsPassBase<ConvertGPUToNVVMKernelsPass> {
  LogicalResult convertModule(gpu::GPUModuleOp module) {
    auto indexBits = module->getAttrOfType<IntegerAttr>(kIndexBitsAttr);
    if (!indexBits)
      return module.emitOpError("was not made by convert-kernels-to-gpu");
    for (auto function : module.getOps<gpu::GPUFuncOp>()) {
      if (failed(checkSharedMemory(function)))
        return failure();
      // A profiler shows this name.
      function.setName(module.getName());
      lowerSubgroupPositions(function);
      limitGrid(function);
    }
    OpPassManager before(gpu::GPUModuleOp::getOperationName()), after = before;
    before.addPass(createSCFToControlFlowPass());
    after.addPass(createReconcileUnrealizedCastsPass());
    after.addPass(createConvertNVVMToLLVMPass());
    return success(succeeded(expandMath(module)) &&
                   succeeded(lowerVectorsAndReductions(module)) &&
                   succeeded(runPipeline(before, module)) &&
                   succeeded(convertToLLVM(module, indexBits.getInt())) &&
                   succeeded(runPipeline(after, module)));
  }

  void runOnOperation() override {
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>())
      if (failed(convertModule(module)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace symshape
