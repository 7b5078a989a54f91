"""torch.compile(backend="symshape")."""

import gc
import weakref

import pytest
import torch
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch._dynamo.utils import counters
from torch.testing import assert_close

from symshape import _backend


@pytest.fixture
def compilations(monkeypatch):
    """The arguments of each run of our compiler."""
    calls, original = [], _backend.compile_to_file

    def record(*args, **kwargs):
        calls.append(args)
        original(*args, **kwargs)

    monkeypatch.setattr(_backend, "compile_to_file", record)
    return calls


def compile_whole(function, **options):
    return torch.compile(function, backend="symshape", fullgraph=True, **options)


def make_layer():
    return nn.Sequential(nn.Linear(8, 32), nn.LayerNorm(32), nn.Dropout(), nn.Linear(32, 4)).eval()


@pytest.mark.parametrize("dynamic", [None, True])
def test_no_more_graphs_than_dynamo_makes_for_any_backend(dynamic, compilations):
    layer = make_layer()

    def function(x, count, scale):
        y = layer(x.flatten(0, 1))[:5] * scale
        return y.repeat(count, 1), x.shape[1] // 2

    sizes = [(2, 3, 2), (4, 3, 2), (5, 9, 3), (2, 2, 4), (1, 7, 5), (8, 8, 2), (3, 0, 2), (6, 7, 9)]
    graphs = []
    for backend in ("eager", "symshape"):
        torch.compiler.reset()
        counters.clear()
        compiled = torch.compile(function, backend=backend, dynamic=dynamic, fullgraph=True)
        for number, (rows, columns, count) in enumerate(sizes):
            inputs = torch.randn(rows, columns, 8), count, number + 0.5
            assert_close(compiled(*inputs), function(*inputs))
        graphs.append(counters["stats"]["unique_graphs"])
    assert len(compilations) <= graphs[1] == graphs[0] < len(sizes)


def test_the_cache_serves_other_weights_and_sizes(compilations, tmp_path):
    for rows in (5, 9):
        torch.compiler.reset()
        layer, x = make_layer(), torch.randn(rows, 8)
        assert_close(compile_whole(layer, dynamic=True)(x), layer(x))
    assert len(compilations) == 1

    (entry,) = (tmp_path / "cache/graphs").iterdir()
    (tmp_path / "short").write_bytes(entry.read_bytes()[:99])
    (tmp_path / "short").replace(entry)
    torch.compiler.reset()
    assert_close(compile_whole(layer, dynamic=True)(x), layer(x))
    layer[1].eps = 0.5
    assert_close(compile_whole(layer, dynamic=True)(x), layer(x))
    assert len(compilations) == 3


def test_code_that_the_graph_does_not_show_is_not_cached():
    for shift in (1, 2):
        torch.compiler.reset()
        hidden = torch.compiler.allow_in_graph(lambda x, shift=shift: x + shift)
        assert compile_whole(lambda x, f=hidden: f(x))(torch.zeros(2)).tolist() == [shift] * 2


def test_changes_to_weights_are_seen(compilations):
    layer, x = make_layer(), torch.randn(3, 8)
    compiled, weight = compile_whole(layer), layer[0].weight
    for change in (
        lambda: None,
        lambda: weight[5, 3].add_(4),
        lambda: weight.data.mul_(-2),
        lambda: setattr(weight, "data", torch.randn(32, 8)),
        lambda: layer.load_state_dict(make_layer().state_dict()),
        lambda: setattr(layer[0], "weight", nn.Parameter(torch.randn(32, 8))),
    ):
        change()
        assert_close(compiled(x), layer(x))
    assert len(compilations) == 1


def test_weights_that_are_not_frozen_are_read_on_each_call():
    layer, x = make_layer(), torch.randn(3, 8)
    compiled = compile_whole(layer, options={"freeze": False})
    compiled(x)
    layer[0].weight.data[5, 3] = 9
    assert_close(compiled(x), layer(x))


