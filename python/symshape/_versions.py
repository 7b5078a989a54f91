"""Exports a module as many times as it takes to cover sizes 0 and 1.

Models branch on them in Python, as in `is_causal = length > 1`, and an export holds one side of
each branch. Where its guards refuse a size just across one, a further export becomes a version.
"""

import contextlib
import functools
import inspect
import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from torch.export.dynamic_shapes import _DimHint, _DimHintType
from torch.utils import _pytree

from symshape._export import export, prepare
from symshape._jagged import Jagged

MAX_VERSIONS = 8
# The number of a leaf of the inputs, and one of its dimensions.
Place = tuple[int, int]
Sizes = dict[Place, int]


def as_module(function: Callable[..., Any]) -> torch.nn.Module:
    if isinstance(function, torch.nn.Module):
        return function
    module = torch.nn.Module()
    is_builtin = inspect.isbuiltin(function) or inspect.ismethoddescriptor(function)
    module.forward = (lambda *args: function(*args)) if is_builtin else function
    # The weights of a method's module are then parameters, and not constants.
    if isinstance(owner := getattr(function, "__self__", None), torch.nn.Module):
        module.owner = owner
    return module


def map_shapes(convert: Callable[[Tensor, Any], Any], value: Any, given: Any, path: str) -> Any:
    """Rebuild dynamic shapes, with `convert` applied to each tensor and its entry."""
    if isinstance(value, Tensor):
        return convert(value, given)
    if isinstance(value, Jagged):
        given = value.get_dynamic_shapes()
    children, level = _pytree.tree_flatten(value, is_leaf=lambda each: each is not value)
    if level.is_leaf():
        return given
    keys = list(value) if isinstance(value, dict) else range(len(children))
    if given is None:
        given = [None] * len(children)
    elif isinstance(given, dict) and isinstance(value, dict) and given.keys() <= value.keys():
        given = [given.get(key) for key in keys]
    if not isinstance(given, tuple | list) or len(given) != len(children):
        raise ValueError(f"{path} must have an entry for each of {list(keys)}")
    shapes = [
        map_shapes(convert, child, entry, f"{path}[{key!r}]")
        for key, child, entry in zip(keys, children, given, strict=True)
    ]
    return level.unflatten(shapes) if level.type in _pytree.BUILTIN_TYPES else shapes


def get_bounds(dim: Any) -> tuple[int, int | None]:
    return int(dim.min or 0), int(dim.max) if isinstance(dim.max, int | sympy.Integer) else None


