"""Each family of operators against eager PyTorch, at sizes around the edges of tiles."""

import functools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers.integrations.moe  # noqa: F401
from torch.export import Dim

from support import assert_matches, export
from symshape import RefusedError

SIZES = [(9, 12), (4, 4), (17, 65), (70, 31)]
FAMILIES = {}


def family(function):
    """Register a function of two float matrices and an integer one, all of one shape."""
    FAMILIES[function.__name__] = function
    return function


def make_inputs(rows, columns):
    torch.manual_seed(rows)
    shape = (rows, columns)
    return torch.randn(shape), torch.randn(shape), torch.randint(-9, 10, shape)


@family
def arithmetic(x, y, n):
    size = x.abs() + 0.1
    return (
        *(torch.add(x, y, alpha=3), torch.sub(x, 2), 1 - x, x * n, x / size, n / 4, -x, -n),
        *(x**2, size**-0.5, size**0.5, size**1.7, 2**x, n**3, size.reciprocal(), x.square()),
        *(n // 4, n // -3, n % 4, n % -3, n.div(4, rounding_mode="trunc"), n.abs()),
        *(
            x.div(0.3, rounding_mode="trunc"),
            x.floor(),
            x.ceil(),
            x.sign(),
            n.sign(),
            x + x.shape[1],
        ),
    )


@family
def transcendental(x, y, n):
    size = x.abs() + 0.1
    return (
        *((x * 20).exp().clamp(max=10), size.log(), size.sqrt(), size.rsqrt(), x.erf()),
        *((x * 30).tanh(), x.sin(), (x * 4096).cos(), (x * 2.0**70).sin(), (x * 99).sigmoid()),
        *(F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x * 99), x.relu(), F.hardtanh(x)),
        F.leaky_relu(x, 0.2),
    )


@family
def logic(x, y, n):
    a, b = x > y, n <= 0
    return (
        *(a & b, a | b, a ^ b, ~a, ~n, n & 6, a == b, a < b, n != 2, n >= 0.5, a + b, a * b),
        *(x.logical_and(n), n.logical_not(), torch.where(a, x, n), torch.where(b, 1, 2.5)),
        *(x.masked_fill(b, -math.inf), x.maximum(y), n.minimum(-n), x.clamp(-1, 0.5)),
        *(n.clamp(min=0), x.tril(), n.triu(2), a.tril(-1)),
    )


