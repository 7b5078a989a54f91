//===- HostFunction.cpp - One host function as native code ----------------===//
//
// A buffer becomes its address and its sizes, and an index an i64. Launches are
// data in the manifest, so the code computes each distinct size, address and
// task count once, however many layers share it.
//
//===----------------------------------------------------------------------===//

#include "HostFunction.h"

#include "Dependences.h"
#include "Explanation.h"
#include "Kernel/Numerics.h"

#include "symshape/Analysis/OpClasses.h"
#include "symshape/Runtime/ABI.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace symshape {
namespace {

using abi::HostCall;
using Values = SmallVector<Value>;
static_assert(kSizeLimit == abi::kSizeLimit);

class HostLowering {
public:
  HostLowering(func::FuncOp source, StringRef name, SizeAnalysis &sizes,
               Manifest &manifest);

  LogicalResult run();

private:
  Value constant(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value isEqual(Value value, int64_t other) {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, value,
                                 constant(other));
  }
  Value negate(Value condition) {
    return arith::XOrIOp::create(builder, condition,
                                 arith::ConstantIntOp::create(builder, 1, 1));
  }
  Value getSlot(Value array, int64_t slot);
  Value loadSlot(Value array, int64_t slot) {
    return LLVM::LoadOp::create(builder, i64, getSlot(array, slot));
  }
  Value loadField(size_t offset);
  Value callRuntime(size_t offset, TypeRange result, ValueRange arguments);
  /// Stores values after the globals, until the next use.
  Value publish(ValueRange values);

  /// A scalar, or a buffer's address.
  Value get(Value value);
  Value getSize(Value buffer, int64_t dim);
  /// The scalars, and the buffers' addresses and sizes.
  Values getParts(ValueRange values);
  void setParts(ValueRange values, ValueRange parts);

  void readInputs();
  void returnIf(Value condition, int64_t status,
                function_ref<Values()> subjects = nullptr);
  void refuseOnOverflow();
  void lowerCheck(CheckOpInterface check);
  template <typename Intrinsic>
  void lowerChecked(Operation *op);
  void lowerScalar(Operation *op);

  void lowerAlloc(memref::AllocOp op);
  void addReferences(Value buffer, int64_t count);
  void lowerLoad(memref::LoadOp op);
  void lowerCustomCall(CustomCallOp op);
  void launchPending();

  Block *addBlock(ValueRange arguments);
  void jump(Block *block, ValueRange values) {
    cf::BranchOp::create(builder, block, getParts(values));
  }
  /// Goes on in `block`, whose arguments stand for `values`.
  void enter(Block *block, ValueRange values = {});
  void lowerIf(scf::IfOp op);
  void lowerFor(scf::ForOp op);
  void lowerWhile(scf::WhileOp op);

  /// Returns the terminator's operands.
  ValueRange lower(Region &region);
  void lower(Operation *op);

