"""The other ways to run a model on a CPU. Each is compiled once, for every size."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from models import Runner


@dataclass(frozen=True)
class Setup:
    module: torch.nn.Module
    export: Callable[[], torch.export.ExportedProgram]
    threads: int
    scratch: Path


def compile_aot_inductor(program: torch.export.ExportedProgram) -> str:
    return str(importlib.import_module("torch._inductor").aoti_compile_and_package(program))


def load_aot_inductor(setup: Setup) -> Runner:
    package = compile_aot_inductor(setup.export())
    runner: Runner = importlib.import_module("torch._inductor").aoti_load_package(package)
    return runner


def load_onnx_runtime(setup: Setup) -> Runner:
    runtime = importlib.import_module("onnxruntime")
    path = setup.scratch / "model.onnx"
    torch.onnx.export(setup.export(), f=path, verbose=False)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    session = runtime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x.numpy()})[0]


def normalize(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, _: float, eps: float
) -> Any:
    scale = weight * (variance + eps).rsqrt()
    return x * scale[:, None, None] + (bias - mean * scale)[:, None, None], mean[:0], mean[:0]


def import_to_iree(program: torch.export.ExportedProgram) -> Any:
    # IREE lacks some of PyTorch's operators, and its own attention does not compile for Vulkan.
    table = torch.export.default_decompositions()
    table[torch.ops.aten._native_batch_norm_legit_no_training.default] = normalize
    return importlib.import_module("iree.turbine.aot").export(program.run_decompositions(table))


IREE_TARGETS = {
    "cpu": [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-llvmcpu-stack-allocation-limit=1048576",
    ],
    "vulkan": ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=ampere"],
    "cuda": ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],
}


def compile_iree(source: Path, target: str, *flags: str) -> Path:
    output = source.with_suffix(".vmfb")
    importlib.import_module("iree.compiler").compile_file(
        str(source),
        extra_args=["--iree-opt-level=O2", *IREE_TARGETS[target], *flags],
        output_file=str(output),
    )
    return output


def load_iree(setup: Setup) -> Runner:
    runtime = importlib.import_module("iree.runtime")
    source = setup.scratch / "model.mlirbc"
    import_to_iree(setup.export()).save_mlir(source)
    runtime.flags.parse_flags(f"--task_topology_group_count={setup.threads}")
    try:
        compiled = compile_iree(source, "cpu", "--iree-opt-data-tiling")
    except importlib.import_module("iree.compiler").CompilerToolError:
        # Its faster layouts do not compile for every model.
        compiled = compile_iree(source, "cpu")
    model = runtime.load_vm_flatbuffer_file(str(compiled), driver="local-task")
    return lambda x: model.main(x.numpy()).to_host()


def load_executorch(setup: Setup) -> Runner:
    exir = importlib.import_module("executorch.exir")
    xnnpack = importlib.import_module("executorch.backends.xnnpack.partition.xnnpack_partitioner")
    bindings = importlib.import_module("executorch.extension.pybindings.portable_lib")
    lowered = exir.to_edge_transform_and_lower(
        setup.export(), partitioner=[xnnpack.XnnpackPartitioner()]
    )
    path = setup.scratch / "model.pte"
    path.write_bytes(lowered.to_executorch().buffer)
    bindings._unsafe_reset_threadpool(setup.threads)
    model = bindings._load_for_executorch(str(path))
    return lambda x: model.forward([x])[0]


PYTORCH: dict[str, Callable[[Setup], Runner]] = {
    "eager": lambda setup: setup.module,
    "torch.compile": lambda setup: torch.compile(setup.module, dynamic=True),
    "aot-inductor": load_aot_inductor,
}
PEERS = {
    **PYTORCH,
    "onnx-runtime": load_onnx_runtime,
    "iree": load_iree,
    "executorch": load_executorch,
}
