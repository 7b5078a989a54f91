//===- GPUToVulkan.cpp - Kernels as SPIR-V for Vulkan ---------------------===//

#include "VulkanMath.h"

#include "symshape/Conversion/Passes.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/GPUToSPIRV/GPUToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/MemRefToSPIRV/MemRefToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/Transforms/Passes.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTGPUTOVULKANPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

/// That of Vulkan 1.2, or of 1.3 for a variant with cooperative matrices.
spirv::Version getVersion(Operation *module) {
  return module->hasAttr(kVariantAttr) ? spirv::Version::V_1_6
                                       : spirv::Version::V_1_5;
}

/// All that a kernel may use. Each module then declares only what it does use.
/// Without a capability, upstream silently widens the elements of a buffer.
spirv::TargetEnvAttr getTargetEnv(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  using spirv::Capability;
  auto triple = spirv::VerCapExtAttr::get(
      getVersion(module),
      {Capability::Shader, Capability::CooperativeMatrixKHR,
       Capability::PhysicalStorageBufferAddresses, Capability::Int8,
       Capability::Int16, Capability::Int64, Capability::Float16,
       Capability::Float64, Capability::StorageBuffer8BitAccess,
       Capability::StorageBuffer16BitAccess, Capability::GroupNonUniform,
       Capability::GroupNonUniformArithmetic},
      {spirv::Extension::SPV_KHR_physical_storage_buffer,
       spirv::Extension::SPV_KHR_cooperative_matrix,
       spirv::Extension::SPV_KHR_8bit_storage,
       spirv::Extension::SPV_KHR_16bit_storage},
      context);
  return spirv::TargetEnvAttr::get(triple,
                                   spirv::getDefaultResourceLimits(context),
                                   spirv::ClientAPI::Vulkan);
}

MemRefType inStorageClass(Type buffer, spirv::StorageClass storage) {
  return MemRefType::Builder(cast<MemRefType>(buffer))
      .setMemorySpace(
          spirv::StorageClassAttr::get(buffer.getContext(), storage));
}

/// A driver may compute the offset of an access chain in 32 bits, and so reach
/// only 4 GiB. This adds the offset to the address instead.
void addOffsetToAddress(OpOperand &buffer, MutableOperandRange indices) {
  auto whole = buffer.get().getDefiningOp<BufferAtOp>();
  if (!whole)
    return;
  ImplicitLocOpBuilder builder(buffer.getOwner()->getLoc(), buffer.getOwner());
  Value position = arith::IndexCastOp::create(builder, builder.getI64Type(),
                                              indices[0].get());
  Value stride = arith::ConstantIntOp::create(
      builder, getStorageBytes(whole.getType().getElementType()), 64);
  Value address =
      arith::AddIOp::create(builder, whole.getAddress(),
                            arith::MulIOp::create(builder, position, stride));
  buffer.set(BufferAtOp::create(builder, whole.getType(), address));
  indices.assign(arith::ConstantIndexOp::create(builder, 0));
}

void widenAccesses(gpu::GPUModuleOp module) {
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<memref::LoadOp, memref::StoreOp>([](auto access) {
          addOffsetToAddress(access.getMemrefMutable(),
                             access.getIndicesMutable());
        })
        .Case([](vector::LoadOp load) {
          addOffsetToAddress(load.getBaseMutable(), load.getIndicesMutable());
        });
  });
}

/// Puts the kernel's memory in the forms that upstream can convert.
void assignStorageClasses(gpu::GPUFuncOp function) {
  Block &body = function.front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  for (BlockArgument shared : function.getWorkgroupAttributions())
    shared.replaceAllUsesWith(memref::AllocOp::create(
        builder,
        inStorageClass(shared.getType(), spirv::StorageClass::Workgroup)));
  body.eraseArguments(1, function.getNumWorkgroupAttributions());
  function->removeAttr(gpu::GPUFuncOp::getNumWorkgroupAttributionsAttrName());

  function.walk([](BufferAtOp buffer) {
    buffer.getResult().setType(inStorageClass(
        buffer.getType(), spirv::StorageClass::PhysicalStorageBuffer));
  });

  BlockArgument address = body.getArgument(0);
  address.setType(inStorageClass(MemRefType::get(1, address.getType()),
                                 spirv::StorageClass::PushConstant));
  auto load = memref::LoadOp::create(
      builder, address, ValueRange(arith::ConstantIndexOp::create(builder, 0)));
  address.replaceAllUsesExcept(load, load);
  function.setType(builder.getFunctionType(address.getType(), {}));
  function->setAttr(spirv::getEntryPointABIAttrName(),
                    spirv::getEntryPointABIAttr(function.getContext(),
                                                *function.getKnownBlockSize()));
  function.removeKnownBlockSizeAttr();
}

