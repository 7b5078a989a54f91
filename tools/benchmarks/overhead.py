"""Time what a call costs besides its kernels, through the C API.

tools/dev python tools/benchmarks/overhead.py
"""

import re
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from cpu import Llama, make_ids

import symshape


class Double(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * 2


def measure(module: torch.nn.Module, x: torch.Tensor, flags: list[str]) -> list[float]:
    """Return the median microseconds of a whole call, and of its guards and sizes."""
    sizes = {x.dim() - 1: torch.export.Dim("length", min=1, max=512)}
    program = torch.export.export(module.eval(), (x,), dynamic_shapes=(sizes,))
    with tempfile.TemporaryDirectory() as scratch:
        model, data = Path(scratch, "model.symx"), Path(scratch, "x.npy")
        symshape.compile(program, flags=flags, output=model)
        np.save(data, x.numpy())
        command = ["shape-run", str(model), "--input", str(data), "--benchmark"]
        printed = subprocess.check_output(command, text=True)
    return [float(time) for time in re.findall(r"median (\S+) us", printed)]


def main() -> None:
    versions = ["--name=seq=ids.shape[1]", "--specialize=seq == 1", "--specialize=seq % 64 == 0"]
    _, sizes = measure(Llama(), make_ids(7), versions)
    print(f"Llama, 30 layers, last of three versions: guards and sizes take {sizes:.3f} us")

    x = torch.ones(16)
    call, _ = measure(Double(), x, [])
    compiled = torch.compile(Double(), dynamic=True)
    with torch.no_grad():
        peer = min(timeit.repeat(lambda: compiled(x), number=10_000, repeat=5)) * 100
    print(f"One kernel: a call takes {call:.3f} us, and with torch.compile {peer:.1f} us")


if __name__ == "__main__":
    main()