  func::FuncOp source, target;
  SizeAnalysis &sizes;
  Manifest &manifest;
  ImplicitLocOpBuilder builder;
  Type i64, pointer;
  Value table;
  /// Whether any arithmetic since the last test has overflowed; may be null.
  Value overflowed;
  IRMapping mapping;
  /// Static sizes are left out.
  DenseMap<Value, Values> dynamicSizes;
  DenseMap<Value, int64_t> globalNumbers;
  DenseMap<Value, Value> arenaAddresses;
  SmallVector<DispatchOp> pending;
  bool hasFailed = false;
};

HostLowering::HostLowering(func::FuncOp source, StringRef name,
                           SizeAnalysis &sizes, Manifest &manifest)
    : source(source), sizes(sizes), manifest(manifest),
      builder(source.getLoc(), source), i64(builder.getI64Type()),
      pointer(LLVM::LLVMPointerType::get(source.getContext())) {
  target = func::FuncOp::create(builder, name,
                                builder.getFunctionType(pointer, i64));
  builder.setInsertionPointToEnd(target.addEntryBlock());
  table = loadField(offsetof(HostCall, values));
}

Value HostLowering::getSlot(Value array, int64_t slot) {
  return LLVM::GEPOp::create(builder, pointer, i64, array,
                             LLVM::GEPArg(static_cast<int32_t>(slot)));
}

Value HostLowering::loadField(size_t offset) {
  auto slot = static_cast<int64_t>(offset / sizeof(int64_t));
  return LLVM::LoadOp::create(builder, pointer,
                              getSlot(target.getArgument(0), slot));
}

Value HostLowering::callRuntime(size_t offset, TypeRange result,
                                ValueRange arguments) {
  Values operands{loadField(offset), target.getArgument(0)};
  llvm::append_range(operands, arguments);
  auto type = LLVM::LLVMFunctionType::get(
      result.empty() ? LLVM::LLVMVoidType::get(builder.getContext())
                     : result[0],
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return LLVM::CallOp::create(builder, type, operands).getResult();
}

Value HostLowering::publish(ValueRange values) {
  int64_t slot = manifest.getNumGlobals();
  for (Value value : values)
    LLVM::StoreOp::create(builder, value, getSlot(table, slot++));
  manifest.reserveValues(slot);
  return getSlot(table, manifest.getNumGlobals());
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Value HostLowering::get(Value value) {
  auto global = globalNumbers.find(value);
  return global == globalNumbers.end() ? mapping.lookup(value)
                                       : loadSlot(table, global->second);
}

Value HostLowering::getSize(Value buffer, int64_t dim) {
  auto type = cast<MemRefType>(buffer.getType());
  return type.isDynamicDim(dim)
             ? dynamicSizes.at(buffer)[type.getDynamicDimIndex(dim)]
             : constant(type.getDimSize(dim));
}

Values HostLowering::getParts(ValueRange values) {
  Values parts;
  for (Value value : values) {
    parts.push_back(get(value));
    llvm::append_range(parts, dynamicSizes.lookup(value));
  }
  return parts;
}

void HostLowering::setParts(ValueRange values, ValueRange parts) {
  for (Value value : values) {
    auto type = dyn_cast<MemRefType>(value.getType());
    size_t count = type ? type.getNumDynamicDims() : 0;
    mapping.map(value, parts.front());
    dynamicSizes[value] = parts.slice(1, count);
    parts = parts.drop_front(1 + count);
  }
}

void HostLowering::readInputs() {
  Value inputs = loadField(offsetof(HostCall, inputs));
  for (BlockArgument argument : source.getArguments()) {
    int64_t slot = manifest.getInputSlot(argument);
    auto type = dyn_cast<MemRefType>(argument.getType());
    Value first = loadSlot(inputs, slot);
    mapping.map(argument,
                type ? first : fromSlot(builder, first, argument.getType()));
    for (int64_t dim : llvm::seq(type ? type.getRank() : 0)) {
      // The runtime checks the sizes that all versions share.
      if (!cast<MemRefType>(manifest.getInputType(argument)).isDynamicDim(dim))
        continue;
      Value size = loadSlot(inputs, slot + 1 + dim);
      if (type.isDynamicDim(dim)) {
        dynamicSizes[argument].push_back(size);
        continue;
      }
      std::string name = getArgumentName(argument);
      int64_t check = manifest.addCheck(
          {"this version has a static size",
           llvm::formatv("{0}.shape[{1}] == {2}", name, dim,
                         type.getDimSize(dim)),
           {llvm::formatv("input '{0}' dimension {1}", name, dim)},
           /*chooses=*/true});
      returnIf(negate(isEqual(size, type.getDimSize(dim))), check,
               [&] { return Values{size}; });
    }
  }
}

//===----------------------------------------------------------------------===//
// Checks and arithmetic
//===----------------------------------------------------------------------===//

void HostLowering::returnIf(Value condition, int64_t status,
                            function_ref<Values()> subjects) {
  Block *exit = target.addBlock(), *rest = target.addBlock();
  cf::CondBranchOp::create(builder, condition, exit, rest);
  enter(exit);
  if (subjects)
    publish(subjects());
  func::ReturnOp::create(builder, constant(status));
  enter(rest);
}

void HostLowering::refuseOnOverflow() {
  if (Value flag = std::exchange(overflowed, Value()))
    returnIf(flag, Manifest::kOverflowCheck);
}

void HostLowering::lowerCheck(CheckOpInterface check) {
  for (auto [result, value] :
       llvm::zip_equal(check->getResults(), check.getProtectedValues()))
    mapping.map(result, get(value));
  if (isa<AssumeOp>(*check))
    return;
  refuseOnOverflow();
  Expr condition = sizes.getExpr(Value(check.getCondition()));
  ArrayRef<Expr> symbols = condition.getSymbols();
  // A condition that the analysis cannot see into says nothing to users.
  if (llvm::any_of(symbols, [&](Expr symbol) {
        return !sizes.getOrigin(symbol).value ||
               sizes.getOrigin(symbol).value == check.getCondition();
      }))
    symbols = {};
  int64_t number = manifest.addCheck(
      {describeCheck(check), condition.str(),
       llvm::map_to_vector(
           symbols, [&](Expr symbol) { return describeSymbol(symbol, sizes); }),
       isa<GuardOp>(*check)});
  returnIf(negate(get(check.getCondition())), number, [&] {
    return llvm::map_to_vector(symbols, [&](Expr symbol) {
      auto [value, dim] = sizes.getOrigin(symbol);
      return dim ? getSize(value, *dim)
                 : convertScalarToDtype(builder, builder.getLoc(), get(value),
                                        i64, value.getType().isInteger(1));
    });
  });
}

template <typename Intrinsic>
void HostLowering::lowerChecked(Operation *op) {
  Type pair = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                               {i64, builder.getI1Type()});
  Value result = Intrinsic::create(builder, pair, get(op->getOperand(0)),
                                   get(op->getOperand(1)));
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
  mapping.map(op->getResults(),
              buildScalarOp(builder, op, getParts(op->getOperands())));
}

//===----------------------------------------------------------------------===//
// Calls to the runtime
//===----------------------------------------------------------------------===//

void HostLowering::lowerAlloc(memref::AllocOp op) {
  refuseOnOverflow();
  Value buffer = op;
  dynamicSizes[buffer] = getParts(op.getDynamicSizes());
  auto shape =
      llvm::map_to_vector(llvm::seq(op.getType().getRank()),
                          [&](int64_t dim) { return getSize(buffer, dim); });
  OperandRange results = source.front().getTerminator()->getOperands();
  if (auto result = llvm::find(results, buffer); result != results.end())
    return mapping.map(
        buffer,
        callRuntime(offsetof(HostCall, allocateOutput), i64,
                    {constant(result - results.begin()), publish(shape)}));
  if (op->hasAttr(kArenaAttr))
    return mapping.map(
        buffer, callRuntime(offsetof(HostCall, reserveArena), i64, shape));
  Value bytes = constant(getStorageBytes(op.getType().getElementType()));
  for (Value size : shape)
    bytes = arith::MulIOp::create(builder, bytes, size);
  mapping.map(buffer,
              callRuntime(offsetof(HostCall, allocate), i64,
                          {bytes, constant(op->hasAttr(kHostVisibleAttr))}));
}

void HostLowering::addReferences(Value buffer, int64_t count) {
  callRuntime(offsetof(HostCall, addReferences), {},
              {get(buffer), constant(count)});
}

void HostLowering::lowerLoad(memref::LoadOp op) {
  Value address =
      callRuntime(offsetof(HostCall, read), i64, get(op.getMemRef()));
  returnIf(isEqual(address, 0), abi::kInterrupted);
  Value offset = constant(0);
  for (auto [dim, position] : llvm::enumerate(op.getIndices()))
    offset = arith::AddIOp::create(
        builder,
        arith::MulIOp::create(builder, offset, getSize(op.getMemRef(), dim)),
        get(position));
  Type storage = getStorageType(op.getType());
  Value element = LLVM::GEPOp::create(
      builder, pointer, storage,
      LLVM::IntToPtrOp::create(builder, pointer, address), ValueRange(offset));
  mapping.map(op.getResult(),
              fromStorage(builder,
                          LLVM::LoadOp::create(builder, storage, element),
                          op.getType()));
}

void HostLowering::lowerCustomCall(CustomCallOp op) {
  Values slots;
  for (Value input : op.getInputs()) {
    auto type = dyn_cast<MemRefType>(input.getType());
    slots.push_back(type ? get(input)
                         : toSlot(builder, get(input), input.getType()));
    for (int64_t dim : llvm::seq(type ? type.getRank() : 0))
      slots.push_back(getSize(input, dim));
  }
  auto next = static_cast<int64_t>(slots.size());
  for (unsigned result : llvm::seq(op->getNumResults())) {
    slots.push_back(constant(0));
    for (OpFoldResult size : op.getDeclaredSizes(result))
      slots.push_back(!size ? constant(CustomCallOp::kOpenSize)
                      : isa<Value>(size)
                          ? get(cast<Value>(size))
                          : constant(*getConstantIntValue(size)));
  }
  Value array = publish(slots);
  Value succeeded = callRuntime(offsetof(HostCall, callOperator), i64,
                                {constant(manifest.addOperator(op)), array});
  returnIf(isEqual(succeeded, 0), abi::kInterrupted);
  for (Value result : op.getResults()) {
    mapping.map(result, loadSlot(array, next++));
    for (int64_t size : cast<MemRefType>(result.getType()).getShape()) {
      if (ShapedType::isDynamic(size))
        dynamicSizes[result].push_back(loadSlot(array, next));
      ++next;
    }
  }
}

void HostLowering::launchPending() {
  refuseOnOverflow();
  if (pending.empty())
    return;
  DenseMap<Value, int64_t> positions;
  Values published;
  auto getPosition = [&](Value operand) {
    if (auto global = globalNumbers.find(operand);
        global != globalNumbers.end())
      return global->second;
    Value value = get(operand);
    auto [position, isNew] = positions.try_emplace(
        value, manifest.getNumGlobals() + published.size());
    if (isNew)
      published.push_back(isa<MemRefType>(operand.getType())
                              ? value
                              : toSlot(builder, value, operand.getType()));
    return position->second;
  };
  for (auto [op, waits] : llvm::zip_equal(pending, findWaits(pending, sizes))) {
    Values operands{op.getTasks(), op.getWork()};
    llvm::append_range(operands,
                       llvm::concat<Value>(op.getInputs(), op.getOutputs()));
    manifest.addLaunch(op, llvm::map_to_vector(operands, getPosition), waits);
  }
  pending.clear();
  publish(published);
  callRuntime(offsetof(HostCall, launch), {}, constant(manifest.endSequence()));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Block *HostLowering::addBlock(ValueRange arguments) {
  Block *block = target.addBlock();
  for (Value value : arguments) {
    auto type = dyn_cast<MemRefType>(value.getType());
    for (size_t count = 1 + (type ? type.getNumDynamicDims() : 0); count > 0;
         --count)
      block->addArgument(type ? i64 : getComputeType(value.getType()),
                         value.getLoc());
  }
  return block;
}

void HostLowering::enter(Block *block, ValueRange values) {
  builder.setInsertionPointToEnd(block);
  setParts(values, block->getArguments());
}

void HostLowering::lowerIf(scf::IfOp op) {
  Block *sides[] = {addBlock({}), addBlock({})},
        *rest = addBlock(op.getResults());
  cf::CondBranchOp::create(builder, get(op.getCondition()), sides[0], sides[1]);
  for (auto [side, region] : llvm::zip_equal(sides, op->getRegions())) {
    enter(side);
    jump(rest, region.empty() ? ValueRange() : lower(region));
  }
  enter(rest, op.getResults());
}

void HostLowering::lowerFor(scf::ForOp op) {
  ValueRange arguments = op.getBody()->getArguments();
  Block *header = addBlock(arguments), *body = addBlock({}),
        *rest = addBlock(op.getResults());
  Values parts = getParts(op.getInitArgs());
  parts.insert(parts.begin(), get(op.getLowerBound()));
  cf::BranchOp::create(builder, header, parts);
  enter(header, arguments);
  Value position = header->getArgument(0);
  Value goesOn =
      arith::CmpIOp::create(builder,
                            op.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                : arith::CmpIPredicate::slt,
                            position, get(op.getUpperBound()));
  cf::CondBranchOp::create(builder, goesOn, body, ValueRange(), rest,
                           header->getArguments().drop_front());
  enter(body);
  parts = getParts(lower(op.getRegion()));
  Value step = get(op.getStep());
  // A signed counter has been checked. An unsigned one stops at its limit.
  parts.insert(parts.begin(),
               op.getUnsignedCmp()
                   ? Value(LLVM::UAddSat::create(builder, position, step))
                   : Value(arith::AddIOp::create(builder, position, step)));
  cf::BranchOp::create(builder, header, parts);
  enter(rest, op.getResults());
}

void HostLowering::lowerWhile(scf::WhileOp op) {
  Block *test = addBlock(op.getBeforeArguments()),
        *body = addBlock(op.getResults()), *rest = addBlock(op.getResults());
  jump(test, op.getInits());
  enter(test, op.getBeforeArguments());
  Values parts = getParts(lower(op.getBefore()));
  if (hasFailed)
    return;
  ValueRange passed = ValueRange(parts).drop_front();
  cf::CondBranchOp::create(builder, parts.front(), body, passed, rest, passed);
  enter(body, op.getAfterArguments());
  jump(test, lower(op.getAfter()));
  enter(rest, op.getResults());
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

void HostLowering::lower(Operation *op) {
  builder.setLoc(op->getLoc());
  auto fail = [&](const Twine &reason) {
    op->emitOpError(reason);
    hasFailed = true;
  };
  if (isBarrier(op))
    launchPending();
  TypeSwitch<Operation *>(op)
      .Case([&](DispatchOp dispatch) {
        if (!dispatch.getTasks() || op->getNumResults() != 0)
          return fail("needs its kernel lowered and its memory planned");
        pending.push_back(dispatch);
      })
      .Case([&](memref::AllocOp alloc) { lowerAlloc(alloc); })
      .Case([&](memref::DeallocOp dealloc) {
        addReferences(dealloc.getMemref(), -1);
      })
      .Case([&](bufferization::CloneOp clone) {
        addReferences(clone.getInput(), 1);
        setParts(clone.getResult(), getParts(clone.getInput()));
      })
      .Case([&](memref::ViewOp view) {
        Value &address = arenaAddresses[view.getByteShift()];
        if (!address)
          address = arith::AddIOp::create(builder, get(view.getSource()),
                                          get(view.getByteShift()));
        mapping.map(view.getResult(), address);
      })
      .Case([&](memref::DimOp dim) {
        mapping.map(dim.getResult(),
                    getSize(dim.getSource(), *dim.getConstantIndex()));
      })
      .Case([&](memref::LoadOp load) { lowerLoad(load); })
      .Case([&](ml_program::GlobalLoadConstOp load) {
        StringRef name = load.getGlobal().getLeafReference();
        if (!manifest.hasGlobal(name))
          return fail("loads a global that has no value");
        globalNumbers[load] = manifest.getGlobalNumber(name);
      })
      .Case([&](bufferization::ToBufferOp buffer) {
        globalNumbers.insert({buffer, globalNumbers.at(buffer.getTensor())});
      })
      .Case([&](CheckOpInterface check) { lowerCheck(check); })
      .Case([&](CustomCallOp call) { lowerCustomCall(call); })
      .Case([&](scf::IfOp branch) { lowerIf(branch); })
      .Case([&](scf::ForOp loop) { lowerFor(loop); })
      .Case([&](scf::WhileOp loop) { lowerWhile(loop); })
      .Default([&](Operation *) {
        if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
          return fail("cannot run on the host");
        lowerScalar(op);
      });
}

ValueRange HostLowering::lower(Region &region) {
  for (Operation &op : region.front().without_terminator())
    if (!hasFailed)
      lower(&op);
  if (hasFailed)
    return {};
  launchPending();
  return region.front().getTerminator()->getOperands();
}

LogicalResult HostLowering::run() {
  readInputs();
  lower(source.getBody());
  func::ReturnOp::create(builder, constant(abi::kAccepted));
  return failure(hasFailed);
}

} // namespace

LogicalResult lowerHostFunction(func::FuncOp source, StringRef name,
                                SizeAnalysis &sizes, Manifest &manifest) {
  return HostLowering(source, name, sizes, manifest).run();
}

} // namespace symshape
