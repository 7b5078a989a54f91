"""Models and the runtime, cross-compiled for AArch64 and run under qemu-user."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from projects import WORK, build, cmake
from torch.export import Dim

import symshape
from cases import run_cases
from support import ROOT, assert_matches, call, compile_file, export
from test_conformance import get_fixture

TRIPLE = "--triple=aarch64-linux-gnu"
QEMU = ("qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu")


@pytest.fixture(scope="module")
def prefix():
    """The runtime alone, with LLVM and MLIR out of reach."""
    folder = build(
        ROOT,
        "aarch64",
        f"--toolchain={ROOT}/cmake/aarch64-linux-gnu.cmake",
        "-DSYMSHAPE_BUILD_COMPILER=OFF",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON",
        "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON",
    )
    cmake("--install", folder, "--prefix", WORK / "aarch64-prefix", "--strip")
    return WORK / "aarch64-prefix"


def emulate(prefix, program, folder):
    """Compile a program, and return a model that runs in the emulator."""
    model = compile_file(program, folder, TRIPLE)

    def run(*inputs):
        shutil.rmtree(folder / "out", ignore_errors=True)
        flags = ["--output-dir", folder / "out"]
        for number, array in enumerate(inputs):
            np.save(folder / f"input{number}.npy", array)
            flags += ["--input", folder / f"input{number}.npy"]
        result = call(*QEMU, prefix / "bin/shape-run", model, *flags)
        if result.returncode == 3:
            raise symshape.RefusedError(result.stderr)
        assert result.returncode == 0, result.stderr
        count = len(list(folder.glob("out/output*.npy")))
        return tuple(np.load(folder / f"out/output{number}.npy") for number in range(count))

    return SimpleNamespace(run=run)


def test_the_stripped_runtime_is_under_a_megabyte(prefix):
    (library,) = prefix.glob("lib*/libSymShapeRuntime.so")
    assert library.stat().st_size < 1_000_000


@pytest.mark.parametrize("name", ["llama_kv", "resnet", "moe"])
def test_matches_eager(prefix, name, tmp_path):
    fixture = get_fixture(name)
    run_cases(emulate(prefix, fixture / "model.pt2", tmp_path), fixture)


def test_narrow_floats_need_no_newer_processor(prefix, tmp_path):
    def function(x):
        halves = [x.to(dtype) * 3 for dtype in (torch.float16, torch.bfloat16)]
        return *(half.float() for half in halves), x.double().half().float(), x.double().erf()

    model = emulate(prefix, export(function, [torch.ones(4)], [{0: Dim("n")}]), tmp_path)
    x = torch.randn(37)
    assert_matches(model.run(x), function(x))


def test_another_processor_says_what_to_do(prefix, tmp_path):
    source, model = ROOT / "docs/examples/attention.mlir", tmp_path / "model.symx"
    for triple, runner in [
        (TRIPLE, ["shape-run"]),
        ("--triple=x86_64-linux-gnu", [*QEMU, prefix / "bin/shape-run"]),
    ]:
        compile_file(source, tmp_path, triple)
        result = call(*runner, model, "--describe")
        assert (result.returncode, "--triple" in result.stderr) == (1, True), result.stderr
