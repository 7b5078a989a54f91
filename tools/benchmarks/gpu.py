"""Check and time symshape on a GPU, beside PyTorch and IREE.

    tools/dev python tools/benchmarks/gpu.py prepare DIR     where symshape is built
    python DIR/python/gpu.py run [--models llama]            on the machine with the GPU

DIR holds the runtime and compiled models without their weights. The second machine needs only
PyTorch, transformers and its GPU's driver.
"""

import argparse
import importlib
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from gpu_bundle import prepare
from gpu_runners import BUNDLE, DEVICE, PEERS, Setup, load_ours, on_device
from gpu_workloads import LONG_CHAIN, SHORT_CHAIN, TARGETS, Workload, get_workloads
from measuring import print_table
from models import Runner, make_ids, summarize

import symshape

# Relative to the norm of eager's result.
TOLERANCE = 0.01


Times = dict[str, list[float]]


def time_streams(
    runners: Mapping[str, Runner], stream: Sequence[torch.Tensor], seconds: float
) -> Times:
    """Return each runner's median milliseconds for each input. No length follows itself."""
    rounds = 3
    samples: dict[str, list[list[float]]] = {name: [[] for _ in stream] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            deadline = time.perf_counter() + seconds / rounds
            while time.perf_counter() < deadline:
                for ids, times in zip(stream, samples[name], strict=True):
                    start = time.perf_counter()
                    run(ids)
                    times.append((time.perf_counter() - start) * 1000)
    return {name: list(map(statistics.median, each)) for name, each in samples.items()}


def find_distance(
    run: Runner, stream: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]
) -> float:
    """Return the largest relative error. This also warms up: a CUDA graph takes three calls."""
    distances = [
        (torch.as_tensor(run(ids)) - wanted).norm() / wanted.norm()
        for ids, wanted in [*zip(stream, expected, strict=True)] * 3
    ]
    return float(torch.stack(distances).max())


