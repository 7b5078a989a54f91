"""Files in and out of shape-run, and the runtime's own promises."""

import io
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.export import Dim

import symshape
import zoo
from support import IS_SANITIZED, ROOT, assert_matches, call, compile_file, export, save_program


class Tied(torch.nn.Module):
    """Its weights are tied, strided, and not all in the state dict."""

    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(5, 5), torch.nn.Linear(5, 5)
        self.second.weight = self.first.weight
        self.register_buffer("shift", torch.randn(5, 7).T[2], persistent=False)
        self.requires_grad_(False)

    def forward(self, x):
        return self.second(self.first(x).tanh()) + self.shift


@pytest.fixture(scope="module")
def module():
    return Tied()


@pytest.fixture(scope="module")
def program(module):
    return torch.export.export(module, (torch.ones(4, 5),), dynamic_shapes=({0: Dim("n")},))


@pytest.fixture(scope="module")
def compiled(program, tmp_path_factory):
    return compile_file(program, tmp_path_factory.mktemp("modèle à part"))


def run(model, array, folder, *flags):
    np.save(folder / "input.npy", array)
    result = call(
        "shape-run", model, "--input", folder / "input.npy", "--output-dir", folder, *flags
    )
    assert result.returncode == 0, result.stderr
    return [np.load(folder / "output0.npy")]


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4")])
def test_any_layout_gives_one_result(module, compiled, tmp_path, layout):
    x = torch.randn(3, 5)
    assert_matches(run(compiled, layout(x.numpy()), tmp_path), [module(x)])
    assert_matches(symshape.load(compiled)(layout(x.numpy())), [module(x)])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_any_header_version_and_a_pipe(module, compiled, tmp_path, version):
    x, file = torch.randn(3, 5), io.BytesIO()
    np.lib.format.write_array(file, x.numpy(), version)
    command = ["shape-run", compiled, "--input", "/dev/stdin", "--output-dir", tmp_path / "à b"]
    subprocess.run(command, input=file.getvalue(), check=True)
    assert_matches([np.load(tmp_path / "à b/output0.npy")], [module(x)])


def test_an_array_from_python_2(module, compiled, tmp_path):
    x, path = torch.randn(3, 5), tmp_path / "old.npy"
    np.save(path, x.numpy())
    path.write_bytes(path.read_bytes().replace(b"(3, 5), }  ", b"(3L, 5L), }"))
    call("shape-run", compiled, "--input", path, "--output-dir", tmp_path)
    assert_matches([np.load(tmp_path / "output0.npy")], [module(x)])


def test_an_archive_that_was_unpacked_and_zipped_again(module, program, tmp_path):
    with zipfile.ZipFile(save_program(program, tmp_path)) as archive:
        archive.extractall(tmp_path / "modèle à part")
    again = shutil.make_archive(tmp_path / "copie été", "zip", tmp_path, "modèle à part")
    with zipfile.ZipFile(again, "a") as archive:
        # What the Finder adds.
        archive.writestr("__MACOSX/modèle à part/model/models/._model.json", b"\0\5\26\7")
        archive.writestr("modèle à part/.DS_Store", b"\0")
    x = torch.randn(3, 5)
    assert_matches(run(compile_file(Path(again), tmp_path), x.numpy(), tmp_path), [module(x)])


def test_mlir_as_windows_saves_it(tmp_path):
    text = (ROOT / "docs/examples/checks.mlir").read_text()
    (tmp_path / "saved.mlir").write_text(text, "utf-8-sig", newline="\r\n")
    model = compile_file(tmp_path / "saved.mlir", tmp_path)
    assert run(model, np.ones(3, np.float32), tmp_path)[0].tolist() == [1] * 3 + [0] * 5


def test_bfloat16_travels_as_float32(tmp_path):
    x = torch.randn(40)
    model = compile_file(export(lambda x: x * 3, [x.bfloat16()]), tmp_path)
    assert_matches(run(model, x.numpy(), tmp_path), [(x.bfloat16() * 3).float()])


@pytest.mark.parametrize("device", ["cpu", "vulkan", "cuda"])
def test_external_weights(module, program, tmp_path, device):
    weights, x = tmp_path / "weights.safetensors", torch.randn(3, 5)
    model = compile_file(program, tmp_path, f"--target={device}", f"--external-weights={weights}")
    assert_matches(run(model, x.numpy(), tmp_path, "--weights", weights), [module(x)])
    stored = safetensors.torch.load(weights.read_bytes())
    assert torch.equal(stored["first.weight"], module.first.weight)

    retrained = Tied()
    retrained.shift = module.shift
    safetensors.torch.save_model(retrained, weights)
    assert_matches(symshape.load(model, weights=weights)(x), [retrained(x)])

    for tensors, message in [
        ({}, "lacks the weight 'first.weight'"),
        (stored | {"first.bias": torch.ones(4)}, r"'first.bias' .* requires float32\[5\]"),
    ]:
        safetensors.torch.save_file(tensors, weights)
        with pytest.raises(RuntimeError, match=message):
            symshape.load(model, weights=weights)
    with pytest.raises(RuntimeError, match="without its weights"):
        symshape.load(model)


