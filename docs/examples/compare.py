"""Compile a module once for each target, and compare it with eager PyTorch."""

from collections.abc import Callable, Sequence

import torch

import symshape

LENGTHS = (1, 7, 33, 130)


@torch.no_grad()
def compare(
    module: torch.nn.Module, make_inputs: Callable[[int], Sequence[torch.Tensor]], longest: int
) -> None:
    """Dimension 1 of each input is the length."""
    example = tuple(make_inputs(8))
    length = torch.export.Dim("length", min=1, max=longest)
    program = torch.export.export(module, example, dynamic_shapes=[{1: length}] * len(example))
    for target in ("cpu", "vulkan"):
        model = symshape.compile(program, target=target)
        for size in LENGTHS:
            inputs = make_inputs(size)
            actual, expected = model(*inputs), module(*inputs)
            print(f"{target}, length {size}: largest error {(actual - expected).abs().max():.1e}")
            torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
