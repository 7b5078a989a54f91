//===- Tiles.cpp - Products of tiles in workgroup memory ------------------===//

#include "Tiles.h"

#include "Kernel/Numerics.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace symshape {

using Values = LoopEmitter::Values;

/// The widest load, in bytes.
static constexpr int64_t kRunBytes = 16;

//===----------------------------------------------------------------------===//
// RunReader
//===----------------------------------------------------------------------===//

RunReader::RunReader(GPUEmitter &emitter, const MatrixSource &source)
    : emitter(emitter), source(source),
      stored(emitter.kernel.findInMemory(source.element)) {
  Expr offset = stored ? emitter.indexing.getOffset(*stored) : Expr();
  auto isAdjacent = [&](Expr loop) {
    Expr stride = offset && loop.isSymbol() ? getStride(offset, loop) : Expr();
    return stride && stride.is(1);
  };
  // What is gathered, such as the windows of a convolution, follows its result.
  isAlongDepth =
      offset ? !isAdjacent(source.outer)
             : source.element.index.empty() || !source.outer.isSymbol() ||
                   !source.element.index.back().dependsOn(source.outer);
  Expr along = isAlongDepth ? source.depth : source.outer;
  if (!isAdjacent(along))
    return;
  // SPIR-V limits the length of a vector.
  int64_t widest =
      kRunBytes / getStorageBytes(getElementTypeOrSelf(stored->tensor));
  if (emitter.target.api == GPUAPI::Vulkan)
    widest = std::min<int64_t>(widest, 4);
  if (emitter.facts.proves(
          logicalAnd(eq(mod(emitter.indexing.getExtent(along), widest), 0),
                     eq(mod(offset - along, widest), 0))))
    width = widest;
}

Value RunReader::getBuffer() const {
  return width > 1 ? emitter.getBuffer(stored->tensor) : Value();
}

Expr RunReader::isInRange(Expr across, Expr step) const {
  return logicalAnd(lt(across, emitter.indexing.getExtent(source.outer)),
                    lt(step, emitter.indexing.getExtent(source.depth)));
}

void RunReader::bindPosition(Expr across, Expr step) {
  Value position[] = {emitter.build(across), emitter.build(step)};
  emitter.bind(source.outer, position[0]);
  emitter.bind(source.depth, position[1]);
}

Value RunReader::buildOffset(Expr across, Expr step) {
  Value offset;
  emitter.inScope([&] {
    bindPosition(across, step);
    offset = emitter.build(emitter.indexing.getOffset(*stored));
  });
  return offset;
}

Values RunReader::read(Expr across, Expr step, Type type) {
  Value exists = emitter.build(isInRange(across, step));
  Type element = getElementTypeOrSelf(source.element.tensor);
  if (width == 1)
    return emitter.branch(
        exists, buildZero(emitter.builder(), getStorageType(type)), [&] {
          emitter.markDivergent();
          bindPosition(across, step);
          return Values{
              toStorage(emitter.builder(), emitter.emit(source.element), type)};
        });
  auto runType = VectorType::get(width, getStorageType(element));
  Value run =
      emitter.branch(exists, buildZero(emitter.builder(), runType), [&] {
        return Values{vector::LoadOp::create(
            emitter.builder(), runType, getBuffer(), buildOffset(across, step),
            /*nontemporal=*/false,
            llvm::MaybeAlign(width * getStorageBytes(element)))};
      })[0];
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    Value value = vector::ExtractOp::create(emitter.builder(), run, lane);
    return element == type ? value
                           : fromStorage(emitter.builder(), value, element);
  });
}

//===----------------------------------------------------------------------===//
// Stager
//===----------------------------------------------------------------------===//

Stager::Stager(GPUEmitter &emitter, const MatrixSource &source, int64_t outer,
               int64_t depth)
    : emitter(emitter), reader(emitter, source) {
  // Tensor cores load either way round, from lines of whole runs. One thread's
  // elements are best side by side.
  MatrixUnit &unit = emitter.getUnit();
  bool isAlongDepth = unit.hasTensorCores() && reader.isAlongDepth;
  layout = {Value(), Expr(), outer, depth, isAlongDepth, unit.getPadding()};
  isAsynchronous = unit.hasTensorCores() && reader.width > 1 &&
                   emitter.target.api == GPUAPI::CUDA;
}

