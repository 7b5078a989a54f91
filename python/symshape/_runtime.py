"""Calls the runtime's C API."""

import ctypes
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUILD = Path(__file__).parents[2]
_REFUSED = 3

StrPath = str | os.PathLike[str]


class RefusedError(ValueError):
    """The inputs are outside the model's contract. The model stays usable."""


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_int64),
        ("base", ctypes.c_void_p),
    )


class Counters(ctypes.Structure):
    """How often a model has waited for kernels, allocated, and recorded GPU commands."""

    _fields_ = (
        ("waits", ctypes.c_int64),
        ("allocations", ctypes.c_int64),
        ("recordings", ctypes.c_int64),
    )


class _LoadOptions(ctypes.Structure):
    _fields_ = (("weights", ctypes.c_char_p), ("device", ctypes.c_char_p))


_library = ctypes.CDLL(str(BUILD / "lib" / "libSymShapeRuntime.so"))
_library.symshapeGetError.restype = ctypes.c_char_p
_library.symshapeDescribeModel.restype = ctypes.c_char_p
_library.symshapeGetNumOutputs.restype = ctypes.c_int64
_library.symshapeGetNumInputs.restype = ctypes.c_int64
_library.symshapeWritesInput.restype = ctypes.c_bool
_library.symshapeGetCounters.restype = Counters


def _check(status: int) -> None:
    if status != 0:
        message = _library.symshapeGetError().decode(errors="replace")
        raise RefusedError(message) if status == _REFUSED else RuntimeError(message)


def _to_tensor(value: Any, is_written: bool, alive: list[Any]) -> _Tensor:
    """Describe an array or a PyTorch tensor where it lies. `alive` keeps what that points to."""
    given = np.asarray(value.detach() if hasattr(value, "detach") else value)
    array = np.require(given, given.dtype.newbyteorder("="), "A")
    is_in_place = array.ctypes.data == given.ctypes.data and hasattr(value, "shape")
    if is_written and not (is_in_place and array.flags.writeable):
        raise RefusedError("the model writes to an input that is not a writable, native array")
    sizes = ctypes.c_int64 * array.ndim
    strides = sizes(*(stride // array.itemsize for stride in array.strides))
    tensor = _Tensor(array.dtype.name.encode(), array.ndim, sizes(*array.shape), None, strides)
    base = getattr(value, "_base", getattr(value, "base", None)) if is_in_place else None
    if hasattr(base, "shape") and hasattr(base, "dtype"):
        described = _to_tensor(base, False, alive)
        tensor.base = ctypes.addressof(described)
        start = described.data or 0
        tensor.offset = (array.ctypes.data - start) // array.itemsize if array.size else 0
    if is_in_place and hasattr(value, "storage_offset"):
        tensor.offset = value.storage_offset()
    tensor.data = array.ctypes.data - tensor.offset * array.itemsize
    alive += [array, tensor]
    return tensor


def _to_array(tensor: _Tensor) -> NDArray[Any]:
    array = np.empty(tensor.shape[: tensor.rank], tensor.dtype.decode())
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array


class Model:
    """A loaded model. Calls from several threads take turns."""

    def __init__(self, handle: ctypes.c_void_p, threads: int) -> None:
        self._handle = handle
        weakref.finalize(self, _library.symshapeFreeModel, handle)
        self._context = ctypes.c_void_p()
        _check(_library.symshapeCreateContext(handle, threads, ctypes.byref(self._context)))
        weakref.finalize(self, _library.symshapeFreeContext, self._context)
        self._outputs = (_Tensor * _library.symshapeGetNumOutputs(handle))()
        self._lock = threading.Lock()
        inputs = range(_library.symshapeGetNumInputs(handle))
        self._written = {n for n in inputs if _library.symshapeWritesInput(handle, n)}

    def __call__(self, *inputs: ArrayLike) -> tuple[NDArray[Any], ...]:
        """Take the program's inputs, flattened, and return its outputs, flattened."""
        alive: list[Any] = []
        described = (_to_tensor(x, n in self._written, alive) for n, x in enumerate(inputs))
        tensors = (_Tensor * len(inputs))(*described)
        count = ctypes.c_int64(len(inputs))
        with self._lock:
            _check(_library.symshapeRun(self._context, tensors, count, self._outputs))
            return tuple(map(_to_array, self._outputs))

    def describe(self) -> str:
        """List the symbols, guards, versions and memory."""
        return str(_library.symshapeDescribeModel(self._handle).decode())

    def reset_state(self) -> None:
        """Return the buffers that the model mutates to their exported values."""
        with self._lock:
            _check(_library.symshapeResetState(self._context))

    def count(self) -> Counters:
        """Give the totals since the model was loaded."""
        with self._lock:
            counters: Counters = _library.symshapeGetCounters(self._context)
        return counters


def load_plugin(path: StrPath) -> None:
    """Register the custom operators of a shared library, for models loaded later."""
    _check(_library.symshapeLoadPlugin(os.fsencode(path)))


def load(
    path: StrPath, *, weights: StrPath | None = None, device: str = "", threads: int = 0
) -> Model:
    """Load a .symx file. The keywords are the options of shape-run."""
    options = _LoadOptions(None if weights is None else os.fsencode(weights), device.encode())
    handle = ctypes.c_void_p()
    _check(
        _library.symshapeLoadModel(os.fsencode(path), ctypes.byref(options), ctypes.byref(handle))
    )
    return Model(handle, threads)
