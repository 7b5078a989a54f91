"""Timing, and Markdown tables."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import symshape

ROUNDS = 7


def time_in_turns(calls: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    """Return median milliseconds. The calls take turns, so that noise hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            # The last one's threads stop spinning, and this one's caches fill.
            time.sleep(0.1)
            call()
            deadline = time.perf_counter() + 0.2
            while (start := time.perf_counter()) < deadline:
                call()
                times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(samples) for name, samples in times.items()}


def time_shape_run(
    model: symshape.Model, inputs: Sequence[torch.Tensor], *flags: str
) -> list[float]:
    """Return the median microseconds of a call of the C API, and of its guards and sizes."""
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model.symx"))
        command = ["shape-run", str(path), "--benchmark", *flags]
        for number, tensor in enumerate(inputs):
            np.save(data := Path(scratch, f"{number}.npy"), tensor.numpy())
            command += ["--input", str(data)]
        printed = subprocess.check_output(command, text=True)
    return [float(median) for median in re.findall(r"median (\S+) us", printed)]


def print_table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def show(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:.0f}" if cell >= 1000 else f"{cell:#.3g}".rstrip(".")

    print("\n| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    for row in rows:
        print("| " + " | ".join(map(show, row)) + " |", flush=True)
