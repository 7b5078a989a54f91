//===- Operators.cpp - Custom operators written in Python -----------------===//

#include "Operators.h"

#include "Tensors.h"

#include <cstring>

namespace symshape::python {

OperatorScope &getOperatorScope() {
  static thread_local OperatorScope scope;
  return scope;
}

static const char *callPython(SymShapeCall *call,
                              const SymShapeArgument *arguments, int64_t count,
                              void *function) {
  nb::gil_scoped_acquire gil;
  try {
    nb::list named;
    for (const auto *each = arguments; each != arguments + count; ++each)
      named.append(
          nb::make_tuple(each->name, wrap(each->value, nullptr, nullptr, -1)));
    nb::object getAbsentValue = nb::cpp_function([call](const char *name) {
      return symshapeGetAbsentValue(call, name);
    });
    int64_t number = 0;
    nb::object results = nb::handle(static_cast<PyObject *>(function))(
        named, getAbsentValue, getOperatorScope().device);
    for (nb::handle object : results) {
      Borrowed result;
      result.borrow(object);
      const SymShapeTensor &tensor = result.tensor;
      void *memory = symshapeAllocateResult(call, number++, tensor.dtype,
                                            tensor.rank, tensor.shape);
      if (!memory)
        break;
      if (size_t bytes = countBytes(tensor))
        std::memcpy(memory, tensor.data, bytes);
    }
    return nullptr;
  } catch (...) {
    getOperatorScope().error = std::current_exception();
    return "it raised an exception";
  }
}

void registerFromPyTorch(const char *name) {
  nb::gil_scoped_acquire gil;
  try {
    // Only a process that has imported PyTorch can have registered anything.
    if (!nb::module_::import_("sys")
             .attr("modules")
             .attr("get")("torch")
             .is_none())
      if (nb::object function =
              nb::module_::import_("symshape._operators").attr("find")(name);
          !function.is_none())
        symshapeRegisterOperator(name, callPython, function.release().ptr());
  } catch (...) {
    getOperatorScope().error = std::current_exception();
  }
}

} // namespace symshape::python
