//===- HostToLLVM.cpp - Host functions as calls to the runtime ------------===//

#include "Kernel/Numerics.h"
#include "Manifest.h"

#include "symshape/Conversion/Passes.h"
#include "symshape/Runtime/ABI.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace symshape {
#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "symshape/Conversion/Passes.h.inc"

namespace {

using abi::HostCall;
static_assert(kSizeLimit == abi::kSizeLimit);

/// Builds an `abi::HostFunction`. In it a buffer is its address, an i64.
class HostLowering {
public:
  HostLowering(func::FuncOp source, StringRef name, Manifest &manifest);

  LogicalResult run();

private:
  Value constant(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value getSlot(Value array, int64_t slot);
  Value loadField(size_t offset, Type type);
  Value callRuntime(size_t offset, TypeRange result, ValueRange arguments);
  /// Valid until the next use.
  Value makeArray(ValueRange values);

  void readInputs();
  void refuseUnless(Value holds, int64_t check);
  void refuseOnOverflow();
  template <typename Intrinsic>
  void lowerChecked(Operation *op);
  void lowerScalar(Operation *op);
  void lowerAlloc(memref::AllocOp op);
  void lowerDispatch(DispatchOp op);
  LogicalResult lower(Operation *op);

  func::FuncOp source, target;
  Manifest &manifest;
  SizeAnalysis sizes;
  ImplicitLocOpBuilder builder;
  Type i64, pointer;
  Value scratch;
  /// Whether any arithmetic since the last test has overflowed; may be null.
  Value overflowed;
  IRMapping mapping;
  DenseMap<Value, SmallVector<Value>> inputSizes;
};

HostLowering::HostLowering(func::FuncOp source, StringRef name,
                           Manifest &manifest)
    : source(source), manifest(manifest), sizes(source),
      builder(source.getLoc(), source), i64(builder.getI64Type()),
      pointer(LLVM::LLVMPointerType::get(source.getContext())) {
  target = func::FuncOp::create(builder, name,
                                builder.getFunctionType(pointer, i64));
  // It is long, straight and quick to run, so optimizing it only costs time.
  target->setAttr("passthrough",
                  builder.getStrArrayAttr({"noinline", "optnone"}));
  builder.setInsertionPointToEnd(target.addEntryBlock());

  unsigned scratchSlots = 0;
  for (Operation &op : source.getOps()) {
    scratchSlots = std::max(scratchSlots, op.getNumOperands() + 1);
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      scratchSlots =
          std::max<unsigned>(scratchSlots, alloc.getType().getRank());
  }
  scratch =
      LLVM::AllocaOp::create(builder, pointer, i64, constant(scratchSlots));
}

Value HostLowering::getSlot(Value array, int64_t slot) {
  return LLVM::GEPOp::create(builder, pointer, i64, array,
                             LLVM::GEPArg(static_cast<int32_t>(slot)));
}

Value HostLowering::loadField(size_t offset, Type type) {
  auto slot = static_cast<int64_t>(offset / sizeof(int64_t));
  return LLVM::LoadOp::create(builder, type,
                              getSlot(target.getArgument(0), slot));
}

Value HostLowering::callRuntime(size_t offset, TypeRange result,
                                ValueRange arguments) {
  SmallVector<Value> operands{loadField(offset, pointer),
                              target.getArgument(0)};
  llvm::append_range(operands, arguments);
  auto type = LLVM::LLVMFunctionType::get(
      result.empty() ? LLVM::LLVMVoidType::get(builder.getContext())
                     : result[0],
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return LLVM::CallOp::create(builder, type, operands).getResult();
}

Value HostLowering::makeArray(ValueRange values) {
  for (auto [slot, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(builder, value,
                          getSlot(scratch, static_cast<int64_t>(slot)));
  return scratch;
}

void HostLowering::readInputs() {
  Value inputs = loadField(offsetof(HostCall, inputs), pointer);
  int64_t slot = 0;
  auto next = [&]() -> Value {
    return LLVM::LoadOp::create(builder, i64, getSlot(inputs, slot++));
  };
  for (BlockArgument argument : source.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    mapping.map(argument,
                type ? next() : fromSlot(builder, next(), argument.getType()));
    if (type)
      std::generate_n(std::back_inserter(inputSizes[argument]), type.getRank(),
                      next);
  }
}

void HostLowering::refuseUnless(Value holds, int64_t check) {
  Block *refusal = target.addBlock(), *rest = target.addBlock();
  cf::CondBranchOp::create(builder, holds, rest, refusal);
  builder.setInsertionPointToEnd(refusal);
  func::ReturnOp::create(builder, constant(check));
  builder.setInsertionPointToEnd(rest);
}

void HostLowering::refuseOnOverflow() {
  if (Value flag = std::exchange(overflowed, Value()))
    refuseUnless(
        arith::XOrIOp::create(builder, flag,
                              arith::ConstantIntOp::create(builder, 1, 1)),
        Manifest::kOverflowCheck);
}

template <typename Intrinsic>
void HostLowering::lowerChecked(Operation *op) {
  Type pair = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                               {i64, builder.getI1Type()});
  Value result =
      Intrinsic::create(builder, pair, mapping.lookup(op->getOperand(0)),
                        mapping.lookup(op->getOperand(1)));
  mapping.map(op->getResult(0),
              LLVM::ExtractValueOp::create(builder, result, 0));
  Value flag = LLVM::ExtractValueOp::create(builder, result, 1);
  overflowed =
      overflowed ? arith::OrIOp::create(builder, overflowed, flag) : flag;
}

void HostLowering::lowerScalar(Operation *op) {
  auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  if (flags && flags.hasNoSignedWrap() &&
      op->getResult(0).getType().isIndex()) {
    if (isa<arith::AddIOp>(op))
      return lowerChecked<LLVM::SAddWithOverflowOp>(op);
    if (isa<arith::SubIOp>(op))
      return lowerChecked<LLVM::SSubWithOverflowOp>(op);
    if (isa<arith::MulIOp>(op))
      return lowerChecked<LLVM::SMulWithOverflowOp>(op);
  }
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return mapping.lookup(operand);
  });
  mapping.map(op->getResults(), buildScalarOp(builder, op, operands));
}

void HostLowering::lowerAlloc(memref::AllocOp op) {
  refuseOnOverflow();
  SmallVector<Value> shape;
  for (OpFoldResult size : op.getMixedSizes())
    shape.push_back(isa<Value>(size) ? mapping.lookup(cast<Value>(size))
                                     : constant(*getConstantIntValue(size)));
  OperandRange results = source.front().getTerminator()->getOperands();
  auto result = llvm::find(results, op.getResult());
  mapping.map(op.getResult(),
              result == results.end()
                  ? callRuntime(offsetof(HostCall, reserveArena), i64, shape)
                  : callRuntime(offsetof(HostCall, allocateOutput), i64,
                                {constant(result - results.begin()),
                                 makeArray(shape)}));
}

void HostLowering::lowerDispatch(DispatchOp op) {
  refuseOnOverflow();
  Value status = loadField(offsetof(HostCall, status), i64);
  SmallVector<Value> slots{arith::AddIOp::create(
      builder, status,
      constant(manifest.getNumChecks() * int64_t{sizeof(abi::CheckStatus)}))};
  if (ArrayAttr checks = op.getChecksAttr())
    for (StringRef reason : checks.getAsValueRange<StringAttr>())
      manifest.addCheck(reason);
  for (Value operand : llvm::concat<Value>(op.getInputs(), op.getOutputs())) {
    Value value = mapping.lookup(operand);
    slots.push_back(isa<MemRefType>(operand.getType())
                        ? value
                        : toSlot(builder, value, operand.getType()));
  }
  callRuntime(offsetof(HostCall, dispatch), {},
              {constant(manifest.getKernelNumber(op.getKernel())),
               mapping.lookup(op.getTasks()), mapping.lookup(op.getWork()),
               makeArray(slots), constant(static_cast<int64_t>(slots.size()))});
}

LogicalResult HostLowering::lower(Operation *op) {
  builder.setLoc(op->getLoc());
  auto dispatch = dyn_cast<DispatchOp>(op);
  if (dispatch && (!dispatch.getTasks() || op->getNumResults() != 0))
    return op->emitOpError("needs its kernel lowered and its memory planned");

  auto global = dyn_cast<ml_program::GlobalLoadConstOp>(op);
  if (global && !manifest.hasGlobal(global.getGlobal().getLeafReference()))
    return op->emitOpError("loads a global that has no value");

  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case([&](DispatchOp) { lowerDispatch(dispatch); })
      .Case([&](memref::AllocOp alloc) { lowerAlloc(alloc); })
      .Case([&](memref::ViewOp view) {
        mapping.map(view.getResult(),
                    arith::AddIOp::create(builder,
                                          mapping.lookup(view.getSource()),
                                          mapping.lookup(view.getByteShift())));
      })
      .Case([&](memref::DimOp dim) {
        mapping.map(dim.getResult(),
                    inputSizes.at(dim.getSource())[*dim.getConstantIndex()]);
      })
      .Case([&](ml_program::GlobalLoadConstOp load) {
        Value globals = loadField(offsetof(HostCall, globals), pointer);
        int64_t number =
            manifest.getGlobalNumber(load.getGlobal().getLeafReference());
        mapping.map(
            load.getResult(),
            LLVM::LoadOp::create(builder, i64, getSlot(globals, number)));
      })
      .Case([&](bufferization::ToBufferOp buffer) {
        mapping.map(buffer.getResult(), mapping.lookup(buffer.getTensor()));
      })
      .Case([&](CheckOpInterface check) {
        if (!isa<AssumeOp>(op)) {
          refuseOnOverflow();
          refuseUnless(mapping.lookup(check.getCondition()),
                       manifest.addCheck(check, sizes));
        }
        for (auto [result, value] :
             llvm::zip_equal(op->getResults(), check.getProtectedValues()))
          mapping.map(result, mapping.lookup(value));
      })
      .Case([&](func::ReturnOp) {
        func::ReturnOp::create(builder, constant(abi::kAccepted));
      })
      .Default([&](Operation *) {
        isKnown = isa<arith::ArithDialect, math::MathDialect>(op->getDialect());
        if (isKnown)
          lowerScalar(op);
      });
  return isKnown ? success() : op->emitOpError("cannot run on the host");
}

LogicalResult HostLowering::run() {
  readInputs();
  for (Operation &op : source.getOps())
    if (failed(lower(&op)))
      return failure();
  return success();
}

void lowerBufferAt(BufferAtOp op, const LLVMTypeConverter &converter) {
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  Value pointer = LLVM::IntToPtrOp::create(
      rewriter, loc, LLVM::LLVMPointerType::get(op.getContext()),
      op.getAddress());
  // Nothing reads the size.
  Value descriptor = MemRefDescriptor::fromStaticShape(
      rewriter, loc, converter,
      MemRefType::get(1, op.getType().getElementType()), pointer);
  rewriter.replaceOpWithNewOp<UnrealizedConversionCastOp>(op, op.getType(),
                                                          descriptor);
}

struct ConvertHostToLLVMPass
    : impl::ConvertHostToLLVMPassBase<ConvertHostToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<func::FuncOp> entries;
    func::FuncOp initializer;
    for (func::FuncOp function : getHostFunctions(module))
      (function->hasAttr(kInitializerAttr) ? initializer
                                           : entries.emplace_back()) = function;
    if (entries.size() != 1) {
      emitError(module.getLoc(), "a model must have one public function, not ")
          << entries.size();
      return signalPassFailure();
    }

    Manifest manifest(module, entries.front(), initializer);
    for (auto [function, name] :
         {std::pair(entries.front(), abi::kEntrySymbol),
          std::pair(initializer, abi::kInitializerSymbol)}) {
      if (!function)
        continue;
      if (failed(HostLowering(function, name, manifest).run()))
        return signalPassFailure();
      function.erase();
    }
    module->setAttr(kManifestAttr,
                    StringAttr::get(&getContext(), manifest.finish()));

    LLVMTypeConverter converter(&getContext());
    module.walk([&](BufferAtOp op) { lowerBufferAt(op, converter); });
  }
};

} // namespace
} // namespace symshape
