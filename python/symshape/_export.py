"""Exports a module so that sizes 0 and 1 are not special."""

import copy
import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.fx.experimental._config as shape_config
from torch import fx
from torch._export.serde import serialize
from torch.export import Dim, ExportedProgram
from torch.utils import _pytree

from symshape import _jagged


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


def prepare(value: Any) -> Any:
    """One tensor in two places would become one input, and a view would tie guards to its base."""
    if not isinstance(value, torch.Tensor):
        return value
    return _jagged.make_example(value) if value.is_nested else value.detach().clone()


def complete(value: Any, given: Any, default: Any) -> Any:
    """Return the dynamic shapes of a value, with those of any jagged tensor in it filled in."""
    if isinstance(value, _jagged.Jagged):
        return value.get_dynamic_shapes()
    if isinstance(value, torch.Tensor):
        return [default] * value.dim() if default else given
    children, level = _pytree.tree_flatten(value, is_leaf=lambda each: each is not value)
    if level.is_leaf():
        return given
    if isinstance(value, dict) and isinstance(given, dict) and given.keys() == value.keys():
        given = [given[key] for key in value]
    elif given is None:
        given = [None] * len(children)
    elif not isinstance(given, tuple | list) or len(given) != len(children):
        # torch.export explains the mistake.
        return given
    shapes = [complete(*pair, default) for pair in zip(children, given, strict=True)]
    return level.unflatten(shapes) if level.type in _pytree.BUILTIN_TYPES else shapes


def expand_sums(graph: fx.Graph) -> None:
    """PyTorch cannot save `sym_sum`, which it uses in its own asserts."""
    for node in graph.find_nodes(op="call_function", target=torch.sym_sum):
        total, *terms = _pytree.tree_leaves(node.args)
        for term in terms:
            lhs, rhs = fx.map_arg((total, term), lambda each: each.meta["val"])
            with graph.inserting_before(node):
                total = graph.call_function(operator.add, (total, term))
            total.meta = node.meta | {"val": lhs + rhs}
        node.replace_all_uses_with(total)
        graph.erase_node(node)


def export(
    function: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
) -> ExportedProgram:
    if not isinstance(args, tuple | list):
        raise TypeError(f"the example inputs must be a tuple, not a {type(args).__name__}")
    module = as_module(function)
    signature = inspect.signature(module.forward)
    if hasattr(dynamic_shapes, "dynamic_shapes"):
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, tuple(args), kwargs)
    args, kwargs = _pytree.tree_map(prepare, (tuple(args), dict(kwargs or {})))
    bound = dict(signature.bind(*args, **kwargs).arguments)
    if isinstance(dynamic_shapes, tuple | list) and len(dynamic_shapes) == len(bound):
        dynamic_shapes = dict(zip(bound, dynamic_shapes, strict=True))
    if isinstance(dynamic_shapes, dict) and dynamic_shapes.keys() <= bound.keys():
        dynamic_shapes = dict.fromkeys(bound) | dynamic_shapes
    shapes = complete(bound, dynamic_shapes, Dim.AUTO if dynamic_shapes is None else None)
    with shape_config.patch(backed_size_oblivious=True), _jagged.tracing(), torch.no_grad():  # type: ignore[attr-defined]
        program = torch.export.export(module, tuple(args), dict(kwargs), dynamic_shapes=shapes)
    for part in program.graph_module.modules():
        if isinstance(part, fx.GraphModule):
            expand_sums(part.graph)
    return program


def register_named_tuples(spec: Any) -> None:
    """PyTorch saves one only if it has been given a name."""
    kind = spec.context
    if _pytree.is_namedtuple_class(kind) and kind not in _pytree.SUPPORTED_SERIALIZED_TYPES:
        name = f"{kind.__module__}.{kind.__qualname__}"
        _pytree._register_namedtuple(kind, serialized_type_name=name)
    for child in spec.children():
        register_named_tuples(child)


def save(program: Any, path: Path) -> None:
    for spec in program.call_spec:
        register_named_tuples(spec)
    # The compiler has no use for the examples, which need not be picklable.
    program = copy.copy(program)
    program._example_inputs = None
    # PyTorch traces these, and the importer takes them.
    with mock.patch.object(serialize, "_SYM_OPS", serialize._SYM_OPS | {math.ceil, math.floor}):
        torch.export.save(program, path)
