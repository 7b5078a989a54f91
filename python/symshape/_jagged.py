"""Stands in for a jagged nested tensor while a module is exported, since PyTorch's cannot be.

The values are traced as a batch of one long row. An operator that leaves the batch and the ragged
dimension alone runs on that as it is. The others become operators that the importer knows.
"""

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree

from symshape._nesting import JAGGED

Function = Callable[..., Any]
Rule = Callable[[Function, tuple[Any, ...], dict[str, Any]], Any]

# The operators of lib/Import/Operators/Jagged.cpp.

ROWS = "Tensor offsets, Tensor? lengths"
OTHER_ROWS = "Tensor other_offsets, Tensor? other_lengths"
ops = torch.ops.symshape


def declare(name: str, rest: str, get_shape: Function) -> None:
    def make_fake(values: Tensor, offsets: Tensor, lengths: Any, *others: Any) -> Tensor:
        return values.new_empty(get_shape(values.shape, offsets.shape[0] - 1, *others))

    torch.library.define(f"symshape::{name}", f"(Tensor values, {ROWS}{rest}) -> Tensor")
    torch.library.register_fake(f"symshape::{name}", make_fake)


declare("jagged_join", f", {OTHER_ROWS}", lambda shape, *_: shape)
declare("jagged_softmax", "", lambda shape, _: shape)
declare("jagged_reduce", ", str kind", lambda shape, rows, _: (rows, *shape[1:]))
declare("jagged_broadcast", ", SymInt total", lambda shape, _, total: (total, *shape[1:]))
declare(
    "jagged_to_padded",
    ", float padding, SymInt width",
    lambda shape, rows, _, width: (rows, width, *shape[1:]),
)
declare(
    "jagged_attention",
    f", Tensor key, Tensor value, {OTHER_ROWS}, bool is_causal",
    lambda shape, _, key, value, *rest: (*shape[:2], value.shape[2]),
)


def refuse(what: str) -> NotImplementedError:
    return NotImplementedError(f"symshape cannot compile {what} on a jagged tensor")


class RaggedSize:
    """The size of a ragged dimension, which is good only for passing to a view."""


RAGGED = RaggedSize()


