"""Compiling, calling, saving and sharing a model."""

import dataclasses
import math
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim
from torch.testing import assert_close

import symshape
from symshape import CompileError, RefusedError

NEGATE = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""


@pytest.fixture(scope="module")
def layer():
    return nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.Linear(64, 3)).requires_grad_(False)


@pytest.fixture(scope="module")
def model(layer):
    return symshape.compile(layer, (torch.ones(1, 8),), threads=2)


def test_a_batch_of_one_is_an_example_and_an_input(layer, model):
    for rows in (1, 0, 2, 77):
        x = torch.randn(rows, 8)
        assert_close(model(x), layer(x))
    with pytest.raises(RefusedError, match="dimension 1 is 7"):
        model(torch.ones(2, 7))


def branch(x, y):
    rows, columns = x.shape
    x = x + 1 if rows == 1 else x - 1
    if columns == 0:
        return y, rows
    return F.scaled_dot_product_attention(x, x, x, is_causal=columns > 1 and True).sum(1) + y, rows


@pytest.mark.parametrize("example", [(3, 4), (1, 4), (1, 1)])
@pytest.mark.parametrize("names", [False, True])
def test_branches_on_sizes_zero_and_one_become_versions(example, names):
    rows, columns = Dim("rows"), Dim("columns")
    shapes = {"dynamic_shapes": ({0: rows, 1: columns}, {0: rows})} if names else {}
    model = symshape.compile(branch, (torch.ones(example), torch.ones(example[0])), **shapes)
    for sizes in ((1, 1), (1, 5), (6, 1), (2, 2), (3, 0)):
        inputs = torch.randn(sizes), torch.randn(sizes[0])
        assert_close(model(*inputs), branch(*inputs))


def test_other_branches_are_guards():
    model = symshape.compile(lambda x: x + 1 if x.shape[0] > 4 else x - 1, (torch.ones(6),))
    assert model(torch.ones(5)).tolist() == [2] * 5
    with pytest.raises(RefusedError, match=">= 5"):
        model(torch.ones(1))


