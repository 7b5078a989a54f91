"""Time symshape on the CPU beside its peers and the machine's limits, in one run.

    tools/dev python tools/benchmarks/cpu.py [--parts latency] [--models llama] [--plot FILE.svg]

A peer that is not installed, fails or gives a wrong result is left out, with the reason.
requirements.txt beside this file lists the optional ones.
"""

import argparse
import functools
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peers
import scaled_zoo
import torch
import torchvision
from measuring import print_table, time_in_turns
from models import Llama, MiniLM, Runner, make_ids, summarize
from torch.export import Dim
from torch.utils import _pytree as pytree
from torch.utils.flop_counter import FlopCounterMode

import symshape

TARGETS = ("cpu", "vulkan", "cuda")


@dataclass(frozen=True)
class Workload:
    build: Callable[[], torch.nn.Module]
    make_input: Callable[[int], torch.Tensor]
    sizes: Sequence[int]
    dynamic: dict[int, Any]

    def export(self, module: torch.nn.Module) -> torch.export.ExportedProgram:
        # ExecuTorch needs the example to be the largest input.
        example = self.make_input(max(self.sizes))
        return torch.export.export(module, (example,), dynamic_shapes=(self.dynamic,))


LENGTH = {1: Dim("length", min=2, max=512)}
SIDES = {2: Dim.DYNAMIC(min=64, max=512), 3: Dim.DYNAMIC(min=64, max=512)}
WORKLOADS = {
    "llama": Workload(Llama, make_ids, [7, 33, 130, 500], LENGTH),
    "minilm": Workload(MiniLM, make_ids, [7, 33, 130, 500], LENGTH),
    "resnet18": Workload(
        torchvision.models.resnet18,
        lambda side: torch.randn(1, 3, side, side),
        [97, 224, 333, 512],
        SIDES,
    ),
}


def check(run: Runner, module: torch.nn.Module, x: torch.Tensor) -> None:
    (result,) = pytree.tree_leaves(run(x))
    torch.testing.assert_close(torch.as_tensor(result), module(x), rtol=1e-4, atol=1e-4)


def find_machine_limits(threads: int) -> tuple[float, float]:
    """Return GFLOP/s and GB/s."""
    peak, bandwidth = subprocess.check_output(["machine-limits", str(threads)]).split()
    return float(peak), float(bandwidth)


