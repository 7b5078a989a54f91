"""What shape-compile says of programs and files that it cannot take."""

import inspect
import json
import zipfile

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from support import call, compile_file, export, save_program
from symshape import CompileError


def test_lists_all_unsupported_operators(tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            y = torch.lgamma(x)
            return torch.digamma(y) + torch.lgamma(y)

    with pytest.raises(CompileError) as error:
        compile_file(torch.export.export(Model(), (torch.ones(3),)), tmp_path)
    start = inspect.getsourcelines(Model.forward)[1]
    assert str(error.value).splitlines() == [
        f"{__file__}:{start + line}: error: unsupported operator aten.{name}"
        for line, name in [(1, "lgamma"), (2, "digamma"), (2, "lgamma")]
    ]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: F.dropout(x, training=True), "eval mode"),
        (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5), "eval mode"),
        (
            lambda x: x + torch.ops.aten.sym_storage_offset(x[x.sum().long().item() :]),
            "layout of a view",
        ),
        (lambda x: F.batch_norm(x, x[0] + 1, x[0] + 2, training=True), "eval mode"),
        (lambda x: torch.linalg.norm(x, 2, (0, 1)), "singular values"),
        (lambda x: x.unfold(1, 2, 1).select_scatter(x[:, :2], 2, 0), "an element twice"),
        (lambda x: x.unfold(1, 2, 1)[0].slice_scatter(x[:1, :2], 0, 0, 1), "an element twice"),
        (lambda x: x.as_strided((3, 3), (1, 1)).diagonal_scatter(x[0]), "an element twice"),
        (lambda x: x.to(torch.complex64), "dtype complex64"),
        (lambda x: x.clone().fill_(2 + 0j), "argument of the kind as_complex"),
        (lambda x: (x, "text"), "must be a tensor or a number"),
    ],
)
def test_unsupported_uses(tmp_path, function, message):
    with pytest.raises(CompileError, match=message):
        compile_file(export(function, [torch.ones(3, 3)]), tmp_path)


def test_an_index_of_floats(tmp_path):
    program = export(lambda x, index: x[index], [torch.ones(3), torch.arange(3)])
    x, _, index, _ = program.graph.nodes
    index.args = x, [x]
    with pytest.raises(CompileError, match="an index must hold integers"):
        compile_file(program, tmp_path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Softmax(1))
    program = torch.export.export(module, (torch.ones(4, 3),), dynamic_shapes=({0: Dim("n")},))
    return save_program(program, tmp_path_factory.mktemp("saved"))


def rewrite(saved, folder, suffix, change):
    """Zip the archive again, compressed, with `change` applied to one entry."""
    path = folder / "changed.pt2"
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(suffix) else old.read(name))
    return path


NODES = ("graph_module", "graph", "nodes")
VALUES = ("graph_module", "graph", "tensor_values")
SIGNATURE = ("graph_module", "signature")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("schema_version", "major"), 9, "export schema 9"),
        (("schema_version", "minor"), 8, r"export schema 8\.8"),
        ((*VALUES, "input", "layout"), 2, "layout sparse_csr"),
        ((*VALUES, "input", "dtype"), 99, "dtype number 99"),
        ((*SIGNATURE, "input_specs", 1), {"token": {}}, "input of the kind token"),
        ((*SIGNATURE, "output_specs", 0), {"loss_output": {}}, "output of the kind loss_output"),
        ((*NODES, 1, "inputs", 1, "arg"), {"as_int_lists": [[1]]}, "kind as_int_lists"),
        ((*NODES, 1, "inputs", 1, "arg"), {"as_int": 10**1001}, "at most 1000 digits"),
        (("guards_code",), ["open('x')"], "cannot enforce the recorded guard"),
        (("guards_code",), ["L['input'].size()[1] == 4"], "invalid at every shape"),
        (NODES, 7, "expected array"),
        ((*NODES, 1, "inputs", 1, "arg"), {"as_int": 5}, "dimension 5 is out of range"),
        ((*NODES, 1, "inputs", 1, "arg"), {"as_string": "x"}, "'dim' must be Dim"),
        ((*NODES, 1, "inputs", 1, "name"), "axis", "'axis' is not supported"),
        ((*NODES, 0, "inputs", 0, "arg"), {"as_tensor": {"name": "q"}}, "not a known value"),
        ((*VALUES, "linear", "sizes"), [], "rank and dtype"),
    ],
)
def test_damaged_graphs(saved, tmp_path, path, value, message):
    def change(text):
        entry = model = json.loads(text)
        for key in path[:-1]:
            entry = entry[key]
        entry[path[-1]] = value
        return json.dumps(model)

    with pytest.raises(CompileError, match=message):
        compile_file(rewrite(saved, tmp_path, "model.json", change), tmp_path)


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("weight_0", lambda data: data[:-1], "less data than its shape needs"),
        ("weights_config.json", lambda data: b'{"config": {}}', "is not in the archive"),
        ("weights_config.json", lambda data: data.replace(b"false", b"true"), "is pickled"),
        ("model.json", lambda data: data[:99], "model.json"),
        ("byteorder", lambda data: b"big", "byteorder is 'big'"),
        ("archive_version", lambda data: b"1", "archive_version is '1'"),
    ],
)
def test_damaged_entries(saved, tmp_path, suffix, change, message):
    with pytest.raises(CompileError, match=message):
        compile_file(rewrite(saved, tmp_path, suffix, change), tmp_path)


def test_other_files(saved, tmp_path):
    path = tmp_path / "other.pt2"
    with pytest.raises(CompileError, match="No such file"):
        compile_file(path, tmp_path)
    path.write_bytes(saved.read_bytes()[:999])
    with pytest.raises(CompileError, match=r"not a complete \.pt2 archive"):
        compile_file(path, tmp_path)
    torch.save({}, path)
    with pytest.raises(CompileError, match=r"torch\.export\.save"):
        compile_file(path, tmp_path)


def test_bad_options(saved, tmp_path):
    output = tmp_path / "model.symx"
    for flags, message in [
        ([], "with -o"),
        (["-o", saved], "would overwrite the input"),
        (["-o", output, "--external-weights", output], "two files"),
        (["-o", output, "--cpu=z80"], "unknown CPU"),
        (["-o", tmp_path / "absent/model.symx"], "No such file"),
    ]:
        result = call("shape-compile", saved, *flags)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