/// Tests a loop's condition before it, and then at its end. After a test at
/// the start, recent lavapipes run the body once more with no active thread,
/// and still do its uniform loads. And upstream's conversion leaves the results
/// of an `scf.for` unset if it never runs.
void rotateLoop(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  auto isInRange = [&](Value position) {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                               position, loop.getUpperBound());
  };
  auto guard = scf::IfOp::create(builder, loop.getResultTypes(),
                                 isInRange(loop.getLowerBound()),
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  builder.setInsertionPointToEnd(guard.elseBlock());
  scf::YieldOp::create(builder, loop.getInitArgs());

  builder.setInsertionPointToEnd(guard.thenBlock());
  SmallVector<Value> starts{loop.getLowerBound()};
  llvm::append_range(starts, loop.getInitArgs());
  auto rotated = scf::WhileOp::create(
      builder, ValueRange(starts).getTypes(), starts, nullptr,
      [](OpBuilder &inner, Location loc, ValueRange values) {
        scf::YieldOp::create(inner, loc, values);
      });
  scf::YieldOp::create(builder, rotated.getResults().drop_front());

  Operation *yield = loop.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  SmallVector<Value> nexts{
      arith::AddIOp::create(builder, loop.getInductionVar(), loop.getStep())};
  llvm::append_range(nexts, yield->getOperands());
  scf::ConditionOp::create(builder, isInRange(nexts.front()), nexts);
  yield->erase();
  rotated.getBefore().takeBody(loop.getRegion());
  loop.replaceAllUsesWith(guard.getResults());
  loop.erase();
}

/// Mesa 22 miscompiles a signed comparison of a widened integer with a
/// constant. Flipping the sign bits gives the same order without signs.
void compareWithoutSigns(arith::CmpIOp op, unsigned indexBits) {
  std::string name = stringifyEnum(op.getPredicate()).str();
  Type type = op.getLhs().getType();
  if (name.front() != 's' || type.isInteger(1) ||
      (type.isIndex() && indexBits == 32))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  int64_t least =
      llvm::minIntN(type.isIndex() ? indexBits : type.getIntOrFloatBitWidth());
  Value sign =
      arith::ConstantOp::create(builder, builder.getIntegerAttr(type, least));
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::XOrIOp::create(builder, operand.get(), sign));
  name.front() = 'u';
  op.setPredicate(*arith::symbolizeCmpIPredicate(name));
}

struct ConvertBufferAt : OpConversionPattern<BufferAtOp> {
  using Base::Base;

  LogicalResult
  matchAndRewrite(BufferAtOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<spirv::ConvertUToPtrOp>(
        op, getTypeConverter()->convertType(op.getType()),
        adaptor.getAddress());
    return success();
  }
};

LogicalResult convertModule(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  auto indexBits = module->getAttrOfType<IntegerAttr>(kIndexBitsAttr);
  if (!indexBits)
    return module.emitOpError("was not made by convert-kernels-to-gpu");
  if (indexBits.getInt() == 64)
    widenAccesses(module);
  module.walk(rotateLoop);
  if (failed(expandMathForVulkan(module)))
    return failure();
  module.walk(
      [&](arith::CmpIOp op) { compareWithoutSigns(op, indexBits.getInt()); });
  for (auto function : module.getOps<gpu::GPUFuncOp>())
    assignStorageClasses(function);
  spirv::TargetEnvAttr environment = getTargetEnv(module);
  module->setAttr(spirv::getTargetEnvAttrName(), environment);

  SPIRVConversionOptions options;
  options.use64bitIndex = indexBits.getInt() == 64;
  SPIRVTypeConverter converter(environment, options);
  RewritePatternSet patterns(context);
  ScfToSPIRVContext loopContext;
  patterns.add<ConvertBufferAt>(converter, context);
  arith::populateArithToSPIRVPatterns(converter, patterns);
  populateGPUToSPIRVPatterns(converter, patterns);
  populateMMAToSPIRVCoopMatrixTypeConversion(converter);
  populateGpuWMMAToSPIRVCoopMatrixKHRConversionPatterns(converter, patterns);
  populateMathToSPIRVPatterns(converter, patterns);
  populateMemRefToSPIRVPatterns(converter, patterns);
  populateSCFToSPIRVPatterns(converter, loopContext, patterns);
  populateVectorToSPIRVPatterns(converter, patterns);
  return applyFullConversion(module, *SPIRVConversionTarget::get(environment),
                             std::move(patterns));
}

