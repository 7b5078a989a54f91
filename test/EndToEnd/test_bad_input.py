"""Hostile files, exhausted resources and limits get a message, and leave no partial output."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import torch
from torch.export import Dim

from support import IS_SANITIZED, assert_matches, call, compile_file, export, save_program
from symshape import CompileError, RefusedError, load
from test_compile_errors import rewrite
from test_conformance import get_fixture


def assert_fails(result, message):
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    class Model(torch.nn.Linear):
        def forward(self, x):
            return x.sum(), super().forward(x)

    program = torch.export.export(
        Model(3, 9000), (torch.ones(4, 3),), dynamic_shapes=({0: Dim("n")},)
    )
    return save_program(program, tmp_path_factory.mktemp("saved"))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_files_that_are_no_export(tmp_path):
    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(tmp_path / "script.pt")
    torch.save({}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with zipfile.ZipFile(tmp_path / "plain.zip", "w") as archive:
        archive.writestr("notes.txt", "hello")
    for name in ("script.pt", "old.pth", "plain.zip"):
        with pytest.raises(CompileError, match=r"torch\.export\.save"):
            compile_file(tmp_path / name, tmp_path)


def test_a_flipped_bit_in_a_weight(saved, tmp_path):
    data = bytearray(saved.read_bytes())
    data[data.index(b"weight_0") + 999] ^= 1
    (tmp_path / "flipped.pt2").write_bytes(data)
    with pytest.raises(CompileError, match=r"the weight '\w+' is damaged"):
        compile_file(tmp_path / "flipped.pt2", tmp_path)


def test_a_failure_that_upstream_does_not_explain(tmp_path):
    source = """
    func.func @main(%x: tensor<?xf32>, %z: tensor<1xf32>) -> tensor<?xf32> {
      %n = tosa.dim %x {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
      %pads = tosa.concat_shape %n, %n : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
      %y = tosa.pad %x, %pads, %z : (tensor<?xf32>, !tosa.shape<2>, tensor<1xf32>) -> tensor<?xf32>
      return %y : tensor<?xf32>
    }"""
    with pytest.raises(CompileError, match="does not verify"):
        compile_file(source, tmp_path)


def test_names_stay_text(target, tmp_path, monkeypatch):
    name = '../$(touch hit)"; \\x {0} %s\n'
    module = torch.nn.Sequential()
    module.add_module(name.replace(".", ""), torch.nn.Linear(3, 2).requires_grad_(False))
    plain = torch.nn.Sequential()
    plain.add_module("placeholder", module[0])
    saved = save_program(torch.export.export(plain, (torch.ones(4, 3),)), tmp_path)
    escaped = json.dumps(name)[1:-1].encode()

    def rename(text):
        text = text.replace(b"placeholder", escaped).replace(b"linear.py", escaped)
        return text.replace(b'{"name": "input"}', b'{"name": "%b"}' % escaped).replace(
            b'"input": {', b'"%b": {' % escaped
        )

    monkeypatch.chdir(tmp_path)
    model = target.compile(rewrite(saved, tmp_path, ".json", rename))
    x = torch.randn(4, 3)
    assert_matches(model.run(x), [plain(x)])
    with pytest.raises(RefusedError) as refusal:
        model.run(torch.ones(4, 5))
    assert name in str(refusal.value)
    assert not list(tmp_path.rglob("*hit*"))


def test_a_weight_is_never_read_from_outside_the_archive(saved, tmp_path):
    (tmp_path / "outside").write_bytes(bytes(999_999))
    path = f"../../../../../../../..{tmp_path}/outside".encode()
    changed = rewrite(saved, tmp_path, "config.json", lambda text: text.replace(b"weight_0", path))
    with pytest.raises(CompileError, match="No such file"):
        compile_file(changed, tmp_path)


def test_a_full_disk_leaves_old_files_as_they_were(saved, tmp_path):
    model, weights, out = tmp_path / "model.symx", tmp_path / "weights", tmp_path / "out"
    limited = ("prlimit", "--fsize=60000")
    model.write_text("old")
    for flags in ([], ["--external-weights", weights], ["--emit=symshape"]):
        result = call(*limited, "shape-compile", saved, "-o", model, *flags)
        assert_fails(result, "File too large")
        assert list(tmp_path.iterdir()) == [model] and model.read_text() == "old"

    compile_file(saved, tmp_path)
    np.save(tmp_path / "x.npy", np.ones((9, 3), np.float32))
    result = call(*limited, "shape-run", model, "--input", tmp_path / "x.npy", "--output-dir", out)
    assert_fails(result, "output1.npy: File too large")
    assert not list(out.iterdir())


def test_a_link_is_written_through(saved, tmp_path):
    (tmp_path / "link.symx").symlink_to(compile_file(saved, tmp_path))
    call("shape-compile", saved, "--target=vulkan", "-o", tmp_path / "link.symx")
    assert "target: vulkan" in load(tmp_path / "model.symx").explain()


def test_memory_that_cannot_be_had(target):
    def spread(x):
        return (torch.arange(x.shape[0] ** 3).cumsum(0),)

    model = target.compile(export(spread, [torch.ones(4)], [{0: Dim("n", max=60000)}]))
    with pytest.raises(RuntimeError, match="out of memory"):
        model(torch.ones(60000))
    assert_matches(model(torch.ones(3)), spread(torch.ones(3)))


def test_compiling_without_enough_memory(saved, tmp_path):
    def widen(text):
        config = json.loads(text)
        config["config"]["bias"]["tensor_meta"] |= {
            "sizes": [{"as_int": 2**46}],
            "strides": [{"as_int": 0}],
        }
        return json.dumps(config)

    with pytest.raises(CompileError, match="out of memory"):
        compile_file(rewrite(saved, tmp_path, "weights_config.json", widen), tmp_path)


@pytest.mark.skipif(IS_SANITIZED, reason="qemu cannot map ASan's memory")
def test_a_processor_that_lacks_a_feature(saved, tmp_path):
    model = compile_file(saved, tmp_path, "--triple=x86_64-linux-gnu", "--cpu=x86-64-v4")
    result = call("qemu-x86_64", shutil.which("shape-run"), model, "--describe")
    assert_fails(result, "compiled for x86-64-v4, which this processor is not")


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        ("(" * 9999 + "1" + ")" * 9999, "nested more than 200 deep"),
        ("-" * 99999 + "1", "nested more than 200 deep"),
        ("9" * 101, "digits"),
        ("2 ** 65", "exponent"),
        ("(L['x'].size()[0] // 3 + L['x'].size()[0] // 5 + L['x'].size()[0] // 7) ** 64", "large"),
    ],
    ids=["brackets", "signs", "digits", "exponent", "size"],
)
def test_limits_on_expressions(saved, tmp_path, guard, message):
    def change(text):
        return json.dumps(json.loads(text) | {"guards_code": [guard]})

    with pytest.raises(CompileError, match=message):
        compile_file(rewrite(saved, tmp_path, "model.json", change), tmp_path)


def test_the_limit_on_json(saved, tmp_path):
    deep = "[" * 999_999
    with pytest.raises(CompileError, match="more than 256 levels"):
        compile_file(rewrite(saved, tmp_path, "model.json", lambda _: deep), tmp_path)
    (tmp_path / "questions.jsonl").write_text(deep)
    assert_fails(call("shape-prove", tmp_path / "questions.jsonl"), "more than 256 levels")


def test_the_limit_on_rank(tmp_path):
    x = torch.randn([2, 3] + [1] * 30)
    model = load(compile_file(export(torch.sin, [x]), tmp_path))
    assert_matches(model.run(x), [x.sin()])
    (tmp_path / "model.symx").unlink()
    with pytest.raises(CompileError, match="rank 33, but the limit is 32"):
        compile_file(export(torch.sin, [x[None]]), tmp_path)


def test_positions_past_2_to_the_32(tmp_path):
    """Untouched pages of the input take no memory."""
    program = export(
        lambda x, i: (x[i], x[-3:] + 1),
        [torch.ones(9, dtype=torch.int8), torch.tensor([1, 2])],
        [{0: Dim("n", min=4)}, None],
    )
    x, positions = np.zeros(2**32 + 9, np.int8), np.array([2**31 + 1, 2**32 + 7])
    x[positions] = 5, 6
    model = load(compile_file(program, tmp_path))
    assert_matches(model(x, positions), [x[positions], x[-3:] + 1])


@pytest.mark.parametrize("device", ["cpu", "vulkan", "cuda"])
@pytest.mark.parametrize("name", ["llama_kv", "resnet", "moe"])
def test_compiling_twice_gives_the_same_bytes(name, device, tmp_path):
    """The second run has one core, another folder, and so other addresses and threads."""
    source = get_fixture(name) / "model.pt2"
    copy = shutil.copy(source, tmp_path)
    core = min(os.sched_getaffinity(0))
    first, second = tmp_path / "first.symx", tmp_path / "second.symx"
    call("shape-compile", source, f"--target={device}", "-o", first)
    call("taskset", "-c", core, "shape-compile", copy, f"--target={device}", "-o", second)
    assert first.read_bytes() == second.read_bytes()
