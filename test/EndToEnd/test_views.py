"""Strided inputs, writes through views, and state."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import symshape
from support import assert_matches, export

ROWS = {0: Dim("rows")}


def test_inputs_of_any_layout(target):
    model = target.compile(export(lambda x: (x.cumsum(0),), [torch.ones(4, 3)], [ROWS]))
    base = np.random.default_rng(0).standard_normal((9, 9), np.float32)
    views = (base[2:7, 1:4], base.T[:, :3], base[::-2, ::3], np.broadcast_to(base[0, :3], (5, 3)))
    for view in (*views, base[:0, :3]):
        assert_matches(model(view), [view.cumsum(0)])
    assert "strides" not in model.explain()


def test_a_strided_argument_shows_its_layout(target):
    model = target.compile("""
    func.func @main(%x: tensor<?x?xf32> {symshape.strided}) -> (index, index, index, index, i1) {
      %rows = symshape.sym_size %x, 0 : tensor<?x?xf32>
      %columns = symshape.sym_size %x, 1 : tensor<?x?xf32>
      %pitch = symshape.sym_stride %x, 0 : tensor<?x?xf32>
      %step = symshape.sym_stride %x, 1 : tensor<?x?xf32>
      %offset = symshape.sym_storage_offset %x : tensor<?x?xf32>
      %count = symshape.sym_numel %x : tensor<?x?xf32>
      %base = symshape.sym_base_size %x, 0 : tensor<?x?xf32>
      %dense = symshape.is_contiguous [%rows, %columns] [%pitch, %step]
      return %pitch, %offset, %count, %base, %dense : index, index, index, index, i1
    }""")
    base = torch.ones(6, 8)
    for x in (base, base[2:], base[1:2, 3:], base[1:, 3:], base.t()):
        assert_matches(model(x), [x.stride(0), x.storage_offset(), x.numel(), 6, x.is_contiguous()])


def write_to_intermediates(x):
    y = x * 2
    row, flat, copied = y[0], y.view(-1), y.t().contiguous()
    y[1:, ::2] += 1
    y.t()[1].neg_()
    copied.mul_(3)
    y.t().reshape(-1).zero_()
    y.reshape(-1)[1] = 5
    left, right = y.chunk(2, 1)
    right.sub_(left)
    y[:, 1:3][1:].copy_(x[:1, :2])
    return y, row, flat, copied


@pytest.mark.parametrize("decomposes", [False, True])
def test_writes_through_views(target, decomposes):
    program = export(write_to_intermediates, [torch.ones(5, 4)], [{0: Dim.DYNAMIC}])
    model = target.compile(program.run_decompositions() if decomposes else program)
    for rows in (3, 40):
        x = torch.randn(rows, 4)
        assert_matches(model(x), write_to_intermediates(x))


def test_what_is_a_view_and_what_is_a_copy(target):
    def write(x):
        y, kept = x * 2, x[x[:, 0] > 0]
        views = (
            *(*torch.broadcast_tensors(y[:1], y), *torch.meshgrid(y[0], y[1], indexing="xy")),
            *(*torch.atleast_3d(x, y[0]), torch.cartesian_prod(y[0]), kept.reshape(-1)),
            *(torch.einsum("ij->ji", y), torch.einsum("ii->i", y)),
        )
        copies = torch.einsum("ij->i", y), kept.t().reshape(-1), kept.t().contiguous()
        y.add_(1)
        kept.add_(1)
        views[-1].mul_(3)
        y.to("meta").zero_()
        return y, *views, *copies

    x = torch.tensor([[1.0, 2, 3], [-4, 5, 6], [7, 8, 9]])
    assert_matches(target.compile(export(write, [x]))(x), write(x))


def test_a_strided_view_counts_from_the_start_of_the_storage(target):
    model = target.compile(export(lambda x: x.as_strided([2], [2], 1), [torch.ones(4)]))
    base = torch.arange(9.0)
    assert_matches(model(base[:4]), [base[1:4:2]])
    with pytest.raises(symshape.RefusedError, match="start of this input's storage"):
        model(base[3:7])


@pytest.mark.parametrize("decomposes", [False, True])
def test_writes_to_an_input(target, decomposes):
    def update(x, y):
        x[:, 1:].add_(y[:, 1:])
        return (x.sum(0) + y.sum(0),)

    program = export(update, [torch.ones(4, 3), torch.ones(4, 3)], [ROWS, ROWS])
    model = target.compile(program.run_decompositions() if decomposes else program)
    ours, y = torch.randn(9, 7), torch.randn(4, 3)
    theirs = ours.clone()
    assert_matches(model(ours[1::2, 2:5], y), update(theirs[1::2, 2:5], y))
    assert_matches([ours.numpy()], [theirs])

    frozen = np.ones((4, 3), np.float32)
    frozen.flags.writeable = False
    for x, other, reason in (
        (ours[:4, :3], ours[1:5, :3], "overlaps input"),
        (y[:1].expand(4, 3), ours[:4, :3], "in several places"),
        (ours[:4, :3], y[:3], "dimension 0 is 3"),
        (frozen, y, "not a writable"),
    ):
        with pytest.raises(symshape.RefusedError, match=reason):
            model(x, other)
    assert_matches([ours.numpy()], [theirs])


class Cache(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(2, 16, 3))
        self.register_buffer("values", torch.zeros(2, 16, 3), persistent=False)
        self.register_buffer("calls", torch.tensor(10))

    def forward(self, x, positions):
        self.keys.index_copy_(1, positions, x)
        self.values[:, : x.shape[1]] += x
        self.calls += 1
        return (self.keys @ self.values.mT * self.calls,)


@pytest.mark.parametrize("decomposes", [False, True])
def test_buffers_are_state(target, decomposes):
    new = Dim("new", max=15)
    example = (torch.ones(2, 4, 3), torch.arange(4))
    program = torch.export.export(Cache(), example, dynamic_shapes=({1: new}, {0: new}))
    model = target.compile(program.run_decompositions() if decomposes else program)
    for _ in range(2):
        module = Cache()
        for first, count in ((0, 5), (5, 1), (6, 3)):
            inputs = torch.randn(2, count, 3), torch.arange(first, first + count)
            with pytest.raises(symshape.RefusedError, match=r"^(?!.*reset)"):
                model(inputs[0], torch.arange(9))
            assert_matches(model(*inputs), module(*inputs))
        with pytest.raises(symshape.RefusedError, match=r"value 16.*must be reset"):
            model(torch.ones(2, 1, 3), torch.tensor([16]))
        model.reset_state()


def test_scatter_into_windows_that_do_not_overlap(target):
    def function(x):
        windows, columns = x.unfold(0, 2, 2), x.as_strided((2, 3), (1, 2))
        return windows.select_scatter(x[:3], 1, 0), columns.select_scatter(x[:3], 0, 1)

    x = torch.arange(6.0)
    assert_matches(target.compile(export(function, [x]))(x), function(x))
