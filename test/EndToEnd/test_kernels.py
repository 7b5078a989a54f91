"""Matmul and attention kernels, at the sizes where they change how they work."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import symshape
from support import assert_matches, call, export, save_program

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ANY = Dim("any")


def draw(*shape):
    """Small integers, whose products and sums are exact in every dtype's accumulator."""
    return torch.randint(-2, 3, shape).float()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", ["linear", "columns", "unaligned"])
def test_matmul(target, dtype, layout):
    depth, columns = (43, 1021) if layout == "unaligned" else (136, 1024)

    def multiply(x, weight, bias):
        x, weight = x.to(dtype), weight.to(dtype)
        product = x @ weight if layout == "columns" else F.linear(x, weight)
        return ((product.float() + bias).relu(),)

    shape = (depth, columns) if layout == "columns" else (columns, depth)
    weight, bias = draw(*shape), draw(columns)
    model = target.compile(export(multiply, [draw(9, depth), weight, bias], [{0: ANY}, None, None]))
    for rows in (1, 3, 5, 0, 70, 390, 1430):
        x = draw(rows, depth)
        expected = (x @ (weight if layout == "columns" else weight.t())).to(dtype).float()
        assert_matches(model(x, weight, bias), [(expected + bias).relu()])


def test_half_matmul_with_every_size_dynamic(target):
    def multiply(x, y):
        return (x.mT @ y,)

    batch, depth = Dim("batch"), Dim("depth")
    sizes = [(batch, depth, Dim("rows")), (batch, depth, Dim("columns"))]
    model = target.compile(export(multiply, [draw(2, 3, 4).half(), draw(2, 3, 5).half()], sizes))
    for b, k, m, n in ((3, 300, 33, 17), (1, 0, 9, 9), (2, 7, 2, 70), (100, 5, 40, 33)):
        x, y = draw(b, k, m).half(), draw(b, k, n).half()
        assert_matches(model(x, y), [(x.float().mT @ y.float()).half()])


@pytest.mark.parametrize(
    ("dtype", "depth", "channels", "mask"),
    [
        (torch.float32, 64, 64, "causal"),
        (torch.float32, 20, 7, "bool"),
        (torch.float32, 128, 128, "float"),
        (torch.float16, 64, 64, "bool"),
        (torch.float16, 128, 96, "causal"),
        (torch.float16, 12, 12, "none"),
        (torch.bfloat16, 32, 32, "float"),
    ],
)
def test_attention(target, dtype, depth, channels, mask):
    def attend(query, key, value, bias):
        given = {"bool": bias > -1, "float": bias.to(dtype)}.get(mask)
        operands = (x.to(dtype) for x in (query, key, value))
        options = {"is_causal": mask == "causal", "enable_gqa": True}
        return (F.scaled_dot_product_attention(*operands, given, **options).float(),)

    def make_inputs(queries, keys):
        # Whole blocks, and one whole row, are hidden.
        bias = torch.randn(queries, keys).to(dtype).float().clamp(min=-2)
        bias[:40, 60:] = bias[3:4] = -torch.inf
        shapes = ((4, queries, depth), (2, keys, depth), (2, keys, channels))
        return *(torch.randn(2, *shape).to(dtype).float() for shape in shapes), bias

    rows, columns = Dim("queries"), Dim("keys")
    sizes = [{2: rows}, {2: columns}, {2: columns}, (rows, columns)]
    model = target.compile(export(attend, make_inputs(5, 6), sizes))
    # The weights and the result are each rounded once.
    tolerance = max(4 * torch.finfo(dtype).eps, 1e-4)
    for lengths in ((1, 1), (1, 150), (7, 33), (70, 200), (100, 17), (3, 0)):
        inputs = make_inputs(*lengths)
        np.testing.assert_allclose(
            *model(*inputs), *attend(*inputs), atol=tolerance, rtol=tolerance
        )


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.projections = torch.nn.ModuleList(torch.nn.Linear(32, n) for n in (32, 16, 16))
        self.output = torch.nn.Linear(32, 32)
        self.requires_grad_(False)

    def forward(self, x):
        heads = (layer(x).unflatten(-1, (-1, 8)).transpose(0, 1) for layer in self.projections)
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        return (x + self.output(mixed.transpose(0, 1).flatten(1)),)


def export_block(block):
    return torch.export.export(block, (torch.ones(5, 32),), dynamic_shapes=({0: ANY},))


def test_self_attention_takes_three_launches(tmp_path):
    printed = call(
        "shape-compile", save_program(export_block(Block()), tmp_path), "--emit=gpu"
    ).stdout
    assert printed.partition("func.func @main")[2].partition("return")[0].count("dispatch") == 3


def test_projections_that_are_scaled_by_a_size(target):
    class Scaled(Block):
        def forward(self, x):
            scaled = (layer(x) / (x.shape[0] + 1) for layer in self.projections[1:])
            keys, values = (each.unflatten(-1, (2, 8)).transpose(0, 1) for each in scaled)
            return (keys @ values.mT,)

    block, x = Scaled(), torch.randn(7, 32)
    assert_matches(target.compile(export_block(block))(x), block(x))


def test_a_thousand_shapes_record_once_and_allocate_nothing(target):
    block = Block()
    model = target.compile(export_block(block))
    model(torch.ones(40, 32))
    warm = model.count()
    for number in range(1000):
        x = torch.randn(number * 7 % 41, 32)
        results = model(x)
        if number % 50 == 0:
            assert_matches(results, block(x))
        # The next call may then use their memory.
        del results
    assert model.count().allocations == warm.allocations
    assert model.count().recordings == warm.recordings == ("cpu" not in target.flag)


