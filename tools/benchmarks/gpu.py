"""Check and time symshape on a GPU, beside PyTorch and IREE.

    tools/dev python tools/benchmarks/gpu.py prepare DIR     where symshape is built
    python DIR/python/gpu.py run [--models llama]            on the machine with the GPU

DIR holds the runtime and compiled models without their weights. The second machine needs only
PyTorch, transformers and its GPU's driver.
"""

import argparse
import functools
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from models import Llama, MiniLM, Runner, make_ids, summarize

import symshape

HERE = Path(__file__).resolve().parent
TARGETS = ("cuda", "vulkan")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHORT_CHAIN, LONG_CHAIN = 2, 18
# Relative to the norm of eager's result.
TOLERANCE = 0.01


class Chain(torch.nn.Module):
    """Square matmuls whose rows are dynamic, with little to copy in and out."""

    def __init__(self, size: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.weight = torch.nn.Parameter(torch.randn(size, size) / size**0.5)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.weight[ids[0] % len(self.weight)]
        for _ in range(self.count):
            x = torch.nn.functional.linear(x, self.weight)
        return x.abs().sum(1)


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[], torch.nn.Module]
    lengths: Sequence[int]

    def make_module(self) -> torch.nn.Module:
        torch.manual_seed(0)
        return self.build().half().eval().requires_grad_(False)

    def export(self, module: torch.nn.Module, device: str = "cpu") -> torch.export.ExportedProgram:
        sizes = {1: torch.export.Dim("length", min=2, max=max(self.lengths))}
        return torch.export.export(module, (make_ids(8).to(device),), dynamic_shapes=(sizes,))


def get_workloads(model: str, is_tiny: bool) -> list[Workload]:
    if model == "matmul":
        size = 64 if is_tiny else 4096
        return [
            Workload("short-chain", lambda: Chain(size, SHORT_CHAIN), [size]),
            Workload("long-chain", lambda: Chain(size, LONG_CHAIN), [size]),
        ]
    changes = {"hidden_size": 144, "intermediate_size": 64, "num_hidden_layers": 1}
    lengths = [7, 33] if is_tiny else [7, 33, 130, 500, *([2000] if model == "llama" else [])]
    build = Llama if model == "llama" else MiniLM
    return [Workload(model, lambda: build(**(changes if is_tiny else {})), lengths)]


# Preparing


def compile_for_targets(source: Path, stem: Path, *flags: str) -> None:
    for target in TARGETS:
        output = f"{stem}.{target}.symx"
        command = ["shape-compile", str(source), f"--target={target}", *flags, "-o", output]
        subprocess.run(command, check=True)


def compile_for_iree(workload: Workload, output: Path, card: str) -> None:
    aot = importlib.import_module("iree.turbine.aot")
    module = workload.make_module()
    aot.externalize_module_parameters(module)
    # IREE lacks some of PyTorch's operators, and its own attention does not compile for Vulkan.
    program = workload.export(module).run_decompositions()
    importlib.import_module("iree.compiler").compile_str(
        str(aot.export(program).mlir_module),
        target_backends=["vulkan-spirv"],
        extra_args=[f"--iree-vulkan-target={card}"],
        output_file=str(output),
    )