/// Cooperative matrices need Vulkan's memory model, in which threads see each
/// other's workgroup memory only if both the accesses and the barriers say so.
void useVulkanMemoryModel(spirv::ModuleOp module) {
  module.setMemoryModel(spirv::MemoryModel::Vulkan);
  auto isShared = [](Value pointer) {
    return cast<spirv::PointerType>(pointer.getType()).getStorageClass() ==
           spirv::StorageClass::Workgroup;
  };
  constexpr auto kShared = spirv::MemoryAccess::NonPrivatePointer;
  module.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<spirv::LoadOp, spirv::StoreOp>([&](auto access) {
          if (isShared(access.getPtr()))
            access.setMemoryAccess(kShared);
        })
        .Case<spirv::KHRCooperativeMatrixLoadOp,
              spirv::KHRCooperativeMatrixStoreOp>(
            [&](auto access) { access.setMemoryOperand(kShared); })
        .Case([](spirv::ControlBarrierOp barrier) {
          barrier.setMemorySemantics(barrier.getMemorySemantics() |
                                     spirv::MemorySemantics::MakeAvailable |
                                     spirv::MemorySemantics::MakeVisible);
        });
  });
}

/// Corrects what upstream deduces, where Vulkan would reject it.
void finishModule(spirv::ModuleOp module) {
  // Masks rely on infinities, which a driver may otherwise assume away.
  auto capabilities = llvm::to_vector(module.getVceTriple()->getCapabilities());
  capabilities.push_back(spirv::Capability::SignedZeroInfNanPreserve);
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto preserve = [&](int32_t bits) {
    spirv::ExecutionModeOp::create(
        builder, module.getLoc(), *module.getOps<spirv::FuncOp>().begin(),
        spirv::ExecutionMode::SignedZeroInfNanPreserve, ArrayRef(bits));
  };
  preserve(32);
  if (llvm::is_contained(capabilities, spirv::Capability::Float64))
    preserve(64);
  // The other extensions that kernels use are part of the version.
  SmallVector<spirv::Extension> extensions;
  if (module->hasAttr(kVariantAttr)) {
    useVulkanMemoryModel(module);
    capabilities.append({spirv::Capability::VulkanMemoryModel,
                         spirv::Capability::GroupNonUniform});
    extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
  }
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      getVersion(module), capabilities, extensions, module.getContext()));
  module->removeAttr(spirv::getTargetEnvAttrName());
  for (auto global : module.getOps<spirv::GlobalVariableOp>()) {
    global.removeBindingAttr();
    global.removeDescriptorSetAttr();
  }
}

struct ConvertGPUToVulkanPass
    : impl::ConvertGPUToVulkanPassBase<ConvertGPUToVulkanPass> {
  void runOnOperation() override {
    OpPassManager interface(spirv::ModuleOp::getOperationName());
    interface.addPass(spirv::createSPIRVLowerABIAttributesPass());
    interface.addPass(spirv::createSPIRVUpdateVCEPass());

    for (auto module : llvm::make_early_inc_range(
             getOperation().getOps<gpu::GPUModuleOp>())) {
      StringAttr name = module.getNameAttr();
      Attribute variant = module->getAttr(kVariantAttr);
      Operation *next = module->getNextNode();
      if (failed(convertModule(module)))
        return signalPassFailure();
      // The new module stands where the old one did.
      auto converted = cast<spirv::ModuleOp>(
          next ? next->getPrevNode() : &getOperation().getBody()->back());
      converted.setSymNameAttr(name);
      if (variant)
        converted->setAttr(kVariantAttr, variant);
      if (failed(runPipeline(interface, converted)))
        return signalPassFailure();
      finishModule(converted);
    }
  }
};

} // namespace
} // namespace symshape