void Stager::forEachRun(bool isUnrolled, function_ref<void(Expr, Expr)> body) {
  int64_t runsInLine =
      (reader.isAlongDepth ? layout.depth : layout.outer) / reader.width;
  int64_t runs = layout.outer * layout.depth / reader.width,
          turns = llvm::divideCeilSigned(runs, kLargeWorkgroup);
  auto takeTurn = [&](Expr turn) {
    // Spare threads repeat a run, which is harmless.
    Expr run = mod(turn * kLargeWorkgroup + emitter.getThread(), runs);
    Expr line = floorDiv(run, runsInLine),
         along = mod(run, runsInLine) * reader.width;
    reader.isAlongDepth ? body(line, along) : body(along, line);
  };
  if (isUnrolled) {
    for (int64_t turn : llvm::seq(turns))
      takeTurn(emitter.kernel.constant(turn));
    return;
  }
  Expr turn = emitter.indexing.createLoop(emitter.kernel.constant(turns));
  emitter.forEach(turn, [&] { takeTurn(turn); });
}

void Stager::storeRun(const SharedTile &target, Expr across, Expr step,
                      ValueRange run) {
  for (auto [lane, value] : llvm::enumerate(run)) {
    auto shift = static_cast<int64_t>(lane);
    emitter.store(value, target.buffer,
                  reader.isAlongDepth ? target.getOffset(across, step + shift)
                                      : target.getOffset(across + shift, step));
  }
}

Values Stager::fetch(const SharedTile &target, Expr firstAcross,
                     Expr firstStep) {
  Values fetched;
  if (reader.width == 1)
    return fetched;
  forEachRun(/*isUnrolled=*/true, [&](Expr across, Expr step) {
    if (!isAsynchronous)
      return fetched.append(reader.read(firstAcross + across, firstStep + step,
                                        emitter.getUnit().element));
    // A run that is out of range copies nothing, and so becomes zeros.
    ImplicitLocOpBuilder &builder = emitter.builder();
    Value exists = emitter.build(
              reader.isInRange(firstAcross + across, firstStep + step)),
          zero = emitter.build(0);
    Value offset = arith::SelectOp::create(
        builder, exists,
        reader.buildOffset(firstAcross + across, firstStep + step), zero);
    Value count = arith::SelectOp::create(builder, exists,
                                          emitter.build(reader.width), zero);
    nvgpu::DeviceAsyncCopyOp::create(
        builder, target.buffer, emitter.build(target.getOffset(across, step)),
        reader.getBuffer(), offset, builder.getIndexAttr(reader.width), count,
        builder.getUnitAttr());
  });
  return fetched;
}

void Stager::commit(const SharedTile &target, Expr firstAcross, Expr firstStep,
                    ValueRange fetched) {
  if (isAsynchronous) {
    ImplicitLocOpBuilder &builder = emitter.builder();
    Value group = nvgpu::DeviceAsyncCreateGroupOp::create(
        builder, builder.getType<nvgpu::DeviceAsyncTokenType>(), ValueRange());
    nvgpu::DeviceAsyncWaitOp::create(builder, group,
                                     builder.getI32IntegerAttr(0));
    return;
  }
  forEachRun(/*isUnrolled=*/reader.width > 1, [&](Expr across, Expr step) {
    if (reader.width == 1)
      return storeRun(target, across, step,
                      reader.read(firstAcross + across, firstStep + step,
                                  emitter.getUnit().element));
    storeRun(target, across, step, fetched.take_front(reader.width));
    fetched = fetched.drop_front(reader.width);
  });
}

//===----------------------------------------------------------------------===//
// TileProduct
//===----------------------------------------------------------------------===//

TileProduct::TileProduct(GPUEmitter &emitter, int64_t rows, int64_t columns,
                         int64_t depth, bool maySplit)
    : emitter(emitter), unit(emitter.getUnit()), rowFragments(rows / unit.size),
      columnFragments(columns / unit.size), steps(depth / unit.size) {
  // Below this many fragments, loading them takes longer than multiplying.
  int64_t fewest = unit.hasTensorCores() ? 4 : 16;
  auto halve = [](int64_t &fragments, int64_t &workers) {
    fragments /= 2;
    workers *= 2;
  };
  for (int64_t spare = kLargeWorkgroup / unit.workerThreads; spare > 1;
       spare /= 2) {
    if (maySplit && rowFragments * columnFragments <= fewest && steps % 2 == 0)
      halve(steps, splits);
    else if (columnFragments % 2 == 0 &&
             (columnFragments >= rowFragments || rowFragments % 2 != 0))
      halve(columnFragments, columnWorkers);
    else if (rowFragments % 2 == 0)
      halve(rowFragments, rowWorkers);
  }
  worker = mod(unit.getWorker(emitter.getThread()),
               rowWorkers * columnWorkers * splits);
}

