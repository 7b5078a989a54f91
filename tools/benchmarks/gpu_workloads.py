"""What the GPU benchmark runs, in float16."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from models import Llama, MiniLM, make_ids

TARGETS = ("cuda", "vulkan")
SHORT_CHAIN, LONG_CHAIN = 2, 18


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