class Jagged:
    is_nested = True
    layout = torch.jagged

    def __init__(self, values: Tensor, offsets: Tensor, lengths: Any, ragged: int = 1) -> None:
        self.packed, self.rows, self.ragged = values, (offsets, lengths), ragged

    @property
    def total(self) -> int:
        return self.packed.shape[self.ragged - 1]

    @property
    def dense(self) -> Tensor:
        return self.packed.unsqueeze(0)

    @property
    def leading(self) -> Tensor:
        """The values, with the ragged dimension first."""
        return self.packed.movedim(self.ragged - 1, 0)

    def like(self, dense: Any) -> Any:
        """Wrap a result. Its ragged dimension is the one that has the symbol for the total."""
        if not isinstance(dense, Tensor):
            return _pytree.tree_map_only(Tensor, self.like, dense)
        found = [
            dim
            for dim, size in enumerate(dense.shape)
            if dim > 0 and statically_known_true(size == self.total)
        ]
        if len(found) != 1 or not statically_known_true(dense.shape[0] == 1):
            raise refuse("an operator that merges or repeats the batch or the ragged dimension")
        return Jagged(dense.squeeze(0), *self.rows, found[0])

    def like_leading(self, values: Tensor) -> "Jagged":
        return Jagged(values.movedim(0, self.ragged - 1), *self.rows, self.ragged)

    def get_dynamic_shapes(self) -> list[Any]:
        return [{self.ragged - 1: Dim.DYNAMIC}, {0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}]

    @property
    def shape(self) -> tuple[Any, ...]:
        sizes: list[Any] = [self.offsets().shape[0] - 1, *self.packed.shape]
        sizes[self.ragged] = RAGGED
        return tuple(sizes)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    @property
    def ndim(self) -> int:
        return self.packed.dim() + 1

    def dim(self) -> int:
        return self.ndim

    def values(self) -> Tensor:
        return self.packed

    def offsets(self) -> Tensor:
        return self.rows[0]

    def lengths(self) -> Tensor | None:
        lengths: Tensor | None = self.rows[1]
        return lengths

    def to_padded_tensor(self, padding: float, output_size: Sequence[int] | None = None) -> Tensor:
        if output_size is None:
            raise refuse("to_padded_tensor with no output_size")
        width = output_size[self.ragged]
        padded: Tensor = ops.jagged_to_padded(self.leading, *self.rows, padding, width)
        return padded.movedim(1, self.ragged).view(output_size)

    def __getattr__(self, name: str) -> Any:
        if name in ("dtype", "device", "is_cuda", "is_cpu", "requires_grad", "is_floating_point"):
            return getattr(self.packed, name)
        if name.startswith("_") or not callable(getattr(Tensor, name, None)):
            raise AttributeError(f"symshape's jagged tensor has no attribute '{name}'")

        def method(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
            return getattr(tensor, name)(*args, **kwargs)

        method.__name__ = name
        return lambda *args, **kwargs: apply(method, (self, *args), kwargs)

    def __getitem__(self, index: Any) -> Any:
        items = list(index) if isinstance(index, tuple) else [index]
        if not all(each is None or each is ... or isinstance(each, slice | int) for each in items):
            raise refuse("indexing by tensors")
        consuming = [each for each in items if each is not None]
        if ... in consuming:
            at = consuming.index(...)
            consuming[at : at + 1] = [slice(None)] * (self.ndim - len(consuming) + 1)
        if items[0] is None or any(
            each != slice(None) for dim, each in enumerate(consuming) if dim in (0, self.ragged)
        ):
            raise refuse("indexing of the batch or the ragged dimension")
        return self.like(self.dense[index])

    def __matmul__(self, other: Any) -> Any:
        return apply_matmul(torch.matmul, (self, other), {})

    @classmethod
    def __torch_function__(
        cls, function: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return apply(function, args, kwargs or {})


def define_operator(name: str, function: Function) -> None:
    setattr(Jagged, name, lambda *operands: apply_pointwise(function, operands, {}))


ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor".split()  # noqa: SIM905
UNREFLECTED = ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert")
OPERATORS = {*UNREFLECTED, *(side + name for name in ARITHMETIC for side in ("", "r", "i"))}
for _name in (*ARITHMETIC, *UNREFLECTED):
    define_operator(f"__{_name}__", _function := getattr(operator, f"__{_name}__"))
    if _name in ARITHMETIC:
        define_operator(f"__r{_name}__", lambda lhs, rhs, forward=_function: forward(rhs, lhs))
        define_operator(f"__i{_name}__", getattr(operator, f"__i{_name}__"))


def flatten_with_keys(jagged: Jagged) -> tuple[list[tuple[Any, Any]], int]:
    keys: list[Any] = [_pytree.SequenceKey(number) for number in range(3)]
    return list(zip(keys, (jagged.packed, *jagged.rows), strict=True)), jagged.ragged


_pytree.register_pytree_node(
    Jagged,
    lambda jagged: ([jagged.packed, *jagged.rows], jagged.ragged),
    lambda children, ragged: Jagged(*[*children, ragged]),
    serialized_type_name=JAGGED,
    flatten_with_keys_fn=flatten_with_keys,
)


def make_example(tensor: Any) -> Jagged:
    """It always has lengths, so that one model takes rows with and without gaps."""
    if tensor.layout != torch.jagged:
        raise TypeError("a nested tensor must have the layout torch.jagged")
    offsets = tensor._offsets.clone()
    lengths = offsets.diff() if tensor._lengths is None else tensor._lengths.clone()
    return Jagged(tensor._values.detach().clone(), offsets, lengths, tensor._ragged_idx)


def from_jagged(
    values: Tensor,
    offsets: Tensor | None = None,
    lengths: Any = None,
    jagged_dim: int | None = None,
    min_seqlen: Any = None,
    max_seqlen: Any = None,
    ragged_idx: int = 1,
) -> Jagged:
    """Takes the arguments of `nested_tensor_from_jagged`, and of what Dynamo turns that into."""
    if offsets is None:
        offsets, lengths = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)), None
    return Jagged(values, offsets, lengths, jagged_dim or ragged_idx)


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    with mock.patch.object(torch.nested, "nested_tensor_from_jagged", from_jagged):
        yield


