"""Exports a module so that sizes 0 and 1 are not special."""

import copy
import math
import operator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.fx.experimental._config as shape_config
from torch import fx
from torch._export.serde import serialize
from torch.export import ExportedProgram
from torch.utils import _pytree

from symshape import _jagged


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


def prepare(value: Any) -> Any:
    """One tensor in two places would become one input, and a view would tie guards to its base."""
    if not isinstance(value, torch.Tensor):
        return value
    return _jagged.make_example(value) if value.is_nested else value.detach().clone()


def export(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], shapes: Any
) -> ExportedProgram:
    """The examples have been through `prepare`."""
    oblivious = shape_config.patch(backed_size_oblivious=True)  # type: ignore[attr-defined]
    with oblivious, _jagged.tracing(), torch.no_grad():
        program = torch.export.export(module, args, kwargs, dynamic_shapes=shapes)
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
    rounding = mock.patch.object(
        serialize, "_SYM_OPS", serialize._SYM_OPS | {math.ceil, math.floor}
    )
    with rounding, path.open("wb") as file:
        torch.export.save(program, file)
