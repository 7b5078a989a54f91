//===- Tensors.cpp - Python's tensors as the runtime's --------------------===//

#include "Tensors.h"

#include "symshape/Runtime/ABI.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace symshape::python {

using nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

//===----------------------------------------------------------------------===//
// DLPack 1.3, where nanobind does not declare it
//===----------------------------------------------------------------------===//

namespace {
/// `DLManagedTensorVersioned`.
struct Managed {
  uint32_t major = 1, minor = 0;
  void *context = nullptr;
  void (*deleter)(Managed *self) = nullptr;
  uint64_t flags = 0;
  dltensor tensor;
};
} // namespace

/// `DLPackExchangeAPI`. A function returns 0, or sets a Python exception.
struct Exchange {
  uint32_t major, minor;
  const Exchange *older;
  void *allocate, *share;
  int (*adopt)(Managed *tensor, PyObject **object);
  int (*view)(PyObject *object, dltensor *tensor);
  int (*getStream)(int32_t deviceType, int32_t device, void **stream);
};

static constexpr int32_t kCPU = nb::device::cpu::value,
                         kCUDA = nb::device::cuda::value;
/// What `__dlpack__` calls the stream that CUDA calls null.
static constexpr uintptr_t kDefaultStream = 1;

static void check(int status) {
  if (status != 0)
    throw nb::python_error();
}

const Exchange *findExchange(nb::handle object) {
  static PyObject *name =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  // Unlike `getattr`, this makes no exception for each NumPy array.
  PyObject *capsule = _PyType_Lookup(Py_TYPE(object.ptr()), name);
  if (!capsule || !PyCapsule_IsValid(capsule, "dlpack_exchange_api"))
    return nullptr;
  const auto *library = static_cast<const Exchange *>(
      PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
  while (library && library->major != 1)
    library = library->older;
  return library && library->view ? library : nullptr;
}

void *getCurrentStream(const Exchange &library, int32_t device) {
  void *stream = nullptr;
  check(library.getStream(kCUDA, device, &stream));
  return stream;
}

//===----------------------------------------------------------------------===//
// Element types
//===----------------------------------------------------------------------===//

static nb::dlpack::dtype toDLPack(const abi::DType &dtype) {
  const char *name = dtype.name;
  Code code = name[0] == 'f'   ? Code::Float
              : name[0] == 'i' ? Code::Int
              : name[0] == 'u' ? Code::UInt
              : name[1] == 'f' ? Code::Bfloat
                               : Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(dtype.bytes * 8), 1};
}

static const char *getName(nb::dlpack::dtype dtype) {
  for (const abi::DType &known : abi::kDTypes)
    if (toDLPack(known) == dtype)
      return known.name;
  throw Refusal("complex, quantized and 8-bit float tensors are not supported");
}