@family
def conversions(x, y, n):
    small = n.to(torch.uint8)
    return (
        *((x * 9).long(), x.bool(), n.float(), (x > 0).float(), n.int() * 3, n.short() - 1),
        *(small, small > 100, small.float(), small + n.to(torch.int8), small // 7, x.double() / 3),
        *(x.half(), x.half() * 0.1 + y.half(), (x.bfloat16() * y.bfloat16()).float()),
        *(x.half().bfloat16().float(), (x * 1e-6).half().float() * 1e6, (x * 6e4).half().float()),
    )


@family
def non_finite(x, y, n):
    holes = x.masked_fill(n == 0, math.nan).masked_fill(n == 1, math.inf)
    return (
        *(holes.isnan(), holes.relu(), holes.maximum(y), holes.amax(1), holes.argmax(1)),
        *(holes.softmax(1), holes.sum(0), holes != holes, holes.sin(), holes.tanh()),
        *(holes.exp(), (-holes).exp(), holes.erf(), holes * 0, holes - holes),
    )


@family
def reductions(x, y, n):
    return (
        *(x.sum(), x.sum(0), x.sum(1, keepdim=True), x.mean((0, 1)), n.sum(1), (n > 0).sum(0)),
        *(x.amax(1), x.amin(0), n.max(), *n.max(1), *x.min(0, keepdim=True), n.argmin()),
        *((x / 9 + 1).prod(1), (n > 8).any(1), (n > -9).all(0), x.cumsum(1), n.cumsum(0)),
        *((x / 9 + 1).cumprod(0), x.diff(), n.diff(dim=0, prepend=n[:1]), x - x.mean(0)),
    )


@family
def normalization(x, y, n):
    row = x[:, :4]
    return (
        *(x.softmax(0), x.softmax(1), x.log_softmax(1), (x + y).softmax(1) * n),
        *(F.layer_norm(row, (4,), y[0, :4], y[1, :4]), F.rms_norm(row, (4,), y[0, :4])),
    )


@family
def products(x, y, n):
    batch = torch.stack([x, y, x + y])
    return (
        *(x @ y.T, x.T @ y, x @ y[0], x[:, 0] @ y, x[0].dot(y[0]), n @ n.T, x[0].outer(y[1])),
        *(batch @ y.T, x @ batch.mT, batch.bmm(batch.mT), F.linear(batch, y, y[:, 0])),
        *(torch.addmm(x[:, 0], x, y.T, beta=2, alpha=0.5), x.double() @ y.double().T),
        (x @ y.T).relu().T.contiguous(),
    )


@family
def attention(x, y, n):
    query = torch.stack([x, y, -x, -y])
    key = query[:2] * 0.5
    scores = x @ y.T
    hides_row = (scores > 0) & (n[:, :1] > -5)
    attend = F.scaled_dot_product_attention
    return (
        attend(query, query, query, is_causal=True),
        attend(query, key, key, enable_gqa=True, scale=0.2),
        attend(query, query, query, hides_row),
        attend(query, query, query, scores),
    )


@family
def views(x, y, n):
    rows, columns = x.shape
    return (
        *(x.reshape(columns, rows), x.T.flatten(), x[None].expand(2, -1, -1), x.repeat(2, 3)),
        *(x[1:, ::2], x[-1], x[:, -3:], x.narrow(1, 1, 2), x[:, :1].squeeze(1), n, n),
        *(torch.cat([x, n, y], 1), torch.cat([x[:, :1], -y[:, 1:]], 1), torch.stack([x, y], 2)),
        *(*x[:, :4].chunk(2, 1), *x[:4].split([1, 3]), *x[:2].unbind(), x.repeat_interleave(2, 1)),
        *(x[:, :4].unflatten(1, (2, 2)).permute(2, 0, 1), F.pad(x, (2, -1, 0, 3), value=7)),
    )


@family
def indexing(x, y, n):
    near = n.clamp(-3, 3)
    cube = torch.stack([x, y, x, y])
    return (
        *(x[near], x[:, near[0]], x[near, near.abs()], cube[near[0], :, near[1]]),
        *(x.gather(1, near.abs()), x.index_select(1, near[0].abs()), F.embedding(near.abs(), x)),
    )


@family
def creation(x, y, n):
    rows, columns = x.shape
    return (
        *(torch.arange(rows), torch.arange(columns, -3, -2), torch.arange(0, 1, 0.3)),
        *(x.new_ones(rows, 2), torch.zeros_like(n), torch.full((columns,), rows), rows * columns),
        *(torch.tensor([1.5, 2.5]) * x[0, 0], (x + 1).mul_(2).add_(y).relu_()),
    )


@family
def elementary(x, y, n):
    size, unit = x.abs() + 0.1, x.tanh()
    return (
        *(x.tan().clamp(-9, 9), unit.asin(), unit.acos(), x.atan(), x.atan2(y), x.sinh(), x.cosh()),
        *(x.asinh(), (size + 1).acosh(), (unit * 0.9).atanh(), x.erfc(), size.log10(), x.exp2()),
        *((x * 1e-9).expm1() * 1e9, (x * 1e-9).log1p() * 1e9, x.hypot(y), x.logaddexp(y)),
        *((2.0 ** n.abs()).log2().long(), (10.0 ** n.abs().float()).log10().long(), (-2.0) ** n),
        *(x // 0.1, x % y, (x * 1e20).fmod(7), (n / 2).round(), x.trunc(), n.fmod(4), n ** n.abs()),
        *(n << n, n >> n, F.elu(x), F.softplus(x * 30), F.mish(x), F.hardswish(x), x.lerp(y, 0.7)),
    )


@family
def double_precision(x, y, n):
    x, y = x.double(), y.double()
    results = (
        *(x.exp(), (x.abs() + 0.1).log(), (x * 1e6).sin(), (x * 1e300).cos(), x.tanh(), x.erf()),
        *((x * 2).erfc(), x.atan2(y), x.abs() ** 0.3, (x * 1e200).fmod(3), x.softmax(1)),
    )
    results += (x * (x.shape[0] / 7),)
    # What float32 would lose.
    return [((result * 2**24).frac() * math.tau).float().cos() for result in results]


@family
def convolutions(x, y, n):
    image = torch.stack([x, y, x * y, x - y])[None]
    weight = torch.arange(288.0).sin().reshape(8, 4, 3, 3)
    return (
        F.conv2d(image, weight, weight[:, 0, 0, 0], stride=2, padding=1),
        F.conv2d(image, weight[:4, :1, :2], padding="same", dilation=(2, 1), groups=4),
        F.conv1d(image[0].transpose(0, 1), weight[:, :2, 0], groups=2),
        F.conv3d(image[:, None], weight[:, None], padding=(0, 1, 0)),
        F.conv_transpose2d(image, weight[:4], stride=2, padding=1, output_padding=1, groups=2),
        F.fold(F.unfold(image, 2, padding=1, dilation=2), x.shape, 2, padding=1, dilation=2),
    )


@family
def pooling(x, y, n):
    image = torch.stack([x, n.float()])[None]
    return (
        *F.max_pool2d(image, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(image, 2, padding=1, count_include_pad=False),
        *(F.adaptive_avg_pool2d(image, 1), F.adaptive_avg_pool2d(image, (3, 5))),
        *(F.group_norm(image, 1, x[0, :2]), F.instance_norm(image)),
        F.batch_norm(image, x[0, :2], y[0, :2].exp(), x[1, :2], y[1, :2]),
    )


@family
def resampling(x, y, n):
    image = torch.stack([x, y])[None]
    grid = image.permute(0, 2, 3, 1)
    return (
        *(
            F.interpolate(image, scale_factor=2),
            F.interpolate(image, (7, 11), mode="nearest-exact"),
        ),
        F.interpolate(image, scale_factor=1.5, mode="bilinear"),
        F.interpolate(image, (5, 20), mode="bicubic", align_corners=True),
        F.interpolate(image, (3, 6), mode="bicubic", antialias=True),
        F.grid_sample(image, grid, align_corners=False),
        F.grid_sample(image, grid, "bicubic", "reflection", align_corners=True),
        *(F.pad(image, (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")),
    )


@family
def statistics(x, y, n):
    classes = n[:, 0].abs() % 4
    return (
        *(*torch.var_mean(x, 1), x.std(), x.logsumexp(0), x.norm(3, 1), n.count_nonzero(0)),
        *(*n.cummax(1), *x.cummin(0), x.logcumsumexp(1), torch.cdist(x, y, 1), F.normalize(x)),
        *(torch.einsum("ij,kj,kl->li", x, y, x) / 99, torch.tensordot(x, y, ([0], [0]))),
        F.cross_entropy(x[:, :4], classes, y[0, :4].exp(), ignore_index=1, label_smoothing=0.1),
        *(F.mse_loss(x, y), F.one_hot(classes, 4), F.cosine_similarity(x, y)),
    )


@family
def rearranging(x, y, n):
    rows, columns = x.shape
    return (
        *(
            x.flip(0, 1),
            x.roll((2, -5), (0, 1)),
            x.diagonal(1),
            x.diag_embed(-1),
            x.unfold(1, 3, 2),
        ),
        *(x.slice_scatter(y[:, 1::2], 1, 1, None, 2), x.select_scatter(y[0], 0, -1), x.tile(2)),
        *(
            *torch.meshgrid(x[0], y[:, 0], indexing="xy"),
            *x.tensor_split([1, -1], 1),
            torch.eye(rows),
        ),
        *(F.pixel_shuffle(torch.stack([x, y, y, x]), 2), x.take(n)),
        *(x * columns**-0.5, x[: math.trunc(rows * 0.6)], torch.arange(0, 1, 0.125) * (rows / 3)),
    )


@family
def assorted(x, y, n):
    mask, square = x > 0, x[:4, :3].clone()
    mask &= y > 0
    experts = n.flatten().abs().clamp(max=2).sort().values[: x.shape[0]]
    ends = experts.float().histc(3, 0, 2).cumsum(0).int()
    matrices = torch.stack([y[:4, :4], -y[:4, :4], x[:4, :4]])
    return (
        *(mask, square.fill_diagonal_(5), torch.hann_window(7), torch.bartlett_window(6, False)),
        *(torch.blackman_window(5), torch.linalg.matrix_norm(x[:4, :3], 1), x.histc(5)),
        torch.nn.utils.rnn.pad_sequence([x[:, :3], y[1:, :3]], padding_value=3),
        torch.ops.transformers.grouped_mm_fallback(x[:, :4], matrices, ends),
    )


@functools.cache
def export_family(name):
    sizes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    return export(FAMILIES[name], make_inputs(*SIZES[0]), [sizes] * 3)


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, target):
    model = target.compile(export_family(name), "--derive-guards")
    for size in SIZES:
        inputs = make_inputs(*size)
        assert_matches(model(*inputs), FAMILIES[name](*inputs))


def test_widened_integers_compare_with_constants(target):
    def compare(n):
        wide, position = n.long(), torch.arange(8)
        return wide >= 1, wide < 1, wide.clamp(-1, 2), wide // 2, n.short().int() > 0, position < 3

    n = torch.arange(8, dtype=torch.int32) - 3
    assert_matches(target.compile(export(compare, [n]))(n), compare(n))


def test_integers_past_63_bits(target):
    def mix(x, n):
        return n * 0x9E3779B97F4A7C15, n ^ (2**63 + 5), x * 2**63, x[: 2**70]

    inputs = torch.randn(4), torch.arange(4)
    assert_matches(target.compile(export(mix, inputs))(*inputs), mix(*inputs))


def test_the_dtype_that_an_operator_computes_in(target):
    def compute(narrow, wide, x):
        steps = torch.arange(2**24 + 1, 2**24 + 30, x.shape[0], dtype=torch.int32)
        return (
            narrow.clone().div_(wide, rounding_mode="floor"),
            *(narrow.clone().remainder_(wide), narrow.clone().clamp_(max=wide), steps),
            *(x.nansum(dtype=torch.int64), x[:2].softmax(0, dtype=torch.float16)),
            *(x.half() % 0.1, x.half().fmod(0.1)),
        )

    inputs = (
        *(torch.tensor([100, 7], dtype=torch.int8), torch.tensor([259, 300])),
        torch.tensor([2049, 2048, 1, math.nan]),
    )
    program = export(compute, inputs, [None, None, {0: Dim.DYNAMIC}])
    assert_matches(target.compile(program)(*inputs), compute(*inputs))


def test_nearest_elements_at_a_factor_that_rounds_to_a_whole_scale(target):
    def resize(x):
        return [F.interpolate(each, scale_factor=s) for each in (x, x[0]) for s in (1.125, 2.125)]

    program = export(resize, [torch.ones(1, 1, 50, 4)], [{2: Dim.DYNAMIC}])
    model = target.compile(program, "--derive-guards")
    for height in (4, 56, 57, 200):
        x = torch.randn(1, 1, height, 4)
        assert_matches(model(x), resize(x))


def test_chunks_of_an_empty_dimension(target):
    program = export(lambda x: x.chunk(3), [torch.ones(0, 2)])
    assert_matches(target.compile(program)(torch.ones(0, 2)), [torch.ones(0, 2)] * 3)


def test_odd_powers_keep_their_sign_and_size(target):
    x, y = torch.tensor([7.2, -7, 8, 3, -3, 2]), torch.tensor([-9.0, -9, -7, -3, 3, -2])
    assert_matches(target.compile(export(torch.pow, [x, y]))(x, y), (x**y,))


def test_a_computed_size_that_was_traced_as_one_broadcasts(target):
    def symbolic(x):
        return x + x[:1][torch.sym_max(0, 1 - x.shape[0]) :]

    program = export(symbolic, [torch.ones(4, 3)], [{0: Dim.DYNAMIC}])
    x = torch.randn(5, 3)
    assert_matches(target.compile(program, "--derive-guards")(x), [symbolic(x)])


@pytest.mark.parametrize(
    ("function", "size", "message"),
    [
        (lambda x: F.conv1d(x, x.new_ones(1, 1, 5), padding=1), 2, "larger than its padded input"),
        (lambda x: F.max_pool2d(x, (1, 4)), 3, "larger than its padded input"),
        (lambda x: F.pad(x, (3, 0), "reflect"), 3, "wrap around"),
        # Python makes this 28, not 29.
        (lambda x: x[..., : math.trunc(x.shape[2] * 0.29)], 100, "how Python rounds"),
    ],
)
def test_refuses_what_the_export_does_not(function, size, message, target):
    program = export(function, [torch.ones(1, 1, 40)], [{2: Dim.DYNAMIC}])
    model = target.compile(program, "--derive-guards")
    with pytest.raises(RefusedError, match=message):
        model(torch.ones(1, 1, size))
    x = torch.randn(1, 1, 41)
    assert_matches(model(x), [function(x)])


def test_branches_that_differ_only_in_their_buffer_stay_apart(target):
    def overwrite(x, y):
        return x.slice_scatter(y, 0, 0, y.shape[0])

    program = export(overwrite, [torch.ones(9), torch.ones(4)], [{0: Dim.DYNAMIC}] * 2)
    inputs = torch.randn(7), torch.randn(3)
    assert_matches(target.compile(program)(*inputs), [overwrite(*inputs)])


def test_a_long_sum_stays_accurate(target):
    program = export(lambda x: x.sum(), [torch.ones(9)], [{0: Dim("n")}])
    (total,) = target.compile(program).run(np.full(4_000_000, 0.1, np.float32))
    assert total == pytest.approx(400_000, rel=1e-4)


def test_threads_without_an_element_do_not_join_a_maximum(target):
    program = export(lambda x: x.amax(1), [torch.ones(3, 9)], [{1: Dim("n", min=1)}])
    assert_matches(target.compile(program)(torch.full((3, 2), -5.0)), [torch.full((3,), -5.0)])
