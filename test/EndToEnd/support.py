"""Helpers that the end-to-end tests share."""

import fcntl
import json
import os
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path

import torch

import symshape
from cases import assert_matches as assert_matches

BUILD = Path(symshape.__file__).parents[2]
CACHE = Path(os.environ["SYMSHAPE_CACHE"])
IS_SANITIZED = "asan" in os.getenv("LD_PRELOAD", "")
NEWER_VULKAN = CACHE / "vulkan"
PACKAGES = Path(torch.__file__).parents[1]
PTXAS = PACKAGES / "triton/backends/nvidia/bin/ptxas"
ROOT = Path(__file__).parents[2]


def fill_once(folder, fill):
    """Have `fill` write a folder of the cache, unless a run before or beside this one has."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            staging = Path(tempfile.mkdtemp(dir=folder.parent))
            fill(staging)
            staging.rename(folder)


def enable_validation(newer=False):
    """Turn on Vulkan's validation layer, with its synchronization checks."""
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    if newer:
        os.environ["VK_KHRONOS_VALIDATION_VALIDATE_SYNC"] = "true"
    else:
        feature = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
        os.environ["VK_LAYER_ENABLES"] = feature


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


def read_kernels(path, variants=False, kind="spirv"):
    """Return the SPIR-V or PTX modules of a .symx file, by the layout in docs/format.md."""
    data = path.read_bytes()
    _, _, length = struct.unpack_from("<8sQQ", data)
    base = -(-(24 + length) // 64) * 64
    kernels = json.loads(data[24 : 24 + length])["kernels"]
    if variants:
        kernels = [variant for kernel in kernels for variant in kernel.get("variants", [])]
    sections = [kernel.get(kind) for kernel in kernels]
    return [data[base + s["offset"] :][: s["size"]] for s in sections if s]


def validate_kernels(path):
    newer = [validator for validator in [NEWER_VULKAN / "bin/spirv-val"] if validator.exists()]
    for variants, validators, version in ((False, ["spirv-val", *newer], 2), (True, newer, 3)):
        for kernel, validator in product(read_kernels(path, variants), validators):
            command = [validator, "--target-env", f"vulkan1.{version}", "-"]
            subprocess.run(command, input=kernel, check=True)
    if modules := read_kernels(path, kind="ptx"):
        # The kernels of a model assemble as one module, under the first one's header.
        ptx = modules[0] + b"".join(each.partition(b".address_size 64")[2] for each in modules[1:])
        assert b".extern" not in ptx
        assembler = [PTXAS, "-arch=sm_80", "-O0", "--warning-as-error", "-o", os.devnull, "-"]
        subprocess.run(assembler, input=ptx, check=True)


def compile_file(program, folder, *flags):
    """Compile, and validate every GPU kernel."""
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

    @property
    def name(self):
        return self.flag.partition("--target=")[2] or "cpu"

    @property
    def is_gpu(self):
        return self.name != "cpu"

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
