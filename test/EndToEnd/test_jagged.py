"""Jagged tensors, written in MLIR and declared among an export's inputs."""

from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import symshape
from support import ROOT, assert_matches, export, get_section

EXAMPLE = ROOT / "docs/examples/jagged.mlir"


def split(values, offsets):
    return [values[start:end] for start, end in pairwise(offsets)]


def place(rows, offsets, like):
    """Put each row at its offset, with zeros elsewhere."""
    result = torch.zeros_like(like)
    for row, start in zip(rows, offsets, strict=False):
        result[start : start + len(row)] = row
    return result


def test_one_model_serves_every_base(target):
    model = target.compile(EXAMPLE)
    whole = torch.randn(50, 4)
    for values, offsets in (
        (whole, [0, 3, 20, 50]),
        (whole[7:30], [0, 9, 23]),
        (torch.randn(10, 9)[:, 2:6], [2, 4, 9]),
        (torch.randn(3, 5, 4).view(-1, 4), [0, 5, 10, 15]),
        (whole[:6], [0, 6]),
        (whole[:5], [0, 0, 2, 2, 5, 5]),
        (whole[:0], [0, 0, 0]),
        (whole[:0], [0]),
    ):
        rows = split(values, offsets)
        means = torch.cat([whole[:0], *(row.mean(0, keepdim=True) for row in rows)])
        spread = place([row.mean(0).expand_as(row) for row in rows], offsets, values)
        assert_matches(model(values, offsets), [means, values - spread])
    assert "base" not in model.explain()


@pytest.mark.parametrize(
    ("offsets", "reason"),
    [
        ([0, 7, 3, 10], "value 3: offsets must not decrease"),
        ([2, 4, 6, 12], "value 12: an offset must lie within"),
        ([-1, 4], "value -1: an offset must lie within"),
        ([0, 2**40], "an offset must lie within"),
        ([], "one more offset than rows"),
    ],
)
def test_bad_offsets_are_refused(target, offsets, reason):
    with pytest.raises(symshape.RefusedError, match=reason):
        target.compile(EXAMPLE)(torch.ones(10, 4), torch.tensor(offsets, dtype=torch.int64))


def test_softmax_and_padding_with_lengths(target):
    model = target.compile("""
    !values = tensor<?x3xf32>
    !padded = tensor<?x?x3xf32>
    func.func @main(%x: !values, %offsets: tensor<?xi64>, %lengths: tensor<?xi64>)
        -> (!values, !padded, !values, !values) {
      %total = symshape.sym_size %x, 0 : !values
      %rows, %checked = symshape.ragged %offsets lengths(%lengths : tensor<?xi64>)
          within %total : tensor<?xi64>
      %fill = arith.constant -1.0 : f32
      %weights = symshape.jagged_softmax %x over %rows : !values -> !values
      %padded = symshape.jagged_to_padded %x over %rows with %fill : f32 : !values -> !padded
      %again = symshape.jagged_from_padded %padded over %rows : !padded -> !values
      %least = symshape.jagged_reduce minimumf %x over %rows : !values -> !values
      return %weights, %padded, %again, %least : !values, !padded, !values, !values
    }""")
    for offsets, lengths in (([1, 9, 9, 700], [5, 0, 690]), ([0, 2], [2]), ([0, 0], [0])):
        x = torch.randn(offsets[-1], 3) * 30
        rows = [row[:length] for row, length in zip(split(x, offsets), lengths, strict=True)]
        expected = (
            place([row.softmax(0) for row in rows], offsets, x),
            torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1),
            place(rows, offsets, x),
            torch.stack([F.pad(row, (0, 0, 0, 1), value=torch.inf).amin(0) for row in rows]),
        )
        assert_matches(model(x, offsets, lengths), expected)
    with pytest.raises(symshape.RefusedError, match="value 3: a row must end before"):
        model(torch.ones(9, 3), [0, 2, 9], [3, 1])