class Exporter:
    """PyTorch fails if a named Dim gets a guard, so each becomes a hint, and checks tie them."""

    def __init__(self, function: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> None:
        self.module = as_module(function)
        if hasattr(dynamic_shapes, "dynamic_shapes"):
            dynamic_shapes = dynamic_shapes.dynamic_shapes(self.module, args, kwargs)
        self.shapes = dynamic_shapes
        inputs = _pytree.tree_map(prepare, (args, kwargs))
        self.leaves, self.nesting = _pytree.tree_flatten(inputs)
        self.dims: dict[Place, Any] = {}
        self.map_shapes(self.leaves, self.record)

    def map_shapes(self, leaves: list[Any], convert: Callable[[int, Any], Any]) -> Any:
        args, kwargs = self.nesting.unflatten(leaves)
        bound = dict(inspect.signature(self.module.forward).bind(*args, **kwargs).arguments)
        numbers = {id(leaf): number for number, leaf in enumerate(leaves)}
        return map_shapes(
            lambda x, given: convert(numbers[id(x)], given), bound, self.shapes, "dynamic_shapes"
        )

    def record(self, number: int, given: Any) -> None:
        shape = self.leaves[number].shape
        if given is None:
            given = [Dim.AUTO if self.shapes is None else None] * len(shape)
        for axis, dim in given.items() if isinstance(given, dict) else enumerate(given):
            if not -len(shape) <= axis < len(shape):
                raise ValueError(f"dynamic_shapes names dimension {axis} of a tensor {[*shape]}")
            if isinstance(dim, Dim | _DimHint) and dim is not Dim.STATIC:
                least, greatest = get_bounds(dim)
                if not least <= shape[axis] <= (greatest or shape[axis]):
                    raise ValueError(f"the example size {shape[axis]} is outside {dim}")
                self.dims[number, axis % len(shape)] = dim
            elif dim not in (None, Dim.STATIC, shape[axis]):
                raise ValueError(f"{dim!r} is not a Dim, None or the example size {shape[axis]}")

    def get_example(self) -> Sizes:
        return {(number, axis): self.leaves[number].shape[axis] for number, axis in self.dims}

    def tie(self, _: Any, args: Any, kwargs: Any) -> None:
        leaves, roots = _pytree.tree_leaves((args, kwargs)), dict[str, Any]()
        named = [(place, dim) for place, dim in self.dims.items() if isinstance(dim, Dim)]
        for (number, axis), dim in sorted(named, key=lambda each: hasattr(each[1], "root")):
            size, derive = leaves[number].shape[axis], getattr(dim, "fn", lambda root: root)
            root = (size - derive(0)) // (derive(1) - derive(0)) if hasattr(dim, "fn") else size
            root = roots.setdefault(getattr(dim, "root", dim).__name__, root)
            torch._check(
                size == derive(root), functools.partial("the examples disagree on {}".format, dim)
            )

    def export(self, sizes: Sizes, fixed: set[Place]) -> ExportedProgram:
        leaves = list(self.leaves)
        for number in {number for number, _ in sizes}:
            shape = [sizes.get((number, axis), n) for axis, n in enumerate(leaves[number].shape)]
            if shape != list(leaves[number].shape):
                leaves[number] = leaves[number].new_zeros(shape)

        def make_hint(place: Place) -> Any:
            if place in fixed:
                return Dim.STATIC
            dim = self.dims[place]
            may_be_fixed = sizes[place] < 2 or getattr(dim, "type", None) == _DimHintType.AUTO
            return (Dim.AUTO if may_be_fixed else Dim.DYNAMIC)(*get_bounds(dim))

        shapes = self.map_shapes(
            leaves, lambda number, _: {at[1]: make_hint(at) for at in sizes if at[0] == number}
        )
        with self.module.register_forward_pre_hook(self.tie, with_kwargs=True):
            return export(self.module, *self.nesting.unflatten(leaves), shapes)  # type: ignore[call-arg]


class Version:
    def __init__(self, exporter: Exporter, sizes: Sizes, fixed: set[Place]) -> None:
        self.exporter, self.sizes, self.program = exporter, sizes, exporter.export(sizes, fixed)
        inputs = self.program.graph.find_nodes(op="placeholder")[-len(exporter.leaves) :]
        self.names = {
            (number, axis): f"{inputs[number].name}.shape[{axis}]" for number, axis in sizes
        }
        traced = {(number, axis): inputs[number].meta["val"].shape[axis] for number, axis in sizes}
        self.exprs = {
            place: size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)
            for place, size in traced.items()
        }
        self.hints: dict[Any, Any] = {}
        self.guards = []
        for size in [each for each in traced.values() if isinstance(each, torch.SymInt)][:1]:
            environment: Any = size.node.shape_env
            self.hints = environment.backed_var_to_val
            self.guards = [environment.replace(guard.expr) for guard in environment.guards]

    def accepts(self, sizes: Sizes) -> bool:
        values = {
            expr: sympy.Integer(sizes[at]) for at, expr in self.exprs.items() if expr.is_Symbol
        }
        values = self.hints | values
        try:
            return all(
                expr.xreplace(values) == sizes[at] for at, expr in self.exprs.items()
            ) and all(guard.xreplace(values) is sympy.true for guard in self.guards)
        except ZeroDivisionError:
            return False

    def describe(self, places: list[Place]) -> str:
        return " and ".join(f"{self.names[place]} = {self.sizes[place]}" for place in places)

    def find_fixed(self, sizes: Sizes) -> set[Place]:
        """Return the sizes that a neighbour can take to be constants."""
        return {
            place
            for place, size in sizes.items()
            if size < 2 and (size != self.sizes[place] or self.exprs[place].is_number)
        }

    def vary(self) -> Iterator[dict[int, Sizes]]:
        """For each size, give the example with that at 2, 1 and 0, and with all tied to it."""
        for symbol in dict.fromkeys(expr for expr in self.exprs.values() if expr.is_Symbol):
            has_guard = any(guard.free_symbols == {symbol} for guard in self.guards)
            yield {
                value: {
                    place: int(expr.xreplace(self.hints | {symbol: sympy.Integer(value)}))
                    for place, expr in self.exprs.items()
                }
                for value in ((2, 1, 0) if has_guard else (2, 1))
            }
        # Nothing shows which of the sizes 0 and 1 are tied, but for a name or a position.
        groups: dict[Any, list[Place]] = {}
        for place, size in self.sizes.items():
            if size < 2:
                name = getattr(self.exporter.dims[place], "__name__", place[1])
                groups.setdefault((name, size), []).append(place)
        for group in groups.values():
            if len(group) > 1 or self.exprs[group[0]].is_number:
                yield {value: self.sizes | dict.fromkeys(group, value) for value in (2, 1, 0)}


@contextlib.contextmanager
def attempt() -> Iterator[None]:
    """Give up on an export that fails, without the reports that PyTorch prints."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(Exception):
            yield
    finally:
        logging.disable(previous)


def export_example(exporter: Exporter) -> Version:
    sizes = exporter.get_example()
    small = {place for place, size in sizes.items() if size < 2}
    if small:
        # A model may pass the symbolic `length > 1` where only a bool will do.
        with attempt():
            return Version(exporter, sizes, set())
    return Version(exporter, sizes, small)


def export_versions(
    function: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
) -> dict[str, ExportedProgram]:
    """Return each export, by what sets it apart."""
    if not isinstance(args, tuple | list):
        raise TypeError(f"the example inputs must be a tuple, not a {type(args).__name__}")
    exporter = Exporter(function, tuple(args), dict(kwargs or {}), dynamic_shapes)
    versions = [export_example(exporter)]
    tried: list[Sizes] = []

    def is_covered(sizes: Sizes) -> bool:
        return any(version.accepts(sizes) for version in versions)

    # The list grows as it is read.
    for version in versions:
        for examples in version.vary():
            for value, sizes in examples.items():
                neighbours = [examples[n] for n in (value - 1, value + 1) if n in examples]
                if len(versions) == MAX_VERSIONS or sizes in tried or is_covered(sizes):
                    continue
                if any(sizes[at] < get_bounds(dim)[0] for at, dim in exporter.dims.items()):
                    continue
                if any(map(is_covered, neighbours)):
                    tried.append(sizes)
                    # The module need not work at these sizes, which are then refused.
                    with attempt():
                        other = Version(exporter, sizes, version.find_fixed(sizes))
                        if other.program.call_spec == version.program.call_spec:
                            versions.append(other)

    varied = [at for at in exporter.dims if len({version.sizes[at] for version in versions}) > 1]
    return {
        f"export {number}, with {version.describe(varied)}"[:200]: version.program
        for number, version in enumerate(versions)
    }