size_t countBytes(const SymShapeTensor &tensor) {
  size_t bytes = abi::findDType(tensor.dtype)->bytes;
  for (int64_t dim = 0; dim < tensor.rank; ++dim)
    bytes *= tensor.shape[dim];
  return bytes;
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

static nb::object getHelper(const char *name) {
  return nb::module_::import_("symshape._arrays").attr(name);
}

void Borrowed::describe(const dltensor &view) {
  int32_t type = view.device.device_type;
  bool isOnDevice = type == kCUDA || type == nb::device::cuda_managed::value;
  if (!isOnDevice && type != kCPU && type != nb::device::cuda_host::value)
    throw Refusal("a tensor must be in host memory or on a CUDA device");
  tensor = {getName(view.dtype),
            view.ndim,
            view.shape,
            static_cast<char *>(view.data) + view.byte_offset,
            view.strides,
            0,
            nullptr,
            isOnDevice};
  device = isOnDevice ? view.device.device_id : -1;
  if (!view.data && countBytes(tensor) != 0)
    throw Refusal("a tensor has no memory of its own; is it a nested tensor, "
                  "or of another subclass?");
}

void Borrowed::borrow(nb::handle object, const Exchange &library) {
  // DLPack cannot tell that PyTorch has put off a negation.
  static PyObject *isNegated = PyUnicode_InternFromString("is_neg");
  if (_PyType_Lookup(Py_TYPE(object.ptr()), isNegated) &&
      object.attr(isNegated)().is(Py_True))
    object = copy = object.attr("resolve_neg")();
  dltensor view;
  if (library.view(object.ptr(), &view) != 0) {
    // PyTorch appends a backtrace.
    std::string reason = nb::str(nb::python_error().value()).c_str();
    throw Refusal("an input is not a plain, strided tensor: " +
                  reason.substr(0, reason.find('\n')));
  }
  describe(view);
}

bool Borrowed::tryArray(nb::handle object, bool isWritten) {
  nb::ndarray<> writable;
  if (isWritten ? !nb::try_cast(object, writable, /*convert=*/false)
                : !nb::try_cast(object, array, /*convert=*/false))
    return false;
  if (isWritten)
    array = nb::ndarray<nb::ro>(writable);
  describe({const_cast<void *>(array.data()),
            {array.device_type(), array.device_id()},
            static_cast<int32_t>(array.ndim()),
            array.dtype(),
            const_cast<int64_t *>(array.shape_ptr()),
            const_cast<int64_t *>(array.stride_ptr())});
  return reinterpret_cast<uintptr_t>(tensor.data) % array.itemsize() == 0;
}

void Borrowed::borrowArray(nb::handle object, bool isWritten, void *stream) {
  if (PyLong_CheckExact(object.ptr()) && !isWritten &&
      nb::try_cast(object, integer)) {
    tensor = {"int64", 0, nullptr, &integer, nullptr, 0, nullptr, false};
    return;
  }
  if (!PyObject_CheckBuffer(object.ptr()) &&
      nb::hasattr(object, "__dlpack_device__") &&
      nb::int_(object.attr("__dlpack_device__")()[0]).equal(nb::int_(kCUDA)))
    object = copy = object.attr("__dlpack__")(
        nb::arg("stream") =
            stream ? reinterpret_cast<uintptr_t>(stream) : kDefaultStream);
  if (tryArray(object, isWritten))
    return;
  if (isWritten)
    throw Refusal(
        "the model writes to an input that is not a writable, native array");
  nb::object prepared = getHelper("prepare")(object);
  copy = prepared[0];
  if (!tryArray(copy, /*isWritten=*/false))
    throw Refusal("an input is not an array of numbers");
  if (nb::cast<bool>(prepared[1]))
    tensor.dtype = "bfloat16";
}

void Borrowed::borrow(nb::handle object) {
  if (const Exchange *library = findExchange(object))
    borrow(object, *library);
  else
    borrowArray(object, /*isWritten=*/false, nullptr);
}

void Borrowed::locate(nb::handle object) {
  if (copy)
    return;
  int64_t itemBytes = abi::findDType(tensor.dtype)->bytes;
  nb::object parent =
      nb::getattr(object, "_base", nb::getattr(object, "base", nb::none()));
  if (nb::hasattr(parent, "dtype")) {
    base = std::make_unique<Borrowed>();
    base->borrow(parent);
    if (!base->copy)
      tensor.base = &base->tensor;
  }
  if (nb::hasattr(object, "storage_offset"))
    tensor.offset = nb::cast<int64_t>(object.attr("storage_offset")());
  else if (tensor.base && countBytes(tensor) != 0)
    tensor.offset = (static_cast<char *>(tensor.data) -
                     static_cast<char *>(tensor.base->data)) /
                    itemBytes;
  tensor.data = static_cast<char *>(tensor.data) - tensor.offset * itemBytes;
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

namespace {
struct Lent : Managed {
  ~Lent() { symshapeReleaseMemory(memory); }

  SymShapeMemory *memory = nullptr;
  /// The shape, and then the strides.
  std::vector<int64_t> layout;
};
} // namespace

static nb::object lend(const SymShapeTensor &tensor, SymShapeMemory *memory,
                       const Exchange &library, nb::dlpack::device device) {
  auto *lent = new Lent;
  lent->memory = memory;
  lent->deleter = [](Managed *self) { delete static_cast<Lent *>(self); };
  lent->layout.resize(2 * tensor.rank);
  int64_t *shape = lent->layout.data(), *strides = shape + tensor.rank;
  uint64_t stride = 1;
  for (int64_t dim = tensor.rank; dim-- > 0;) {
    shape[dim] = tensor.shape[dim];
    strides[dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  lent->tensor = {tensor.data,
                  device,
                  static_cast<int32_t>(tensor.rank),
                  toDLPack(*abi::findDType(tensor.dtype)),
                  shape,
                  strides};
  PyObject *object = nullptr;
  check(library.adopt(lent, &object));
  return nb::steal(object);
}

template <typename Framework>
static nb::object makeArray(const SymShapeTensor &tensor, nb::handle owner,
                            nb::dlpack::dtype dtype,
                            nb::dlpack::device device) {
  std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.rank);
  return nb::ndarray<Framework>(tensor.data, shape.size(), shape.data(), owner,
                                nullptr, dtype, device.device_type,
                                device.device_id)
      .cast(nb::rv_policy::reference);
}

nb::object wrap(const SymShapeTensor &tensor, SymShapeMemory *memory,
                const Exchange *library, int32_t ordinal) {
  nb::dlpack::device device{tensor.isOnDevice ? kCUDA : kCPU,
                            tensor.isOnDevice ? ordinal : 0};
  if (library)
    return lend(tensor, memory, *library, device);
  nb::dlpack::dtype dtype = toDLPack(*abi::findDType(tensor.dtype));
  if (!memory)
    return makeArray<nb::array_api>(tensor, {}, dtype, device);
  nb::capsule owner(memory, [](void *kept) noexcept {
    symshapeReleaseMemory(static_cast<SymShapeMemory *>(kept));
  });
  if (tensor.isOnDevice)
    return makeArray<nb::array_api>(tensor, owner, dtype, device);
  if (std::strcmp(tensor.dtype, "bfloat16") != 0)
    return makeArray<nb::numpy>(tensor, owner, dtype, device);
  return getHelper("widen")(
      makeArray<nb::numpy>(tensor, owner, nb::dtype<uint16_t>(), device));
}

} // namespace symshape::python