class Session:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.contents = json.loads((BUNDLE / "contents.json").read_text())
        self.seconds = 0.1 if self.contents["tiny"] else 3.0
        self.has_failed = False

    def check(self, target: str) -> None:
        cases = importlib.import_module("cases")
        symshape.load_plugin(BUNDLE / "lib/librows_above.so")
        passed, names = 0, self.contents["checks"]
        for name in names:
            fixture = BUNDLE / "checks" / name
            try:
                model = symshape.load(f"{fixture}.{target}.symx", device=self.options.device)
                cases.run_cases(model, fixture)
                passed += 1
            except (AssertionError, RuntimeError) as error:
                print(f"{target} fails {name}: {summarize(error)}")
                self.has_failed = True
        print(f"{target}: {passed} of {len(names)} workloads pass", flush=True)

    def load(self, name: str, setup: Setup) -> Runner:
        return PEERS[name](setup) if name in PEERS else load_ours(setup, name, self.options.device)

    def measure(self, workload: Workload, peers: Sequence[str]) -> Times:
        """Compare each runner that loads with eager PyTorch, and time it."""
        stream = [make_ids(length) for length in workload.lengths]
        runners = {}
        with tempfile.TemporaryDirectory() as scratch:
            module, weights = workload.make_module(), Path(scratch, "weights.safetensors")
            safetensors.torch.save_model(module, str(weights))
            setup = Setup(workload, module.to(DEVICE), weights)
            expected = [on_device(module)(ids).float() for ids in stream]
            for name in (*self.options.targets, *peers):
                try:
                    run = self.load(name, setup)
                    distance = find_distance(run, stream, expected)
                except Exception as error:
                    print(f"{name} is left out of {workload.name}: {summarize(error)}")
                    self.has_failed |= name in TARGETS
                    continue
                runners[name] = run
                if not distance < TOLERANCE:
                    print(f"{name} is wrong on {workload.name}: {distance:.1%} from eager")
                    self.has_failed |= name in TARGETS
            return time_streams(runners, stream, self.seconds)

    def report_model(self, model: str) -> None:
        (workload,) = get_workloads(model, self.contents["tiny"])
        times = self.measure(workload, self.options.peers)
        means = {name: statistics.geometric_mean(each) for name, each in times.items()}
        rows: dict[Any, list[float]] = {
            length: [each[number] for each in times.values()]
            for number, length in enumerate(workload.lengths)
        }
        rows["geometric mean"] = list(means.values())
        for target in filter(means.__contains__, TARGETS):
            rows[f"that, over {target}'s"] = [mean / means[target] for mean in means.values()]
        heads = [f"{model}: length", *(f"{name}, ms" for name in times)]
        print_table(heads, ([title, *row] for title, row in rows.items()))

    def report_matmul(self) -> None:
        """The difference of two chains leaves out the copies and the cost of a call."""
        workloads = get_workloads("matmul", self.contents["tiny"])
        short, long = (self.measure(workload, ["eager"]) for workload in workloads)
        (size,) = workloads[0].lengths
        print(f"\n{size}-cubed float16 matmul with dynamic rows; on a GPU, eager is cuBLAS")
        for name in filter(short.__contains__, long):
            each = (long[name][0] - short[name][0]) / (LONG_CHAIN - SHORT_CHAIN)
            print(f"{name}: {each:.3f} ms, {2 * size**3 / each / 1e9:.4g} TFLOP/s", flush=True)

    def report_card(self) -> None:
        size, repeats = 64 if self.contents["tiny"] else 8192, 20
        matrix = torch.randn(size, size, device=DEVICE).half()
        source = torch.ones(16 * size * size, dtype=torch.uint8, device=DEVICE)
        target = torch.empty_like(source)

        def time_operation(operation: Callable[[], torch.Tensor]) -> float:
            def run(_: torch.Tensor) -> Any:
                for _repeat in range(repeats):
                    result = operation()
                # Reading an element waits for the device.
                return result.view(-1)[0].item()

            return time_streams({"": run}, [matrix], self.seconds)[""][0] / repeats

        rate = 2 * size**3 / time_operation(lambda: matrix @ matrix) / 1e9
        bandwidth = 2 * len(source) / time_operation(lambda: target.copy_(source)) / 1e6
        name = torch.cuda.get_device_name() if DEVICE == "cuda" else "no GPU, so the CPU"
        print(f"PyTorch {torch.__version__} on {name}: float16 matmul {rate:.4g} TFLOP/s,", end="")
        print(f" memory {bandwidth:.4g} GB/s", flush=True)


def run(options: argparse.Namespace) -> None:
    if not (BUNDLE / "contents.json").exists():
        sys.exit("run the copy of this script that `prepare DIR` makes: DIR/python/gpu.py")
    session = Session(options)
    session.report_card()
    for target in [] if options.no_checks else options.targets:
        session.check(target)
    for model in session.contents["models"] if options.models is None else options.models:
        if model == "matmul":
            session.report_matmul()
        else:
            session.report_model(model)
    sys.exit(session.has_failed)


def main() -> None:
    models = ["llama", "minilm", "matmul"]
    parser = argparse.ArgumentParser(description="Check and time symshape on a GPU.")
    steps = parser.add_subparsers(required=True)
    first = steps.add_parser("prepare", help="compile everything into a folder")
    first.set_defaults(step=prepare)
    first.add_argument("folder", type=Path)
    first.add_argument("--models", nargs="*", choices=models, default=models)
    first.add_argument("--checks", nargs="*", help="workloads of the zoo and hazards; default all")
    first.add_argument("--iree", metavar="CARD", help="also compile for IREE, such as `ampere`")
    first.add_argument("--tiny", action="store_true", help="models small enough for a CPU")
    second = steps.add_parser("run", help="check and time what the folder holds")
    second.set_defaults(step=run)
    second.add_argument("--models", nargs="*", choices=models)
    second.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    second.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    second.add_argument("--device", default="", help="part of the GPU's name")
    second.add_argument("--no-checks", action="store_true", help="skip the zoo and hazards")
    options = parser.parse_args()
    with torch.no_grad():
        options.step(options)


if __name__ == "__main__":
    main()