# Rules


def find_jagged(args: Any, kwargs: Any) -> list[Jagged]:
    leaves = _pytree.tree_leaves((args, kwargs), is_leaf=lambda each: isinstance(each, Jagged))
    return [leaf for leaf in leaves if isinstance(leaf, Jagged)]


def get_argument(args: Any, kwargs: Any, position: int, name: str, default: Any = None) -> Any:
    return args[position] if position < len(args) else kwargs.get(name, default)


def apply_densely(
    function: Function, args: Any, kwargs: Any, adapt: Function = lambda tensor: tensor
) -> Any:
    """Apply an operator that keeps the values of different rows and positions apart."""
    first = find_jagged(args, kwargs)[0]

    def unwrap(value: Any) -> Any:
        if not isinstance(value, Jagged):
            return adapt(value) if isinstance(value, Tensor) else value
        if value.ndim - value.ragged != first.ndim - first.ragged or value.ndim != first.ndim:
            raise refuse("operands that are ragged in different dimensions")
        if any(mine is not theirs for mine, theirs in zip(value.rows, first.rows, strict=True)):
            torch._check(value.total == first.total)
            value = first.like_leading(ops.jagged_join(value.leading, *value.rows, *first.rows))
        return value.dense

    args, kwargs = _pytree.tree_map(unwrap, (args, kwargs), is_leaf=lambda x: isinstance(x, Jagged))
    return first.like(function(*args, **kwargs))


def apply_pointwise(function: Function, args: Any, kwargs: Any) -> Any:
    first = find_jagged(args, kwargs)[0]

    def spread(tensor: Tensor) -> Tensor:
        at = tensor.dim() - first.ndim + first.ragged
        if tensor.dim() > first.ndim or (at >= 0 and tensor.shape[at] != 1):
            raise refuse("a dense operand that does not broadcast along the ragged dimension")
        if tensor.dim() < first.ndim or statically_known_true(tensor.shape[0] == 1):
            return tensor
        rows = tensor.squeeze(at).expand(first.shape[0], *[-1] * (first.ndim - 2))
        return first.like_leading(ops.jagged_broadcast(rows, *first.rows, first.total)).dense

    return apply_densely(function, args, kwargs, spread)


def apply_to_last(count: Callable[[Any, Any], int]) -> Rule:
    """For an operator that mixes the last dimensions of its first argument."""

    def rule(function: Function, args: Any, kwargs: Any) -> Any:
        x, *others = find_jagged(args, kwargs)
        if others or x is not args[0] or x.ndim - count(args, kwargs) <= x.ragged:
            raise refuse(f"{function.__name__} across the ragged dimension")
        return apply_densely(function, args, kwargs)

    return rule


def count_normalized(args: Any, kwargs: Any) -> int:
    return len(get_argument(args, kwargs, 1, "normalized_shape"))


def apply_matmul(function: Function, args: Any, kwargs: Any) -> Any:
    if not isinstance(args[1], Tensor) or args[1].dim() > 2:
        raise refuse("a batched matmul")
    return apply_to_last(lambda *_: 1)(function, args, kwargs)


