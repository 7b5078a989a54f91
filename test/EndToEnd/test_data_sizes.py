"""Sizes that come from data, scatters, sorts and control flow."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import symshape
import zoo
from support import assert_matches, export

ROWS = {0: Dim("rows")}


def select(x, ids):
    mask = x > 0.3
    return (
        *(x[mask], x[:, x.sum(0) > 0], x[mask[:, 0], 1], x.masked_select(mask[:, :1])),
        *(x.view(-1, 2, 2).floor().nonzero(), *torch.where(mask)),
        torch.nonzero_static(mask, size=5),
        # PyTorch bounds this size by a number past 2^63.
        (x[..., None] > 0).nonzero().nonzero().flatten().nonzero(),
    )


def group(x, ids):
    return (
        *torch.unique(ids, return_inverse=True, return_counts=True),
        *torch.unique_consecutive(ids, return_inverse=True, return_counts=True),
        *(ids.repeat_interleave(ids), x.repeat_interleave(ids, 0), ids.bincount(minlength=2)),
    )


def scatter(x, ids):
    base, wide = x.new_ones(5, 4), ids[:, None].expand(-1, 4)
    masked = x.clone()
    masked[x < 0] = 7
    return (
        *(base.index_add(0, ids, x, alpha=2), base.t().index_add(1, ids, x.t())),
        *(base.scatter(0, wide, x), base.scatter(0, wide, 3.0), base.index_fill(0, ids, -1)),
        *(base.scatter_reduce(0, wide, x, kind, include_self=False) for kind in ("amax", "mean")),
        base.index_put((ids, ids % 4 - 2), x[:, 0], accumulate=True),
        *(masked, x.masked_scatter(x > 0, x * 2)),
        F.embedding_bag(ids, base.cumsum(0), (ids.new_tensor([0, 1]) * ids.shape[0]) // 2),
    )


def order(x, ids):
    keys = torch.where(x > 1.5, torch.nan, x.floor())
    return (
        *(*keys.sort(dim=0, stable=True), *keys.sort(dim=1, descending=True, stable=True)),
        *(*x.topk(2), x.kthvalue(3).values, keys.median(1).values),
        *(torch.searchsorted(x[:, 0].sort().values, x), torch.bucketize(x, torch.arange(3.0))),
    )


def make_inputs(rows):
    torch.manual_seed(rows)
    return torch.randn(rows, 4), torch.randint(0, 5, (rows,))


@pytest.mark.parametrize("function", [select, group, scatter, order])
def test_matches_eager(function, target):
    model = target.compile(export(function, make_inputs(6), [ROWS, ROWS]), "--derive-guards")
    for rows in (37, 1, 300, 0, 2):
        inputs = make_inputs(rows)
        assert_matches(model(*inputs), function(*inputs))


def test_a_slice_by_data_of_a_difference_of_sizes(target):
    def function(x):
        return x[:, 1:].flatten()[: (x > 1).sum().item()]

    model = target.compile(export(function, [torch.ones(5, 7)], [[torch.export.Dim.AUTO] * 2]))
    x = torch.randn(6, 9)
    assert_matches(model(x), [function(x)])


def test_a_clamp_that_no_proof_removes(target):
    def function(x):
        return [x.sort(0).values.topk(1, 0).values]

    program = export(function, [torch.ones(7, 13, 4)], [[torch.export.Dim.AUTO] * 3])
    x = torch.randn(300, 5, 4)
    assert_matches(target.compile(program, "--no-proofs")(x), function(x))


def test_a_scatter_checks_its_indices(target):
    model = target.compile(export(scatter, make_inputs(6), [ROWS, ROWS]))
    with pytest.raises(symshape.RefusedError, match=r"value 5: an index.*aten.index_add"):
        model(torch.ones(3, 4), torch.tensor([0, 5, 1]))


def test_slices_and_splits_by_data(target):
    def cut(x, sizes):
        first, second, _ = sizes.tolist()
        return *x.split(sizes.tolist()), x[first : first + second] * x.max().item(), x[-second]

    model = target.compile(export(cut, [torch.ones(6), torch.tensor([1, 2, 3])], [ROWS, None]))
    for sizes in ([3, 1, 5], [0, 0, 4], [2, 7, 0]):
        inputs = torch.randn(sum(sizes)), torch.tensor(sizes)
        assert_matches(model(*inputs), cut(*inputs))
    for sizes in ([1, 1, 1], [-1, 3, 2], [2**62, 2**62, 4 - 2**63]):
        with pytest.raises(symshape.RefusedError, match=r"from data|overflows"):
            model(torch.ones(4), torch.tensor(sizes))


def test_asserts_keep_their_message(target):
    def checked(x, count):
        torch._assert_async(x.min() > 0, "all must be positive")
        torch._check(count.item() < 9)
        return (x + count,)

    model = target.compile(export(checked, [torch.ones(3), torch.tensor(2)]))
    with pytest.raises(symshape.RefusedError, match="all must be positive"):
        model(torch.zeros(3), 2)
    with pytest.raises(
        symshape.RefusedError, match=r"aten.item.* is 9, but the model requires u0 <= 8"
    ):
        model(torch.ones(3), 9)
    assert_matches(model(torch.ones(3), 2), [torch.full((3,), 3.0)])


def test_experts_need_no_round_trip_to_the_host(target):
    class Experts(zoo.MixtureOfExperts):
        def forward(self, x):
            return (self.route(x)[0],)

    module = Experts().requires_grad_(False)
    example = (torch.randn(12, zoo.WIDTH),)
    program = torch.export.export(module, example, dynamic_shapes=(ROWS,))

    model = target.compile(program)
    for tokens in (300, 2, 41):
        x = torch.randn(tokens, zoo.WIDTH)
        assert_matches(model(x), module(x))
    if target.is_gpu:
        assert (model.count().waits, model.count().recordings) == (3, 1)


def test_a_product_of_sizes_from_data_is_not_allocated_at_its_bound(target):
    def pairs(x):
        kept = x[x > 0]
        return ((kept[:, None] * kept).softmax(0).cumsum(1).sum(),)

    model = target.compile(export(pairs, [torch.randn(9)], [ROWS]))
    x = torch.zeros(1 << 20).index_fill(0, torch.tensor([5, 70_000, 999_999]), 1.5)
    assert_matches(model(x), pairs(x))


def test_cond(target):
    def choose(x, y):
        sized = torch.cond(x.sum() > 0, lambda: x[x > 0] * 2, lambda: torch.cat([x, y]))
        # The sizes must agree only on the branch that is taken.
        return sized, torch.cond(x.shape[0] > 4, lambda: x.sum() + y[4], lambda: y.sum())

    program = export(choose, [torch.randn(6), torch.randn(7)], [{0: Dim.DYNAMIC}] * 2)
    model = target.compile(program, "--derive-guards")
    for x, y in ((torch.randn(9) + 1, 5), (-torch.ones(3), 2), (torch.ones(2), 30)):
        assert_matches(model(x, torch.arange(float(y))), choose(x, torch.arange(float(y))))
    with pytest.raises(symshape.RefusedError, match="within its dimension"):
        model(torch.ones(5), torch.ones(2))


def test_while_loop(target):
    def iterate(x, limit):
        def step(count, a, b):
            return count + 1, b.clone(), (a + b.roll(1, 0)).tanh()

        return torch.while_loop(lambda count, a, b: count < limit, step, (limit * 0, x, x * 2))

    model = target.compile(export(iterate, [torch.ones(4, 3), torch.tensor(2)], [ROWS, None]))
    for rows, limit in ((50, 3), (2, 0), (7, 1), (50, 200)):
        inputs = torch.randn(rows, 3), torch.tensor(limit)
        before = model.count().allocations
        assert_matches(model(*inputs), iterate(*inputs))
    assert model.count().allocations == before


def test_sizes_may_change_in_an_mlir_loop(target):
    model = target.compile("""
    func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %grown = scf.for %i = %zero to %n step %one iter_args(%y = %x) -> tensor<?xf32> {
        %negated = arith.negf %y : tensor<?xf32>
        %next = tensor.concat dim(0) %negated, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        scf.yield %next : tensor<?xf32>
      }
      return %grown : tensor<?xf32>
    }""")
    x = grown = torch.randn(3)
    for count in range(70):
        assert_matches(model(x, count), [grown])
        grown = torch.cat([-grown, x])


def test_a_recorded_bound_past_64_bits(target):
    def select(x):
        positions = (x > 0).nonzero()
        return (positions[positions > 1],)

    sizes = dict.fromkeys(range(3), Dim.DYNAMIC)
    model = target.compile(export(select, [torch.ones(2, 3, 4)], [sizes]))
    x = torch.randn(3, 4, 5)
    assert_matches(model(x), select(x))