@pytest.mark.parametrize("causal", ["", "causal"])
def test_attention(target, causal):
    model = target.compile(f"""
    !heads = tensor<?x2x24xf32>
    func.func @main(%q: !heads, %qo: tensor<?xi64>, %k: !heads, %v: !heads, %ko: tensor<?xi64>)
        -> !heads {{
      %n = symshape.sym_size %q, 0 : !heads
      %m = symshape.sym_size %k, 0 : !heads
      %queries, %0 = symshape.ragged %qo within %n : tensor<?xi64>
      %keys, %1 = symshape.ragged %ko within %m : tensor<?xi64>
      %y = symshape.jagged_attention {causal} %q over %queries, %k, %v over %keys
          : (!heads, !heads, !heads) -> !heads
      return %y : !heads
    }}""")
    for queries, keys in (
        ([0, 3, 3, 40, 42], [0, 5, 9, 46, 46]),
        ([1, 2], [0, 1]),
        ([0, 0], [0, 0]),
    ):
        q, k, v = (torch.randn(offsets[-1], 2, 24) for offsets in (queries, keys, keys))
        rows = [
            F.scaled_dot_product_attention(
                *(part.transpose(0, 1) for part in parts), is_causal=bool(causal)
            ).transpose(0, 1)
            for parts in zip(split(q, queries), split(k, keys), split(v, keys), strict=True)
        ]
        assert_matches(model(q, queries, k, v, keys), [place(rows, queries, q)])


def test_ragged_dimensions_agree_by_proof_or_at_run_time(target):
    text = """
    func.func @main(%x: tensor<?xf32>, %a: tensor<?xi64>, %b: tensor<?xi64>) -> tensor<?xf32> {{
      %total = symshape.sym_size %x, 0 : tensor<?xf32>
      %left, %0 = symshape.ragged %a within %total : tensor<?xi64>
      %right, %1 = symshape.ragged {} within %total : tensor<?xi64>
      %rows = symshape.ragged_join %left, %right
      %sums = symshape.jagged_reduce addf %x over %rows : tensor<?xf32> -> tensor<?xf32>
      return %sums : tensor<?xf32>
    }}"""
    assert "must be the same" not in target.compile(text.format("%a")).explain()
    model = target.compile(text.format("%b"))
    assert_matches(model(torch.ones(5), [0, 2, 5], [0, 2, 5]), [torch.tensor([2.0, 3.0])])
    with pytest.raises(symshape.RefusedError, match="this row of two jagged tensors"):
        model(torch.ones(5), [0, 2, 5], [0, 3, 5])


def test_a_write_through_a_view_under_guards_on_its_base(target):
    model = target.compile("""
    !values = tensor<?x2xf32>
    func.func @main(%x: !values {symshape.name = "x", symshape.strided}, %offsets: tensor<?xi64>)
        -> (!values {symshape.writes = 0}) {
      %total = symshape.sym_size %x, 0 : !values
      %capacity = symshape.sym_base_size %x, 0 : !values
      %hasRoom = arith.cmpi sgt, %capacity, %total : index
      symshape.guard %hasRoom, "the base must have a spare row"
      %rows, %checked = symshape.ragged %offsets within %total : tensor<?xi64>
      %y = symshape.jagged_softmax %x over %rows : !values -> !values
      return %y : !values
    }""")
    ours, offsets = torch.randn(9, 2), [0, 1, 5]
    theirs = ours.clone()
    for row in split(theirs[2:7], offsets):
        row.copy_(row.softmax(0))
    assert model(ours[2:7], offsets) == ()
    assert_matches([ours.numpy()], [theirs])
    for whole in (ours, ours.view(3, 3, 2).clone().view(9, 2)):
        with pytest.raises(symshape.RefusedError, match=r"x.base.shape\[0\] is [93].*spare row"):
            model(whole, offsets)
    assert_matches([ours.numpy()], [theirs])


def test_declared_offsets_are_checked_and_remove_checks(target):
    def second_row(values, offsets):
        _, start, end = offsets.tolist()
        torch._check(start >= 0)
        torch._check(end >= start)
        torch._check(end <= values.shape[0])
        return (values.narrow(0, start, end - start) * 2,)

    program = export(second_row, [torch.ones(9), torch.tensor([0, 2, 5])], [{0: Dim("n")}, None])
    plain = target.compile(program)
    model = target.compile(program, "--jagged=inputs_0:inputs_1")
    assert "the export asserts" in plain.explain()
    assert all("in a kernel" in line for line in get_section(model.explain(), "checks at run time"))
    values = torch.randn(7)
    assert_matches(model(values, [0, 3, 7]), [values[3:] * 2])
    assert_matches(plain(values, [5, 3, 7]), [values[3:] * 2])
    with pytest.raises(symshape.RefusedError, match="offsets must not decrease"):
        model(values, [5, 3, 7])
    with pytest.raises(symshape.CompileError, match=r"'rows' in .* is not a tensor input"):
        symshape.compile(program, jagged="inputs_0:rows")
