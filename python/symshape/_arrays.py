"""The rare cases of passing arrays, which the runtime's bindings leave to Python."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symshape._runtime import RefusedError


def prepare(value: Any) -> tuple[NDArray[Any], bool]:
    """Return a native, aligned array, and whether it holds the bits of bfloat16 numbers."""
    array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        return np.require(array.view(np.uint16), requirements="A"), True
    if array.dtype.kind not in "biufc":
        raise RefusedError(f"an input is {type(value).__name__}, not an array of numbers")
    return np.require(array, array.dtype.newbyteorder("="), "A"), False


def widen(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    """NumPy has no bfloat16, and float32 holds each of its values."""
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def announce_write(tensor: Any) -> None:
    """Autograd must learn that a tensor which it may have saved has changed."""
    torch = sys.modules.get("torch")
    if torch and isinstance(tensor, torch.Tensor):
        if tensor.is_neg():
            raise RefusedError("the model writes to an input that is a negated view")
        torch.autograd.graph.increment_version(tensor)