def get_dims(x: Jagged, given: Any, extra: int = 0) -> set[int]:
    dims = given if isinstance(given, tuple | list) else [] if given is None else [given]
    return {dim % (x.ndim + extra) for dim in dims} or set(range(x.ndim))


def apply_along(position: int, default: int | None = None, name: str = "dim") -> Rule:
    """For an operator that works along the dimensions that one argument names."""

    def rule(function: Function, args: Any, kwargs: Any) -> Any:
        x = find_jagged(args, kwargs)[0]
        dims = get_argument(args, kwargs, position, name, default)
        if not isinstance(dims, int | tuple | list) or isinstance(dims, bool):
            raise refuse(f"{function.__name__} with no dimension")
        if get_dims(x, dims) & {0, x.ragged}:
            raise refuse(f"{function.__name__} along the batch or the ragged dimension")
        return apply_densely(function, args, kwargs)

    return rule


def apply_view(function: Function, args: Any, kwargs: Any) -> Any:
    x, sizes = args[0], [*args[1:], *kwargs.values()]
    batch, *sizes = sizes[0] if isinstance(sizes[0], tuple | list) else sizes
    if not statically_known_true(batch == -1):
        torch._check(batch == x.shape[0])
    before = x.ragged - 1
    if len(sizes) <= before or not (sizes[before] is RAGGED or sizes[before] == -1):
        raise refuse("a view that moves the ragged dimension")
    for size, kept in zip(sizes[:before], x.packed.shape, strict=False):
        torch._check(size == kept)
    # A size of -1 could not be inferred from the values if there were none.
    rest = torch._prims_common.infer_size(sizes[x.ragged :], math.prod(x.packed.shape[x.ragged :]))
    return x.like(x.dense.reshape(1, *x.packed.shape[: x.ragged], *rest))


def apply_softmax(function: Function, args: Any, kwargs: Any) -> Any:
    x = args[0]
    if get_dims(x, get_argument(args, kwargs, 1, "dim")) != {x.ragged}:
        return apply_along(1)(function, args, kwargs)
    dtype = next(
        (each for each in (*args, *kwargs.values()) if isinstance(each, torch.dtype)), None
    )
    return x.like_leading(ops.jagged_softmax(x.leading.to(dtype or x.dtype), *x.rows))


def apply_reduction(name: str) -> Rule:
    def rule(function: Function, args: Any, kwargs: Any) -> Any:
        x = args[0]
        dims = get_dims(x, get_argument(args, kwargs, 1, "dim"))
        if x.ragged not in dims:
            return apply_along(1)(function, args, kwargs)
        keepdim = get_argument(args, kwargs, 2, "keepdim", False)
        dtype = kwargs.get("dtype") or (
            torch.int64 if name == "sum" and not x.dtype.is_floating_point else x.dtype
        )
        kind = "sum" if name == "mean" else name
        rows = ops.jagged_reduce(x.leading.to(dtype), *x.rows, kind).unsqueeze(1)
        result = getattr(rows.movedim(1, x.ragged), kind)(sorted(dims), keepdim)
        if name != "mean":
            return result
        lengths = x.offsets().diff() if x.lengths() is None else x.lengths()
        counts = lengths.sum() if 0 in dims else lengths.view(-1, *[1] * (result.dim() - 1))
        return result / (counts * math.prod(x.shape[dim] for dim in dims - {0, x.ragged}))

    return rule


def attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Jagged:
    operands = (query, key, value)
    if not all(isinstance(x, Jagged) and (x.ndim, x.ragged) == (4, 2) for x in operands):
        raise refuse("attention whose operands are not all [batch, heads, ragged, depth]")
    if attn_mask is not None or dropout_p != 0:
        raise refuse("attention with a mask or dropout")
    queries, keys, values = (x.leading for x in operands)
    if any(mine is not theirs for mine, theirs in zip(value.rows, key.rows, strict=True)):
        values = ops.jagged_join(values, *value.rows, *key.rows)
    if scale is not None:
        queries = queries * (scale * math.sqrt(queries.shape[2]))
    if enable_gqa:
        group = queries.shape[1] // keys.shape[1]
        keys, values = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1)
    attended = ops.jagged_attention(queries, *query.rows, keys, values, *key.rows, is_causal)
    result: Jagged = query.like_leading(attended)
    return result


