"""A program, and the outcome that each of its inputs calls for.

`Hazard.write` writes OUTDIR/model.pt2 and one OUTDIR/case-N folder per run-time
input. Each folder holds input0.npy, input1.npy, ... and one of:

    expected0.npy, ...               The result must equal eager PyTorch's.
    expected0.npy, ... + may-refuse  The exported program's own ranges, guards
                                     or assumptions exclude this input. Eager's
                                     result and a clear refusal are both
                                     acceptable; nothing else is.
    must-refuse                      Eager raises, or the input breaks a range
                                     or relation that the user declared.

Compare shapes, dtypes and integers exactly. Compare floats with
rtol = atol = 1e-4, treating NaN as equal to NaN. Run the folders in numeric
order on one loaded model: sizes grow and shrink on purpose, and a refusal must
leave the model usable.
"""

from __future__ import annotations

import enum
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shape_config


class Verdict(enum.Enum):
    """What a compiled model owes its caller for one input."""

    EXACT = enum.auto()
    EXCLUDED = enum.auto()
    OUT_OF_RANGE = enum.auto()
    INVALID = enum.auto()


@dataclass(frozen=True)
class Run:
    """One run-time input and the outcome it calls for."""

    verdict: Verdict
    inputs: tuple[Tensor, ...]


def exact(*inputs: Tensor) -> Run:
    """The result must equal eager's."""
    return Run(Verdict.EXACT, inputs)


def excluded(*inputs: Tensor) -> Run:
    """Eager has a result, but the exported program assumes this never occurs."""
    return Run(Verdict.EXCLUDED, inputs)


def out_of_range(*inputs: Tensor) -> Run:
    """Eager has a result, but the input breaks what the user declared."""
    return Run(Verdict.OUT_OF_RANGE, inputs)


def invalid(*inputs: Tensor) -> Run:
    """Eager raises."""
    return Run(Verdict.INVALID, inputs)


@dataclass(frozen=True)
class Hazard:
    """A program, how to export it, and the inputs to try on it."""

    module: nn.Module
    example: tuple[Tensor, ...]
    dynamic_shapes: tuple[Mapping[int, object] | None, ...]
    runs: Sequence[Run]
    backed_size_oblivious: bool = False

    def export(self) -> ExportedProgram:
        with shape_config.patch(backed_size_oblivious=self.backed_size_oblivious):
            return torch.export.export(
                self.module.eval(), self.example, dynamic_shapes=self.dynamic_shapes
            )

    def expected(self, run: Run) -> tuple[Tensor, ...] | None:
        """Returns eager's outputs, or None if the input must be refused."""
        try:
            with torch.no_grad():
                result = self.module.eval()(*(x.clone() for x in run.inputs))
        except (RuntimeError, IndexError, ValueError):
            if run.verdict is Verdict.INVALID:
                return None
            raise
        if run.verdict is Verdict.INVALID:
            raise AssertionError("eager accepted an input that is marked invalid")
        if run.verdict is Verdict.OUT_OF_RANGE:
            return None
        return (result,) if isinstance(result, Tensor) else tuple(result)

    def write(self, directory: Path) -> None:
        """Writes the model and its cases, replacing those of an earlier export."""
        directory.mkdir(parents=True, exist_ok=True)
        for stale in directory.glob("case-*"):
            if stale.name.removeprefix("case-").isdigit():
                shutil.rmtree(stale)
        torch.export.save(self.export(), directory / "model.pt2")
        for number, run in enumerate(self.runs):
            folder = directory / f"case-{number}"
            folder.mkdir()
            _save_tensors(folder, "input", run.inputs)
            outputs = self.expected(run)
            if outputs is None:
                (folder / "must-refuse").touch()
                continue
            _save_tensors(folder, "expected", outputs)
            if run.verdict is Verdict.EXCLUDED:
                (folder / "may-refuse").touch()


def _save_tensors(folder: Path, stem: str, tensors: Sequence[Tensor]) -> None:
    for index, tensor in enumerate(tensors):
        np.save(folder / f"{stem}{index}.npy", tensor.detach().contiguous().numpy())


Builder = Callable[[], Hazard]


class Suite:
    """Hazards by name. A builder's docstring is its statement of the hazard."""

    def __init__(self) -> None:
        self.builders: dict[str, Builder] = {}

    def add(self, builder: Builder) -> Builder:
        self.builders[builder.__name__] = builder
        return builder

    def build(self, name: str) -> Hazard:
        torch.manual_seed(0)
        return self.builders[name]()


def floats(*shape: int) -> Tensor:
    return torch.randn(shape)


def ints(values: int | Sequence[int]) -> Tensor:
    return torch.tensor(values, dtype=torch.int64)


def bits(pattern: str) -> Tensor:
    return torch.tensor([digit == "1" for digit in pattern], dtype=torch.bool)
