"""What a compiled model says of inputs outside its contract."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import symshape
from support import assert_matches, call, compile_file, export


class Pair(torch.nn.Module):
    def forward(self, x, mask):
        return x * mask[:, None]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    rows = {0: Dim("rows", min=1, max=9)}
    example = (torch.ones(4, 3), torch.ones(4))
    program = torch.export.export(Pair(), example, dynamic_shapes=(rows, rows))
    return compile_file(program, tmp_path_factory.mktemp("pair"))


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("inputs", "found", "condition"),
    [
        ([ones(4), ones(4)], "input 'x' has rank 1", "rank 2"),
        ([ones(4, 3), ones(4, dtype=int)], "input 'mask' has dtype int64", "dtype float32"),
        ([ones(4, 5), ones(4)], "input 'x' dimension 1 is 5", "x.shape[1] == 3"),
        ([ones(10, 3), ones(10)], "input 'x' dimension 0 is 10", "x.shape[0] <= 9"),
        ([ones(0, 3), ones(0)], "input 'x' dimension 0 is 0", "x.shape[0] >= 1"),
        ([ones(4, 3), ones(5)], "input 'mask' dimension 0 is 5", "mask.shape[0] == x.shape[0]"),
        ([ones(4, 3)], "got 1", "takes 2 inputs"),
    ],
)
def test_shape_run_exits_with_3(pair, tmp_path, inputs, found, condition):
    flags = []
    for number, array in enumerate(inputs):
        np.save(tmp_path / f"{number}.npy", array)
        flags += ["--input", tmp_path / f"{number}.npy"]
    result = call("shape-run", pair, *flags, "--output-dir", tmp_path / "out")
    assert result.returncode == 3
    assert found in result.stderr
    assert condition in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_minimum_of_two_names_the_ways_out():
    program = export(lambda x: x + 1, [torch.ones(4)], [{0: Dim.DYNAMIC}])
    with pytest.raises(symshape.RefusedError, match=r"backed_size_oblivious.*--derive-guards"):
        symshape.compile(program)(ones(1))
    assert_matches(symshape.compile(program, derive_guards=True)(ones(1)), [ones(1) * 2])


def test_guards_on_nested_and_integer_inputs():
    class Nested(torch.nn.Module):
        def forward(self, batch, *, count):
            x = batch["pair"][1]
            return (x if x.shape[0] % 3 == 0 else -x) + (count if count > 4 else 0)

    shapes = {"batch": {"pair": [None, {0: Dim.DYNAMIC}]}, "count": Dim.DYNAMIC}
    example = ({"pair": [torch.ones(2), torch.ones(6)]},)
    model = symshape.compile(
        torch.export.export(Nested(), example, {"count": 7}, dynamic_shapes=shapes)
    )
    assert_matches(model({"pair": [ones(2), ones(9)]}, count=5), [ones(9) * 6])
    with pytest.raises(symshape.RefusedError, match="% 3 == 0"):
        model.run(ones(2), ones(7), 5)
    with pytest.raises(symshape.RefusedError, match="'count' is 4"):
        model.run(ones(2), ones(9), 4)


def test_bad_data_is_refused_and_the_model_goes_on(target):
    def look_up(table, ids):
        return torch.nn.functional.embedding(ids, table), 6 // ids

    example = [torch.ones(5, 3), torch.ones(4, dtype=torch.int64)]
    model = target.compile(export(look_up, example, [None, {0: Dim("n")}]))
    for bad in (5, -1, 2**32 + 1):
        with pytest.raises(symshape.RefusedError, match=f"value {bad}: .*aten.embedding"):
            model(example[0], [1, 2, bad])
    with pytest.raises(symshape.RefusedError, match=r"divisor.*support\.py:"):
        model(example[0], [1, 0])
    assert_matches(model(*example), look_up(*example))


def test_a_long_loop_is_right_or_refused(target):
    program = export(lambda x: x.cumsum(0), [torch.ones(4, dtype=torch.int64)], [{0: Dim("n")}])
    model = target.compile(program)
    for length in (200_000, 60_000):
        try:
            assert_matches(model(np.ones(length, np.int64)), [np.arange(length) + 1])
        except symshape.RefusedError as refusal:
            assert length > 65_535
            assert "cuts long loops short" in str(refusal)
