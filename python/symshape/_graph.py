"""Splits a graph from Dynamo into what is compiled, and what restores eager's view of its results.

A compiled model returns dense tensors with memory of their own. The code after the graph may rely
on an output's strides, or write to an output that is a view of an input or of another output.
"""

import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from symshape._jagged import has_tag


def get_example(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def get_name(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target))


def get_storage(node: fx.Node) -> int | None:
    value = get_example(node)
    if isinstance(value, tuple | list) and value:
        value = value[0]
    is_plain = isinstance(value, torch.Tensor) and not value.is_nested
    return value.untyped_storage()._cdata if is_plain else None


def find_viewed(node: fx.Node) -> fx.Node | None:
    """Return the operand whose memory the node's value shares."""
    storage = get_storage(node)
    return next((x for x in node.all_input_nodes if storage and get_storage(x) == storage), None)


def find_root(node: fx.Node) -> fx.Node:
    while viewed := find_viewed(node):
        node = viewed
    return node


def find_returned(node: fx.Node) -> fx.Node | None:
    """Return the operand that is the node's very result, as after a write in place."""
    return next((x for x in node.all_input_nodes if get_example(x) is get_example(node)), None)


def reshapes_in_place(node: fx.Node) -> bool:
    name = get_name(node).partition(".")[0]
    return node.op.startswith("call") and has_tag(name, torch.Tag.inplace_view)


def get_memory_order(value: torch.Tensor) -> list[int]:
    """Return the dimensions, outermost first."""
    strides = [getattr(getattr(each, "node", None), "hint", each) for each in value.stride()]
    if None in strides:
        return list(range(value.dim()))
    # One of size 1, or one that is expanded, may as well stay where it is.
    moving = [
        dim
        for dim, size in enumerate(value.shape)
        if strides[dim] != 0 and not (isinstance(size, int) and size == 1)
    ]
    ordered = iter(sorted(moving, key=lambda dim: -strides[dim]))
    return [next(ordered) if dim in moving else dim for dim in range(value.dim())]


class Split:
    """`inner` takes the graph's inputs. `build_outer` gives what replaces the graph."""

    def __init__(self, module: fx.GraphModule) -> None:
        self.module = module
        self.inputs = module.graph.find_nodes(op="placeholder")
        (self.outputs,) = module.graph.output_node().args
        leaves: list[fx.Node] = []
        fx.map_arg(self.outputs, leaves.append)
        roots = Counter(map(find_root, leaves))
        self.shared = {root for root, count in roots.items() if count > 1} | {*self.inputs}
        self.reshaped = {find_root(node) for node in module.graph.nodes if reshapes_in_place(node)}
        self.computed: list[fx.Node] = []
        for leaf in leaves:
            self.collect(leaf)

        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        graph.graph_copy(module.graph, copies)
        results = [copies[node] for node in self.computed]
        for number, order in enumerate(map(self.get_order, self.computed)):
            if order:
                results[number] = graph.call_method("permute", (results[number], order))
        # PyTorch cannot save a program with no result.
        graph.output(tuple(results) or (None,))
        self.inner = fx.GraphModule(module, graph)

    def is_replayed(self, node: fx.Node) -> bool:
        """Whether it is a view that must share its memory with an input or another output."""
        return find_viewed(node) is not None and find_root(node) in self.shared

    def collect(self, node: fx.Node) -> None:
        if not self.is_replayed(node):
            if node.op != "placeholder" and node not in self.computed:
                self.computed.append(node)
            return
        if find_root(node) in self.reshaped:
            raise NotImplementedError(
                "symshape cannot return a view of memory whose shape changes in place; "
                "use an operator such as unsqueeze instead of unsqueeze_"
            )
        returned = find_returned(node)
        for operand in [returned] if returned else node.all_input_nodes:
            self.collect(operand)

    @staticmethod
    def get_order(node: fx.Node) -> list[int] | None:
        """Return None unless the value is a tensor whose dimensions lie in another order."""
        order = get_memory_order(get_example(node)) if get_storage(node) else []
        return None if order == sorted(order) else order

    def build_outer(self, run: Callable[..., Any], may_move: bool) -> Callable[..., Any]:
        """With `may_move`, `run` may give arrays, or tensors on another device."""
        graph = fx.Graph()
        values = {node: graph.placeholder(node.name) for node in self.inputs}
        results = graph.call_function(run, tuple(values.values()))
        for number, node in enumerate(self.computed):
            value = graph.call_function(operator.getitem, (results, number))
            example = get_example(node)
            if may_move and get_storage(node):
                where = {"dtype": example.dtype, "device": example.device}
                value = graph.call_function(torch.as_tensor, (value,), where)
            if order := self.get_order(node):
                value = graph.call_method("permute", (value, [*map(order.index, sorted(order))]))
            values[node] = value

        def replay(node: fx.Node) -> fx.Node:
            if node not in values:
                # The compiled model has done the writes.
                returned = find_returned(node)
                values[node] = replay(returned) if returned else graph.node_copy(node, replay)
            return values[node]

        outputs = fx.map_arg(self.outputs, replay)
        # The graph may leave autograd switched on or off.
        switches = self.module.graph.find_nodes(
            op="call_function", target=torch._C._set_grad_enabled
        )
        for switch in switches[-1:]:
            graph.node_copy(switch)
        graph.output(outputs)
        return fx.GraphModule(torch.nn.Module(), graph).forward