def test_one_graph_serves_many_modules_and_lets_them_go(compilations):
    compiled, x = compile_whole(lambda layer, x: layer(x)), torch.randn(3, 8)
    layers = [make_layer() for _ in range(3)]
    assert_close([compiled(each, x) for each in layers * 2], [each(x) for each in layers * 2])
    storage = weakref.ref(layers.pop()[0].weight.untyped_storage())
    gc.collect()
    assert (len(compilations), storage()) == (1, None)


def test_writes_to_inputs_buffers_and_parameters():
    class Writer(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.calls = nn.Parameter(torch.ones(3)), nn.Buffer(torch.zeros(()))

        def forward(self, x):
            self.calls.add_(1)
            x[1:] += self.gain.mul_(2)[1:]
            return x * self.calls

    ours, theirs, x, y = Writer(), Writer(), torch.zeros(3), torch.zeros(3)
    compiled = compile_whole(ours)
    for _ in range(3):
        assert_close((compiled(x), x, ours.state_dict()), (theirs(y), y, theirs.state_dict()))


def test_outputs_alias_and_lie_as_in_eager():
    def function(x):
        y = x.T * 2
        return x[1:, : x.shape[1] // 2], y, y.T.view(-1).add_(1), x.mul_(3).unbind()[0], x.T.sin()

    ours = torch.randn(4, 6)
    theirs = ours.clone()
    actual, expected = compile_whole(function, dynamic=True)(ours), function(theirs)
    assert_close(actual, expected, check_stride=True)
    for results in (actual, expected):
        for number, result in enumerate(results):
            result += number + 1
    assert_close((ours, actual), (theirs, expected))


def test_a_write_to_a_returned_view_is_done_once():
    def function(x):
        row = x[4]
        row += 1
        activations = nn.LeakyReLU(0.1, inplace=True)(x[0]), nn.ELU(inplace=True)(x[1])
        return (
            *activations,
            x[2].mul_(2),
            torch.sin_(x[3]),
            row,
            x[5].copy_(x[6]),
            x[6].contiguous(),
        )

    ours = -torch.rand(7, 3)
    theirs = ours.clone()
    assert_close((compile_whole(function)(ours), ours), (function(theirs), theirs))


def test_shapes_that_change_in_place():
    x = torch.randn(4, 3)
    assert_close(compile_whole(lambda x: x[1:].t_().sin().unsqueeze_(0))(x), x[1:].T.sin()[None])
    with pytest.raises(BackendCompilerFailed, match="shape changes in place"):
        compile_whole(lambda x: x[1:].t_())(x)


def test_graph_breaks_sizes_from_data_and_control_flow():
    def function(x):
        kept = x[x > 0]
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return kept * int((x > 1).sum()), y

    for options in ({}, {"fullgraph": True}):
        torch.compiler.reset()
        compiled = torch.compile(function, backend="symshape", dynamic=True, **options)
        for x in (torch.randn(9) + 1, torch.randn(30) - 1):
            assert_close(compiled(x), function(x))


def test_a_graph_with_no_tensor_among_its_inputs():
    compiled = compile_whole(lambda n: torch.arange(n, dtype=torch.bfloat16), dynamic=True)
    assert_close(compiled(5), torch.arange(5, dtype=torch.bfloat16))


def test_inference_mode_and_autocast():
    with torch.inference_mode(), torch.autocast("cpu"):
        layer, x = nn.Linear(8, 4), torch.randn(3, 8)
        assert_close(compile_whole(layer)(x), layer(x))


def test_training_is_an_error_and_not_a_wrong_gradient():
    layer, x = make_layer(), torch.randn(3, 8)
    with torch.enable_grad():
        result = compile_whole(layer)(x)
        assert_close(result, layer(x))
        with pytest.raises(RuntimeError, match="gives no gradients"):
            result.sum().backward()


def test_an_unsupported_operator_is_named():
    with pytest.raises(BackendCompilerFailed, match=r"unsupported operator aten\.linalg_inv"):
        compile_whole(lambda x: torch.linalg.inv(x))(torch.eye(3))
