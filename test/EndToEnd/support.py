"""Helpers that the end-to-end tests share."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path

import numpy as np
import torch

import symshape

BUILD = Path(symshape.__file__).parents[2]
CACHE = Path(os.environ["SYMSHAPE_CACHE"])
NEWER_VULKAN = CACHE / "vulkan"
ROOT = Path(__file__).parents[2]


def call(*command):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, timeout=120
    )
    assert "Validation" not in result.stdout, result.stdout
    return result


def save_program(program, folder):
    """Return the path of a file, an exported program or MLIR text."""
    if isinstance(program, Path):
        return program
    if isinstance(program, str):
        (folder / "model.mlir").write_text(program)
        return folder / "model.mlir"
    torch.export.save(program, folder / "model.pt2")
    return folder / "model.pt2"


def read_kernels(path, variants=False):
    """Return the SPIR-V modules of a .symx file, by the layout in docs/format.md."""
    data = path.read_bytes()
    _, _, length = struct.unpack_from("<8sQQ", data)
    base = -(-(24 + length) // 64) * 64
    kernels = json.loads(data[24 : 24 + length])["kernels"]
    if variants:
        kernels = [variant for kernel in kernels for variant in kernel.get("variants", [])]
    sections = [kernel.get("spirv") for kernel in kernels]
    return [data[base + s["offset"] :][: s["size"]] for s in sections if s]


def validate_kernels(path):
    newer = [validator for validator in [NEWER_VULKAN / "bin/spirv-val"] if validator.exists()]
    for variants, validators, version in ((False, ["spirv-val", *newer], 2), (True, newer, 3)):
        for kernel, validator in product(read_kernels(path, variants), validators):
            command = [validator, "--target-env", f"vulkan1.{version}", "-"]
            subprocess.run(command, input=kernel, check=True)


def compile_file(program, folder, *flags):
    """Compile, and validate every SPIR-V module."""
    output = folder / "model.symx"
    result = call("shape-compile", save_program(program, folder), *flags, "-o", output)
    if result.returncode != 0:
        assert result.returncode == 1, result.stderr
        assert not output.exists()
        raise symshape.CompileError(result.stderr)
    validate_kernels(output)
    return output


@dataclass(frozen=True)
class Target:
    """Compiles for one device, in a test's own folder."""

    flag: str
    folder: Path

    def compile(self, program, *flags):
        return symshape.load(compile_file(program, self.folder, self.flag, *flags))


def get_section(explanation, title):
    """Return the lines under a heading of the last version's explanation."""
    lines = explanation.rpartition(f"\n  {title}:")[2].splitlines()[1:]
    return [line.strip() for line in takewhile(lambda line: line.startswith("    "), lines)]


def export(function, example, dynamic_shapes=None):
    """Export a function of tensors."""

    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    shapes = None if dynamic_shapes is None else (tuple(dynamic_shapes),)
    return torch.export.export(Module(), tuple(example), dynamic_shapes=shapes)


def assert_matches(actual, expected):
    assert len(actual) == len(expected)
    for number, (ours, theirs) in enumerate(zip(actual, map(np.asarray, expected), strict=True)):
        label = f"output {number}"
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), label
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, err_msg=label)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=label)
