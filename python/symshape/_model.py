"""Loading and calling a compiled model. It imports neither PyTorch nor the compiler."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from symshape import _runtime
from symshape._nesting import Nesting

StrPath = str | os.PathLike[str]
Weights = StrPath | Mapping[str, Any] | None


class Counters(NamedTuple):
    """How often a model has waited for kernels, allocated, and recorded GPU commands."""

    waits: int
    allocations: int
    recordings: int


class Model:
    """A loaded model. Threads may call it at once; they take turns only if it has state."""

    def __init__(self, path: StrPath, weights: Weights, device: str, threads: int) -> None:
        file, tensors = None, {}
        if isinstance(weights, Mapping):
            weights = tensors = dict(weights)
        elif weights is not None:
            file = os.fsencode(weights := Path(weights).absolute())
        self._options = (weights, device, threads)
        self._executable = _runtime.Executable(os.fsencode(path), file, tensors, device, threads)
        self._run = self._executable.run
        signature = json.loads(self._executable.signature)
        self._nesting = signature and Nesting(signature)
        if self._nesting:
            self._executable.numbers = self._nesting.numbers

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Take and return what the program does. Results are tensors if any input is one."""
        nesting = self._nesting
        if not nesting:
            if kwargs:
                raise _runtime.RefusedError("this model takes its inputs by position")
            results = self._run(*args)
            return results[0] if len(results) == 1 else results
        if nesting.takes_flat and not kwargs:
            leaves, results = [], self._run(*args)
        else:
            leaves = nesting.flatten(args, kwargs)
            results = self._run(*nesting.select_inputs(leaves))
        if nesting.gives_one:
            return results[0]
        return results if nesting.gives_flat else nesting.unflatten(results, leaves)

    def run(self, *inputs: Any) -> tuple[Any, ...]:
        """Take and return flat lists, without constant inputs and None, as shape-run does."""
        return self._run(*inputs)

    def explain(self) -> str:
        """List the symbols, guards, versions, later checks and memory."""
        return self._executable.description

    @property
    def has_state(self) -> bool:
        """Whether the model mutates buffers of its own."""
        return self._executable.has_state

    def reset_state(self) -> None:
        """Return those buffers to their exported values."""
        self._executable.reset_state()

    def count(self) -> Counters:
        """Give the totals since the model was loaded."""
        return Counters(*self._executable.count())

    def save(self, path: StrPath) -> None:
        """Write the .symx file. State is saved as it was exported."""
        # Loaded models map their files, so none may be overwritten in place.
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "model.symx")
            staged.write_bytes(self._executable.get_bytes())
            staged.replace(target)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (bytes(self._executable.get_bytes()), *self._options)


def _unpickle(contents: bytes, weights: Weights, device: str, threads: int) -> Model:
    with tempfile.NamedTemporaryFile(suffix=".symx") as file:
        file.write(contents)
        file.flush()
        return Model(file.name, weights, device, threads)


def load(path: StrPath, *, weights: Weights = None, device: str = "", threads: int = 0) -> Model:
    """Load a .symx file. It holds native code: trust it as you would a shared library.

    A model that was compiled without its `weights` takes a safetensors file or a state dict, whose
    tensors must not change afterwards. `device` is part of a GPU's name, or like "cuda:1". With 0
    `threads`, a CPU model uses every core.
    """
    return Model(path, weights, device, threads)


def load_plugin(path: StrPath) -> None:
    """Register the custom operators of a shared library, for models loaded later."""
    _runtime.load_plugin(os.fsencode(path))
