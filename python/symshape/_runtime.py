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
    )


class _LoadOptions(ctypes.Structure):
    _fields_ = (("weights", ctypes.c_char_p), ("device", ctypes.c_char_p))


_library = ctypes.CDLL(str(BUILD / "lib" / "libSymShapeRuntime.so"))
_library.symshapeGetError.restype = ctypes.c_char_p
_library.symshapeDescribeModel.restype = ctypes.c_char_p
_library.symshapeGetNumOutputs.restype = ctypes.c_int64


def _check(status: int) -> None:
    if status != 0:
        message = _library.symshapeGetError().decode(errors="replace")
        raise RefusedError(message) if status == _REFUSED else RuntimeError(message)


def _to_tensor(array: NDArray[Any]) -> _Tensor:
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    return _Tensor(array.dtype.name.encode(), array.ndim, shape, array.ctypes.data)


def _to_array(tensor: _Tensor) -> NDArray[Any]:
    array = np.empty(tensor.shape[: tensor.rank], tensor.dtype.decode())
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array


def _make_dense(value: ArrayLike) -> NDArray[Any]:
    array = np.asarray(value)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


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

    def __call__(self, *inputs: ArrayLike) -> tuple[NDArray[Any], ...]:
        """Take the program's inputs, flattened, and return its outputs, flattened."""
        arrays = [_make_dense(value) for value in inputs]
        tensors = (_Tensor * len(arrays))(*map(_to_tensor, arrays))
        count = ctypes.c_int64(len(arrays))
        with self._lock:
            _check(_library.symshapeRun(self._context, tensors, count, self._outputs))
            return tuple(map(_to_array, self._outputs))

    def describe(self) -> str:
        """List the inputs, the outputs and the guards."""
        return str(_library.symshapeDescribeModel(self._handle).decode())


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
