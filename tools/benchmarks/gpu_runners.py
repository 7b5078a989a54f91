"""The ways to run a model on a GPU. Each takes ids in host memory, and returns its result there."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from gpu_workloads import Workload
from models import Runner

import symshape

BUNDLE = Path(__file__).resolve().parents[1]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Setup:
    workload: Workload
    module: torch.nn.Module
    weights: Path


def on_device(function: Runner) -> Runner:
    return lambda ids: function(ids.to(DEVICE)).cpu()


def load_ours(setup: Setup, target: str, device: str) -> Runner:
    path = BUNDLE / f"{setup.workload.name}.{target}.symx"
    return symshape.load(path, weights=setup.weights, device=device)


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
    code = (BUNDLE / f"{setup.workload.name}.vmfb").read_bytes()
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