def prepare(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    tests, package = HERE.parents[1] / "test/EndToEnd", Path(symshape.__file__).parent
    unused = shutil.ignore_patterns("_compiler.*", "prover.*", "__pycache__")
    shutil.copytree(package, folder / "python/symshape", ignore=unused, dirs_exist_ok=True)
    for script in (HERE / "gpu.py", HERE / "models.py", tests / "cases.py"):
        shutil.copy(script, folder / "python")
    (folder / "lib").mkdir(exist_ok=True)
    for library in ("libSymShapeRuntime.so", "librows_above.so"):
        shutil.copy(package.parents[1] / "lib" / library, folder / "lib")

    sys.path.append(str(tests))
    conformance = importlib.import_module("test_conformance")
    checks = conformance.NAMES if options.checks is None else options.checks
    for name in checks:
        fixture, copy = conformance.get_fixture(name), folder / "checks" / name
        shutil.copytree(fixture, copy, ignore=shutil.ignore_patterns("*.pt2"), dirs_exist_ok=True)
        compile_for_targets(fixture / "model.pt2", copy)

    for model in options.models:
        for workload in get_workloads(model, options.tiny):
            with tempfile.TemporaryDirectory() as scratch:
                source = Path(scratch, "model.pt2")
                torch.export.save(workload.export(workload.make_module()), source)
                flag = f"--external-weights={os.devnull}"
                compile_for_targets(source, folder / workload.name, flag)
            if options.iree and model != "matmul":
                try:
                    compile_for_iree(workload, folder / f"{model}.vmfb", options.iree)
                except Exception as error:
                    print(f"IREE cannot compile {model}: {summarize(error)}")
    contents = {"tiny": options.tiny, "models": options.models, "checks": checks}
    (folder / "contents.json").write_text(json.dumps(contents))
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    print(f"{folder} holds {size / 2**20:.1f} MiB; run {folder / 'python/gpu.py'} run")


# Runners. Each takes token ids in host memory, and returns its result there.


@dataclass(frozen=True)
class Setup:
    workload: Workload
    module: torch.nn.Module
    weights: Path


def on_device(function: Runner) -> Runner:
    return lambda ids: function(ids.to(DEVICE)).cpu()


def load_ours(setup: Setup, target: str, device: str) -> Runner:
    path = HERE.parent / f"{setup.workload.name}.{target}.symx"
    model = symshape.load(path, weights=setup.weights, device=device)
    return model


def load_aot_inductor(setup: Setup) -> Runner:
    inductor = importlib.import_module("torch._inductor")
    program = setup.workload.export(setup.module, DEVICE)
    return on_device(inductor.aoti_load_package(inductor.aoti_compile_and_package(program)))


def load_cuda_graphs(setup: Setup) -> Runner:
    """Inductor's kernels, in one graph for each shape."""
    if DEVICE != "cuda":
        raise RuntimeError("PyTorch has no GPU")
    return on_device(torch.compile(setup.module, dynamic=True, mode="reduce-overhead"))


def load_iree(setup: Setup) -> Runner:
    code = (HERE.parent / f"{setup.workload.name}.vmfb").read_bytes()
    iree = importlib.import_module("iree.runtime")
    config, weights = iree.Config("vulkan"), iree.ParameterIndex()
    for name, weight in setup.module.named_parameters(remove_duplicate=False):
        weights.add_buffer(name, weight.cpu().numpy())
    instance = config.vm_instance
    *_, model = iree.load_vm_modules(
        iree.create_io_parameters_module(instance, weights.create_provider("model")),
        iree.VmModule.copy_buffer(instance, code),
        config=config,
    )
    device = config.device

    @functools.cache
    def get_staging(size: int) -> Any:
        memory = int(iree.MemoryType.HOST_LOCAL | iree.MemoryType.DEVICE_VISIBLE)
        usage = int(iree.BufferUsage.TRANSFER_TARGET | iree.BufferUsage.MAPPING_SCOPED)
        return device.allocator.allocate_buffer(memory, usage, size)

    def call(ids: torch.Tensor) -> Any:
        # In IREE 3.14, `to_host` fails on Vulkan unless NumPy happens to align to a page.
        result = model.main(ids.numpy())
        view, semaphore = result._buffer_view, device.create_semaphore(0)
        staging = get_staging(view.get_buffer().byte_length())
        ready, done = (iree.HalFence.create_at(semaphore, step) for step in (0, 1))
        device.queue_copy(view.get_buffer(), staging, ready, done)
        done.wait()
        return staging.map().asarray(view.shape, result.dtype).copy()

    return call


PEERS: dict[str, Callable[[Setup], Runner]] = {
    "eager": lambda setup: on_device(setup.module),
    "torch.compile": lambda setup: on_device(torch.compile(setup.module, dynamic=True)),
    "aot-inductor": load_aot_inductor,
    "cuda-graphs": load_cuda_graphs,
    "iree": load_iree,
}


# Running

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
        self.contents = json.loads((HERE.parent / "contents.json").read_text())
        self.seconds = 0.1 if self.contents["tiny"] else 3.0
        self.has_failed = False

    def check(self, target: str) -> None:
        cases = importlib.import_module("cases")
        symshape.load_plugin(HERE.parent / "lib/librows_above.so")
        passed, names = 0, self.contents["checks"]
        for name in names:
            fixture = HERE.parent / "checks" / name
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
        print(f"\n| {model}: length | " + " | ".join(f"{name}, ms" for name in times) + " |")
        print("|---" * (len(times) + 1) + "|")
        means = {name: statistics.geometric_mean(each) for name, each in times.items()}
        rows: dict[Any, list[float]] = {
            length: [each[number] for each in times.values()]
            for number, length in enumerate(workload.lengths)
        }
        rows["geometric mean"] = list(means.values())
        for target in filter(means.__contains__, TARGETS):
            rows[f"that, over {target}'s"] = [mean / means[target] for mean in means.values()]
        for title, row in rows.items():
            print(f"| {title} | " + " | ".join(f"{value:.3f}" for value in row) + " |", flush=True)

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
    if not (HERE.parent / "contents.json").exists():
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
