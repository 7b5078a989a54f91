"""Jagged nested tensors through both routes, against the same code on each row."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.utils import counters
from torch.nested import nested_tensor_from_jagged
from torch.testing import assert_close

import symshape

WIDTH = 16


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.first, self.second = nn.LayerNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 24), nn.GELU(), nn.Dropout(), nn.Linear(24, WIDTH)
        )

    def forward(self, x):
        heads = (t.unflatten(-1, (2, -1)).transpose(1, 2) for t in self.project(x).chunk(3, -1))
        attended = F.scaled_dot_product_attention(*heads).transpose(1, 2)
        x = self.first(x + self.mix(attended.reshape(x.size(0), x.size(1), WIDTH)))
        return self.second(x + self.mlp(x))


def make_jagged(*lengths, values=None):
    values = torch.randn(sum(lengths), WIDTH) if values is None else values
    return nested_tensor_from_jagged(values, torch.tensor([0, *lengths]).cumsum(0))


def make_views():
    base = torch.randn(40, 2 * WIDTH)
    return [
        make_jagged(3, 5, 2),
        make_jagged(2, 0, 70, 9),
        make_jagged(4, 7, values=base.view(-1, WIDTH)[5:16]),
        make_jagged(6, 1, 2, values=base[3:12, 4 : 4 + WIDTH]),
        make_jagged(30, 50, values=base.view(-1, WIDTH)),
    ]


def make_gaps():
    starts, lengths = torch.tensor([1, 0, 4]), torch.tensor([3, 6, 2])
    return torch.nested.narrow(torch.randn(3, 7, WIDTH), 1, starts, lengths, layout=torch.jagged)


def assert_rows_match(actual, function, *inputs):
    rows = zip(*(x.unbind() for x in inputs), strict=True)
    expected = [function(*(x[None] for x in row))[0] for row in rows]
    assert_close(list(actual.unbind()), expected, rtol=1e-4, atol=1e-4, equal_nan=True)


def test_one_model_takes_every_view(tmp_path):
    encoder = Encoder().eval()
    symshape.compile(encoder, (make_jagged(1),)).save(tmp_path / "model.symx")
    model = symshape.load(tmp_path / "model.symx")
    for x in (*make_views(), make_gaps(), make_jagged(1), make_jagged(0, 0)):
        result = model(x)
        assert result.shape == x.shape and result.offsets() is x.offsets()
        assert_rows_match(result, encoder, x)

    x = make_jagged(3, 4)
    values, offsets, lengths = model((x.values().numpy(), x.offsets().numpy()))
    assert (offsets.tolist(), lengths) == ([0, 3, 7], None)
    assert_close(torch.from_numpy(values), model(x).values())
    with pytest.raises(symshape.RefusedError, match="offsets must not decrease"):
        model(nested_tensor_from_jagged(x.values(), torch.tensor([0, 7, 3])))
    with pytest.raises(symshape.RefusedError, match="x must be a jagged tensor"):
        model(torch.ones(2, 3, WIDTH))


def test_the_backend_compiles_an_encoder_as_one_graph():
    encoder, graphs = Encoder().eval(), []
    # PyTorch cannot trace the attention, so its share of the graphs is counted without that.
    for function, backend in ((encoder.mlp, "eager"), (encoder, "symshape")):
        torch.compiler.reset()
        counters.clear()
        compiled = torch.compile(function, backend=backend, dynamic=True, fullgraph=True)
        for x in make_views():
            assert_rows_match(compiled(x), function, x)
        graphs.append(counters["stats"]["unique_graphs"])
    assert graphs[0] == graphs[1] < len(make_views())


def attend(x, **options):
    query = x.view(x.size(0), x.size(1), 4, WIDTH // 4).transpose(1, 2)
    return F.scaled_dot_product_attention(query, query[:, :2].sin(), query[:, 2:], **options)


FUNCTIONS = {
    "pointwise": lambda x: torch.where(x > 0, 1 - x, torch.ones(WIDTH) / x.exp()).clamp_(max=3),
    "softmax": lambda x: x.softmax(1) + F.softmax(x, dim=-1),
    "centre": lambda x: x - x.mean(1, keepdim=True),
    "pool": lambda x: x.transpose(1, 2).sum(2) + x.amax(dim=(1, 2))[:, None],
    "numpy": lambda x: x.sum(axis=-1, keepdims=True) - torch.mean(x, axis=1, keepdims=True),
    "parts": lambda x: torch.cat(x.split([4, 12], 2)[::-1], -1)[..., 1:] @ torch.ones(15, 2),
    "attention": lambda x: attend(x, is_causal=True, scale=0.3, enable_gqa=True),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_operators(function):
    model = symshape.compile(function, (make_jagged(3, 5),))
    for x in (make_jagged(4, 1, 9), make_gaps()):
        assert_rows_match(model(x), function, x)


def test_padding_and_tensors_made_inside():
    def function(values, offsets):
        x = torch.nested.nested_tensor_from_jagged(values * 2, offsets)
        return x.to_padded_tensor(-1, (x.size(0), 6, WIDTH)), x.sum(1), x.sin()

    x, y = make_jagged(3, 5), make_jagged(4, 1, 6)
    model = symshape.compile(function, (x.values(), x.offsets()))
    for run in (model, torch.compile(function, backend="symshape", dynamic=True, fullgraph=True)):
        *dense, jagged = run(y.values(), y.offsets())
        *expected, sines = function(y.values(), y.offsets())
        assert_close((dense, jagged.unbind()), (expected, sines.unbind()))


def test_two_ragged_dimensions_must_agree():
    model = symshape.compile(lambda x, y: x * y, (make_jagged(3, 5), make_jagged(3, 5)))
    x, y = make_jagged(2, 6, 1), make_jagged(2, 6, 1)
    assert_rows_match(model(x, y), torch.mul, x, y)
    with pytest.raises(symshape.RefusedError, match="must be the same"):
        model(x, make_jagged(6, 2, 1))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.cumsum(1),
        lambda x: x.flip(1),
        lambda x: x.sum(0),
        lambda x: x[:, 1:],
        lambda x: x.flatten(1),
        lambda x: x.transpose(0, 2),
        lambda x: x.transpose(1, 2) @ x,
        lambda x: x + torch.ones(8, WIDTH),
    ],
)
def test_what_would_mix_rows_is_an_error(function):
    with pytest.raises(NotImplementedError, match="on a jagged tensor"):
        symshape.compile(function, (make_jagged(3, 5),))