def test_named_sizes_are_tied():
    def function(x, y):
        return x.sum() + y.sum()

    n = Dim("n", min=2)
    shapes = ({0: 2 * n}, {0: n + 1})
    model = symshape.compile(function, (torch.ones(6), torch.ones(4)), dynamic_shapes=shapes)
    assert model(torch.ones(10), torch.ones(6)) == 16
    for sizes in ((10, 7), (11, 6), (2, 2)):
        with pytest.raises(RefusedError):
            model(*map(torch.ones, sizes))
    for wrong, message in [
        (shapes, "disagree on"),
        (shapes[:1], "an entry for each of"),
        (({1: n}, None), "names dimension 1"),
        (({0: Dim("m", max=5)}, None), "is outside"),
        (({0: "n"}, None), "is not a Dim"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=message):
            symshape.compile(function, (torch.ones(6), torch.ones(5)), dynamic_shapes=wrong)


def test_dynamic_shapes_are_those_of_export(layer):
    for shapes in (({0: Dim("n", max=9)},), {"input": {0: Dim("n", max=9)}}):
        model = symshape.compile(layer, (torch.ones(1, 8),), dynamic_shapes=shapes)
        assert model(torch.ones(9, 8)).shape == (9, 3)
        with pytest.raises(RefusedError, match="<= 9"):
            model(torch.ones(10, 8))


def test_one_tensor_may_be_the_example_of_two_inputs():
    x = torch.ones(3)
    assert symshape.compile(lambda a, b: a - b, (x, x))(x * 3, x).tolist() == [2, 2, 2]


def test_sizes_that_pytorch_cannot_save():
    def function(x):
        return x[: math.ceil(x.shape[0] / 3)], x.new_ones(torch.sym_sum([x.shape[0], 2]))

    x = torch.randn(10)
    assert_close(symshape.compile(function, (torch.ones(6),))(x), function(x))


def test_each_kind_of_program(layer, tmp_path):
    x = torch.randn(4, 8)
    program = torch.export.export(layer, (x,))
    torch.export.save(program, tmp_path / "a b.pt2")
    for each in (program, tmp_path / "a b.pt2", str(tmp_path / "a b.pt2")):
        assert_close(symshape.compile(each)(x), layer(x))
    assert program.example_inputs is not None
    (tmp_path / "negate.mlir").write_text(NEGATE)
    for each in (NEGATE, tmp_path / "negate.mlir"):
        assert_close(symshape.compile(each)(x[0]), -x[0])


def test_mistakes_in_compiling(layer, tmp_path):
    for arguments, options, error, message in [
        ((layer,), {}, TypeError, "needs example inputs"),
        ((NEGATE, (1,)), {}, TypeError, "other programs take none"),
        ((layer, torch.ones(1, 8)), {}, TypeError, "must be a tuple"),
        ((7,), {}, TypeError, "an object of type int"),
        ((NEGATE,), {"speed": 3}, TypeError, "unknown options: speed"),
        ((NEGATE,), {"target": "abacus"}, CompileError, "not one of cpu, vulkan, cuda"),
        ((tmp_path / "absent.pt2",), {}, CompileError, "cannot open input file"),
        ((NEGATE.replace("negf", "nag"),), {}, CompileError, "<text>:3: error"),
        ((torch.linalg.inv, (torch.eye(2),)), {}, CompileError, "unsupported operator"),
    ]:
        with pytest.raises(error, match=message):
            symshape.compile(*arguments, **options)


def test_options_reach_the_compiler():
    options = {"name": "n=arg0.shape[0]", "specialize": ["n == 4", "n == 8"], "require": "n < 9"}
    model = symshape.compile(NEGATE, **options)
    assert "n == 4" in model.explain() and "n == 8" in model.explain()
    with pytest.raises(RefusedError, match="is 9"):
        model(torch.ones(9))
    with pytest.warns(UserWarning, match="never"):
        symshape.compile(NEGATE, **options | {"specialize": "n == 20"})


class Pair(NamedTuple):
    left: Tensor
    right: Tensor


@dataclasses.dataclass
class Batch:
    ids: Tensor
    mask: Tensor | None = None


torch.export.register_dataclass(Batch, serialized_type_name="tests.Batch")


def nested(items, batch, flag, *, scale, mode):
    x = items["a"][0] + items["b"].right * scale + batch.ids
    return {"pair": Pair(x, -x), "rest": [None, x.shape[0] * 2, 1.5, True], "batch": Batch(x * x)}


@pytest.fixture(scope="module")
def nested_model():
    a, b, c, d, scale = torch.ones(5, 3).unbind()
    example = ({"a": [a], "b": Pair(b, c)}, Batch(d), True)
    return symshape.compile(nested, example, kwargs={"scale": scale, "mode": "fast"})


def test_the_programs_own_nesting(nested_model):
    a, b, c, d, scale = torch.randn(5, 6).unbind()
    items = {"b": Pair(b, c), "a": [a]}
    actual = nested_model(items, mode="fast", batch=Batch(d), flag=True, scale=scale)
    expected = nested(items, Batch(d), True, scale=scale, mode="fast")
    assert type(actual["pair"]) is Pair and type(actual["batch"]) is Batch
    assert repr(actual["rest"]) == "[None, 12, 1.5, True]"
    assert_close((actual["pair"], actual["batch"].ids), (expected["pair"], expected["batch"].ids))

    given = {"items": items, "batch": Batch(d), "flag": True, "scale": scale, "mode": "fast"}
    for change, message in [
        ({"flag": False}, "flag must be True"),
        ({"mode": "slow"}, "mode must be 'fast'"),
        ({"items": items | {"a": [a, a]}}, r"items\['a'\] must be .* 1 items"),
        ({"items": {"a": [a]}}, "with the keys"),
        ({"batch": Batch(d, d)}, "batch is not like the example"),
        ({"scale": "big"}, "not an array of numbers"),
        ({"other": 1}, r"takes \(items, batch, flag, scale=..., mode=...\)"),
    ]:
        with pytest.raises(RefusedError, match=message):
            nested_model(**given | change)


def test_a_saved_model_needs_neither_pytorch_nor_llvm(nested_model, tmp_path):
    nested_model.save(tmp_path / "model.symx")
    script = """
import sys, numpy, symshape
x = numpy.ones(2, numpy.float32)
model = symshape.load(sys.argv[1])
result = model({"a": [x], "b": (x, x)}, {"ids": x}, True, scale=x, mode="fast")
print(result["pair"][1], result["rest"], result["batch"]["ids"])
assert "torch" not in sys.modules and "LLVM" not in open("/proc/self/maps").read()
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.symx"])
    assert printed == b"[-3. -3.] [None, 4, 1.5, True] [9. 9.]\n"


def test_arrays_give_arrays(layer, model):
    x = torch.randn(6, 8)
    unaligned = np.frombuffer(b"\0" + x.numpy().tobytes(), np.float32, offset=1).reshape(6, 8)
    for array in (x.numpy(), unaligned, x.numpy().astype(">f4"), np.asfortranarray(x.numpy())):
        result = model(array)
        assert type(result) is np.ndarray and result.flags.writeable
        assert_close(torch.from_numpy(result), layer(x))


def test_views_of_every_kind(layer, model):
    base = torch.randn(20, 20)
    negated = torch.randn(5, 8, dtype=torch.complex64).conj().imag
    trainable = nn.Parameter(torch.randn(2, 8))
    for x in (base[3:, 1:9], base.T[::2, :8], base[0, :8].expand(4, 8), negated, trainable):
        assert_close(model(x), layer(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, 8, device="meta"),
        lambda: torch.ones(2, 8).to_sparse(),
        lambda: torch.ones(2, 8, dtype=torch.complex64),
        lambda: torch.nested.nested_tensor([torch.ones(8), torch.ones(3)], layout=torch.jagged),
        lambda: None,
    ],
)
def test_what_is_not_a_plain_tensor_is_refused(model, make):
    with pytest.raises(RefusedError):
        model(make())


def test_bfloat16():
    x = torch.randn(9).bfloat16()
    assert_close(symshape.compile(lambda x: x * 3, (x,))(x), x * 3)
    narrow = symshape.compile(lambda x: x.bfloat16(), (torch.ones(2),))
    assert_close(torch.from_numpy(narrow(np.float32([1.001, -7]))), torch.tensor([1.0, -7]))


def test_results_outlive_later_calls_and_the_model(layer):
    model = symshape.compile(layer, (torch.ones(1, 8),))
    inputs = [torch.randn(rows, 8) for rows in (5, 5, 5, 90, 1)]
    results = [model(x) for x in inputs]
    del model
    assert_close(results, [layer(x) for x in inputs])


def test_results_are_not_copied_and_their_memory_is_reused():
    model, x = symshape.compile(NEGATE), torch.ones(1000)
    addresses = set()
    for _ in range(9):
        x = model(x)
        addresses.add(x.data_ptr())
    assert (len(addresses), model.count().allocations <= 3, x[0]) == (2, True, -1)


def test_a_small_result_does_not_hold_a_large_buffer():
    model = symshape.compile(NEGATE)
    model(torch.ones(1 << 22))
    before = model.count().allocations
    model(torch.ones(1))
    assert model.count().allocations == before + 1


def test_autograd_sees_a_write():
    model = symshape.compile(lambda x: x.add_(1).sum(), (torch.ones(3),))
    with torch.enable_grad():
        x, weight = torch.ones(3), torch.ones(3, requires_grad=True)
        loss = (x * weight).sum()
        model(x)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            loss.backward()
    assert x.tolist() == [2, 2, 2]


def test_saving_over_a_loaded_file(layer, model, tmp_path):
    model.save(path := tmp_path / "model.symx")
    loaded, x = symshape.load(path), torch.randn(2, 8)
    symshape.compile(NEGATE).save(path)
    assert_close(loaded(x), layer(x))
    assert_close(symshape.load(path)(x[0]), -x[0])


def test_weights_from_a_state_dict(layer, tmp_path):
    path, x = tmp_path / "model.symx", torch.randn(3, 8)
    symshape.compile_to_file(layer, path, (x,), external_weights=tmp_path / "weights")
    doubled = {name: weight * 2 for name, weight in layer.state_dict().items()}
    model = pickle.loads(pickle.dumps(symshape.load(path, weights=doubled)))
    assert_close(model(x), torch.func.functional_call(layer, doubled, x))
    for change, message in [
        ({"0.bias": torch.ones(3)}, "'0.bias' dimension 0 is 3"),
        ({"0.weight": torch.ones(8, 64).T}, "must be contiguous"),
    ]:
        with pytest.raises((RuntimeError, RefusedError), match=message):
            symshape.load(path, weights=doubled | change)
    with pytest.raises(RuntimeError, match="was not given"):
        symshape.load(path, weights={"other": x})


def test_worker_processes(layer, model):
    inputs = [np.random.default_rng(0).standard_normal((n, 8), np.float32) for n in (1, 5000)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for x, result in zip(inputs, pool.map(model, inputs), strict=True):
            assert_close(torch.from_numpy(result), layer(torch.from_numpy(x)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_call_and_free_a_model(layer):
    models, x = [symshape.compile(layer, (torch.ones(1, 8),), threads=2)], np.ones((9000, 8), "f")
    expected = models[0](x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(models.pop()(x), expected)), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_share_a_model(layer, model):
    inputs = [torch.randn(rows, 8) for rows in range(0, 6000, 100)]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(model, inputs)), [layer(x) for x in inputs])


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))

    def forward(self, x):
        return self.total.add_(x.sum()).clone()


def test_threads_take_turns_at_state():
    model = symshape.compile(Counter(), (torch.ones(2),))
    with ThreadPoolExecutor(4) as pool:
        totals = [int(total) for total in pool.map(model, [torch.ones(9000)] * 200)]
    assert model.has_state and sorted(totals) == [9000 * call for call in range(1, 201)]


MEETING = threading.Barrier(2, timeout=60)


@torch.library.custom_op("python_tests::meet", mutates_args=())
def meet(x: Tensor) -> Tensor:
    MEETING.wait()
    return x.clone()


meet.register_fake(torch.empty_like)


def test_two_calls_are_in_progress_at_once():
    model = symshape.compile(lambda x: meet(x + 1), (torch.ones(2),))
    with ThreadPoolExecutor(2) as pool:
        assert [y.item() for y in pool.map(model, torch.arange(2.0)[:, None])] == [1, 2]


def test_a_call_releases_the_gil(model):
    """With switching put off, only a release lets the other thread in."""
    x, turns, started = np.ones((20000, 8), np.float32), [], threading.Event()
    thread = threading.Thread(target=lambda: (started.wait(), turns.append(1)))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        started.set()
        assert any((model(x), turns)[1] for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@torch.library.custom_op("python_tests::mixed", mutates_args=())
def mixed(
    parts: list[Tensor],
    sizes: list[int],
    bias: Tensor | None,
    mode: str,
    dtype: torch.dtype,
    scale: float = 2.0,
    flips: bool = False,
) -> tuple[Tensor, Tensor]:
    if parts[0].numel() == 7:
        raise KeyError("unlucky")
    assert (sizes, bias, mode, flips) == ([len(parts[0]), 4], None, "höhe", True)
    joined = torch.cat(parts) * scale
    return joined.to(dtype), joined[joined > 0][:, None].expand(-1, 2)


@mixed.register_fake
def _(parts, sizes, bias, mode, dtype, scale=2.0, flips=False):
    count = torch.library.get_ctx().new_dynamic_size()
    return torch.cat(parts).to(dtype), parts[0].new_empty(count, 2)


def test_a_custom_operator_runs_its_registered_implementation():
    def function(x):
        whole, some = mixed([x, -x], [x.shape[0], 4], None, "höhe", torch.bfloat16, flips=True)
        return whole, some.sum(1)

    model = symshape.compile(function, (torch.ones(3),))
    with pytest.raises(KeyError, match="unlucky"):
        model(torch.ones(7))
    for x in (torch.randn(0), torch.randn(12)):
        assert_close(model(x), function(x))


def test_a_custom_operator_that_writes_is_an_error():
    @torch.library.custom_op("python_tests::bump", mutates_args=("x",))
    def bump(x: Tensor) -> Tensor:
        return x.add_(1).clone()

    bump.register_fake(torch.empty_like)
    with pytest.raises(RuntimeError, match="writes to an argument"):
        symshape.compile(lambda x: bump(x), (torch.ones(3),))


def test_a_custom_operator_tells_none_from_empty_and_from_its_default():
    @torch.library.custom_op("python_tests::scaled", mutates_args=())
    def scaled(x: Tensor, factor: float | None = 2.0, shifts: list[int] | None = None) -> Tensor:
        return x * (factor or 7) + (100 if shifts is None else sum(shifts))

    def function(x):
        return torch.cat([scaled(x), scaled(x, None), scaled(x, 3.0, []), scaled(x, shifts=[1, 2])])

    scaled.register_fake(lambda x, *_, **__: torch.empty_like(x))
    x = torch.ones(1)
    assert symshape.compile(function, (x,))(x).tolist() == [102, 107, 3, 5]
