//===- CAPI.cpp - The C interface of the runtime --------------------------===//

#include "Context.h"

#include <algorithm>

using namespace symshape::runtime;

struct SymShapeModel {
  std::shared_ptr<const Model> model;
  std::string description;
};

struct SymShapeContext {
  std::shared_ptr<const Model> model;
  Context context;
};

struct SymShapeMemory {
  /// A buffer is freed through its device.
  std::shared_ptr<const Model> model;
  std::shared_ptr<void> owner;
};

static thread_local std::string lastError;

template <typename Action>
static SymShapeStatus catchErrors(Action action) {
  try {
    action();
    return SymShapeSuccess;
  } catch (const Refusal &refusal) {
    lastError = refusal.what();
    return SymShapeRefused;
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
    return SymShapeError;
  } catch (const std::exception &error) {
    lastError = error.what();
    return SymShapeError;
  }
}

const char *symshapeGetError() { return lastError.c_str(); }

const char *symshapeListDevices() {
  static thread_local std::string list;
  list = describeCPU();
  if (catchErrors([] { list += describeVulkanDevices(); }) != SymShapeSuccess)
    list += "vulkan: none (" + lastError + ")\n";
  if (catchErrors([] { list += describeCUDADevices(); }) != SymShapeSuccess)
    list += "cuda: none (" + lastError + ")\n";
  return list.c_str();
}

SymShapeStatus symshapeLoadModel(const char *path,
                                 const SymShapeLoadOptions *options,
                                 SymShapeModel **model) {
  return catchErrors([&] {
    auto loaded = std::make_shared<Model>(
        path, options ? *options : SymShapeLoadOptions{});
    *model = new SymShapeModel{loaded, loaded->getManifest().describe()};
  });
}

void symshapeFreeModel(SymShapeModel *model) { delete model; }

const char *symshapeDescribeModel(const SymShapeModel *model) {
  return model->description.c_str();
}

int64_t symshapeGetNumInputs(const SymShapeModel *model) {
  return static_cast<int64_t>(model->model->getManifest().inputs.size());
}

int64_t symshapeGetNumOutputs(const SymShapeModel *model) {
  return static_cast<int64_t>(model->model->getManifest().numOutputs);
}

SymShapeTensor symshapeGetInputType(const SymShapeModel *model, int64_t input) {
  const TensorType &type = model->model->getManifest().inputs[input].type;
  return makeDense(type, type.shape.data(), nullptr);
}

bool symshapeWritesInput(const SymShapeModel *model, int64_t input) {
  return model->model->getManifest().inputs[input].isWritten;
}

bool symshapeReadsLayout(const SymShapeModel *model, int64_t input) {
  const std::vector<Implicit> &implicit = model->model->getManifest().implicit;
  return symshapeWritesInput(model, input) ||
         std::any_of(implicit.begin(), implicit.end(), [&](Implicit entry) {
           return entry.kind != Implicit::State &&
                  entry.source == static_cast<size_t>(input);
         });
}

bool symshapeHasState(const SymShapeModel *model) {
  const std::vector<Implicit> &implicit = model->model->getManifest().implicit;
  return std::any_of(implicit.begin(), implicit.end(), [](Implicit entry) {
    return entry.kind == Implicit::State;
  });
}

int32_t symshapeGetCUDADevice(const SymShapeModel *model) {
  return model->model->getDevice().getCUDAOrdinal();
}

const char *symshapeGetSignature(const SymShapeModel *model) {
  return model->model->getManifest().signature.c_str();
}

const char *symshapeGetModelBytes(const SymShapeModel *model, int64_t *size) {
  std::string_view bytes = model->model->getBytes();
  *size = static_cast<int64_t>(bytes.size());
  return bytes.data();
}

SymShapeStatus symshapeCreateContext(const SymShapeModel *model,
                                     int32_t threads,
                                     SymShapeContext **context) {
  return catchErrors([&] {
    if (threads < 0)
      throw std::invalid_argument("the number of threads cannot be negative");
    std::unique_ptr<SymShapeContext> created(
        new SymShapeContext{model->model, Context(*model->model, threads)});
    created->context.resetState();
    *context = created.release();
  });
}

void symshapeFreeContext(SymShapeContext *context) { delete context; }

SymShapeStatus symshapeRun(SymShapeContext *context,
                           const SymShapeTensor *inputs, int64_t numInputs,
                           SymShapeTensor *outputs) {
  return catchErrors([&] {
    context->context.call(Context::Mode::Run, inputs, numInputs, outputs);
  });
}

void symshapeSetStream(SymShapeContext *context, void *stream) {
  context->context.setStream(stream);
}

SymShapeStatus symshapeKeepOutput(SymShapeContext *context,
                                  SymShapeTensor *output, bool toHost,
                                  SymShapeMemory **memory) {
  return catchErrors([&] {
    std::shared_ptr<void> owner = context->context.keep(*output, toHost);
    *memory = new SymShapeMemory{context->model, std::move(owner)};
  });
}

void symshapeReleaseMemory(SymShapeMemory *memory) { delete memory; }

SymShapeStatus symshapeInferShapes(SymShapeContext *context,
                                   const SymShapeTensor *inputs,
                                   int64_t numInputs, SymShapeTensor *outputs) {
  return catchErrors([&] {
    context->context.call(Context::Mode::InferShapes, inputs, numInputs,
                          outputs);
  });
}

SymShapeStatus symshapeResetState(SymShapeContext *context) {
  return catchErrors([&] { context->context.resetState(); });
}

SymShapeCounters symshapeGetCounters(const SymShapeContext *context) {
  return context->context.getCounters();
}

void symshapeRegisterOperator(const char *name, SymShapeOperator function,
                              void *userData) {
  registerOperator(name, {function, userData});
}

void *symshapeAllocateResult(SymShapeCall *call, int64_t result,
                             const char *dtype, int64_t rank,
                             const int64_t *shape) {
  return call->allocate(result, dtype, rank, shape);
}

const char *symshapeGetAbsentValue(const SymShapeCall *call, const char *name) {
  auto found = call->declaration.absent.find(name);
  return found == call->declaration.absent.end() ? nullptr
                                                 : found->second.c_str();
}

SymShapeStatus symshapeLoadPlugin(const char *path) {
  return catchErrors([&] { loadPlugin(path); });
}

SymShapeStatus symshapeObserveLaunches(SymShapeContext *context,
                                       SymShapeObserver observer,
                                       void *userData) {
  return catchErrors([&] { context->context.observe(observer, userData); });
}