def run_compiler(source: Path, *flags: str) -> tuple[float, float]:
    """Return the seconds and the peak MiB of shape-compile."""
    command = ["shape-compile", str(source), *flags, "-o", str(source.with_suffix(".symx"))]
    # A child of this process would start from its peak, which PyTorch has made large.
    report = subprocess.run(
        ["time", "-f", "%e %M", *command], stderr=subprocess.PIPE, check=True
    ).stderr.split()
    return float(report[-2]), float(report[-1]) / 1024


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.peak, self.bandwidth = find_machine_limits(options.threads)
        print(f"{options.threads} threads: {self.peak:.0f} GFLOP/s, {self.bandwidth:.1f} GB/s")

    def prepare(self) -> Iterator[tuple[str, Workload, torch.nn.Module, Path]]:
        for name in self.options.models:
            torch.manual_seed(0)
            workload, source = WORKLOADS[name], self.scratch / f"{name}.pt2"
            module = workload.build().eval()
            if not source.exists():
                torch.export.save(workload.export(module), source)
            yield name, workload, module, source

    def compile(self, source: Any, **options: Any) -> symshape.Model:
        return symshape.compile(source, threads=self.options.threads, **options)

    def find_limit(self, module: torch.nn.Module, x: torch.Tensor) -> float:
        """The milliseconds for the linear layers and convolutions, or to read their weights."""
        with FlopCounterMode(display=False) as counter:
            module(x)
        counts = counter.get_flop_counts()["Global"]
        operations = sum(
            count for op, count in counts.items() if re.search(r"\.(add)?mm|conv", str(op))
        )
        layers = [m for m in module.modules() if isinstance(m, torch.nn.Linear | torch.nn.Conv2d)]
        size = sum(layer.weight.nbytes for layer in layers)
        return float(max(operations / self.peak, size / self.bandwidth)) / 1e6

    def latency(self) -> None:
        curves = {}
        for name, workload, module, source in self.prepare():
            inputs = [workload.make_input(size) for size in workload.sizes]
            runners: dict[str, Runner] = {"symshape": self.compile(source)}
            for x in inputs:
                check(runners["symshape"], module, x)
            export = functools.partial(workload.export, module)
            for peer in self.options.peers:
                scratch = Path(tempfile.mkdtemp(dir=self.scratch))
                try:
                    run = peers.PEERS[peer](
                        peers.Setup(module, export, self.options.threads, scratch)
                    )
                    for x in inputs:
                        check(run, module, x)
                    runners[peer] = run
                except Exception as error:
                    print(f"{peer} is left out of {name}: {summarize(error)}", flush=True)
            times = [
                time_in_turns({who: functools.partial(run, x) for who, run in runners.items()})
                | {"limit": self.find_limit(module, x)}
                for x in inputs
            ]
            curves[name] = {who: [row[who] for row in times] for who in times[0]}
            self.report_latency(name, curves[name])
        if self.options.plot:
            self.plot(curves)

    def report_latency(self, name: str, times: dict[str, list[float]]) -> None:
        rows = dict(times)
        for title, group in (("best of PyTorch", peers.PYTORCH), ("best peer", peers.PEERS)):
            if members := [times[peer] for peer in group if peer in times]:
                rows[title] = [min(column) for column in zip(*members, strict=True)]
        ours = statistics.geometric_mean(times["symshape"])
        print_table(
            [f"{name}, ms", *map(str, WORKLOADS[name].sizes), "Mean ratio"],
            ([who, *row, statistics.geometric_mean(row) / ours] for who, row in rows.items()),
        )

    def plot(self, curves: dict[str, dict[str, list[float]]]) -> None:
        figure = importlib.import_module("matplotlib.figure").Figure(
            (4 * len(curves), 3.6), layout="tight"
        )
        colors = {who: f"C{number}" for number, who in enumerate(["symshape", *peers.PEERS])}
        lines = {}
        for number, (name, times) in enumerate(curves.items(), 1):
            axes, sizes = figure.add_subplot(1, len(curves), number), WORKLOADS[name].sizes
            for who, row in times.items():
                style = ":" if who == "limit" else "o-" if who == "symshape" else ".-"
                (lines[who],) = axes.loglog(sizes, row, style, color=colors.get(who, "black"))
            axes.set(title=name, xlabel="side" if name == "resnet18" else "length", ylabel="ms")
            axes.set_xticks(sizes, map(str, sizes))
            axes.set_xticks([], minor=True)
        figure.axes[0].legend(lines.values(), lines, fontsize="small")
        figure.savefig(self.options.plot)

    def decode(self) -> None:
        sys.path.append(str(Path(__file__).parents[2] / "docs/examples"))
        generate = importlib.import_module("generate")
        llama = Llama().eval().model
        step = generate.compile_step(llama, "cpu")
        weights = sum(weight.nbytes for weight in llama.parameters())
        per_token = sum(b.nbytes for b in generate.Step(llama).buffers(False)) / generate.CAPACITY

        def measure(past: int) -> list[Any]:
            ids = make_ids(past + 1)
            step(ids[:, :past], 0)
            call = functools.partial(step, ids[:, past:], past)
            (token,) = pytree.tree_leaves(call())
            assert token.item() == llama(ids, logits_to_keep=1).logits.argmax().item()
            (taken,) = time_in_turns({"": call}).values()
            rate = (weights + per_token * past) / taken / 1e6
            _, bandwidth = find_machine_limits(self.options.threads)
            return [past, taken, rate, bandwidth, f"{rate / bandwidth:.0%}"]

        heads = ["Decode: cached tokens", "ms", "GB/s", "Memory, GB/s", "Share"]
        print_table(heads, map(measure, [7, 130, 250]))

    def static(self) -> None:
        for name, workload, module, source in self.prepare():
            dynamic, rows = self.compile(source), []
            (input_name,) = workload.export(module).graph_signature.user_inputs
            for size in workload.sizes:
                x = workload.make_input(size)
                fixed = self.compile(source, example=f"{input_name}={'x'.join(map(str, x.shape))}")
                check(fixed, module, x)
                calls = {
                    "dynamic": functools.partial(dynamic, x),
                    "static": functools.partial(fixed, x),
                }
                times = time_in_turns(calls)
                rows.append([size, *times.values(), times["dynamic"] / times["static"]])
            mean = statistics.geometric_mean(row[-1] for row in rows)
            print_table(
                [name, "Dynamic, ms", "Static, ms", "Ratio"], [*rows, ["Mean", "", "", mean]]
            )

    def memory(self) -> None:
        rows = []
        for name, workload, _, source in self.prepare():
            model = self.compile(source)
            formulas = re.findall(
                r"(?:the arena|at most): (.*?)(?:, which is .*)?\n", model.explain()
            )
            inputs = [workload.make_input(size) for size in workload.sizes]
            model(inputs[-1])
            for size, x in zip(workload.sizes, inputs, strict=True):
                arena, live = (eval(formula, {"ids": x, "x": x}) for formula in formulas)
                before = model.count().allocations
                model(x)
                rows.append(
                    [name, size, arena, live, arena / live, model.count().allocations - before]
                )
        print_table(["Memory", "Size", "Arena", "Live", "Ratio", "Allocations"], rows)

    def compiling(self) -> None:
        workload, source = WORKLOADS["llama"], self.scratch / "layers.pt2"
        rows: list[list[Any]] = []
        for layers in (3, 30):
            program = workload.export(Llama(num_hidden_layers=layers).eval())
            torch.export.save(program, source)
            for target in TARGETS:
                rows.append(
                    [f"symshape, {target}", layers, *run_compiler(source, f"--target={target}")]
                )

        def time_peer(name: str, compile: Callable[[], Any]) -> None:
            start = time.perf_counter()
            try:
                compile()
                rows.append([name, layers, time.perf_counter() - start, ""])
            except Exception as error:
                print(f"{name} fails after {time.perf_counter() - start:.1f} s: {summarize(error)}")

        if "aot-inductor" in self.options.peers:
            with importlib.import_module("torch._inductor.utils").fresh_cache():
                time_peer("aot-inductor", lambda: peers.compile_aot_inductor(program))
        if "iree" in self.options.peers:
            imported = self.scratch / "layers.mlirbc"
            time_peer("iree, import", lambda: peers.import_to_iree(program).save_mlir(imported))
            for target in TARGETS:
                time_peer(
                    f"iree, {target}", functools.partial(peers.compile_iree, imported, target)
                )
        print_table(["Compiling Llama", "Layers", "Seconds", "Peak MiB"], rows)

    def zoo(self) -> None:
        scaled_zoo.report(self.options.workloads, self.options.threads)


def main() -> None:
    parts = ["latency", "decode", "static", "memory", "compiling", "zoo"]
    parser = argparse.ArgumentParser(description="Time symshape on the CPU beside its peers.")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=scaled_zoo.SCALED,
        default=list(scaled_zoo.SCALED),
        help="of the zoo",
    )
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=list(peers.PEERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="where to draw latency against size")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    torch.set_num_threads(options.threads)
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        for part in options.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