Expr TileProduct::getRow(Expr number, Expr fragment) const {
  return (mod(floorDiv(number, columnWorkers), rowWorkers) * rowFragments +
          floorDiv(fragment, columnFragments)) *
         unit.size;
}

Expr TileProduct::getColumn(Expr number, Expr fragment) const {
  return (mod(fragment, columnFragments) * columnWorkers +
          mod(number, columnWorkers)) *
         unit.size;
}

ValueRange TileProduct::getFragment(ValueRange sums, int64_t fragment) const {
  size_t parts = sums.size() / (rowFragments * columnFragments);
  return sums.slice(fragment * parts, parts);
}

Values TileProduct::buildZeros() {
  Values zero = unit.buildZero(), zeros;
  for (int64_t count = rowFragments * columnFragments; count > 0; --count)
    zeros.append(zero);
  return zeros;
}

Values TileProduct::multiply(const SharedTile &left, const SharedTile &right,
                             ValueRange sums) {
  Kernel &kernel = emitter.kernel;
  Expr number = emitter.indexing.createLoop(kernel.constant(steps));
  return emitter.loop(number, sums, [&](ValueRange carried) {
    Expr step =
        (floorDiv(worker, rowWorkers * columnWorkers) * steps + number) *
        unit.size;
    auto columns =
        llvm::map_to_vector(llvm::seq(columnFragments), [&](int64_t fragment) {
          return unit.load(MatrixUnit::Side::Right, right,
                           getColumn(worker, kernel.constant(fragment)), step,
                           emitter.getThread());
        });
    Values next;
    for (int64_t first = 0; first < rowFragments * columnFragments;
         first += columnFragments) {
      Values row = unit.load(MatrixUnit::Side::Left, left,
                             getRow(worker, kernel.constant(first)), step,
                             emitter.getThread());
      for (int64_t column : llvm::seq(columnFragments))
        next.append(unit.multiply(row, columns[column],
                                  getFragment(carried, first + column)));
    }
    return next;
  });
}

void TileProduct::store(ValueRange sums, Value buffer, int64_t pitch) {
  for (int64_t number : llvm::seq(rowFragments * columnFragments)) {
    Expr fragment = emitter.kernel.constant(number);
    unit.store(getFragment(sums, number), buffer,
               getRow(worker, fragment) * pitch + getColumn(worker, fragment),
               pitch, emitter.getThread());
  }
}

void TileProduct::forEachSum(ValueRange sums, Value scratch,
                             function_ref<void(Expr, Expr, Value)> body) {
  int64_t area = unit.size * unit.size,
          perSplit = rowWorkers * columnWorkers * area;
  // Then each thread holds finished sums, and needs no scratch.
  bool isOwn = !unit.hasTensorCores() && perSplit == kLargeWorkgroup;
  // Loops keep the code after the product to one copy.
  Expr fragment = emitter.indexing.createLoop(
      emitter.kernel.constant(rowFragments * columnFragments));
  emitter.forEach(fragment, [&] {
    if (isOwn) {
      Value sum = sums.front();
      for (int64_t other :
           llvm::seq<int64_t>(1, rowFragments * columnFragments))
        sum = arith::SelectOp::create(emitter.builder(),
                                      emitter.build(eq(fragment, other)),
                                      sums[other], sum);
      return body(getRow(worker, fragment), getColumn(worker, fragment), sum);
    }
    for (int64_t number : llvm::seq(rowFragments * columnFragments))
      emitter.when(eq(fragment, number), [&] {
        unit.store(getFragment(sums, number), scratch, worker * area, unit.size,
                   emitter.getThread());
      });
    emitter.synchronize();
    Expr turn = emitter.indexing.createLoop(emitter.kernel.constant(
        llvm::divideCeilSigned(perSplit, kLargeWorkgroup)));
    emitter.forEach(turn, [&] {
      Expr position = turn * kLargeWorkgroup + emitter.getThread();
      emitter.when(lt(position, perSplit), [&] {
        Value sum = emitter.load(scratch, position);
        for (int64_t split : llvm::seq<int64_t>(1, splits))
          sum = arith::AddFOp::create(
              emitter.builder(), sum,
              emitter.load(scratch, position + split * perSplit));
        Expr owner = floorDiv(position, area);
        body(getRow(owner, fragment) +
                 mod(floorDiv(position, unit.size), unit.size),
             getColumn(owner, fragment) + mod(position, unit.size), sum);
      });
    });
    emitter.synchronize();
  });
}

} // namespace symshape