def test_vulkan_pipelines_are_cached_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMSHAPE_CACHE", str(tmp_path))
    block, x = Block(), torch.randn(9, 32)
    symshape.compile(export_block(block), target="vulkan").save(tmp_path / "block.symx")
    (cache,) = (tmp_path / "pipelines").iterdir()
    whole = cache.read_bytes()
    cache.write_bytes(whole[:-3])
    assert_matches(symshape.load(tmp_path / "block.symx")(x), block(x))
    assert cache.read_bytes() == whole


def test_no_sum_depends_on_the_threads_or_the_other_rows():
    layer, x = torch.nn.Linear(2500, 200).requires_grad_(False), torch.randn(401, 2500)
    program = torch.export.export(layer, (x,), dynamic_shapes=({0: ANY},))
    one, many = (symshape.compile(program, threads=threads) for threads in (1, 7))
    whole = one(x)
    assert_matches([whole], [layer(x)])
    for rows in (1, 7, 40, 193, 401):
        assert torch.equal(many(x[:rows]), whole[:rows])


@pytest.mark.parametrize("channels", [24, 48])
def test_depthwise_convolutions_between_others(target, channels):
    def depthwise(size, stride):
        return torch.nn.Conv2d(channels, channels, size, stride, size // 2, groups=channels)

    mix = torch.nn.Conv2d(channels, channels, 1)
    layers = [depthwise(3, 1), mix, depthwise(5, 2), torch.nn.SiLU(), depthwise(9, 1), mix]
    module = torch.nn.Sequential(*layers).requires_grad_(False)
    sizes = dict.fromkeys([0, 2, 3], Dim.DYNAMIC)
    program = torch.export.export(module, (draw(2, channels, 9, 8),), dynamic_shapes=(sizes,))
    model = target.compile(program, "--derive-guards")
    for batch, height, width in ((1, 1, 1), (2, 7, 20), (1, 18, 3)):
        x = draw(batch, channels, height, width)
        assert_matches([model(x)], [module(x)])


@pytest.mark.parametrize("largest", [True, False])
def test_topk_of_long_lines(target, largest):
    def pick(x):
        return *x.topk(7, largest=largest), x.argmax(1), x.argmin(1)

    model = target.compile(export(pick, [draw(5, 9)], [{1: Dim("length", min=7)}]))
    for length in (7, 33, 225, 700):
        x = torch.randn(5, length)
        x[0], x[1], x[2, 3:], x[3] = -torch.inf, torch.nan, torch.nan, draw(length)
        x[2, -1] = torch.inf
        (values, indices, *extremes), (expected, _, *places) = model(x), pick(x)
        assert_matches([values, x.gather(1, indices), *extremes], [expected, expected, *places])
        assert all(len(set(line)) == 7 for line in indices.tolist())


def test_vector_math_is_within_a_few_units_in_the_last_place():
    names = "sin cos tan asin acos atan sinh cosh asinh acosh atanh log log2 log10 log1p expm1"

    def apply(x):
        return *(getattr(torch, name)(x) for name in names.split()), x.abs() ** x

    torch.manual_seed(0)
    any_bits = torch.randint(-(2**31), 2**31, [20000]).int().view(torch.float32)
    x = torch.cat([torch.randn(20000) * 3, any_bits, torch.tensor([0, 1, 1e-45, torch.inf])])
    results = symshape.compile(export(apply, [x]))(x)
    for result, exact in zip(results, apply(x.double()), strict=True):
        torch.testing.assert_close(result, exact.float(), rtol=1e-6, atol=1e-44, equal_nan=True)


def test_tanh_reaches_one(target):
    def apply(x):
        return x.tanh().trunc(), F.gelu(x, approximate="tanh"), x.tanh() / x

    x = torch.tensor([-1e10, -1e6, -30, -2, -0.2, 1e-20, 0.3, 30, torch.inf, torch.nan])
    assert_matches(target.compile(export(apply, [x]))(x), apply(x))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_scattered_sums_of_halves_keep_growing(target, dtype):
    def pool(x, groups):
        zeros, index = x.new_zeros(2, 3), groups[:, None].expand_as(x)
        mean = zeros.scatter_reduce(0, index, x, "mean", include_self=False)
        return zeros.index_add(0, groups, x), zeros.scatter_add(0, index, x), mean

    x, groups = torch.ones(8192, 3, dtype=dtype), torch.arange(8192) % 2
    model = target.compile(export(pool, [x, groups], [{0: ANY}, {0: ANY}]))
    expected = [torch.full((2, 3), value) for value in (4096.0, 4096.0, 1.0)]
    assert_matches([result.float() for result in model(x, groups)], expected)


@pytest.mark.parametrize(("padding", "groups"), [(1, 1), (0, 1), ((2, 0), 2)])
def test_wide_3x3_convolutions(padding, groups):
    wide = torch.nn.Conv2d(130 * groups, 135 * groups, 3, padding=padding, groups=groups)
    module = torch.nn.Sequential(torch.nn.Conv2d(2, 130 * groups, 1), wide).requires_grad_(False)
    sizes = dict.fromkeys([0, 2, 3], Dim.DYNAMIC)
    program = torch.export.export(module, (draw(2, 2, 9, 8),), dynamic_shapes=(sizes,))
    model = symshape.compile(program, derive_guards=True)
    for shape in ((1, 2, 3, 3), (0, 2, 4, 4), (2, 2, 4, 7), (1, 2, 29, 30)):
        x = torch.randn(shape)
        x[:, :, -1, 0] = torch.nan
        assert_matches([model(x)], [module(x)])
