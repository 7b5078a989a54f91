"""Specialization, versions, the policies for sizes 0 and 1, and explanations."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import symshape
from support import ROOT, assert_matches, call, compile_file, export, get_section

SEQ = "--name=seq=x.shape[0]"


class Layer(torch.nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.linear = torch.nn.Linear(64, 96).requires_grad_(False)

    def forward(self, x):
        return (self.linear(x).softmax(0),)


class Branching(Layer):
    def forward(self, x):
        y = self.linear(x)
        if x.shape[0] == 1:
            return (y.squeeze(0),)
        return (y + 1 if x.shape[0] % 2 == 0 else y - y.mean(0),)


def save(module, rows, path, size=Dim.AUTO):
    program = torch.export.export(module, (torch.ones(rows, 64),), dynamic_shapes=({0: size},))
    torch.export.save(program, path)
    return path


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    return save(Layer(), 5, tmp_path_factory.mktemp("layer") / "layer.pt2", Dim("n", max=512))


def test_versions_agree_and_share_weights(layer, target):
    versions = ["--specialize=seq == 1", "--specialize=seq % 64 == 0"]
    path = compile_file(layer, target.folder, target.flag, SEQ, *versions)
    model = symshape.load(path)
    for rows in (1, 64, 7, 1, 128, 0, 65):
        x = torch.randn(rows, 64)
        assert_matches(model(x), Layer()(x))
    with pytest.raises(symshape.RefusedError, match=r"^seq \(input 'x' dimension 0\) is 576, but"):
        model(torch.ones(576, 64))
    assert path.read_bytes().count(Layer().linear.weight.numpy().tobytes()) == 1
    if target.is_gpu:
        assert model.count().recordings == 3


def test_the_first_version_that_fits_is_chosen(target):
    version = """
    func.func @v{0}(%x: tensor<?xf32>) -> i64 attributes {{symshape.version = "v{0}"}} {{
      %n = symshape.sym_size %x, 0 : tensor<?xf32>
      %d = arith.constant {0} : index
      %zero = arith.constant 0 : index
      %r = arith.remui %n, %d : index
      %divides = arith.cmpi eq, %r, %zero : index
      symshape.guard %divides, "it must divide"
      %answer = arith.constant {0} : i64
      return %answer : i64
    }}"""
    model = target.compile("".join(map(version.format, (6, 2, 3))))
    assert [int(model(np.ones(n, np.float32))) for n in (12, 4, 9)] == [6, 2, 3]
    with pytest.raises(symshape.RefusedError, match=r"(?s)no version.*v6: .* is 5.*v2: .*v3: "):
        model(np.ones(5, np.float32))


def test_exports_down_different_branches(target):
    files = [save(Branching(), rows, target.folder / f"{rows}.pt2") for rows in (1, 4, 5)]
    model = target.compile(files[0], *files[1:])
    for rows in (3, 1, 2, 8, 9, 1):
        x = torch.randn(rows, 64)
        assert_matches(model(x), Branching()(x))
    with pytest.raises(symshape.RefusedError, match=r"(?s)for 1.pt2.*for 4.pt2.*for 5.pt2"):
        model(torch.ones(0, 64))


def test_exports_of_different_models_are_an_error(layer, tmp_path):
    other = save(Layer(seed=1), 5, tmp_path / "other.pt2")
    with pytest.raises(symshape.CompileError, match=r"'linear.weight' differs between the files"):
        compile_file(layer, tmp_path, other)


def test_a_version_that_is_never_chosen_is_reported(layer):
    conditions = ("seq % 2 == 0", "seq == 4", "seq > 512")
    result = call(
        "shape-compile", layer, SEQ, "--explain", *(f"--specialize={c}" for c in conditions)
    )
    assert result.returncode == 0
    assert "seq == 4 can never be chosen: earlier versions take all" in result.stderr
    assert "seq > 512 can never be chosen: its guards contradict" in result.stderr
    assert result.stdout.count("version") == 2


def test_sizes_that_examples_share_become_static(tmp_path):
    program = export(lambda x: (x.sum(1),), [torch.ones(2, 3, 4)], [(Dim.AUTO,) * 3])
    examples = ["--example=inputs_0=2x7x4", "--example=inputs_0=2x9x4"]
    model = symshape.load(compile_file(program, tmp_path, *examples))
    assert get_section(model.explain(), "inputs") == ["inputs_0: float32[2, inputs_0.shape[1], 4]"]
    assert_matches(model(torch.ones(2, 5, 4)), [torch.full((2, 4), 5.0)])
    with pytest.raises(symshape.RefusedError, match="dimension 2 is 3"):
        model(torch.ones(2, 5, 3))


def test_explanation(layer):
    text = call("shape-compile", layer, SEQ, "--explain").stdout
    assert get_section(text, "symbols") == ["seq (input 'x' dimension 0), 5 in the example"]
    assert get_section(text, "guards") == ["seq <= 512: the export records this maximum"]
    assert get_section(text, "checks at run time") == []
    assert get_section(text, "outputs") == ["0: float32[seq, 96]"]
    arena, live = get_section(text, "memory, in bytes")
    formula, example = arena.removeprefix("the arena: ").split(", which is ")
    assert example == f"{eval(formula, {'seq': 5})} in the example"
    assert eval(formula, {"seq": 100}) >= 100 * 96 * 4
    in_use = live.removeprefix("of which in use at one time, at most: ")
    assert all(eval(in_use, {"seq": n}) == eval(formula, {"seq": n}) for n in (1, 7, 500))


@pytest.mark.parametrize(
    ("policy", "accepted"),
    [
        ("exact", {(1, 1), (4, 4), (4, 1), (1, 4), (0, 1)}),
        ("oblivious", {(1, 1), (4, 4)}),
        ("specialize", {(1, 1)}),
    ],
)
def test_the_policies_differ_as_documented(target, policy, accepted):
    model = target.compile(ROOT / "docs/examples/size-one.mlir", f"--size-one={policy}")
    for sizes in ((1, 1), (4, 4), (4, 1), (1, 4), (0, 1), (4, 3)):
        x, y = map(torch.randn, sizes)
        if sizes in accepted:
            assert_matches(model(x, y), [x + y])
        else:
            with pytest.raises(symshape.RefusedError):
                model(x, y)


def test_a_derived_size_of_one_broadcasts(target):
    def add(x, y):
        return (x + y[:, ::2],)

    example = [torch.ones(3, 20), torch.ones(3, 40)]
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        program = export(add, example, [{1: Dim.DYNAMIC}] * 2)
    model = target.compile(program, "--derive-guards")
    x, y = torch.randn(3, 37), torch.randn(3, 73)
    assert_matches(model(x, y), add(x, y))


def test_an_open_squeeze_gets_a_version_for_each_rank(target):
    model = target.compile("""
    func.func @main(%x: tensor<?x?xf32>) -> tensor<*xf32> {
      %y = symshape.squeeze %x, 0 : tensor<?x?xf32> to tensor<*xf32>
      %z = arith.negf %y : tensor<*xf32>
      return %z : tensor<*xf32>
    }""")
    for rows in (1, 3, 0, 1):
        x = torch.randn(rows, 5)
        assert_matches(model(x), [-x.squeeze(0)])
