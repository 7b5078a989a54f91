"""The CUDA runtime on the mock driver, and that the mock notices broken kernels."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.export import Dim

import symshape
from cases import assert_matches
from support import PACKAGES, ROOT, call, compile_file, export

WEIGHT = torch.randn(8, 8)


def layer(x):
    return ((x @ WEIGHT).softmax(1), x.exp())


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    program = export(layer, [torch.ones(4, 8)], [{0: Dim("n")}])
    return compile_file(program, tmp_path_factory.mktemp("cuda"), "--target=cuda")


def run(model, folder):
    np.save(folder / "x.npy", np.ones((3, 8), np.float32))
    return call("shape-run", model, "--input", folder / "x.npy", "--output-dir", folder)


def test_any_thread_may_load_call_and_free(compiled):
    models = [symshape.load(compiled) for _ in range(3)]

    def work(rows):
        x = torch.randn(rows, 8)
        for model in (models.pop(), symshape.load(compiled)):
            assert_matches(model(x), layer(x))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, (1, 70, 600)))


def test_devices_are_listed_and_chosen(compiled):
    assert "cuda: Mock Ampere, compute capability 8.0" in call("shape-run", "--list-devices").stdout
    with pytest.raises(RuntimeError, match="no CUDA device named 'abacus'"):
        symshape.load(compiled, device="abacus")
    with pytest.raises(RuntimeError, match=r"has compute capability 7\.5, but 8\.0 is needed"):
        symshape.load(compiled, device="Turing")


@pytest.mark.parametrize(
    ("library", "message"),
    [
        (os.devnull, "no CUDA driver is installed"),
        (PACKAGES / "torch/lib/libc10.so", "the CUDA driver is too old: it lacks cu"),
    ],
)
def test_a_driver_that_is_unusable(compiled, tmp_path, monkeypatch, library, message):
    shutil.copyfile(library, tmp_path / "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    result = run(compiled, tmp_path)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert f"cuda: none ({message}" in call("shape-run", "--list-devices").stdout


def test_a_driver_without_devices(compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "the CUDA driver cannot start: no CUDA-capable" in run(compiled, tmp_path).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"cuda"', b'"tuba"', "is for the unknown target 'tuba'"),
        (b"ex2.approx", b"ex3.approx", "cannot load the kernel"),
        (b"+8];", b"+9];", "an access is misaligned"),
        (b"ld.global.b64", b"ld.shared.b64", "outside every allocation"),
    ],
)
def test_broken_kernels_are_errors(compiled, tmp_path, old, new, message):
    (tmp_path / "broken.symx").write_bytes(compiled.read_bytes().replace(old, new))
    result = run(tmp_path / "broken.symx", tmp_path)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_the_mock_shows_a_missing_barrier(compiled, tmp_path):
    broken = tmp_path / "broken.symx"
    broken.write_bytes(compiled.read_bytes().replace(b"bar.sync", b"//r.sync"))
    x = torch.randn(40, 8)
    assert not np.allclose(symshape.load(broken)(x)[0], layer(x)[0], atol=1e-3)


def test_the_declarations_match_nvidias_header():
    headers = ("-I", ROOT / "lib/Runtime", "-isystem", PACKAGES / "nvidia/cu13/include")
    source = ROOT / "test/CUDA/declarations.cpp"
    result = call("clang++-22", "-std=c++17", "-fsyntax-only", *headers, source)
    assert result.returncode == 0, result.stderr


def test_the_benchmark_runs_on_tiny_models_without_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    script = ROOT / "tools/benchmarks/gpu.py"
    only = ("--models", "minilm", "--checks", "custom_op")
    result = call(sys.executable, script, "prepare", tmp_path, "--tiny", *only)
    assert result.returncode == 0, result.stderr
    monkeypatch.delenv("PYTHONPATH")
    result = call(sys.executable, tmp_path / "python/gpu.py", "run", "--peers", "eager")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "cuda: 1 of 1 workloads pass" in result.stdout
    assert "| minilm: length | cuda, ms | vulkan, ms | eager, ms |" in result.stdout