def apply_flatten(function: Function, args: Any, kwargs: Any) -> Any:
    x = args[0]
    first = get_argument(args, kwargs, 1, "start_dim", 0) % x.ndim
    last = get_argument(args, kwargs, 2, "end_dim", -1) % x.ndim
    if first == 0 or first <= x.ragged <= last:
        raise refuse("flatten of the batch or the ragged dimension")
    return apply_densely(function, args, kwargs)


def apply_unsqueeze(function: Function, args: Any, kwargs: Any) -> Any:
    if get_dims(args[0], get_argument(args, kwargs, 1, "dim"), extra=1) == {0}:
        raise refuse("unsqueeze before the batch")
    return apply_densely(function, args, kwargs)


def apply_transpose(function: Function, args: Any, kwargs: Any) -> Any:
    if 0 in get_dims(args[0], [*args[1:], *kwargs.values()]):
        raise refuse("a transpose of the batch")
    return apply_densely(function, args, kwargs)


def apply_permute(function: Function, args: Any, kwargs: Any) -> Any:
    if _pytree.tree_leaves((args[1:], kwargs))[0] % args[0].ndim != 0:
        raise refuse("a transpose of the batch")
    return apply_densely(function, args, kwargs)


NAMED_RULES: dict[str, Rule] = {
    "to type_as float double half bfloat16 long int bool contiguous clone detach dropout "
    "zeros_like ones_like full_like masked_fill where gelu silu mish elu selu celu leaky_relu "
    "relu6 hardtanh hardswish hardsigmoid softplus log_sigmoid": apply_pointwise,
    "linear": apply_to_last(lambda *_: 1),
    "embedding": apply_to_last(lambda *_: 0),
    "layer_norm rms_norm": apply_to_last(count_normalized),
    "matmul": apply_matmul,
    "unflatten squeeze select narrow log_softmax cumsum prod max min argmax argmin any all var "
    "std logsumexp": apply_along(1),
    "cat concat": apply_along(1, 0),
    "chunk split split_with_sizes": apply_along(2, 0),
    "glu": apply_along(1, -1),
    "normalize": apply_along(2, 1),
    "flatten": apply_flatten,
    "unsqueeze": apply_unsqueeze,
    "transpose swapaxes": apply_transpose,
    "permute": apply_permute,
    "view reshape": apply_view,
    "view_as reshape_as": lambda function, args, _: apply_view(
        function, (args[0], args[1].shape), {}
    ),
    "softmax": apply_softmax,
    "scaled_dot_product_attention": lambda _, args, kwargs: attend(*args, **kwargs),
} | {name: apply_reduction(name) for name in ("sum", "mean", "amax", "amin")}
RULES = {name: rule for names, rule in NAMED_RULES.items() for name in names.split()}
# PyTorch takes these too.
NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def has_tag(name: str, tag: torch.Tag) -> bool:
    """Whether some overload of an ATen operator has it."""
    packet = getattr(torch.ops.aten, name, None)
    overloads = packet.overloads() if isinstance(packet, torch._ops.OpOverloadPacket) else []
    return any(tag in getattr(packet, overload).tags for overload in overloads)


def find_rule(name: str) -> Rule:
    # An operator of a dense tensor, such as `__rsub__`, comes here too.
    plain = name.strip("_")
    if plain in RULES:
        return RULES[plain]
    if plain in OPERATORS or has_tag(plain, torch.Tag.pointwise):
        return apply_pointwise
    raise refuse(name)


def apply(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kwargs = {NUMPY_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
    return find_rule(function.__name__)(function, args, kwargs)