def test_weights_are_not_silently_ignored(compiled):
    with pytest.raises(RuntimeError, match="holds its own weights"):
        symshape.load(compiled, weights=compiled)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is not a .symx file"),
        (lambda data: data[:8] + b"\x63" + data[9:], "has format version 99"),
        (lambda data: data[:-9], "is truncated"),
        (lambda data: data.replace(b'"target"', b'"tarxet"', 1), "is damaged"),
    ],
)
def test_bad_models(compiled, tmp_path, change, message):
    (tmp_path / "bad.symx").write_bytes(change(compiled.read_bytes()))
    result = call("shape-run", tmp_path / "bad.symx", "--describe")
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_bad_arrays(compiled, tmp_path):
    np.save(tmp_path / "text.npy", np.array(["a"]))
    np.save(tmp_path / "whole.npy", np.ones((3, 5), np.float32))
    whole = (tmp_path / "whole.npy").read_bytes()
    (tmp_path / "short.npy").write_bytes(whole[:-1])
    (tmp_path / "digits.npy").write_bytes(whole.replace(b"3, 5), }" + b" " * 50, b"1" * 58))
    for path, message in [
        (tmp_path / "absent.npy", "No such file"),
        (tmp_path / "text.npy", "does not hold an array of numbers"),
        (tmp_path / "short.npy", "is truncated"),
        (tmp_path / "digits.npy", "does not hold an array of numbers"),
        (compiled, "is not a .npy file"),
    ]:
        result = call("shape-run", compiled, "--input", path, "--output-dir", tmp_path)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_reports(compiled, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((3, 5), np.float32))
    printed = call(
        "shape-run",
        compiled,
        "--describe",
        "--benchmark",
        "--profile",
        "--input",
        tmp_path / "x.npy",
    )
    assert "x: float32[x.shape[0], 5]" in printed.stdout
    assert "median" in printed.stdout
    assert re.search(r"% +1 x matmul_\d+ +in aten\.", printed.stdout)
    assert "vulkan: llvmpipe" in call("shape-run", "--list-devices").stdout


def test_a_missing_device_is_named(program, tmp_path):
    model = compile_file(program, tmp_path, "--target=vulkan")
    with pytest.raises(RuntimeError, match="no Vulkan device named 'abacus'"):
        symshape.load(model, device="abacus")


def test_an_empty_variable_names_no_cache_folder(program, tmp_path, monkeypatch):
    model = compile_file(program, tmp_path, "--target=vulkan")
    monkeypatch.chdir(tmp_path)
    call(
        "env",
        "SYMSHAPE_CACHE=",
        "XDG_CACHE_HOME=",
        f"HOME={tmp_path}",
        "shape-run",
        model,
        "--describe",
    )
    assert list(tmp_path.rglob("pipelines")) == [tmp_path / ".cache/symshape/pipelines"]


def test_the_validation_layer_is_on(program, target):
    model = target.compile(program)
    if "target: vulkan" in model.explain():
        assert "libVkLayer_khronos_validation" in Path("/proc/self/maps").read_text()
    assert model(torch.ones(0, 5)).shape == (0, 5)


def test_threads_run_at_once(module, compiled):
    def work(seed):
        model = symshape.load(compiled, threads=3)
        for rows in np.random.default_rng(seed).integers(0, 9000, 30):
            x = torch.randn(rows, 5)
            assert_matches(model(x), [module(x)])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_the_runtime_needs_no_compiler_and_no_vulkan():
    libraries = call("ldd", shutil.which("shape-run")).stdout
    assert "SymShapeRuntime" in libraries
    assert not any(name in libraries for name in ("libLLVM", "libMLIR", "libvulkan", "libcuda"))


def test_the_demo():
    result = call(sys.executable, ROOT / "docs/examples/demo.py")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("    ids.shape[1] <= 512: ") == 2


@pytest.mark.skipif(IS_SANITIZED, reason="ASan holds on to freed memory")
def test_weights_are_not_copied_while_compiling(tmp_path):
    layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(64)))
    torch.export.save(torch.export.export(layers, (torch.ones(1, 1024),)), tmp_path / "big.pt2")
    # A child starts with the peak of the process that forks it, so a small one does that.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = ("shape-compile", tmp_path / "big.pt2", "-o", tmp_path / "big.symx")
    peak = int(call(sys.executable, "-c", script, *command).stdout) * 1024
    assert peak < (tmp_path / "big.symx").stat().st_size


def test_generation_with_a_cache_equals_transformers(target):
    generate = runpy.run_path(str(ROOT / "docs/examples/generate.py"))
    llama = zoo.WORKLOADS["llama"].module().model
    with torch.no_grad():
        step = generate["compile_step"](llama, target.name)
        theirs = llama.generate(torch.tensor([[5, 9, 4]]), max_new_tokens=12, eos_token_id=None)
    assert generate["generate"](step, [5, 9, 4], 12) == theirs[0].tolist()
