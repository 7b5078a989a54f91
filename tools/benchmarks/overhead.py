"""Time what a call costs besides its kernels, through the C API and both Python routes.

tools/dev python tools/benchmarks/overhead.py [--models llama minilm resnet18]
"""

import argparse
import ctypes
import functools
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from cpu import WORKLOADS, check
from measuring import print_table, time_in_turns, time_shape_run
from models import Llama, make_ids

import symshape

LENGTH = torch.export.Dim("length", min=1, max=512)


class Double(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * 2


def time_guards() -> None:
    ids, versions = make_ids(7), ["seq == 1", "seq % 64 == 0"]
    program = torch.export.export(Llama().eval(), (ids,), dynamic_shapes=({1: LENGTH},))
    model = symshape.compile(program, name="seq=ids.shape[1]", specialize=versions)
    _, sizes = time_shape_run(model, [ids])
    print(f"Llama, 30 layers, last of three versions: guards and sizes take {sizes:.3f} us")


def time_one_kernel() -> None:
    x = torch.ones(16)
    model = symshape.compile(Double(), (x,))
    calls = {
        "symshape.compile": functools.partial(model, x),
        "symshape.compile, on NumPy": functools.partial(model, x.numpy()),
        "torch.compile, our backend": functools.partial(
            torch.compile(lambda x: x * 2, dynamic=True, backend="symshape"), x
        ),
        "torch.compile": functools.partial(torch.compile(lambda x: x * 2, dynamic=True), x),
    }
    # One call is too short for the clock.
    batches = {
        who: functools.partial(timeit.timeit, call, number=1000) for who, call in calls.items()
    }
    times = {"C API": time_shape_run(model, [x])[0]} | time_in_turns(batches)
    rows = ([who, time, time / times["torch.compile"]] for who, time in times.items())
    print_table(["One kernel", "us", "Over torch.compile"], rows)


class CModel:
    """Calls the C API in this process, so that it can take turns with the Python routes."""

    def __init__(self, model: symshape.Model, threads: int) -> None:
        self.library = ctypes.CDLL("libSymShapeRuntime.so")
        loaded, self.context = ctypes.c_void_p(), ctypes.c_void_p()
        with tempfile.TemporaryDirectory() as scratch:
            model.save(path := Path(scratch, "model.symx"))
            assert not self.library.symshapeLoadModel(bytes(path), None, ctypes.byref(loaded))
        assert not self.library.symshapeCreateContext(loaded, threads, ctypes.byref(self.context))
        self.library.symshapeFreeModel(loaded)

    def __del__(self) -> None:
        self.library.symshapeFreeContext(self.context)

    def bind(self, x: torch.Tensor) -> Callable[[], Any]:
        shape, dtype = (
            (ctypes.c_int64 * x.dim())(*x.shape),
            ctypes.c_char_p(x.numpy().dtype.name.encode()),
        )
        # A SymShapeTensor is eight words, of which a dense one needs four.
        words = ctypes.c_void_p * 8
        given = words(
            ctypes.cast(dtype, ctypes.c_void_p), x.dim(), ctypes.addressof(shape), x.data_ptr()
        )
        self.alive = (shape, dtype)
        call = functools.partial(
            self.library.symshapeRun, self.context, given, ctypes.c_int64(1), words()
        )
        assert not call()
        return call


def time_routes(name: str, threads: int) -> Iterator[list[Any]]:
    workload = WORKLOADS[name]
    module = workload.build().eval()
    inputs = [workload.make_input(size) for size in (min(workload.sizes), max(workload.sizes))]
    model = symshape.compile(module, inputs[:1], dynamic_shapes=[workload.dynamic], threads=threads)
    routes: dict[str, Any] = {"compile": model}
    routes["backend"] = torch.compile(module, backend="symshape", dynamic=True)
    native = CModel(model, threads)
    for x in inputs:
        for run in routes.values():
            check(run, module, x)
        calls = {who: functools.partial(run, x) for who, run in routes.items()}
        first, *others = time_in_turns({"C": native.bind(x), **calls}).values()
        yield [name, x.shape[-1], first, *others, *(time / first for time in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time what a call costs besides its kernels.")
    parser.add_argument("--models", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    if "llama" in options.models:
        time_guards()
    time_one_kernel()
    routes = ["symshape.compile", "Backend"]
    print_table(
        [
            "Model",
            "Size",
            "C API, ms",
            *(f"{r}, ms" for r in routes),
            *(f"{r} over C" for r in routes),
        ],
        (row for name in options.models for row in time_routes(name, options.threads)),
    )


if __name__ == "__main__":
    with torch.no_grad():
        main()
