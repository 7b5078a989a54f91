"""Calls the implementation that PyTorch has registered for a custom operator."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch._export.serde.serialize import _SERIALIZE_TO_TORCH_DTYPE
from torch.utils import _pytree

Arguments = list[tuple[str, Any]]
GetAbsentValue = Callable[[str], str | None]


def restore(kind: Any, values: list[torch.Tensor], device: torch.device) -> Any:
    """Rebuild an argument of a schema's type from the tensors that it travels as."""
    if isinstance(kind, torch.OptionalType):
        return restore(kind.getElementType(), values, device)
    if isinstance(kind, torch.ListType):
        return [restore(kind.getElementType(), [value], device) for value in values]
    if isinstance(kind, torch.DeviceObjType):
        return device
    (value,) = values
    if isinstance(kind, torch.TensorType):
        # The operator may keep its argument, and the runtime reuses the memory.
        return value.to(device, copy=True)
    if isinstance(kind, torch.StringType):
        return bytes(value.tolist()).decode()
    if kind.kind() == "ScalarTypeType":
        return _SERIALIZE_TO_TORCH_DTYPE[value.item()]
    return value.item()


def find(name: str) -> Callable[[Arguments, GetAbsentValue, int], list[torch.Tensor]] | None:
    """`name` is like "library::operator" or "library::operator.overload"."""
    library, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    try:
        operator = getattr(getattr(getattr(torch.ops, library), packet), overload or "default")
    except AttributeError:
        return None
    schema = operator._schema
    if schema.is_mutable:
        raise RuntimeError(f"the operator {name} writes to an argument; return the value instead")
    if any("List[Optional" in str(parameter.type) for parameter in schema.arguments):
        raise RuntimeError(f"the operator {name} takes a list that may hold None")

    @torch.no_grad()
    def call(
        arguments: Arguments, get_absent_value: GetAbsentValue, ordinal: int
    ) -> list[torch.Tensor]:
        device = torch.device("cpu") if ordinal < 0 else torch.device("cuda", ordinal)
        given = defaultdict(list)
        for key, array in arguments:
            given[key].append(torch.from_dlpack(array))  # type: ignore[attr-defined]
        keywords = {}
        for each in schema.arguments:
            if given[each.name]:
                keywords[each.name] = restore(each.real_type, given[each.name], device)
            elif absent := get_absent_value(each.name):
                keywords[each.name] = [] if absent == "[]" else None
        results = operator(**keywords)
        leaves = _pytree.tree_leaves(results)
        return [torch.as_tensor(leaf).cpu().contiguous() for leaf in leaves if leaf is not None]

    return call
