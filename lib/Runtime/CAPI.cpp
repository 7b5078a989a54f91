//===- CAPI.cpp - The C interface of the runtime --------------------------===//

#include "Context.h"

using namespace symshape::runtime;

struct SymShapeModel {
  std::shared_ptr<const Model> model;
  std::string description;
};

struct SymShapeContext {
  std::shared_ptr<const Model> model;
  Context context;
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

SymShapeStatus symshapeLoadPlugin(const char *path) {
  return catchErrors([&] { loadPlugin(path); });
}

SymShapeStatus symshapeObserveLaunches(SymShapeContext *context,
                                       SymShapeObserver observer,
                                       void *userData) {
  return catchErrors([&] { context->context.observe(observer, userData); });
}
